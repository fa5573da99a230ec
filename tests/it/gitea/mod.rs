//! What only Gitea does, against a real server. `stories.rs` has what it shares with the other forges.
//!
//! These tests are ignored, because they need the server. `.ci/run gitea` provides it.

mod events;
mod labels;
mod merging;
mod outside_ci;
mod people;
mod reviews;
mod triggers;
