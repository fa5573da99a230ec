//! `fs-review dismiss`

use std::env;

use super::{Result, common::is_in_ci, findings_options::finding_id, output};
use crate::{
    command,
    git::Repo,
    local_loop::{self, Memory},
    render,
};

const EXAMPLES: &str = "\
Examples:
  fs-review dismiss 0a1b2c3d 'The caller checks for an empty list'
  fs-review dismiss 0a1b2c3d --undo";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The finding's id, from `fs-review findings`
    #[arg(value_parser = finding_id)]
    id: String,
    /// Why the finding is wrong, or does not need a fix
    reason: Vec<String>,
    /// Undo the dismissal
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let repo = Repo::open(&env::current_dir()?).map_err(
        |_| "this is not a git repository\nhelp: run this where you ran `fs-review review`",
    )?;
    let memory = Memory::of(&repo, None)?;
    if args.undo {
        let name = render::name_of(&local_loop::undo_dismissal(&memory, &args.id)?);
        output::print(&format!(
            "Reopened {name}\n  The next review shows it again if it still applies."
        ))?;
        return Ok(0);
    }
    if is_in_ci() {
        return Err("a local dismissal does not count in CI\nhelp: comment `/fs-dismiss ID REASON` on the pull request".into());
    }
    let reason = command::reason(&args.reason.join(" "));
    if reason.is_empty() {
        let id = &args.id;
        return Err(format!(
            "a dismissal needs a reason\nhelp: fs-review dismiss {id} \"why it is wrong\""
        )
        .into());
    }
    let name = render::name_of(&local_loop::dismiss(&memory, &args.id, reason)?);
    output::print(&format!(
        "Dismissed {name}\n  This applies only to this branch on this machine. If CI reports it too, answer on the pull request."
    ))?;
    Ok(0)
}
