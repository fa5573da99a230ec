//! Thirty faults that users have reported in other automated reviewers. Each test names its report.

mod comments;
mod diffs;
mod network;
mod trust;
