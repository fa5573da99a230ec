//! A review as people and tools read it, with untrusted text made inert.

mod comments;
mod diff_rows;
pub mod inert;
mod markdown;
pub mod page;
mod reports;
mod review_page;
mod sticky;
mod summary;
mod table;
mod terminal;
#[cfg(test)]
mod testing;

pub use comments::{
    SuggestionStyle, fixed_reply, inline_comment, review_body, status_description, tests_comment,
};
pub use markdown::markdown;
pub use reports::{codequality, sarif};
pub use review_page::{action_tone, html};
pub use sticky::{ParsedSticky, Sticky, parse_sticky, sticky};
pub use summary::count;
pub use table::table;
pub use terminal::{before_commit, terminal};

use crate::record::{Dismissal, Override};

/// What a reader should see that is not part of the review itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras<'a> {
    pub advisory: bool,
    pub dismissals: &'a [Dismissal],
    pub overridden: Option<&'a Override>,
    pub approved_by: Option<&'a str>,
    /// Why the latest commands were refused.
    pub refusals: &'a [String],
    /// It is shown on a pull request, where commands can be given.
    pub on_forge: bool,
}
