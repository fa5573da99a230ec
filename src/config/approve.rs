//! The settings `approve` and `low_risk`, which decide which clean changes are approved.

use std::fmt;

use schemars::{JsonSchema, Schema, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IntoDeserializer as _, Visitor},
};

use super::values;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schemars(transform = or_boolean)]
pub enum Approve {
    /// Approve every clean change.
    #[default]
    Always,
    /// Approve a clean change if it is small, touches no sensitive path and is not rated high-risk.
    /// It must also have no failed check and need no dismissal.
    LowRisk,
    /// Never approve. A clean change gets only a green status.
    Never,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LowRisk {
    /// The most lines that a low-risk change may add and remove in total.
    #[serde(deserialize_with = "values::at_least_one")]
    #[schemars(range(min = 1))]
    pub max_lines: usize,
}

impl Default for LowRisk {
    fn default() -> Self {
        Self { max_lines: 300 }
    }
}

impl Approve {
    /// Deserializes `always`, `low-risk`, `never` or a boolean.
    pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ApproveVisitor)
    }
}

struct ApproveVisitor;

impl Visitor<'_> for ApproveVisitor {
    type Value = Approve;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("`always`, `low-risk` or `never`")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Approve, E> {
        Ok(Approve::default())
    }

    fn visit_bool<E: de::Error>(self, approves: bool) -> Result<Approve, E> {
        Ok(if approves {
            Approve::Always
        } else {
            Approve::Never
        })
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Approve, E> {
        match values::as_bool(name) {
            Some(approves) => self.visit_bool(approves),
            None => Approve::deserialize(values::as_name(name).into_deserializer()),
        }
    }
}

/// Extends the JSON schema of `Approve` to accept a boolean.
fn or_boolean(schema: &mut Schema) {
    *schema = json_schema!({ "anyOf": [schema, { "type": "boolean" }] });
}
