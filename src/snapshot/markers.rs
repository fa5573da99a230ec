//! The hidden HTML comments by which we recognise our reviews, threads and replies.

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

/// Returns the marker of a native review by the job with this name.
pub fn review(name: Option<&str>) -> String {
    name.map_or("<!-- fs-review:review -->".to_owned(), |name| {
        format!("<!-- fs-review:review:{name} -->")
    })
}

/// Returns the lines that start a finding's thread. They include a hidden copy of the finding.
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

/// Returns whether a comment starts a thread of the job with this name.
pub(super) fn starts_thread(comment: &str, name: Option<&str>) -> bool {
    let second_line = comment.lines().nth(1).unwrap_or_default();
    let job = second_line
        .strip_prefix("<!-- fs-review:name:")
        .and_then(|rest| rest.strip_suffix(" -->"));
    is_finding(comment) && job == name
}

/// Returns the marker that starts the comment saying that polls have given up on a commit.
pub fn gave_up(head: &Oid, status_name: &str) -> String {
    format!("<!-- {status_name}:gave-up {head} -->")
}

/// Returns the marker that starts the comment saying why a commit has no status.
pub fn status_refused(head: &Oid, status_name: &str) -> String {
    format!("<!-- {status_name}:status-refused {head} -->")
}

/// Returns the marker that ends our answer to a comment.
pub fn answer(key: &str, status_name: &str) -> String {
    format!("<!-- {status_name}:answer {key} -->")
}

/// Returns the key in the marker that ends an answer, or `None` if the comment has no such marker.
pub(super) fn answer_key<'a>(comment: &'a str, status_name: &str) -> Option<&'a str> {
    let last_line = comment.trim_end().lines().next_back()?;
    let marker = last_line.strip_prefix("<!-- ")?.strip_suffix(" -->")?;
    marker.strip_prefix(status_name)?.strip_prefix(":answer ")
}

/// Returns the lines that start a reply about a finding's status.
///
/// For an open finding they include a hidden copy, so that the change survives if an overlapping job overwrites the
/// state.
pub fn status(finding: &Finding) -> String {
    match finding.status {
        Status::Rebutted(_) => format!("{CLOSED}\n{REBUTTED}"),
        _ if finding.status.is_closed() => CLOSED.to_owned(),
        _ => format!("{OPEN}\n{}", store::hide_finding(finding)),
    }
}
