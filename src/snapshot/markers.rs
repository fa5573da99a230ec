//! The hidden lines by which we recognise our reviews, threads and replies.

use crate::{
    findings::{Finding, Status},
    forge::markers::is_finding,
    git::Oid,
    store,
};

/// Starts a reply that says that a finding is closed, for whatever reason.
pub const CLOSED: &str = "<!-- fs-review:fixed -->";
/// Follows `CLOSED` if a person's argument withdrew the finding.
pub(super) const REBUTTED: &str = "<!-- fs-review:rebutted -->";
/// Starts a reply that says that a finding is open.
pub const OPEN: &str = "<!-- fs-review:open -->";

pub fn review(name: Option<&str>) -> String {
    name.map_or("<!-- fs-review:review -->".to_owned(), |name| {
        format!("<!-- fs-review:review:{name} -->")
    })
}

/// The lines that start a finding's thread.
pub fn thread(finding: &Finding, name: Option<&str>) -> String {
    let job = name
        .map(|name| format!("<!-- fs-review:name:{name} -->\n"))
        .unwrap_or_default();
    format!(
        "<!-- finding:f_{} -->\n{job}{}\n",
        finding.id,
        store::hide_finding(finding)
    )
}

/// Whether a comment starts a thread of the job with this name.
pub(super) fn starts_thread(comment: &str, name: Option<&str>) -> bool {
    let second_line = comment.lines().nth(1).unwrap_or_default();
    let job = second_line
        .strip_prefix("<!-- fs-review:name:")
        .and_then(|rest| rest.strip_suffix(" -->"));
    is_finding(comment) && job == name
}

/// Starts the comment which says that polls have given up on a commit.
pub fn gave_up(head: &Oid, status_name: &str) -> String {
    format!("<!-- {status_name}:gave-up {head} -->")
}

/// Starts the comment which says why a commit has no status.
pub fn status_refused(head: &Oid, status_name: &str) -> String {
    format!("<!-- {status_name}:status-refused {head} -->")
}

/// Ends our answer to a comment.
pub fn answer(key: &str, status_name: &str) -> String {
    format!("<!-- {status_name}:answer {key} -->")
}

/// The key in the marker that ends an answer.
pub(super) fn answer_key<'a>(comment: &'a str, status_name: &str) -> Option<&'a str> {
    let last_line = comment.trim_end().lines().next_back()?;
    let marker = last_line.strip_prefix("<!-- ")?.strip_suffix(" -->")?;
    marker.strip_prefix(status_name)?.strip_prefix(":answer ")
}

/// The lines that start a reply which gives a finding's status.
///
/// For an open finding they hold a copy, so that an overlapping job cannot lose the change.
pub fn status(finding: &Finding) -> String {
    match finding.status {
        Status::Rebutted(_) => format!("{CLOSED}\n{REBUTTED}"),
        _ if finding.status.is_closed() => CLOSED.to_owned(),
        _ => format!("{OPEN}\n{}", store::hide_finding(finding)),
    }
}
