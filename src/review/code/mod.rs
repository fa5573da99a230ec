//! Connects findings to the reviewed code: locates their quotes, and follows them from one commit to the next.

mod ground;
mod lines;
mod related;
mod relocate;
pub mod replacement;
mod reviewed;

pub use ground::{Place, ground, locate};
pub use lines::{SearchableLines, Span, split_margin};
pub use related::{code_digest, is_related};
pub use relocate::{Relocation, new_lines, relocate};
pub use reviewed::ReviewedCode;
