//! Recognises the hidden lines in our comments, as far as a forge's adapter needs to.

/// Whether a comment starts a finding's thread, of any job.
pub fn is_finding(comment: &str) -> bool {
    comment.starts_with("<!-- finding:f_")
}

/// Whether a comment has a line that is one of our markers.
pub fn has_marker(comment: &str) -> bool {
    let starts = ["<!-- fs-review", "<!-- fullsend:", "<!-- finding:"];
    comment
        .lines()
        .any(|line| starts.iter().any(|start| line.starts_with(start)))
}
