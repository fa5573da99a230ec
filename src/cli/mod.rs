//! The command line.

pub mod forge_options;
pub mod model_options;
pub mod tracker_options;
