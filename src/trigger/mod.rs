//! The commands in people's comments, which start a job.

pub mod command;
