//! The names of files that hold credentials, and of those that hold settings.

use std::sync::LazyLock;

use super::names::{Names, file_name, has_extension, has_word, is_among, is_under};

/// How a credentials file is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CredentialsFormat {
    /// Lines with a key and a value.
    Keyed,
    /// Every word may be a secret.
    Plain,
    /// Assignments among commands.
    Shell,
}

const NAMES: [(CredentialsFormat, &str); 3] = [
    (
        CredentialsFormat::Keyed,
        "*.env *.kubeconfig *.secrets *.tfstate .boto .dev.vars .dockercfg .dockerconfigjson .flaskenv .my.cnf .npmrc \
         .pg_service.conf .pypirc .s3cfg .sentryclirc .terraformrc application_default_credentials.json auth.json \
         credentials credentials.tfrc.json key.properties keystore.properties kubeconfig rclone.conf \
         service-account.json service_account.json serviceaccountkey.json",
    ),
    (
        CredentialsFormat::Plain,
        "*.htpasswd *.key *.netrc *.password *.pgpass *.ppk *.secret *.token .authinfo .git-credentials .vault-token \
         .vault_pass _netrc htpasswd id_dsa id_ecdsa id_ed25519 id_rsa pgpass.conf",
    ),
    (CredentialsFormat::Shell, ".envrc"),
];
const PATH_ENDINGS: [&str; 3] = [".docker/config.json", ".kube/config", "gh/hosts.yml"];

const SETTINGS: &str = "cfg cnf conf config env hcl ini json json5 jsonc plist properties tfvars toml txt xml yaml yml";
const PROSE: &str = "adoc markdown md rst";
/// A copy with one of these endings is the same kind of file.
const COPY_ENDINGS: [&str; 5] = [".bak", ".backup", ".old", ".orig", "~"];
const EXAMPLE_WORDS: &str = "dist example sample template tmpl";
const TRANSLATION_FOLDERS: &str = "i18n intl l10n lang locale locales translations";
/// Here a file that is named for secrets has the steps that handle them.
const CODE_FOLDERS: &str = "tasks templates workflows";

static TABLE: LazyLock<Names<CredentialsFormat>> = LazyLock::new(|| Names::new(&NAMES));

impl CredentialsFormat {
    /// The format, if the path is that of a credentials file. An example such as `.env.example` is not one.
    pub fn of(path: &str) -> Option<Self> {
        let path = COPY_ENDINGS
            .iter()
            .find_map(|ending| path.strip_suffix(ending))
            .unwrap_or(path);
        let name = file_name(path);
        let is_environment = [".env.", ".env-", ".env_"]
            .iter()
            .any(|start| name.starts_with(start))
            && !has_extension(path, "js cjs mjs ts php py rb");
        let holds_secrets = (is_named_for_secrets(path) || name.starts_with("client_secret"))
            && (has_extension(path, SETTINGS) || has_extension(path, "csv"))
            && !is_under(path, CODE_FOLDERS)
            && !is_translation(path);
        let is_keyed =
            is_environment || holds_secrets || PATH_ENDINGS.iter().any(|it| path.ends_with(it));
        TABLE
            .get(path)
            .or(is_keyed.then_some(Self::Keyed))
            .filter(|_| !has_word(path, EXAMPLE_WORDS))
    }
}

/// Whether the name, without its extension, ends with a word such as `secrets`, or starts with one before a dot.
pub(super) fn is_named_for_secrets(path: &str) -> bool {
    let name = file_name(path).trim_start_matches('.');
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    [stem.rsplit(['.', '-', '_']).next(), stem.split('.').next()]
        .into_iter()
        .flatten()
        .any(|word| is_among(word, "credentials creds passwords secrets"))
}

/// Whether a value without quotes is a literal in this file, and not the name of a variable. Prose quotes such files.
pub fn is_settings(path: &str) -> bool {
    let name = file_name(path);
    let is_dotfile = name.starts_with(".env") || name.starts_with('.') && name.ends_with("rc");
    let is_named = |part| is_among(part, SETTINGS) || is_among(part, PROSE);
    let is_code = has_extension(path, "js cjs mjs jsx ts mts tsx php py rb go");
    (is_dotfile || name.split('.').skip(1).any(is_named)) && !is_code
}

/// Whether the file holds the wording of a user interface, where `password` is a label.
pub fn is_translation(path: &str) -> bool {
    is_under(path, TRANSLATION_FOLDERS)
        || file_name(path).starts_with("messages") && has_extension(path, "properties")
}

/// Whether the file lists a package's dependencies and scripts.
pub fn is_manifest(path: &str) -> bool {
    is_among(file_name(path), "cargo.toml composer.json package.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_files_are_known_by_name() {
        let credentials = ".env web/.env.production prod.env .env.bak .netrc .pgpass .aws/credentials \
            config/secrets.yml db-credentials.json secrets.auto.tfvars config/master.key .kube/config";
        for path in credentials.split_whitespace() {
            assert!(CredentialsFormat::of(path).is_some(), "{path}");
        }
        let others = ".env.example src/env.ts credentials.py .github/workflows/rotate-secrets.yml secrets-scan.yml \
            docs/secrets.md config/locales/passwords.yml";
        for path in others.split_whitespace() {
            assert_eq!(CredentialsFormat::of(path), None, "{path}");
        }
    }
}
