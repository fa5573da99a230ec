//! `fs-review eval`

mod load;
mod mine;
mod report;
mod run;

use self::load::load;
use super::Result;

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
