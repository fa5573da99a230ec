//! A forge's addresses and token, and the CI job that we run in.

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{git::Remote, redact};

/// One installation of a forge.
#[derive(Clone, Debug)]
pub struct Site {
    /// The web address, with any path prefix.
    pub web: Url,
    pub api: Url,
    /// The token for this site. It must never be another site's token.
    pub token: Option<SecretString>,
    pub client: reqwest::Client,
}

/// The CI job that we run in. Its own result is left out of the CI checks.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub name: Option<String>,
    /// The workflow run's id or number, as it appears in its web address.
    pub run: Option<String>,
}

impl Site {
    pub(super) fn remote(&self, project: &str, user: &str) -> Remote {
        let login = self
            .token
            .as_ref()
            .map(|token| Remote::login(user, token.expose_secret()));
        login
            .iter()
            .for_each(|login| redact::register(login.expose_secret()));
        Remote {
            url: below(&self.web, &format!("{project}.git")),
            login,
        }
    }
}

impl Job {
    /// Whether `url` is the page of a job in the same workflow run.
    pub(super) fn is_in_run(&self, url: &str) -> bool {
        let mut runs = self.run.iter();
        runs.any(|run| url.contains(&format!("/actions/runs/{run}/")))
    }

    /// Whether a check of this name is the reviewer itself, in this run or an earlier one.
    pub(super) fn is_reviewer(&self, name: &str) -> bool {
        (name.contains("fs-review") && name != super::TESTS_STATUS)
            || self.name.as_deref() == Some(name)
    }
}

/// Appends `path` to `root`. Unlike `Url::join`, this keeps the last segment of `root`.
pub(super) fn below(root: &Url, path: &str) -> String {
    format!("{}/{path}", root.as_str().trim_end_matches('/'))
}
