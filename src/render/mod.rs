//! Renders a review as Markdown, terminal text, HTML, SARIF and Code Quality, and holds the text of our comments.
//!
//! Text from a model or a pull request is untrusted. It must go through [`inert`], which escapes it for each format.

pub mod answers;
mod approval;
mod audience;
mod blocks;
mod comments;
mod diff_rows;
mod disagree;
mod effect;
mod finding_parts;
mod fit;
mod headline;
pub mod inert;
mod inline;
mod links;
mod markdown;
mod next_step;
pub mod page;
mod problem;
pub mod replies;
mod reports;
mod review_page;
mod rule_entry;
mod status;
mod sticky;
mod suggested_change;
mod summary;
mod table;
mod terminal;
#[cfg(test)]
pub mod testing;
mod title;

pub use approval::approval_note;
pub use audience::{Audience, PullContext};
pub use comments::{
    APPROVAL_REPLACED, OLD_CHANGE_REQUEST, approval_withdrawn, closing_reply, findings_block,
    gave_up_comment, old_change_request, review_body, status_refused_comment, tests_comment,
    without_findings_block,
};
pub use inline::{Position, inline_comment, open_reply};
pub use links::Links;
pub use markdown::{first_line, result};
pub use reports::{codequality, sarif};
pub use review_page::{action_tone, html};
pub use rule_entry::rule_entry;
pub use status::{ADVISORY, REVIEWING, is_reviewing, status_description};
pub use sticky::{ParsedSticky, Sticky, parse_sticky, sticky};
pub use summary::count;
pub use table::table;
pub use terminal::{before_commit, listed_finding, name_of, terminal};
