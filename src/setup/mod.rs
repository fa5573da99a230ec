//! Setting a repository up: the files that `init` writes, and what `doctor` tries.

mod ci_files;
pub mod coderabbit;
pub mod diagnosis;
pub mod doctor;
pub mod init;
pub mod layout;
mod merge_rules;
