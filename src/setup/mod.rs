//! Setting a repository up: the files that `init` writes, and what `doctor` tries.

pub mod doctor;
pub mod init;
