//! `fs-review eval`

mod mine;
mod report;
mod run;

use std::path::Path;

use super::{Result, files};

const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Build a corpus from this repository's history, with no model
    Mine(mine::Args),
    /// Review the cases of a corpus, and report what was caught
    Run(Box<run::Args>),
    /// Report on a saved run, or compare two, with no model
    Report(report::Args),
}

pub async fn run(args: Args) -> Result<u8> {
    match args.command {
        Command::Mine(args) => mine::run(args),
        Command::Run(args) => run::run(*args).await,
        Command::Report(args) => report::run(args),
    }
}

/// Hands `parse` the file's name and its text.
fn load<T, E: Into<super::Error>>(
    what: &'static str,
    file: &Path,
    parse: impl Fn(&str, &str) -> std::result::Result<T, E>,
) -> Result<T> {
    let text = files::read_text(what, file, MAX_FILE_BYTES)?;
    parse(&file.display().to_string(), &text).map_err(Into::into)
}
