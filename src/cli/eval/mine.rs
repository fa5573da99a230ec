//! `fs-review eval mine`

use std::{env, path::PathBuf};

use crate::{
    cli::{Result, files},
    eval::{Kind, Wanted, jsonl, mine},
    git::Repo,
    render::count,
};

const EXAMPLES: &str = "\
Examples:
  fs-review eval mine --output corpus.jsonl --bugs 30 --clean 15";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write the corpus to this file
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The number of changes with a bug to collect
    #[arg(long, value_name = "N", default_value_t = 20)]
    bugs: usize,
    /// The number of clean changes to collect
    #[arg(long, value_name = "N", default_value_t = 10)]
    clean: usize,
    /// The newest commit to search from
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    head: String,
    /// The repository's name in the corpus [default: from the remote `origin`, or the folder's name]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<u8> {
    let file = args.output.display();
    if !args.force && args.output.metadata().is_ok_and(|found| found.len() > 0) {
        return Err(format!(
            "{file} exists, and may hold your corrections\nhelp: name another file, or add --force"
        )
        .into());
    }
    let folder = env::current_dir()?;
    let repo = Repo::open(&folder)?;
    let folder_name = || {
        Some(
            repo.work_tree()
                .unwrap_or(&folder)
                .file_name()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    let name = args
        .repo
        .or_else(|| origin_name(&repo))
        .or_else(folder_name)
        .unwrap_or_default();
    tracing::info!("finding the bug fixes in {name}, and the changes that introduced those bugs");
    let cases = mine(
        &repo,
        &repo.resolve(&args.head)?,
        &Wanted {
            repo: name,
            bugs: args.bugs,
            clean: args.clean,
        },
    )?;
    files::write(&args.output, &jsonl::write(&cases)?)?;

    let bugs = cases.iter().filter(|case| case.kind == Kind::Bug).count();
    let clean = cases.len() - bugs;
    if bugs < args.bugs || clean < args.clean {
        tracing::warn!(
            "this history has too few suitable changes: you asked for {} with a bug and {} clean",
            args.bugs,
            args.clean
        );
    }
    tracing::info!(
        "wrote {} with a bug and {clean} clean to {file}",
        count(bugs, "change")
    );
    tracing::info!(
        "git blame can be wrong: compare each case with its fix, reword `what`, and delete the wrong cases"
    );
    Ok(0)
}

/// Returns `OWNER/NAME` from the URL of `origin`. The rest is dropped, because it may contain a password.
fn origin_name(repo: &Repo) -> Option<String> {
    let address = repo.origin_url()?;
    let path = address
        .trim()
        .rsplit('@')
        .next()?
        .trim_end_matches('/')
        .trim_end_matches(".git");
    let mut parts = path.rsplit(['/', ':']);
    let name = parts.next()?;
    let owner = parts.next()?;
    Some(format!("{owner}/{name}"))
}
