//! The settings that were imported, and their YAML.

use serde::Serialize;

use crate::{
    config::{self, ConfigError, SETTINGS_FILE, Settings},
    setup::init::EXAMPLE_SETTINGS,
};

const EXAMPLE_IGNORE: &str = "ignore: []\n";
const RULES_HEADING: &str = "\n# Short rules for some paths:\n";

/// The imported values. The fields are keys of [`Settings`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Imported {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skip_authors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rule {
    pub paths: Vec<String>,
    pub rule: String,
}

impl Imported {
    /// Leaves out what the settings have already.
    pub fn missing_from(mut self, settings: &Settings) -> Self {
        self.ignore
            .retain(|pattern| !settings.ignore.patterns().contains(pattern));
        self.paths
            .retain(|pattern| !settings.paths.patterns().contains(pattern));
        self.skip_authors
            .retain(|login| !settings.skip_authors.contains(login));
        self.language
            .take_if(|language| Some(&*language) == settings.language.as_ref());
        self.summary.take_if(|summary| *summary == settings.summary);
        self.rules.retain(|new| {
            !(settings.rules.iter())
                .any(|old| old.paths.patterns() == new.paths && old.rule.trim() == new.rule)
        });
        self
    }

    /// Returns the values as YAML, or an empty string if nothing is set.
    pub fn yaml(&self) -> Result<String, String> {
        if *self == Self::default() {
            return Ok(String::new());
        }
        let options = serde_saphyr::ser_options! {
            compact_list_indent: false,
            folded_wrap_chars: 110,
        };
        serde_saphyr::to_string_with_options(self, options).map_err(|error| error.to_string())
    }

    /// Fills the example settings with these values, and checks that the result loads.
    pub fn settings_file(&self, source: &str) -> Result<String, String> {
        let mut others = self.clone();
        let ignore = Self {
            ignore: std::mem::take(&mut others.ignore),
            ..Self::default()
        };
        let rules = Self {
            rules: std::mem::take(&mut others.rules),
            ..Self::default()
        };
        let (start, example_rules) = EXAMPLE_SETTINGS
            .split_once(RULES_HEADING)
            .unwrap_or((EXAMPLE_SETTINGS, ""));

        let mut text = match ignore.yaml()?.as_str() {
            "" => start.to_owned(),
            yaml => start.replace(EXAMPLE_IGNORE, yaml),
        };
        if others != Self::default() {
            text += &format!("\n# From {source}:\n{}", others.yaml()?);
        }
        text += RULES_HEADING;
        text += match rules.yaml()?.as_str() {
            "" => example_rules,
            yaml => yaml,
        };
        match config::parse_file::<Settings>(SETTINGS_FILE, text.as_bytes()) {
            Err(ConfigError::Invalid(mistake)) => {
                Err(format!("the result would not load. {}", mistake.cause()))
            }
            _ => Ok(text),
        }
    }
}
