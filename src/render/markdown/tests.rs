use super::*;
use crate::{
    findings::{Dismissal, Status},
    forge::{Role, StatusState},
    model::ModelError,
    policy::{Clearance, Facts, SharedHead},
    record::{Action, Gap, GapKind, INVALID_SETTINGS, Label, Mode, Outcome, Rebuttal, Severity},
    render::{
        PullContext, status_description,
        testing::{
            assert_only_our_markup, covering, explained_finding, explained_report, finding,
            hostile_review, hostile_text, pull, report, report_of, report_with, review,
        },
    },
    store::result_v1::Review,
};

fn on(pull: &PullContext, report: &Report) -> String {
    markdown(report, Audience::Forge(pull))
}

/// Renders the status description and the comment.
fn shown(report: &Report) -> String {
    let status = status_description(report, &pull());
    format!("status: {status}\n\n{}", on(&pull(), report))
}

fn closed_as(status: Status) -> Finding {
    Finding {
        status,
        ..explained_finding()
    }
}

fn rebutted(text: &str) -> Finding {
    closed_as(Status::Rebutted(Rebuttal {
        by: "author".into(),
        by_teammate: false,
        argument: text.into(),
        reasoning: format!("`list_orders` shows it. {text}"),
    }))
}

fn stopped_by(error: &ModelError) -> Review {
    let Gap { kind, message } = error.gap();
    let cause = message.lines().next().unwrap();
    let gap = |step| Gap::new(kind, format!("{step}: {message}"));
    Review {
        head_sha: review().head_sha,
        gaps: vec![
            gap("Not everything was read by correctness, security"),
            gap("The criteria could not be judged"),
        ],
        notes: vec![format!("Triage failed, so it ruled out no agent: {cause}")],
        ..covering(&[("a.py", Outcome::Missed, cause)])
    }
}

fn outage() -> ModelError {
    ModelError::Unavailable {
        model: "acme/big".into(),
        detail: "HTTP 529 Overloaded".into(),
    }
}

#[test]
fn a_first_review_that_blocks() {
    insta::assert_snapshot!(shown(&explained_report()));
}

#[test]
fn a_second_review_that_requests_changes() {
    let dismissed = Finding {
        id: "7a7a7a7a".into(),
        ..closed_as(Status::Dismissed(Dismissal {
            by: "maintainer".into(),
            reason: "It is intended.".into(),
        }))
    };
    insta::assert_snapshot!(shown(&report_with(
        review(),
        Facts::default(),
        vec![dismissed]
    )));
}

#[test]
fn findings_that_do_not_request_changes() {
    let with = |severity, label| {
        report_of(vec![Finding {
            severity,
            label,
            ..explained_finding()
        }])
    };
    let reports = [
        with(Severity::Low, Label::Issue),
        with(Severity::Medium, Label::Question),
        report_of(vec![rebutted(
            "Callers pass one more than the page's size.",
        )]),
    ];
    insta::assert_snapshot!(reports.iter().map(shown).join("\n=====\n\n"));
}

#[test]
fn reviews_without_findings() {
    let with = |outcome| covering(&[("a.py", outcome, "")]);
    let reviews = [
        with(Outcome::Read),
        with(Outcome::Skipped),
        Review {
            mode: Mode::Checks,
            ..with(Outcome::Unread)
        },
        Review {
            skipped: Some("the author is on the skip list".into()),
            ..Review::default()
        },
    ];
    insta::assert_snapshot!(reviews.map(|it| shown(&report(it))).join("\n=====\n\n"));
}

#[test]
fn problems_of_the_operator() {
    let mistake =
        ".fs-review.yaml:2: unknown setting `aprove`\n   2 | aprove: never\nhelp: write `approve`";
    let invalid = Review {
        gaps: vec![Gap::new(
            GapKind::Failure,
            format!("{INVALID_SETTINGS}\n{mistake}"),
        )],
        ..Review::default()
    };
    let mut partly_read = stopped_by(&ModelError::CostBudget);
    partly_read.coverage[0].read_by = vec!["correctness".into()];
    let reviews = [stopped_by(&outage()), partly_read, invalid];
    insta::assert_snapshot!(reviews.map(|it| shown(&report(it))).join("\n=====\n\n"));
}

