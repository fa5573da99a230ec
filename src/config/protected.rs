//! The paths that get more care by default.

use std::sync::LazyLock;

use super::Globs;

#[rustfmt::skip]
pub const PREFIXES: &[&str] = &[
    ".agents/", ".claude/", ".cursor/", ".forgejo/", ".fs-review.yaml", ".fs-review/", ".fullsend/", ".gitattributes",
    ".gitea/", ".github/", ".gitlab-ci.yml", ".pre-commit-config.yaml", "AGENTS.md", "CLAUDE.md", "CODEOWNERS", "Containerfile", "Dockerfile",
    "scripts/",
];

/// The default of release 0.1.0. It stands for the default in the digest of the rules, which stored reviews hold.
#[rustfmt::skip]
pub const FIRST_PREFIXES: &[&str] = &[
    ".claude/", ".cursor/", ".gitattributes", ".github/", ".pre-commit-config.yaml", "AGENTS.md", "agents/",
    "api-servers/", "CLAUDE.md", "CODEOWNERS", "Containerfile", "Dockerfile", "harness/", "images/", "plugins/",
    "policies/", "profiles/", "providers/", "scripts/", "skills/",
    ".agents/", ".fs-review.yaml", ".fs-review/", ".fullsend/", ".gitlab-ci.yml",
];

/// Files and folders that instruct or choose a reviewer, wherever they lie. A new one counts too: once merged, it is a rule.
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

pub fn is_named_as_a_rule(path: &str) -> bool {
    path.split('/').any(|name| RULE_NAMES.contains(&name))
}
