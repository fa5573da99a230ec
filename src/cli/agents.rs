//! `fs-review agents`

use std::{env, fs, io::Write as _, path::PathBuf};

use itertools::Itertools as _;

use super::{
    Result,
    change_options::{ChangeOptions, LoadedChange},
    common::split_list,
    operator_options::OperatorOptions,
    output, rules_option,
};
use crate::{
    config::{self, AGENTS_FOLDER, Agent, Rules, SETTINGS_FILE},
    git::{GitError, Repo},
    net,
    render::{inert, table},
    review::{Forecast, Runs, forecast},
    target::ReviewTarget,
    text,
};

const FILES_NAMED: usize = 3;
const UNMERGED_RULES: &str = "\n\nThis change edits the settings or the agents. Those edits apply only after it is merged. To try them, add `--rules .`.";

const EXAMPLES: &str = "\
Examples:
  fs-review agents
  fs-review agents show security";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the agents of this working tree (the default)
    #[command(after_help = "Examples:\n  fs-review agents list")]
    List(ListOptions),
    /// Print one agent in the format of an agent file
    #[command(after_help = "Examples:\n  fs-review agents show security")]
    Show {
        /// The agent's id, from `fs-review agents`
        id: String,
        #[command(flatten)]
        options: ListOptions,
    },
    /// Create a file for a new agent, or to customise a built-in agent
    #[command(after_help = "Examples:\n  fs-review agents new billing")]
    New {
        /// The agent's id and file name, in lowercase letters, digits and hyphens
        id: String,
    },
    /// Explain which agents would run on a change, and why
    #[command(after_help = "Examples:\n  fs-review agents explain --rules .")]
    Explain(Box<Explain>),
}

#[derive(clap::Args)]
struct ListOptions {
    /// URL prefixes from which `base:` may load settings
    #[arg(
        long,
        env = "FS_REVIEW_REMOTE_BASES",
        value_name = "LIST",
        hide_env_values = true
    )]
    remote_bases: Option<String>,
    /// A PEM file with extra certificate authorities to trust
    #[arg(long, env = "FS_REVIEW_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Explain {
    #[command(flatten)]
    change: ChangeOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let text = match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(options) => list(&options.rules().await?),
        Command::Show { id, options } => show(&options.rules().await?, Agent::canonical_id(&id))?,
        Command::New { id } => create(Agent::canonical_id(&id))?,
        Command::Explain(args) => explain(&args.change.load(&args.operator).await?),
    };
    output::print(&inert::terminal(&text))?;
    Ok(0)
}

impl ListOptions {
    /// Loads the rules of the working tree, so that an edit can be checked before it is committed. Outside a repository,
    /// returns the defaults.
    async fn rules(self) -> Result<Rules> {
        let tree = match Repo::open(&env::current_dir()?) {
            Ok(repo) => Some(repo.tree(&repo.working_tree()?)),
            Err(GitError::NotARepository(_)) => None,
            Err(error) => return Err(error.into()),
        };
        let remote_bases = self.remote_bases.as_deref().map(split_list);
        let http = remote_bases
            .is_some()
            .then(|| net::client(self.ca_file.as_deref()))
            .transpose()?;
        let overrides = config::Overrides {
            remote_bases: remote_bases.unwrap_or_default(),
            ..Default::default()
        };
        let rules = config::load(tree.as_ref(), &overrides, http.as_ref()).await?;
        for warning in &rules.warnings {
            tracing::warn!("{warning}");
        }
        Ok(rules)
    }
}

fn list(rules: &Rules) -> String {
    let row = |agent: &Agent, state: &str| {
        let from = match &agent.file {
            Some(file) if agent.builtin => format!("built in, and {file}"),
            Some(file) => file.clone(),
            None => "built in".into(),
        };
        let files = if agent.file_types.is_empty() {
            "all".into()
        } else {
            some_of(agent.file_types.patterns())
        };
        [
            agent.id.clone(),
            state.into(),
            agent.model.as_deref().unwrap_or("default").into(),
            from,
            files,
        ]
    };
    let active = rules.agents.iter().map(|agent| {
        row(
            agent,
            if agent.may_block {
                "may block"
            } else {
                "suggests"
            },
        )
    });
    let idle = rules
        .idle_agents
        .iter()
        .map(|agent| row(agent, idle_reason(agent)));
    table(
        ["AGENT", "STATE", "MODEL", "FROM", "FILE TYPES"],
        active.chain(idle),
    )
}

fn idle_reason(agent: &Agent) -> &'static str {
    if agent.enabled {
        "not listed in `agents:`"
    } else {
        "disabled"
    }
}

fn show(rules: &Rules, id: &str) -> Result<String> {
    let general = Agent::general();
    let agent = rules
        .all_agents()
        .chain([&general])
        .find(|agent| agent.id == id);
    let unknown = || {
        format!(
            "unknown agent `{id}`\nhelp: {}",
            Agent::suggest(id, rules.all_agents())
        )
    };
    Ok(config::as_file(agent.ok_or_else(unknown)?))
}

fn create(id: &str) -> Result<String> {
    if !Agent::is_valid_id(id) {
        return Err(format!("`{id}` cannot be an agent's id\nhelp: {}", Agent::ID_HELP).into());
    }
    let repo = match Repo::open(&env::current_dir()?) {
        Err(GitError::NotARepository(_)) => None,
        other => Some(other?),
    };
    let root = repo.as_ref().and_then(Repo::work_tree);
    let root = root.ok_or("this is not a git repository\nhelp: run this in a checkout")?;
    let path = format!("{AGENTS_FOLDER}/{id}.md");
    fs::create_dir_all(root.join(AGENTS_FOLDER))
        .and_then(|()| fs::File::create_new(root.join(&path)))
        .and_then(|mut file| file.write_all(config::scaffold(id).as_bytes()))
        .map_err(|error| {
            format!("cannot create {path}: {error}\nhelp: if the file exists, edit it")
        })?;
    Ok(format!(
        "Wrote {path}. Fill it in, then check it with `fs-review agents`. It takes effect once it is merged."
    ))
}

fn explain(loaded: &LoadedChange) -> String {
    let target = &loaded.target;
    let other_rules = loaded
        .local_request
        .rules
        .as_deref()
        .map(rules_option::describe);
    let ReviewTarget {
        change,
        selection,
        rules,
        ..
    } = target;
    let active = forecast(target).into_iter().map(
        |Forecast {
             agent,
             runs,
             why,
             files,
         }| {
            [
                agent.id.clone(),
                runs.to_string(),
                why.into(),
                some_of(&files.iter().map(|file| &file.path).collect_vec()),
            ]
        },
    );
    let idle = rules.idle_agents.iter();
    let idle = idle.map(|agent| {
        [
            agent.id.clone(),
            Runs::No.to_string(),
            idle_reason(agent).into(),
            String::new(),
        ]
    });
    let edits_rules = change
        .files
        .iter()
        .any(|file| file.path == SETTINGS_FILE || file.path.starts_with(AGENTS_FOLDER));
    let note = if edits_rules && other_rules.is_none() {
        UNMERGED_RULES
    } else {
        ""
    };
    format!(
        "Mode `{}`, by the rules of {}. Files to review: {} of {} changed.\n\n{}{note}",
        rules.settings.mode,
        other_rules.unwrap_or("the base"),
        selection.source(change).len(),
        change.files.len(),
        table(
            ["AGENT", "RUNS", "WHY", "MATCHING FILES"],
            active.chain(idle)
        )
    )
}

fn some_of(names: &[impl std::fmt::Display]) -> String {
    text::some_of(names, FILES_NAMED, names.len())
}
