//! `fs-review eval`

mod load;
mod mine;
mod report;
mod run;

use self::load::load;
use super::Result;

const EXAMPLES: &str = "\
Examples:
  fs-review eval mine --output corpus.jsonl
  fs-review eval run corpus.jsonl";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Build a corpus from this repository's history, without calling a model
    Mine(mine::Args),
    /// Review the cases of a corpus, and report which bugs were caught
    Run(Box<run::Args>),
    /// Report on a saved run, or compare two runs, without calling a model
    Report(report::Args),
}

pub async fn run(args: Args) -> Result<u8> {
    match args.command {
        Command::Mine(args) => mine::run(args),
        Command::Run(args) => run::run(*args).await,
        Command::Report(args) => report::run(args),
    }
}
