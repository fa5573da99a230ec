//! Planning after applying yields no steps, from any state and however often publishing is cut short.

use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::{
    change::{Change, Status as FileStatus},
    config::Settings,
    forge::{Account, Comment, Conversation, Dialect, NativeReview, Pull, Thread},
    git::Oid,
    policy::{self, Outcome, Standing},
    publish::Speaker,
    record::{FileCoverage, Finding, Review, Severity, State, Tally, Verification},
};

fn commit(digit: u8) -> Oid {
    digit.to_string().repeat(40).parse().unwrap()
}

fn empty_pull_request() -> Shown {
    let identity = Account {
        login: "reviewer[bot]".into(),
        id: None,
        bot: true,
    };
    let pull = Pull {
        number: 1,
        url: "https://forge.example/pull/1".into(),
        title: String::new(),
        description: String::new(),
        author: Account::default(),
        state: PullState::Open,
        draft: false,
        fork: false,
        labels: Vec::new(),
        head: commit(1),
        target: "main".into(),
        base: None,
        default_branch: "main".into(),
        public: false,
        created: Default::default(),
        updated: Default::default(),
    };
    let conversation = Conversation {
        identity,
        ..Conversation::default()
    };
    Shown {
        speaker: Speaker::default(),
        project: "acme/shop".into(),
        pull,
        conversation,
        statuses: Vec::new(),
    }
}

fn random_publication(random: &mut Rng, head: &Oid) -> Publication {
    let finding = |line: u32, severity| Finding {
        id: format!("{line:08}"),
        file: "a.rs".into(),
        line: Some(line),
        description: format!("Defect {line}"),
        severity,
        unrepairable: true,
        verification: Verification::Confirmed,
        ..Finding::default()
    };
    let severities = [
        Severity::Info,
        Severity::Low,
        Severity::High,
        Severity::Critical,
    ];
    let findings = (1..=4)
        .filter_map(|line| {
            severities
                .get(random.usize(..10))
                .map(|severity| finding(line, *severity))
        })
        .collect();
    let outcome = random
        .choice([
            record::Outcome::Read,
            record::Outcome::Carried,
            record::Outcome::Unread,
            record::Outcome::Missed,
        ])
        .unwrap();
    let (path, read_by, reason) = ("a.rs".into(), Vec::new(), String::new());
    let coverage = vec![FileCoverage {
        path,
        renamed_from: None,
        change: FileStatus::Added,
        outcome,
        read_by,
        reason,
    }];
    let mut review = Review {
        head_sha: Some(head.clone()),
        findings,
        tally: Tally::of(&coverage),
        coverage,
        ..Review::default()
    };

    let settings = Settings {
        advisory: random.u8(..5) == 0,
        ..Settings::default()
    };
    policy::judge(&mut review, &settings, &[], false);
    let dialect = random.choice([Dialect::GITHUB, Dialect::GITLAB]).unwrap();
    let standing = Standing {
        settings: &settings,
        dialect,
        overridden: false,
        approved_by_a_person: random.bool(),
    };
    let change =
        Change::from_patch(b"--- /dev/null\n+++ b/a.rs\n@@ -0,0 +1,3 @@\n+a\n+b\n+c\n").unwrap();
    Publication {
        dialect,
        outcome: Outcome::of(&review, standing),
        status_description: review.action.to_string(),
        report: Some(Report {
            state: State {
                review,
                result: random.u64(..).to_string(),
                ..State::default()
            },
            advisory: settings.advisory,
            change: Some(Arc::new(change)),
            supersedes: true,
            labels: vec![LabelAction::Add("area/api".into())],
        }),
    }
}

fn take(step: Step, publication: &Publication, shown: &mut Shown, random: &mut Rng) {
    let author = shown.conversation.identity.clone();
    let (id, login) = (random.u64(..), author.login.clone());
    let comment = |body| Comment {
        id,
        author: author.clone(),
        body,
        url: "https://forge.example/c".into(),
        ..Comment::default()
    };
    let edit = |shown: &mut Shown, thread: &Thread, edit: &dyn Fn(&mut Thread)| {
        shown
            .conversation
            .threads
            .iter_mut()
            .filter(|it| it.id == thread.id)
            .for_each(edit);
    };
    match step {
        Step::Sticky { published } => {
            let body = publication.report.as_ref().unwrap().sticky_body(
                shown,
                publication.dialect,
                published,
            );
            shown.conversation.comments = vec![comment(body)];
        }
        Step::Withdraw(review) => shown.conversation.reviews.retain(|it| *it != review),
        Step::Submit(draft) => {
            for inline in draft.comments {
                let (id, can_resolve, comments) =
                    (inline.finding, random.bool(), vec![comment(inline.body)]);
                shown.conversation.threads.push(Thread {
                    id,
                    can_resolve,
                    comments,
                    ..Thread::default()
                });
            }
            let (verdict, commit, body) = (draft.verdict, Some(draft.commit), Some(draft.body));
            shown.conversation.reviews.push(NativeReview {
                id,
                author: author.clone(),
                verdict,
                withdrawn: false,
                commit,
                body,
                submitted: None,
            });
        }
        Step::Resolve { thread, .. } => edit(shown, &thread, &|it| {
            (it.resolved, it.resolved_by) = (true, Some(login.clone()))
        }),
        Step::Reopen(thread) => edit(shown, &thread, &|it| {
            (it.resolved, it.resolved_by) = (false, None)
        }),
        Step::Reply(thread, body) => edit(shown, &thread, &|it| {
            it.comments.push(comment(body.clone()))
        }),
        Step::Delete(repeated) => panic!("one job said this twice: {}", repeated.body),
        Step::AddLabel { name, .. } => shown.pull.labels.push(name),
        Step::RemoveLabel(name) => shown.pull.labels.retain(|label| *label != name),
        Step::SetStatus(status) => shown.statuses = vec![status],
        Step::Close => shown.pull.state = PullState::Closed,
    }
}

#[test]
fn planning_after_applying_yields_no_steps() {
    for seed in 0..40 {
        let (mut random, mut shown) = (Rng::with_seed(seed), empty_pull_request());
        for _ in 0..4 {
            shown.pull.head = commit(random.u8(1..4));
            let publication = random_publication(&mut random, &shown.pull.head);
            for steps_before_the_cut in [random.usize(..4), random.usize(..4), usize::MAX] {
                for step in plan(&publication, &shown)
                    .into_iter()
                    .take(steps_before_the_cut)
                {
                    take(step, &publication, &mut shown, &mut random);
                }
            }
            assert_eq!(plan(&publication, &shown), [], "seed {seed}");
            assert!(
                shown
                    .conversation
                    .threads
                    .iter()
                    .map(|thread| &thread.id)
                    .all_unique(),
                "seed {seed}"
            );
        }
    }
}
