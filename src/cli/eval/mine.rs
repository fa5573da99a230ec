//! `fs-review eval mine`

use std::{env, path::PathBuf};

use crate::{
    cli::{Result, files},
    eval::{Kind, Wanted, jsonl, mine},
    git::Repo,
    render::count,
};

#[derive(clap::Args)]
pub struct Args {
    /// Write the corpus to this file
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// How many changes with a bug
    #[arg(long, value_name = "N", default_value_t = 20)]
    bugs: usize,
    /// How many clean changes
    #[arg(long, value_name = "N", default_value_t = 10)]
    clean: usize,
    /// The end of the history to mine
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    head: String,
    /// What the cases call this repository [default: from the address of origin, else the folder's name]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Replace the file if it is there
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<u8> {
    let file = args.output.display();
    if !args.force && args.output.metadata().is_ok_and(|found| found.len() > 0) {
        return Err(format!(
            "{file} exists, and may hold corrections\nhelp: name another file, or add --force"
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
    tracing::info!("tracing the fixes of {name} to the changes that they repaired");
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
            "this history has fewer fitting changes than the {} and {} asked for",
            args.bugs,
            args.clean
        );
    }
    tracing::info!(
        "wrote {} with a bug and {clean} clean to {file}",
        count(bugs, "change")
    );
    tracing::info!(
        "blame only guesses: read each case beside its fix, reword `what`, and delete the wrong ones"
    );
    Ok(0)
}

/// Only the last two parts of the address, which may begin with a password.
fn origin_name(repo: &Repo) -> Option<String> {
    let address = repo.origin_url()?;
    let path = address
        .trim()
        .rsplit('@')
        .next()?
        .trim_end_matches('/')
        .trim_end_matches(".git");
    let mut parts = path.rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    Some(format!("{owner}/{name}"))
}
