//! The setting `labels`: which of a repository's labels a model may add.

use std::{borrow::Cow, fmt, marker::PhantomData, sync::LazyLock};

use globset::{GlobBuilder, GlobSet};
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, SeqAccess, Visitor},
};

use super::{
    globs::check_pattern,
    values::{self, List},
};
use crate::text::pattern;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Labels {
    Off,
    /// Only labels whose name classifies a change. Any other label might trigger automation.
    #[default]
    Classifying,
    Matching(LabelPatterns),
}

#[derive(Clone, Debug)]
pub struct LabelPatterns {
    written: Vec<String>,
    set: GlobSet,
}

impl Labels {
    pub fn is_on(&self) -> bool {
        *self != Self::Off
    }

    pub fn allows(&self, name: &str) -> bool {
        let name = name.trim().to_lowercase();
        match self {
            Self::Off => false,
            Self::Classifying => classifies(&name),
            Self::Matching(patterns) => patterns.set.is_match(name),
        }
    }

    fn matching<E: de::Error>(written: Vec<String>) -> Result<Self, E> {
        let bad = |reason: String| {
            E::custom(format!(
                "bad label pattern: {reason}\nhelp: patterns look like `bug` or `\"team/*\"`"
            ))
        };
        let compile = |pattern: &String| {
            check_pattern(pattern).map_err(bad)?;
            let mut glob = pattern.trim().to_lowercase().replace('[', "\\[");
            if glob.ends_with(['/', ':']) {
                glob.push('*');
            }
            let glob = GlobBuilder::new(&glob).backslash_escape(true).build();
            glob.map_err(|error| bad(error.kind().to_string()))
        };
        let globs: Vec<_> = written.iter().map(compile).collect::<Result<_, E>>()?;
        let set = GlobSet::new(globs).map_err(|error| bad(error.kind().to_string()))?;
        Ok(Self::Matching(LabelPatterns { written, set }))
    }
}

/// Returns whether a lowercase label describes the kind, area or priority of a change.
fn classifies(name: &str) -> bool {
    static CLASS: LazyLock<Regex> = LazyLock::new(|| {
        let families = "area|category|comp|component|domain|feature|kind|lang|language|module|os|package|pkg|\
            platform|prio|priority|scope|severity|topic|type";
        let kinds = "a11y|accessibility|api|back-?end|bug|bug[ -]?fix|chore|clean-?up|database|docs|documentation|\
            enhancement|feat|feature|fix|front-?end|i18n|improvement|maintenance|new[ -]feature|perf|performance|\
            refactor|refactoring|regression|security|style|tech(?:nical)?[ -]debt|testing|tests|ui|ux";
        let emoji = r"(?::[a-z0-9_+-]+:|[^\p{L}\p{N}])*";
        pattern(&format!(
            r"^{emoji}(?:(?:{families})(?: ?[/:\]]|[-_]| - ).+|[ac]-.+|(?:{kinds}){emoji})$"
        ))
    });
    static ACTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"auto.?merge|to.test|\b(?:merge|lgtm|approved?|skip|hold|backport|cherry.?pick)\b")
    });
    CLASS.is_match(name) && !ACTION.is_match(name)
}

impl PartialEq for LabelPatterns {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Matching(patterns) => patterns.written.serialize(serializer),
            other => serializer.serialize_bool(other.is_on()),
        }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LabelsVisitor)
    }
}

struct LabelsVisitor;

impl<'de> Visitor<'de> for LabelsVisitor {
    type Value = Labels;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("`true`, `false` or a list of patterns")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Labels, E> {
        Ok(Labels::default())
    }

    fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Labels, E> {
        Ok(if is_on {
            Labels::Classifying
        } else {
            Labels::Off
        })
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<Labels, E> {
        match values::as_bool(line) {
            Some(is_on) => self.visit_bool(is_on),
            None => Labels::matching(List(PhantomData).visit_str::<E>(line)?),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Labels, A::Error> {
        Labels::matching(List(PhantomData).visit_seq(list)?)
    }
}

impl JsonSchema for Labels {
    fn schema_name() -> Cow<'static, str> {
        "Labels".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["boolean", "array"], "items": { "type": "string" } })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn by_default_only_labels_that_classify_are_allowed() {
        let classifying = "bug,Enhancement,documentation,area/paging,kind/bug,priority::1,type: feature,\
            [Type] Bug,A-parser,component-ui,🐛 bug,:bug: bug,area/deploy";
        for name in classifying.split(',') {
            assert!(Labels::default().allows(name), "{name}");
        }
        let others = "automerge,lgtm,safe to test,ok-to-test,approved,deploy,ci,run-tests,skip-changelog,ship it,\
            do-not-merge/hold,status: ready,release,dependencies,type: automerge,kind/backport,security-reviewed,\
            typed,area,wontfix";
        for name in others.split(',') {
            assert!(!Labels::default().allows(name), "{name}");
        }
    }

    #[test]
    fn patterns_replace_the_default() {
        let labels: Labels = from_value(json!(["Team/*", "size:", "[Zone] *", "täst"])).unwrap();
        for name in ["team/web/ui", "size: L", "[zone] East", "TÄST"] {
            assert!(labels.allows(name), "{name}");
        }
        assert!(!labels.allows("bug") && !labels.allows("z east"));
    }
}
