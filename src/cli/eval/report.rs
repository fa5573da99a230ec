//! `fs-review eval report`. `eval run` ends with the same report.

use std::path::{Path, PathBuf};

use super::load;
use crate::{
    cli::{
        FAILED, Result, files,
        output::{self, ReportFormat},
    },
    eval::{Comparison, Goals, Judgements, REPORT_VERSION, Report, Run, Scores, jsonl},
    render::count,
};

const REGRESSED: u8 = 1;

const EXAMPLES: &str = "\
Examples:
  fs-review eval report --output report.html
  fs-review eval report new.json --baseline old.json --fail-on-regression";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file that `eval run` saved
    #[arg(default_value = "eval-run.json")]
    run: PathBuf,
    #[command(flatten)]
    report: ReportOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportOptions {
    /// The output format [default: from the extension of --output, or `text`]
    #[arg(long, value_enum)]
    format: Option<ReportFormat>,
    /// Write the report to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The file in which you judge doubtful and unmatched findings [default: `eval-judgements.jsonl`, beside the run]
    #[arg(long, value_name = "FILE")]
    judgements: Option<PathBuf>,
    /// An earlier run, to compare with case by case
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with 1 if fewer bugs are caught than in the baseline, or more findings are unfounded
    #[arg(long, requires = "baseline")]
    fail_on_regression: bool,
    /// With --fail-on-regression, how much worse each count may be
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        requires = "fail_on_regression"
    )]
    tolerance: usize,
    /// Exit with 1 if less than this percentage of the bugs is caught
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    min_caught: Option<u8>,
    /// Exit with 1 if a clean change gets more unfounded findings than this, on average
    #[arg(long, value_name = "RATE")]
    max_unfounded: Option<f64>,
}

pub struct Reporter<'a> {
    options: &'a ReportOptions,
    judgements_file: PathBuf,
    baseline: Option<Run>,
}

pub fn run(args: Args) -> Result<u8> {
    args.report
        .prepare(&args.run)?
        .deliver(&load("the run", &args.run, Run::read)?)
}

impl ReportOptions {
    pub fn prepare(&self, run_file: &Path) -> Result<Reporter<'_>> {
        let resolved = |file: &Path| std::path::absolute(file).ok();
        if self
            .output
            .as_deref()
            .is_some_and(|output| resolved(output) == resolved(run_file))
        {
            return Err(
                "the report would overwrite the run\nhelp: give --output another name".into(),
            );
        }
        let reporter = Reporter {
            options: self,
            judgements_file: self
                .judgements
                .clone()
                .unwrap_or_else(|| run_file.with_file_name("eval-judgements.jsonl")),
            baseline: self
                .baseline
                .as_ref()
                .map(|file| load("the baseline", file, Run::read))
                .transpose()?,
        };
        reporter.judgements().map(|_| reporter)
    }
}

impl Reporter<'_> {
    pub fn deliver(&self, run: &Run) -> Result<u8> {
        let judgements = self.judgements()?;
        let report = self.report(run, &judgements)?;
        let text = match output::choose_format(self.options.format, self.options.output.as_deref())
        {
            ReportFormat::Text => report.text(),
            ReportFormat::Json => files::json(&report)?,
            ReportFormat::Html => report.html(),
        };
        output::deliver(&text, self.options.output.as_deref())?;
        self.add_questions(run, &judgements)?;

        report
            .failures
            .iter()
            .for_each(|failure| output::error(failure));
        if let [first, ..] = &report.scores.unfinished[..] {
            let cases = count(report.scores.unfinished.len(), "case");
            let why = &first.problem;
            output::error(&format!(
                "{cases} not finished; {}: {why}\nhelp: `eval run` resumes the run",
                first.id
            ));
            return Ok(FAILED);
        }
        Ok(if report.failures.is_empty() {
            0
        } else {
            REGRESSED
        })
    }

    fn report(&self, run: &Run, judgements: &Judgements) -> Result<Report> {
        let options = self.options;
        let scores = Scores::of(run, judgements);
        // If no case finished, skip the comparison. Its error would hide the reason why none did.
        let baseline = self.baseline.as_ref().filter(|_| !scores.cases.is_empty());
        let comparison = baseline
            .map(|old| Comparison::of(&Scores::of(old, judgements), &scores))
            .transpose()?;
        let goals = Goals {
            min_caught_percent: options.min_caught,
            max_unfounded: options.max_unfounded,
        };
        let mut failures = goals.missed_by(&scores.figures);
        if let Some(comparison) = comparison.as_ref().filter(|_| options.fail_on_regression) {
            failures.extend(comparison.regressions(options.tolerance));
        }
        let judgements = self.judgements_file.display().to_string();
        Ok(Report {
            version: REPORT_VERSION,
            scores,
            comparison,
            failures,
            judgements,
        })
    }

    fn judgements(&self) -> Result<Judgements> {
        let file = &self.judgements_file;
        if file.exists() {
            load("the judgements", file, Judgements::read)
        } else {
            Ok(Judgements::default())
        }
    }

    fn add_questions(&self, run: &Run, judgements: &Judgements) -> Result<()> {
        let lines = jsonl::write(&judgements.new_questions(run))?;
        if lines.is_empty() {
            return Ok(());
        }
        Ok(files::append_lines(&self.judgements_file, &lines)?)
    }
}
