//! The review itself: context → triage → agents → ground → merge → verify → verdict. It writes to no forge.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use itertools::Itertools;

use super::{Operator, Result, Subject, blocking, gate, privacy, pull::other_repo};
use crate::{
    context::{Context, Sources},
    forge::{self, Forge, PastThread, RepoLabel},
    git::Tree,
    model::Models,
    policy,
    publish::Shown,
    record::{ContextReport, Gap, GapKind, Mode, Review, SourceProblem},
    render::{self, Extras},
    review::{self, Input, Memory, Progress},
};

const NO_MODEL: &str = "No model is configured, so only the checks ran. \
    Set FS_REVIEW_MODEL and its key, or `mode: checks` in `.fs-review.yaml`.";

pub struct Assessment<'a> {
    pub subject: &'a Subject,
    pub operator: &'a Operator,
    pub mode: Mode,
    /// The pull request, if it is one.
    pub hosted: Option<(&'a Arc<dyn Forge>, &'a Shown)>,
    /// In CI a missing model makes a review incomplete. A person at a terminal is only told.
    pub in_ci: bool,
    pub memory: Memory,
    pub progress: &'a (dyn Fn(Progress) + Sync),
    /// Is given the models, so that what they spent is known even if the review is cut off.
    pub meter: Option<&'a OnceLock<Models>>,
}

pub struct Gathered {
    pub context: Context,
    labels: Vec<RepoLabel>,
    other_repos: Vec<(String, Tree)>,
}

impl<'a> Assessment<'a> {
    /// A first review of a change that is on no forge.
    pub fn local(
        subject: &'a Subject,
        operator: &'a Operator,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> Self {
        let mode = subject.rules.settings.mode;
        Self {
            subject,
            operator,
            mode,
            hosted: None,
            in_ci: false,
            memory: Memory::default(),
            progress,
            meter: None,
        }
    }
}

pub async fn assess(assessment: Assessment<'_>) -> Result<Review> {
    let started = Instant::now();
    let Assessment {
        subject,
        operator,
        mode,
        hosted,
        ..
    } = assessment;
    let pull = hosted.map(|(_, shown)| &shown.pull);
    let dismissals = assessment.memory.dismissals.clone();

    let mut review = match gate::refusal(subject, mode, pull, operator)? {
        Some(refusal) => gate::review_of(refusal, subject, &assessment.memory.open),
        None => Box::pin(read(assessment)).await?,
    };
    review.findings.extend(subject.broken_settings.clone());
    review.notes.extend(subject.rules.warnings.iter().cloned());
    review.usage.seconds = started.elapsed().as_secs_f64();
    (review.repo, review.pr_number) = hosted
        .map(|(forge, shown)| (forge.project().to_owned(), shown.pull.number))
        .unzip();
    if pull.is_some_and(|pull| pull.public) && !operator.quote_private {
        privacy::unquote(&mut review, &subject.intent.issues);
    }

    let mut review = subject.stamp(review);
    policy::add_own_findings(&mut review, &subject.protected_paths());
    policy::judge(
        &mut review,
        &subject.rules.settings,
        &dismissals,
        pull.is_some_and(|pull| pull.draft),
    );
    review.body = render::markdown(
        &review,
        &Extras {
            dismissals: &dismissals,
            ..Extras::default()
        },
    );
    Ok(review)
}

async fn read(assessment: Assessment<'_>) -> Result<Review> {
    let Assessment {
        subject,
        operator,
        mode,
        ..
    } = assessment;
    let new_models = || {
        if mode == Mode::Checks {
            Ok(None)
        } else {
            operator.models()
        }
    };
    let Gathered {
        context,
        labels,
        other_repos,
    } = match new_models()? {
        Some(_) => gather_context(&assessment).await?,
        None => Gathered {
            context: bare_context(subject, mode),
            labels: Vec::new(),
            other_repos: Vec::new(),
        },
    };
    // Only now, or the wait for other checks would use up the time budget.
    let models = new_models()?;
    if let Some((meter, models)) = assessment.meter.zip(models.as_ref()) {
        meter.get_or_init(|| models.clone());
    }
    let context = Arc::new(context);
    let mut review = review::review(Input {
        change: subject.change.clone(),
        selection: &subject.selection,
        raised: subject.raised.clone(),
        context: context.clone(),
        rules: &subject.rules,
        mode,
        models: models.as_ref(),
        memory: assessment.memory,
        repo_labels: &labels,
        other_repos: &other_repos,
        progress: assessment.progress,
    })
    .await;

    review.context = report(&context);
    review.gaps.extend(subject.intent_gap.clone());
    if let Some(models) = &models {
        review.usage = models.usage();
        review.notes.extend(models.notes());
    } else if assessment.in_ci && mode != Mode::Checks {
        review.gaps.push(Gap::new(GapKind::NoModel, NO_MODEL));
    }
    review.notes = review.notes.into_iter().unique().collect();
    Ok(review)
}