#[test]
fn an_outage_is_mentioned_once_with_or_without_a_blocking_finding() {
    for findings in [vec![], vec![finding()]] {
        let text = on(
            &pull(),
            &report_with(stopped_by(&outage()), Facts::default(), findings),
        );
        let (visible, folded) = text.split_once("<details>").unwrap();
        assert_eq!(visible.matches("unavailable").count(), 1, "{text}");
        assert_eq!(folded.matches("unavailable").count(), 1, "{text}");
        assert_eq!(text.matches("is not the cause").count(), 1, "{text}");
    }
}

#[test]
fn no_approval_is_requested_after_a_person_has_approved() {
    let facts = Facts {
        decisions: vec![Clearance::Approval { by: "lead".into() }],
        ..Facts::default()
    };
    let result = covering(&[("a.py", Outcome::Read, "")]);
    let text = shown(&report_with(result, facts, vec![rebutted("No.")]));
    assert!(text.contains("`lead` has approved this commit.") && !text.contains("must approve"));
}

#[test]
fn an_author_who_would_get_no_answer_is_not_told_to_argue() {
    let outsider = PullContext {
        author_role: Role::None,
        ..pull()
    };
    let no_replies = PullContext {
        replies: false,
        ..pull()
    };
    let report = report_with(
        covering(&[("a.py", Outcome::Read, "")]),
        Facts::default(),
        vec![finding()],
    );
    for pull in [outsider, no_replies] {
        for text in [on(&pull, &report), status_description(&report, &pull)] {
            assert!(
                text.contains("or ask a teammate to dismiss") && !text.contains("say why"),
                "{text}"
            );
        }
    }
}

#[test]
fn the_findings_of_an_imported_change_request_block() {
    let mild = Finding {
        severity: Severity::Low,
        found_by: Vec::new(),
        ..finding()
    };
    let result = Review {
        imported: true,
        action: Action::RequestChanges,
        ..Review::default()
    };
    let text = shown(&report_with(result, Facts::default(), vec![mild]));
    assert!(
        text.contains("Blocks merging") && !text.contains("Does not block"),
        "{text}"
    );
}

#[test]
fn the_status_is_not_called_green_if_a_pull_request_with_the_same_head_fails() {
    let facts = Facts {
        shared_heads: vec![SharedHead {
            number: 8,
            status: StatusState::Failure,
        }],
        ..Facts::default()
    };
    let text = shown(&report_with(
        covering(&[("a.py", Outcome::Read, "")]),
        facts,
        vec![rebutted("No.")],
    ));
    assert!(
        text.contains("#8 must pass") && !text.contains("is green"),
        "{text}"
    );
}

#[test]
fn fullsend_is_named_only_where_it_is_installed() {
    for has_fullsend in [false, true] {
        let pull = PullContext {
            has_fullsend,
            ..pull()
        };
        let text = on(&pull, &explained_report());
        assert_eq!(
            ["fullsend", "/fs-fix"].map(|it| text.contains(it)),
            [has_fullsend; 2]
        );
    }
}

#[test]
fn another_reviewers_text_is_kept_whole() {
    let body = format!("First.\n\n{}Last.", "More. ".repeat(200));
    let imported = report(Review {
        imported: true,
        notes: vec![body.clone()],
        ..review()
    });
    assert!(
        markdown(&imported, Audience::Local).contains(&format!("> {}", body.replace('\n', "\n> ")))
    );
}

#[test]
fn every_field_of_a_review_is_escaped() {
    let mut random = fastrand::Rng::with_seed(2);
    let pull = pull();
    for _ in 0..500 {
        let dismissal = Dismissal {
            by: hostile_text(&mut random),
            reason: hostile_text(&mut random),
        };
        let closed = vec![
            rebutted(&hostile_text(&mut random)),
            closed_as(Status::Dismissed(dismissal)),
        ];
        let report = report_with(hostile_review(&mut random), Facts::default(), closed);
        assert_only_our_markup(&on(&pull, &report));
    }
}
