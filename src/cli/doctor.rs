//! `fs-review doctor`

use std::{env, path::Path};

use anstyle::AnsiColor;

use super::{FAILED, Result, operator_options::OperatorOptions, output};
use crate::{
    git::Repo,
    redact,
    render::inert,
    setup::{
        diagnosis::{Diagnosis, Health},
        doctor::{self, Connection},
    },
    target::Operator,
};

/// The two columns before the text.
const INDENT: &str = "                  ";

#[derive(clap::Args)]
pub struct Args {
    /// The repository to try the token on [default: this job's, else the remote `origin`]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let (folder, operator) = (env::current_dir()?, args.operator.operator());
    let connection = args
        .connect(&folder, &operator)
        .unwrap_or_else(|error| Connection::Broken(error.to_string()));
    let found = doctor::examine(&folder, &operator, connection).await;
    output::print(&found.iter().map(row).collect::<String>())?;
    Ok(
        if found
            .iter()
            .any(|diagnosis| diagnosis.health == Health::Failed)
        {
            FAILED
        } else {
            0
        },
    )
}

impl Args {
    fn connect(&self, folder: &Path, operator: &Operator) -> Result<Connection> {
        let options = &self.operator.forge;
        let url = match &self.repo {
            Some(url) => Some(url.clone()),
            None if options.ci().is_some() => None,
            None if options.tokens().is_empty() => {
                return Ok(Connection::Unwanted(
                    "none of GITHUB_TOKEN, GITLAB_TOKEN and GITEA_TOKEN is set; a local review needs none",
                ));
            }
            None => match Repo::open(folder).ok().and_then(|repo| repo.origin_url()) {
                None => {
                    return Ok(Connection::Unwanted(
                        "there is no remote `origin`; name a repository with --repo",
                    ));
                }
                origin => origin,
            },
        };
        Ok(Connection::To(
            options.for_project(url.as_deref(), &operator.http()?)?,
        ))
    }
}

fn row(
    Diagnosis {
        topic,
        health,
        text,
    }: &Diagnosis,
) -> String {
    let colour = match health {
        Health::Ok => AnsiColor::Green,
        Health::Skipped | Health::Note | Health::Warning => AnsiColor::Yellow,
        Health::Failed => AnsiColor::Red,
    };
    let (style, text) = (
        colour.on_default().bold(),
        inert::terminal(&redact::mask(text)),
    );
    format!(
        "{style}{health:<8}{style:#}{topic:<10}{}\n",
        text.trim_end().replace('\n', &format!("\n{INDENT}"))
    )
}
