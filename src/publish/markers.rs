//! The hidden lines by which we know our reviews and threads again.

use crate::record::{Finding, hidden};

pub const FIXED: &str = "<!-- fs-review:fixed -->";

pub fn review(name: Option<&str>) -> String {
    name.map_or("<!-- fs-review:review -->".to_owned(), |name| {
        format!("<!-- fs-review:review:{name} -->")
    })
}

pub fn thread(finding: &Finding, name: Option<&str>) -> String {
    let job = name
        .map(|name| format!("<!-- fs-review:name:{name} -->\n"))
        .unwrap_or_default();
    format!(
        "<!-- finding:f_{} -->\n{job}{}\n",
        finding.id,
        hidden::hide_finding(finding)
    )
}

/// The finding that opens a thread of the job with this name.
pub fn thread_finding(comment: &str, name: Option<&str>) -> Option<Finding> {
    let second_line = comment.lines().nth(1)?;
    let job = second_line
        .strip_prefix("<!-- fs-review:name:")
        .and_then(|rest| rest.strip_suffix(" -->"));
    hidden::hidden_finding(comment).filter(|_| job == name)
}
