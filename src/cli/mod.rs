//! The command line.

pub mod forge_options;
pub mod model_options;
