//! `fs-review eval run`

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use super::{load, report::ReportOptions};
use crate::{
    cli::{Result, operator_options::OperatorOptions, progress, rules_option::RulesOption},
    eval::{Case, Located, Run, Runner, corpus},
    model::ModelId,
    record::Mode,
    target::Operator,
};

const EXAMPLES: &str = "\
Examples:
  fs-review eval run corpus.jsonl --sample 10
  # Try your uncommitted settings, and compare with an earlier run
  fs-review eval run corpus.jsonl --rules . --save new.json --baseline eval-run.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The corpus file, as written by `eval mine`
    corpus: PathBuf,
    /// Save the run in this file. If it exists, the run is resumed
    #[arg(long, value_name = "FILE", default_value = "eval-run.json")]
    save: PathBuf,
    /// Review every case again, and do not resume
    #[arg(long)]
    restart: bool,
    /// A checkout of the cases' repository. It can be repeated, and PATH can contain `{owner}` and `{name}` [default: the current folder]
    #[arg(long = "repo", value_name = "[OWNER/NAME=]PATH")]
    repos: Vec<String>,
    /// Review only these cases, separated by commas
    #[arg(long = "case", value_name = "ID", value_delimiter = ',')]
    cases: Vec<String>,
    /// Review only this many cases, chosen at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// The random seed for --sample
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sample")]
    seed: u64,
    /// The number of cases to review in parallel
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    rules: RulesOption,
    /// The model that judges whether a finding is the known bug, or `none` [default: the reviewing model]
    #[arg(long, value_name = "PROVIDER/NAME")]
    judge: Option<String>,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    // Validate all the input before the first model call.
    let cases = args.cases()?;
    if args.save.canonicalize().is_ok_and(|save| {
        args.corpus
            .canonicalize()
            .is_ok_and(|corpus| corpus == save)
    }) {
        return Err(
            "--save names the corpus, which would be overwritten\nhelp: name another file".into(),
        );
    }
    let reporter = args.report.prepare(&args.save)?;
    let locate = |case| Located::find(case, folder_of(case, &args.repos));
    let located = cases
        .iter()
        .map(locate)
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let operator = args.operator.operator();
    let judge = args.judge(&operator)?;
    let runner = Runner::new(operator, judge, args.rules.tree()?.as_ref()).await?;
    if runner.setup.model.is_none() && runner.setup.mode != Some(Mode::Checks) {
        return Err(
            "there is no model to measure\nhelp: set FS_REVIEW_MODEL and its key, or add `--mode checks`".into()
        );
    }
    let mut run = match args.save.exists() && !args.restart {
        true => load("the run", &args.save, |file, text| {
            Run::read(file, text)?.resumed(file, &runner.setup)
        })?,
        false => Run::new(runner.setup.clone()),
    };
    runner
        .complete(
            &mut run,
            &args.save,
            &located,
            args.jobs.get(),
            &progress::reporter(),
        )
        .await?;
    reporter.deliver(&run.only(&cases))
}

impl Args {
    fn cases(&self) -> Result<Vec<Case>> {
        let cases = corpus::named(load("the corpus", &self.corpus, corpus::read)?, &self.cases)?;
        Ok(match self.sample {
            Some(size) => corpus::sample(cases, size.get(), self.seed),
            None => cases,
        })
    }

    fn judge(&self, operator: &Operator) -> Result<Option<ModelId>> {
        Ok(match self.judge.as_deref() {
            None => operator.models.clone()?.map(|settings| settings.model),
            Some("none") => None,
            Some(name) => Some(name.parse().map_err(|error| format!("--judge: {error}"))?),
        })
    }
}

fn folder_of(case: &Case, repos: &[String]) -> PathBuf {
    let own = repos
        .iter()
        .find_map(|entry| entry.strip_prefix(&case.repo)?.strip_prefix('='));
    let general = || {
        repos
            .iter()
            .map(String::as_str)
            .find(|entry| !entry.contains('='))
    };
    let (owner, name) = case.repo.rsplit_once('/').unwrap_or(("", &case.repo));
    Path::new(
        &own.or_else(general)
            .unwrap_or(".")
            .replace("{owner}", owner)
            .replace("{name}", name),
    )
    .into()
}
