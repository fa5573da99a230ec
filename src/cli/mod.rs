//! The command line.

pub mod forge_options;
