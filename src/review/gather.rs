//! Collects the context that agents get besides the diff, from the forge and from git.

use std::sync::Arc;

use super::{ReviewRequest, gate, privacy, prompt::Push};
use crate::{
    change::FileChange,
    context::{Context, Sources},
    error::{Result, blocking},
    forge::{self, PastPulls, RepoLabel},
    git::Tree,
    record::{CI_SOURCE, ContextReport, Mode, SourceProblem},
    target::other_repo,
};

/// Everything that was collected for one review.
pub struct Gathered {
    pub context: Arc<Context>,
    /// The edits since the last review, if agents have to read only those.
    pub(super) push: Option<Push>,
    /// How many lines of source changed since the last review, if that is known.
    pub(super) pushed_lines: Option<usize>,
    /// The repository's labels, from which a model may choose.
    pub(super) labels: Vec<RepoLabel>,
    /// The other repositories that the operator allows tools to read, by name.
    pub(super) other_repos: Vec<(String, Tree)>,
}

/// Collects the context for a review.
///
/// If a source fails, it is listed in the context's problems and the review continues.
pub async fn gather_context(request: &ReviewRequest<'_>) -> Result<Gathered> {
    let ReviewRequest {
        target,
        operator,
        mode,
        hosted,
        ..
    } = *request;
    let mut problems = Vec::new();
    let mut ci = Vec::new();
    let mut past_threads = Vec::new();
    let mut past_dismissals = Vec::new();
    let mut labels = Vec::new();
    if let Some((forge, view)) = hosted {
        let settings = &target.rules.settings;
        let is_gate = mode == Mode::Gate;
        let (fetched_ci, fetched_pulls, fetched_labels) = tokio::join!(
            gate::fetch_ci(&**forge, view, is_gate.then_some(settings.gate.wait)),
            fetch_if(!is_gate, forge.past_pulls(&view.pull)),
            fetch_if(!is_gate && settings.labels.is_on(), forge.labels()),
        );
        ci = or_report(CI_SOURCE, fetched_ci, &mut problems);
        let PastPulls { threads, merged } = or_report("threads", fetched_pulls, &mut problems);
        past_threads = threads;
        past_dismissals = merged
            .into_iter()
            .flat_map(|pull| view.dismissals_on(pull))
            .collect();
        labels = or_report("labels", fetched_labels, &mut problems);
    }
    let may_quote = privacy::may_quote_other_sources(request);
    let intent = privacy::intent(request);
    let threads = hosted
        .map(|(_, view)| view.conversation.threads.clone())
        .unwrap_or_default();
    let reads_only_push = request.review_to_build_on().is_some_and(|last| {
        mode != Mode::Triage && last.revision.has_same_intent(&target.revision)
    });
    // The push is also needed to decide whether the last summary can be kept.
    let earlier = request
        .reusable_review()
        .filter(|last| (reads_only_push || last.summary.is_some()) && last.edits != target.edits())
        .cloned();
    let target = target.clone();
    let names = operator.other_repos.clone();
    let forge = hosted.map(|(forge, _)| forge.clone());
    blocking(move || {
        let mut other_repos = Vec::new();
        for name in &names {
            let fetched = match may_quote {
                true => other_repo(name, forge.as_deref())
                    .map(|repo| vec![repo])
                    .map_err(|error| error.to_string()),
                false => Err(
                    "on a public pull request they are read only with FS_REVIEW_QUOTE_PRIVATE"
                        .to_owned(),
                ),
            };
            other_repos.extend(or_report("other repositories", fetched, &mut problems));
        }
        let sources = Sources {
            change: &target.change,
            files: &target.selection.source(&target.change),
            sampled: &target.selection.sampled(&target.change),
            rules_tree: target.rules_tree.as_ref(),
            conventions: target.rules.settings.conventions.as_deref(),
            other_repos: &other_repos,
            threads: &threads,
            past_threads: &past_threads,
        };
        let mut context = Context::gather(sources);
        let remote = forge.map(|forge| forge.remote());
        let pushed = earlier.and_then(|earlier| target.pushed_since(&earlier, remote.as_ref()));
        let pushed_lines = pushed.as_ref().map(|pushed| {
            pushed
                .change
                .files
                .iter()
                .map(FileChange::changed_lines)
                .sum()
        });
        let push = pushed
            .filter(|_| reads_only_push)
            .map(|pushed| Push::new(pushed, sources, &context));
        context.intent = intent;
        context.ci = ci;
        context.past_dismissals = past_dismissals;
        context.problems.extend(problems);
        Ok(Gathered {
            context: Arc::new(context),
            push,
            pushed_lines,
            labels,
            other_repos,
        })
    })
    .await
}

impl Gathered {
    /// Returns only the change and its intent, for a review without a model.
    pub(super) fn without_model(request: &ReviewRequest) -> Self {
        let mut context = Context::bare(&request.target.change);
        context.intent = privacy::intent(request);
        Self {
            context: Arc::new(context),
            push: None,
            pushed_lines: None,
            labels: Vec::new(),
            other_repos: Vec::new(),
        }
    }

    /// Returns the record of this context that is stored in the review.
    pub(super) fn report(&self) -> ContextReport {
        let context = &self.context;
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
}

async fn fetch_if<T: Default>(
    wanted: bool,
    request: impl Future<Output = forge::Result<T>>,
) -> forge::Result<T> {
    if wanted {
        request.await
    } else {
        Ok(T::default())
    }
}

/// Returns the value. On an error, it records a problem with `source` and returns the default.
fn or_report<T: Default>(
    source: &str,
    result: std::result::Result<T, impl ToString>,
    problems: &mut Vec<SourceProblem>,
) -> T {
    result
        .map_err(|error| {
            problems.push(SourceProblem {
                source: source.into(),
                problem: error.to_string(),
            })
        })
        .unwrap_or_default()
}
