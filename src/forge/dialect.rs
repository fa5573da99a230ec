//! The differences between forges that affect rendering and policy. Each adapter defines its own `Dialect`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub max_comment_bytes: usize,
    pub suggestions: Suggestions,
    /// A status is a job in the pipeline, so any state except success can block a merge.
    pub status_is_job: bool,
    /// An inline comment that cannot be placed is posted as a general one.
    pub unplaced_notes: bool,
    /// A review takes several requests. If one is refused, the earlier parts stay posted.
    pub reviews_in_parts: bool,
    /// Only the latest verdict of each account counts.
    pub replaces_verdicts: bool,
    /// After a rebase or a merge of the target, an earlier approval is reported as given for the new head.
    pub moves_approvals: bool,
    /// fullsend's fix agent is given the body of a change request, and not the sticky comment.
    pub findings_in_change_request: bool,
    pub issue_syntax: IssueSyntax,
    /// `Fixes #12` links an issue in a title too.
    pub links_issues_in_title: bool,
    /// The path segments before the commit in a file's web address.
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

/// The keywords and references that link a pull request to an issue on its forge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IssueSyntax {
    GitHub,
    /// GitHub's, and also `Implements #12`, `GL-12` and `shop#12`.
    GitLab,
}
