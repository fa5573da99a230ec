//! Loads and validates settings, agents and skills.
//!
//! Settings apply in this order: defaults, `base:` files, the repository's file, the operator's overrides.

mod agent;
mod agent_file;
mod agent_list;
mod agent_text;
mod approve;
mod branches;
mod compose;
mod error;
mod globs;
mod hints;
mod labels;
mod load;
mod login;
mod path_syntax;
mod protected;
mod rules;
mod settings;
mod skill;
mod source;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

pub use agent::Agent;
pub use agent_text::{as_file, scaffold};
pub use approve::{Approve, LowRisk};
pub use error::ConfigError;
pub use globs::{Globs, MAX_PATTERN_BYTES};
pub use labels::Labels;
pub use load::{check_proposed, load};
pub use login::names_login;
pub use rules::Rules;
pub use settings::*;
pub use skill::Skill;
pub use source::MAX_RULE_BYTES;
pub use values::{NOT_PREFIXES, as_prefix};
pub use yaml::parse_file;

pub const SETTINGS_FILE: &str = ".fs-review.yaml";
pub const AGENTS_FOLDER: &str = ".fs-review/agents";
