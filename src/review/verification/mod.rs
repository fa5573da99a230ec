//! From claims and the findings of earlier reviews to the findings that hold now.

mod ask;
mod claims;
mod evidence;
mod known;
mod question;
mod rebuttal;
mod tracker;
mod verify;

pub use evidence::{bearing_on_text, evidence, excerpt};
pub use rebuttal::verify_rebuttal;
pub use verify::verify_findings;
