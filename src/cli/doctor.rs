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

/// As wide as the two columns before the text.
const INDENT: &str = "                  ";

const EXAMPLES: &str = "\
Examples:
  fs-review doctor --model anthropic/claude-sonnet-5
  # Check everything except the model
  fs-review doctor --mode checks --repo https://github.com/acme/shop";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The repository to check the token on [default: this CI job's, or the remote `origin`]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let folder = env::current_dir()?;
    let operator = args.operator.operator();
    let connection = args
        .connect(&folder, &operator)
        .unwrap_or_else(|error| Connection::Failed(error.to_string()));
    let diagnoses = doctor::examine(&folder, &operator, connection).await;
    output::print(&diagnoses.iter().map(row).collect::<String>())?;
    let failed = diagnoses.iter().any(|it| it.health == Health::Failed);
    Ok(if failed { FAILED } else { 0 })
}

impl Args {
    fn connect(&self, folder: &Path, operator: &Operator) -> Result<Connection> {
        let options = &self.operator.forge;
        let url = match &self.repo {
            Some(url) => Some(url.clone()),
            None if options.ci().is_some() => None,
            None if options.tokens().is_empty() => {
                return Ok(Connection::Skipped(
                    "GITHUB_TOKEN, GITLAB_TOKEN and GITEA_TOKEN are not set; a local review needs none",
                ));
            }
            None => match Repo::open(folder).ok().and_then(|repo| repo.origin_url()) {
                None => {
                    return Ok(Connection::Skipped(
                        "there is no remote `origin`\nhelp: name a repository with --repo",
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
    let style = colour.on_default().bold();
    let text = inert::terminal(&redact::mask(text));
    format!(
        "{style}{health:<8}{style:#}{topic:<10}{}\n",
        text.trim_end().replace('\n', &format!("\n{INDENT}"))
    )
}
