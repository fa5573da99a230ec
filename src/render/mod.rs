//! A review as people and tools read it, with untrusted text made inert.

pub mod answers;
mod approval;
mod comments;
mod diff_rows;
mod headline;
pub mod inert;
mod markdown;
pub mod page;
pub mod replies;
mod reports;
mod review_page;
mod rule_entry;
mod sticky;
mod summary;
mod table;
mod terminal;
#[cfg(test)]
pub mod testing;

pub use approval::approval_note;
pub use comments::{
    ADVISORY, APPROVAL_REPLACED, OLD_CHANGE_REQUEST, REVIEWING, SuggestionStyle, closing_reply,
    findings_block, gave_up_comment, inline_comment, old_change_request, open_reply, review_body,
    status_description, status_refused_comment, tests_comment, without_findings_block,
};
pub use markdown::{Audience, headline, result};
pub use reports::{codequality, sarif};
pub use review_page::{action_tone, html};
pub use rule_entry::rule_entry;
pub use sticky::{ParsedSticky, Sticky, parse_sticky, sticky};
pub use summary::count;
pub use table::table;
pub use terminal::{before_commit, terminal};
