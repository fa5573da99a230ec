//! The flags for Linear and Jira. Keys have no flag, because other processes can read a command line.

use secrecy::SecretString;
use url::Url;

use super::{common::non_blank, shared_flags};
use crate::tracker::{JiraSettings, LinearSettings, TrackerError, TrackerSettings};

const LINEAR_URL: &str = "https://api.linear.app/graphql";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = shared_flags::TRACKERS)]
pub struct TrackerOptions {
    /// The Linear teams whose issues may be linked, such as `ENG`. The key is read from LINEAR_API_KEY
    #[arg(long, env = "FS_REVIEW_LINEAR_TEAMS", value_name = "KEYS")]
    linear_teams: Option<String>,
    /// Linear's GraphQL URL [default: the public one]
    #[arg(
        long,
        env = "FS_REVIEW_LINEAR_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    linear_url: Option<String>,
    /// The Jira projects whose issues may be linked, such as `PROJ`. The token is read from JIRA_API_TOKEN
    #[arg(long, env = "FS_REVIEW_JIRA_PROJECTS", value_name = "KEYS")]
    jira_projects: Option<String>,
    /// The URL of the Jira server
    #[arg(
        long,
        env = "FS_REVIEW_JIRA_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    jira_url: Option<String>,
    /// The email address that a Jira Cloud token belongs to. Leave it out for Data Center
    #[arg(long, env = "FS_REVIEW_JIRA_EMAIL", value_name = "EMAIL")]
    jira_email: Option<String>,
}

impl TrackerOptions {
    pub fn settings(&self) -> Result<TrackerSettings, TrackerError> {
        self.settings_with(super::variable)
    }

    /// Parses the settings. A tracker is used only if its teams or projects are listed.
    fn settings_with(
        &self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<TrackerSettings, TrackerError> {
        let secret = |given, missing| {
            non_blank(&variable(missing))
                .map(SecretString::from)
                .ok_or(TrackerError::Incomplete { given, missing })
        };
        let linear = list(&self.linear_teams).map(|teams| {
            let url = address(
                non_blank(&self.linear_url).unwrap_or(LINEAR_URL),
                "FS_REVIEW_LINEAR_URL",
            )?;
            Ok::<_, TrackerError>(LinearSettings {
                url,
                key: secret("FS_REVIEW_LINEAR_TEAMS", "LINEAR_API_KEY")?,
                teams,
            })
        });
        let jira = list(&self.jira_projects).map(|projects| {
            let given = "FS_REVIEW_JIRA_PROJECTS";
            let missing = "FS_REVIEW_JIRA_URL";
            let url = address(
                non_blank(&self.jira_url).ok_or(TrackerError::Incomplete { given, missing })?,
                missing,
            )?;
            let email = non_blank(&self.jira_email).map(str::to_owned);
            Ok::<_, TrackerError>(JiraSettings {
                url,
                email,
                token: secret(given, "JIRA_API_TOKEN")?,
                projects,
            })
        });
        Ok(TrackerSettings {
            linear: linear.transpose()?,
            jira: jira.transpose()?,
        })
    }
}

fn list(value: &Option<String>) -> Option<Vec<String>> {
    let keys = non_blank(value)?
        .split([',', ' ', '\r', '\n'])
        .filter(|key| !key.is_empty());
    Some(keys.map(str::to_owned).collect())
}

fn address(text: &str, name: &'static str) -> Result<Url, TrackerError> {
    let is_plain =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@');
    Url::parse(text)
        .ok()
        .filter(is_plain)
        .ok_or(TrackerError::BadUrl(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_inputs_mean_no_tracker() {
        let options = TrackerOptions {
            linear_teams: Some(" ".into()),
            jira_url: Some(String::new()),
            ..Default::default()
        };
        let settings = options.settings_with(|_| Some("key".into())).unwrap();
        assert!(settings.linear.is_none() && settings.jira.is_none());
    }

    #[test]
    fn a_listed_project_needs_an_address_and_a_token() {
        let mut options = TrackerOptions {
            jira_projects: Some("A, B".into()),
            ..Default::default()
        };
        let error =
            |options: &TrackerOptions| options.settings_with(|_| None).unwrap_err().to_string();
        assert!(error(&options).contains("FS_REVIEW_JIRA_URL is not\n"));
        options.jira_url = Some("jira.example.test".into());
        assert!(error(&options).contains("not a web address"));
        options.jira_url = Some("https://jira.example.test".into());
        assert!(error(&options).contains("JIRA_API_TOKEN is not"));
        assert_eq!(
            options
                .settings_with(|_| Some("key\n".into()))
                .unwrap()
                .jira
                .unwrap()
                .projects,
            ["A", "B"]
        );
    }
}
