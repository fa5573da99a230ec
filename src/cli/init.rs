//! `fs-review init`

use std::env;

use chrono::Utc;

use super::{Result, output, variable};
use crate::{
    forge::address::{Kind, is_project},
    git::Repo,
    model::ModelId,
    render::inert,
    setup::coderabbit,
    setup::init::{self, Choices, EXAMPLE_ACTION, EXAMPLE_IMAGE, EXAMPLE_MODEL, Written},
    setup::layout::guess_forge,
    setup::next_steps::next_steps,
};

const EXAMPLES: &str = "\
Examples:
  # Set up CI for the forge of the remote `origin`
  fs-review init
  # Set up a GitLab project that polls another
  fs-review init --forge gitlab --project acme/shop
  # Install only the commit hook
  fs-review init --hook";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The forge to set up CI for [default: detected from the remote `origin`]
    #[arg(long, value_enum)]
    forge: Option<ForgeName>,
    /// Install the commit hook. CI files are then written only with --forge
    #[arg(long)]
    hook: bool,
    /// Write a skill that teaches a coding agent to review its work. CI files are then written only with --forge
    #[arg(long)]
    skill: bool,
    /// The model to write into the CI files
    #[arg(long, value_name = "PROVIDER/NAME", default_value = EXAMPLE_MODEL, value_parser = model)]
    model: String,
    /// On GitHub: the repository that hosts fs-review, and its tag, branch or commit
    #[arg(long, value_name = "OWNER/NAME@REF", default_value = released_action(), value_parser = action)]
    action: String,
    /// On GitLab and Gitea: the container image of an fs-review release
    #[arg(long, default_value = released_image(), value_parser = yaml_safe)]
    image: String,
    /// On GitLab: the projects to poll [default: this project]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = project)]
    project: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ForgeName {
    Github,
    Gitlab,
    #[value(alias = "forgejo")]
    Gitea,
}

pub fn run(args: &Args) -> Result<u8> {
    let here = env::current_dir()?;
    let repo = Repo::open(&here).ok();
    let root = repo.as_ref().and_then(Repo::work_tree).unwrap_or(&here);
    let forge = match args.forge {
        Some(ForgeName::Github) => Some(Kind::GitHub),
        Some(ForgeName::Gitlab) => Some(Kind::GitLab),
        Some(ForgeName::Gitea) => Some(Kind::Gitea),
        None if !args.project.is_empty() => Some(Kind::GitLab),
        None if args.hook || args.skill => None,
        None => Some(guess_forge(
            root,
            repo.as_ref().and_then(Repo::origin_url).as_deref(),
            variable("GITEA_HOST").as_deref(),
        )),
    };
    let choices = Choices {
        action: &args.action,
        image: &args.image,
        model: &args.model,
        projects: &args.project,
        now: Utc::now(),
    };
    let import = forge
        .filter(|forge| init::has_settings(*forge, &choices))
        .and_then(|_| coderabbit::import(root, repo.as_ref()));
    let settings = import.as_ref().and_then(|it| it.settings.as_deref());
    let mut files = forge
        .map(|forge| init::ci_files(forge, root, &choices, settings))
        .unwrap_or_default();
    if args.hook {
        crate::git::version()?;
        let repo = repo.as_ref().ok_or(
            "a hook needs a git repository\nhelp: run this in a checkout, or after `git init`",
        )?;
        files.push(init::hook(&repo.hooks_folder()?, &env::current_exe()?));
    }
    if args.skill {
        files.extend(init::skill(root));
    }
    for file in &files {
        let name = inert::one_line(
            &file
                .path
                .strip_prefix(root)
                .unwrap_or(&file.path)
                .to_string_lossy(),
        );
        output::print(&match file.write(root)? {
            Written::Created => format!("wrote {name}"),
            Written::Kept => format!("kept {name}, which exists already"),
            Written::NeedsEdit(how) => format!("kept {name}, which exists already. {how}"),
            Written::Refused(why) => format!("did not write {name}, because {why}"),
        })?;
    }
    if let Some(import) = import {
        output::print(&format!("\n{}", inert::terminal(&import.report)))?;
    }
    if let Some(forge) = forge {
        let steps = (1..)
            .zip(next_steps(forge, root, &choices))
            .map(|(number, step)| format!("{number}. {step}\n"));
        output::print(&format!("\nNext:\n{}", steps.collect::<String>()))?;
    }
    Ok(0)
}

/// Returns the Action reference of this binary's release. Only the release workflow sets the variable.
fn released_action() -> &'static str {
    option_env!("FS_REVIEW_RELEASE_ACTION")
        .filter(|action| !action.is_empty())
        .unwrap_or(EXAMPLE_ACTION)
}

/// Returns the image of this binary's release. Only the release workflow sets the variable.
fn released_image() -> &'static str {
    option_env!("FS_REVIEW_RELEASE_IMAGE")
        .filter(|image| !image.is_empty())
        .unwrap_or(EXAMPLE_IMAGE)
}

/// Accepts only text that is safe in YAML without quotes.
fn yaml_safe(text: &str) -> std::result::Result<String, String> {
    let is_safe = text
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "._/:@$-".contains(letter));
    if is_safe && !text.is_empty() && !text.starts_with('@') && !text.ends_with(':') {
        Ok(text.to_owned())
    } else {
        Err("use only letters, digits and ._/:@$- between them".into())
    }
}

fn model(text: &str) -> std::result::Result<String, String> {
    text.parse::<ModelId>().and_then(|_| yaml_safe(text))
}

fn project(text: &str) -> std::result::Result<String, String> {
    let path = text.trim();
    if is_project(path) {
        Ok(path.to_owned())
    } else {
        Err("write it as GROUP/NAME".into())
    }
}

fn action(text: &str) -> std::result::Result<String, String> {
    match text.split_once('@') {
        Some((repository, reference)) if repository.contains('/') && !reference.is_empty() => {
            yaml_safe(text)
        }
        _ => Err("write it as OWNER/NAME@REF".into()),
    }
}
