//! Lists the open findings of a pull request's last review. It writes nothing and calls no model.

use std::collections::HashMap;

use super::{
    Listing, OpenFinding,
    listing::{CHANGED, UNFINISHED},
    open_finding::{files_differ, follow},
};
use crate::{
    config::Settings,
    error::Result,
    forge::{Event, EventKind, Forge, Pull},
    git::{Repo, Tree},
    policy::{self, Basis, Facts},
    snapshot::{ForgeView, PullSnapshot, Reviewers},
    state::{Revision, State},
    target::{Hosted, ReviewTarget},
};

const NO_SETTINGS: &str =
    "Its code and settings could not be read, so the default settings decide which findings block.";

/// Returns the open pull request of the branch that is checked out.
pub async fn branch_pull(forge: &dyn Forge, repo: &Repo) -> Result<Option<Pull>> {
    let branch = repo.current_branch();
    let head = repo.resolve("HEAD").ok();
    // Anyone can use the same branch name in a fork, so a fork's head must also be in this repository.
    let has_name = |pull: &Pull| {
        branch.as_ref() == Some(&pull.source)
            && (!pull.fork || repo.object_size(&pull.head).is_ok())
    };
    // The branch may have been pushed under another name.
    let has_head = |pull: &Pull| !pull.fork && Some(&pull.head) == head.as_ref();
    let open = forge.open_pulls().await?.into_iter();
    Ok(open
        .filter(|pull| has_name(pull) || has_head(pull))
        .min_by_key(|pull| (pull.fork, !has_name(pull), pull.number)))
}

/// Lists a pull request's findings at their lines in `files`, or in its head if `files` is `None`.
pub async fn pull_listing(hosted: &Hosted, pull: Pull, files: Option<Tree>) -> Result<Listing> {
    let forge = &*hosted.forge;
    let mut view = ForgeView::fetch(forge, &hosted.operator.bot, pull).await?;
    Reviewers::default().identify(forge, &mut view).await;
    let event = Event::new(view.pull.number, EventKind::Changed);
    let PullSnapshot {
        view,
        state,
        untrusted,
        ..
    } = PullSnapshot::new(view, &event);
    let mut warnings = Vec::from_iter(warning_about(&state, &view.pull));
    let loaded = hosted.load(&view.pull).await;
    let target = loaded.inspect_err(|error| tracing::warn!("{error}")).ok();
    warnings.extend(target.is_none().then_some(NO_SETTINGS));
    let mut findings = shown(&view, &state, target.as_ref());
    let head = target.and_then(|target| target.change.head.clone());
    let commit = state
        .review
        .as_ref()
        .and_then(|it| it.revision.diff.files());
    let reviewed = head.as_ref().or(files.as_ref()).zip(commit);
    let reviewed = reviewed.map(|(tree, commit)| tree.repo().tree(commit));
    warnings.extend(
        (files.iter())
            .filter(|now| files_differ(reviewed.as_ref(), now))
            .map(|_| CHANGED),
    );
    if let Some(now) = files.or(head) {
        follow(&mut findings, reviewed.as_ref(), &now);
    }
    let problem = untrusted.map(|why| {
        format!("findings may be missing, because the stored state is not trusted: {why}\nhelp: open the pull request to see them all")
    });
    let source = format!("From the review of {}.", view.pull.url);
    Ok(Listing {
        problem,
        ..Listing::new(findings, source, warnings)
    })
}

fn warning_about(state: &State, pull: &Pull) -> Option<&'static str> {
    match &state.review {
        None => Some("The pull request has no finished review."),
        Some(_) if !state.looks_reviewed(&Revision::of_pull(pull)) => {
            Some("The pull request has changed since then.")
        }
        Some(review) if !review.is_complete() => Some(UNFINISHED),
        Some(_) => None,
    }
}

/// Returns the findings that the verdict shows.
fn shown(view: &ForgeView, state: &State, target: Option<&ReviewTarget>) -> Vec<OpenFinding> {
    let defaults = Settings::default();
    let facts = Facts {
        findings: &state.findings,
        ..target.map(ReviewTarget::facts).unwrap_or_default()
    };
    let verdict = policy::decide(
        Basis::Reviewed(&state.review.clone().unwrap_or_default()),
        &facts,
        target.map_or(&defaults, |target| &target.rules.settings),
    );
    let threads = view.our_threads();
    // A finding that was partly fixed has several threads. The last one is the current one.
    let first_comments = threads
        .iter()
        .filter_map(|ours| Some((&ours.finding.id, ours.thread.comments.first()?)))
        .collect::<HashMap<_, _>>();
    let sticky = view.sticky().map(|(comment, _)| comment);
    let open = verdict.shown.iter().map(|finding| {
        let comment = first_comments.get(&finding.id).copied().or(sticky);
        let url = comment.map(|it| it.url.clone()).filter(|it| !it.is_empty());
        OpenFinding::new(finding.clone(), verdict.blocks(finding), url)
    });
    open.collect()
}
