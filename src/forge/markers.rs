//! Recognises the hidden markers in our comments, as far as the forge adapters need them.

const FINDING: &str = "<!-- finding:";
const STATE: &str = "<!-- fs-review:state:";

/// Whether a comment starts a finding's thread, whichever job posted it.
pub fn is_finding(comment: &str) -> bool {
    comment
        .strip_prefix(FINDING)
        .is_some_and(|id| id.starts_with("f_"))
}

/// Whether a comment has a line that starts with one of our markers.
pub fn has_marker(comment: &str) -> bool {
    let starts = ["<!-- fs-review", "<!-- fullsend:", FINDING];
    comment
        .lines()
        .any(|line| starts.iter().any(|start| line.starts_with(start)))
}

/// Whether a finding marker is anywhere in a comment. This is looser than `is_finding`, so use it only to choose what
/// to read.
pub(super) fn contains_finding(comment: &str) -> bool {
    comment.contains(FINDING)
}

/// Whether a state marker is anywhere in a comment. The state itself is not checked.
pub(super) fn contains_state(comment: &str) -> bool {
    comment.contains(STATE)
}
