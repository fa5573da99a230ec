//! Lists the findings that are no longer open, with who or what closed each.

use itertools::Itertools;

use crate::{
    findings::{Finding, Status},
    render::{
        audience::Audience,
        blocks::{LINE_BREAK, line, list, paragraphs, section},
        finding_parts::{id, place},
        inert::{self, code},
        links::link,
        title::title,
    },
    state::Review,
};

const REASON_CHARS: usize = 200;

pub fn closed(review: &Review, audience: Audience) -> String {
    let items = |note: fn(&Finding) -> Option<String>| {
        let noted = review.findings.iter().filter_map(|finding| {
            let note = note(finding)?;
            Some(format!("{}{LINE_BREAK}  {note}", brief(finding, audience)))
        });
        list(noted.collect_vec())
    };
    let fixed = review.fixed().map(|finding| brief(finding, audience));
    let dismissed = items(dismissal);
    let undo = audience
        .pull()
        .filter(|_| !dismissed.is_empty())
        .map(|_| "Someone with write permission can undo a dismissal with `/fs-reopen ID`.".into());
    paragraphs([
        section("Withdrawn after a reply", &items(rebuttal)),
        section("Dismissed", &paragraphs([Some(dismissed), undo])),
        section("Fixed", &list(fixed.collect_vec())),
        section("No longer open", &items(other_reason)),
    ])
}

/// Names a finding on one line.
fn brief(finding: &Finding, audience: Audience) -> String {
    let thread = audience
        .pull()
        .and_then(|pull| link("Thread", pull.links.thread(finding)?));
    let title = inert::title(&title(finding));
    let name = [id(finding)].into_iter().chain(place(finding)).join(" ");
    let named = format!("{name} — {title}");
    [named].into_iter().chain(thread).join(" · ")
}

fn rebuttal(finding: &Finding) -> Option<String> {
    let rebuttal = finding.status.rebuttal()?;
    Some(format!(
        "{} argued: {}\n\n  Why the finding was withdrawn: {}",
        code(&rebuttal.by),
        inert::line(&rebuttal.argument, REASON_CHARS),
        line(&rebuttal.reasoning)
    ))
}

fn dismissal(finding: &Finding) -> Option<String> {
    let dismissal = finding.status.dismissal()?;
    let reason = match dismissal.reason.trim() {
        "" => "no reason given".to_owned(),
        reason => inert::line(reason, REASON_CHARS),
    };
    Some(format!("By {}: {reason}", code(&dismissal.by)))
}

/// Returns the reason why the latest review withdrew or exempted a finding that was shown before.
fn other_reason(finding: &Finding) -> Option<String> {
    let (status, why) = match &finding.status {
        _ if finding.carried || finding.tracking.version <= 1 => return None,
        Status::Withdrawn(why) => ("Withdrawn", why),
        Status::Exempt(why) => ("Exempt", why),
        _ => return None,
    };
    Some(format!("{status}: {}", inert::line(why, REASON_CHARS)))
}
