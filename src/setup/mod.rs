//! Sets up a repository: the files that `init` writes, and the checks that `doctor` runs.

mod ci_files;
pub mod coderabbit;
pub mod diagnosis;
pub mod doctor;
pub mod init;
pub mod layout;
mod merge_rules;
pub mod next_steps;
