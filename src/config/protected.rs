//! The default protected and sensitive paths.

use std::sync::LazyLock;

use super::Globs;

#[rustfmt::skip]
pub const PREFIXES: &[&str] = &[
    ".agents/", ".claude/", ".cursor/", ".forgejo/", ".fs-review.yaml", ".fs-review/", ".fullsend/", ".gitattributes",
    ".gitea/", ".github/", ".gitlab-ci.yml", ".pre-commit-config.yaml", "AGENTS.md", "CLAUDE.md", "CODEOWNERS", "Containerfile", "Dockerfile",
    "scripts/",
];

/// The default list in release 0.1.0. The rules digest uses it in place of `PREFIXES`, so that stored reviews stay
/// valid.
#[rustfmt::skip]
pub const PREFIXES_IN_0_1_0: &[&str] = &[
    ".claude/", ".cursor/", ".gitattributes", ".github/", ".pre-commit-config.yaml", "AGENTS.md", "agents/",
    "api-servers/", "CLAUDE.md", "CODEOWNERS", "Containerfile", "Dockerfile", "harness/", "images/", "plugins/",
    "policies/", "profiles/", "providers/", "scripts/", "skills/",
    ".agents/", ".fs-review.yaml", ".fs-review/", ".fullsend/", ".gitlab-ci.yml",
];

/// Names of files and folders, at any depth, that instruct or choose a reviewer. A new file counts too, because it
/// becomes a rule once it is merged.
const RULE_NAMES: &[&str] = &[
    "AGENTS.md",
    "CLAUDE.md",
    "CODEOWNERS",
    "REVIEW.md",
    ".agents",
    ".claude",
    ".cursor",
    ".gitattributes",
    ".gitguardian",
    ".gitguardian.yaml",
    ".gitguardian.yml",
    ".gitleaks.toml",
    ".gitleaksignore",
    ".secrets.baseline",
    "gitleaks.toml",
];

/// Authentication, migrations and dependency manifests.
#[rustfmt::skip]
const SENSITIVE_PATTERNS: &[&str] = &[
    "**/{auth,authn,authz,authentication,authorization,security}/**",
    "*{auth,Auth}{,n,z,entic*,oriz*,_*,-*,[A-Z]*}.*", "*{auth,Auth}.*",
    "*{login,Login,password,Password,permission,Permission}*",
    "**/{migrations,migration,migrate,alembic}/**", "*.sql",
    "Cargo.toml", "package.json", "go.mod", "pyproject.toml", "setup.py", "requirements*.txt", "Pipfile", "Gemfile",
    "*.gemspec", "pom.xml", "build.gradle", "build.gradle.kts", "composer.json", "*.csproj",
];

pub static SENSITIVE: LazyLock<Globs> =
    LazyLock::new(|| Globs::new(SENSITIVE_PATTERNS.iter().copied()).unwrap_or_default());

pub fn has_rule_file_name(path: &str) -> bool {
    path.split('/').any(|name| RULE_NAMES.contains(&name))
}
