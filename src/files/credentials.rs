//! Recognises credentials files by their path.

use std::sync::LazyLock;

use super::{
    Class,
    names::{Names, file_name, has_extension, has_word, is_among, is_named_for_secrets, is_under},
    settings::{EXAMPLE_WORDS, SETTINGS, is_translation},
};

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

/// The names of each format, in lower case: whole names, or `*` and an ending that starts with a dot.
const NAMES: [(CredentialsFormat, &str); 3] = [
    (
        CredentialsFormat::Keyed,
        "*.env *.kubeconfig *.secrets *.tfstate .boto .dev.vars .dockercfg .dockerconfigjson .flaskenv .my.cnf .npmrc \
         .pg_service.conf .pypirc .renviron .s3cfg .sentryclirc .terraformrc application_default_credentials.json auth.json \
         credentials credentials.tfrc.json key.properties keystore.properties kubeconfig rclone.conf \
         service-account.json service_account.json serviceaccountkey.json",
    ),
    (
        CredentialsFormat::Plain,
        "*.htpasswd *.key *.netrc *.password *.pgpass *.ppk *.secret *.token .authinfo .git-credentials .vault-token \
         .vault_pass .vault_pass.txt _netrc htpasswd id_dsa id_ecdsa id_ed25519 id_rsa pgpass.conf",
    ),
    (CredentialsFormat::Shell, ".env.sh .envrc"),
];
const PATH_ENDINGS: [&str; 4] = [
    ".bundle/config",
    ".docker/config.json",
    ".kube/config",
    "gh/hosts.yml",
];

/// The endings of backup copies, which count as the same kind of file as the original.
const COPY_ENDINGS: [&str; 5] = [".bak", ".backup", ".old", ".orig", "~"];
/// In these folders, a YAML file that is named after secrets, or a file named `credentials`, is code that handles them.
const CODE_FOLDERS: &str = "bin scripts tasks templates workflows";
/// A file whose name starts with one of these words is also code, such as `rotate-secrets.yml`.
const CODE_WORDS: &str =
    "copy create detect dockerfile external fetch generate load rotate sealed setup sync";

static TABLE: LazyLock<Names<CredentialsFormat>> = LazyLock::new(|| Names::new(&NAMES));

impl CredentialsFormat {
    /// The format, if the path is that of a credentials file. An example such as `.env.example` is not one.
    pub fn of(path: &str) -> Option<Self> {
        let path = COPY_ENDINGS
            .iter()
            .find_map(|ending| path.strip_suffix(ending))
            .unwrap_or(path);
        let name = file_name(path);
        let first_word = name.split(['.', '-', '_']).next().unwrap_or_default();
        let is_code = is_among(first_word, CODE_WORDS)
            || is_under(path, CODE_FOLDERS)
                && (name == "credentials" || has_extension(path, "yaml yml"));
        if is_code || is_translation(path) || has_word(path, EXAMPLE_WORDS) {
            return None;
        }
        let is_environment = [
            ".env.",
            ".env-",
            ".env_",
            "env.prod",
            "env.stag",
            "env.local",
        ]
        .iter()
        .any(|start| name.starts_with(start))
            && Class::by_name(path).is_none();
        let holds_secrets = (is_named_for_secrets(path) || name.starts_with("client_secret"))
            && (has_extension(path, SETTINGS) || has_extension(path, "csv"));
        let is_keyed =
            is_environment || holds_secrets || PATH_ENDINGS.iter().any(|it| path.ends_with(it));
        // Docker and systemd keep one secret in each file of such a folder.
        let is_plain = path
            .rsplit('/')
            .nth(1)
            .is_some_and(|folder| is_among(folder, "secrets .secrets"))
            && (!name.contains('.') || has_extension(path, "txt"))
            && Class::by_name(path).is_none();
        TABLE
            .get(path)
            .or(is_keyed.then_some(Self::Keyed))
            .or(is_plain.then_some(Self::Plain))
    }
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
            docs/secrets.md config/locales/en/passwords.yml";
        for path in others.split_whitespace() {
            assert_eq!(CredentialsFormat::of(path), None, "{path}");
        }
    }
}
