//! `fs-review completions`

use clap_complete::Shell;

use super::{Result, output};

const EXAMPLES: &str = "\
Examples:
  fs-review completions bash > ~/.local/share/bash-completion/completions/fs-review";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args, mut program: clap::Command) -> Result<u8> {
    let name = program.get_name().to_owned();
    // The generator panics if a write fails, so it does not write to standard output itself.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, name, &mut script);
    // For bash, clap_complete 4.6 spells the hyphen of our name in two ways, and then completes nothing after a command.
    let script = String::from_utf8_lossy(&script).replace("fs__subcmd__review", "fs__review");
    output::print(&script)?;
    Ok(0)
}
