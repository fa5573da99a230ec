//! Explains how to disagree with a finding. The author is offered only the ways that they may use.

use itertools::Itertools;

use super::{audience::PullContext, finding_parts::id, summary::names};
use crate::{
    findings::Finding,
    forge::Role,
    policy::{Verdict, needs_teammate},
};

pub const RESOLVING: &str = "Resolving the thread does not dismiss the finding.";

/// Returns the paragraph for a finding's thread, or `None` if only an approval can clear the finding.
pub fn in_thread(finding: &Finding, verdict: &Verdict, pull: &PullContext) -> Option<String> {
    let reply = pull.author_may_ask().then(|| {
        if may_be_argued(finding) {
            "Reply here with a question or your reason. fs-review answers, and withdraws the finding if the code shows that you are right."
        } else {
            "Reply here with a question, and fs-review answers. The author's argument cannot withdraw this kind of finding."
        }
    });
    let who = who_may_dismiss(&[finding], verdict, pull);
    let dismiss = format!("{who} can reply `/fs-dismiss REASON`.");
    let sentences = reply.into_iter().chain([dismiss.as_str(), RESOLVING]);
    finding
        .may_be_dismissed()
        .then(|| format!("**Disagree?** {}", sentences.format(" ")))
}

/// Returns the items of "If you disagree" in the sticky comment.
pub fn in_sticky(verdict: &Verdict, pull: &PullContext) -> Vec<String> {
    let findings = verdict
        .shown
        .iter()
        .filter(|finding| finding.may_be_dismissed())
        .collect_vec();
    if findings.is_empty() {
        return Vec::new();
    }
    let who = who_may_dismiss(&findings, verdict, pull);
    let dismiss = format!("{who} can comment `/fs-dismiss ID REASON`. {RESOLVING}");
    let help = "`/fs-help` lists the commands that you can use.".to_owned();
    let reply = pull.author_may_ask().then(|| how_to_argue(&findings));
    let lead = "fs-review is an AI code reviewer, and can be wrong.".to_owned();
    [lead]
        .into_iter()
        .chain(reply)
        .chain([dismiss, help])
        .collect()
}

fn how_to_argue(findings: &[&Finding]) -> String {
    const ASK: &str = "Reply in the finding's thread, or comment `/fs-ask QUESTION`.";
    const WITHDRAWS: &str =
        "fs-review answers, and withdraws the finding if the code shows that you are right.";
    let others = findings.iter().filter(|it| !may_be_argued(it));
    let others = others.map(|finding| id(finding)).collect_vec();
    let count = others.len();
    let limit = format!("The author's argument cannot withdraw {}.", names(others));
    match count {
        0 => format!("{ASK} {WITHDRAWS}"),
        _ if count == findings.len() => format!("{ASK} fs-review answers. {limit}"),
        _ => format!("{ASK} {WITHDRAWS} {limit}"),
    }
}

/// Returns whether the author's argument can withdraw the finding.
pub fn may_be_argued(finding: &Finding) -> bool {
    !needs_teammate(finding) && !finding.is_imported()
}

fn who_may_dismiss(findings: &[&Finding], verdict: &Verdict, pull: &PullContext) -> &'static str {
    let counts = |finding: &&Finding| verdict.withholding.contains(&finding.id);
    match pull.author_role {
        Role::Write if pull.author_may_clear || !findings.iter().any(counts) => {
            "Anyone with write permission, the author included,"
        }
        _ => "A teammate with write permission, not the author,",
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        record::Severity::{self, *},
        render::testing::{finding, pull, report_of},
    };

    /// `expected` says whether the author is offered an answer, a withdrawal and a dismissal.
    #[rstest]
    #[case(High, pull(), [true, true, false])]
    #[case(Low, pull(), [true, true, true])]
    #[case(Critical, pull(), [true, false, false])]
    #[case(High, PullContext { author_may_clear: true, ..pull() }, [true, true, true])]
    #[case(High, PullContext { replies: false, ..pull() }, [false; 3])]
    #[case(Low, PullContext { author_role: Role::Triage, ..pull() }, [true, true, false])]
    #[case(Low, PullContext { author_role: Role::Read, author_may_clear: true, ..pull() }, [false; 3])]
    fn the_author_is_offered_only_permitted_ways_to_disagree(
        #[case] severity: Severity,
        #[case] pull: PullContext,
        #[case] expected: [bool; 3],
    ) {
        let finding = Finding {
            severity,
            ..finding()
        };
        let verdict = report_of(vec![finding.clone()]).verdict;
        let thread = in_thread(&finding, &verdict, &pull).unwrap();
        for text in [thread, in_sticky(&verdict, &pull).concat()] {
            let offers = ["answers", "withdraws", "author included"].map(|it| text.contains(it));
            assert_eq!(offers, expected, "{text}");
        }
    }
}
