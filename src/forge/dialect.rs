//! The ways in which forges differ that text and policy must allow for. Each adapter states its own.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub max_comment_bytes: usize,
    pub suggestions: Suggestions,
    /// A status is a job of the pipeline, so any but success can block a merge.
    pub status_is_job: bool,
    /// An inline comment that cannot be placed is posted as a general one.
    pub unplaced_notes: bool,
    /// A review takes several requests, so a refusal leaves its earlier parts standing.
    pub piecemeal_reviews: bool,
    /// Only the latest verdict of each account counts.
    pub replaces_verdicts: bool,
    /// After a rebase or a merge of the target, an earlier approval is reported as given for the new head.
    pub moves_approvals: bool,
    /// fullsend's fix agent is given the body of a change request, and not the sticky comment.
    pub findings_in_change_request: bool,
    /// `Fixes #12` links an issue in a title too.
    pub links_issues_in_title: bool,
    /// What stands before the commit in a file's web address.
    pub files_route: &'static str,
    /// The query that shows a Markdown file as numbered lines.
    pub source_query: &'static str,
}

/// How an inline comment offers a replacement for its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suggestions {
    /// A `suggestion` fence replaces the lines that the comment is on.
    ForRange,
    /// The comment is on the last line, and the fence says how many lines above it are replaced too.
    WithOffsets,
    /// The forge cannot apply a replacement, so it is shown as a diff.
    Unsupported,
}