fn bare_context(subject: &Subject, mode: Mode) -> Context {
    let mut context = Context::bare(&subject.change);
    context.intent = subject.intent_for(mode);
    context
}

/// A source that fails is named, and does not stop the review.
pub async fn gather_context(assessment: &Assessment<'_>) -> Result<Gathered> {
    let Assessment {
        subject,
        operator,
        mode,
        hosted,
        ..
    } = *assessment;
    let mut problems = Vec::new();
    let (mut ci, mut past_threads, mut labels): (_, Vec<PastThread>, _) = Default::default();
    if let Some((forge, shown)) = hosted {
        let settings = &subject.rules.settings;
        let fetched = tokio::join!(
            gate::other_checks(
                &**forge,
                shown,
                (mode == Mode::Gate).then_some(settings.gate.wait)
            ),
            fetch_if(mode != Mode::Gate, forge.recent_threads(&shown.pull)),
            fetch_if(mode != Mode::Gate && settings.labels, forge.labels()),
        );
        ci = or_named("ci", fetched.0, &mut problems);
        past_threads = or_named("threads", fetched.1, &mut problems);
        labels = or_named("labels", fetched.2, &mut problems);
    }

    let may_quote = operator.quote_private || hosted.is_none_or(|(_, shown)| !shown.pull.public);
    let threads = hosted
        .map(|(_, shown)| shown.conversation.threads.clone())
        .unwrap_or_default();
    let (subject, operator, forge) = (
        subject.clone(),
        operator.clone(),
        hosted.map(|(forge, _)| forge.clone()),
    );
    blocking(move || {
        let mut other_repos = Vec::new();
        for name in &operator.other_repos {
            let fetched = match may_quote {
                true => other_repo(name, forge.as_deref())
                    .map(|repo| vec![repo])
                    .map_err(|error| error.to_string()),
                false => Err(
                    "on a public pull request they are read only with FS_REVIEW_QUOTE_PRIVATE"
                        .to_owned(),
                ),
            };
            other_repos.extend(or_named("other repositories", fetched, &mut problems));
        }
        let mut context = Context::gather(Sources {
            change: &subject.change,
            files: &subject.selection.source(&subject.change),
            rules_tree: subject.rules_tree.as_ref(),
            conventions: subject.rules.settings.conventions.as_deref(),
            other_repos: &other_repos,
            threads: &threads,
            past_threads: &past_threads,
        });
        (context.intent, context.ci) = (subject.intent_for(mode), ci);
        context.problems.extend(problems);
        Ok(Gathered {
            context,
            labels,
            other_repos,
        })
    })
    .await
}

async fn fetch_if<T>(
    wanted: bool,
    request: impl Future<Output = forge::Result<Vec<T>>>,
) -> forge::Result<Vec<T>> {
    if wanted {
        request.await
    } else {
        Ok(Vec::new())
    }
}

fn or_named<T>(
    source: &str,
    got: std::result::Result<Vec<T>, impl ToString>,
    problems: &mut Vec<SourceProblem>,
) -> Vec<T> {
    got.map_err(|error| {
        problems.push(SourceProblem {
            source: source.into(),
            problem: error.to_string(),
        })
    })
    .unwrap_or_default()
}

fn report(context: &Context) -> ContextReport {
    ContextReport {
        issues: context
            .intent
            .issues
            .iter()
            .map(|issue| issue.reference.clone())
            .collect(),
        guidance: context.guidance_files(),
        callers: context.callers.len(),
        ci: context.ci.clone(),
        problems: context.problems.clone(),
    }
}
