//! Builds the JSON schema of an answer, and validates answers against it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use itertools::Itertools;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{ModelError, conform, error::detail, lock::lock, repair};
use crate::{digest::digest, redact::mask};

const MAX_PROBLEMS: usize = 10;

/// The schema of one answer type, with its validator.
pub struct Shape {
    /// The strict form of the schema, which every provider accepts. This is the one that is sent.
    pub strict: Value,
    /// Identifies the schema.
    pub digest: String,
    /// The schema as derived from the type, in which fields may be optional. Answers are validated against this one.
    original: Value,
    validator: jsonschema::Validator,
    deserializes: fn(&Value) -> Result<(), serde_json::Error>,
}

impl Shape {
    /// Returns the shape of `T`. It is built once and cached.
    pub fn of<T: DeserializeOwned + JsonSchema>() -> Result<Arc<Self>, ModelError> {
        static SHAPES: Mutex<BTreeMap<&str, Arc<Shape>>> = Mutex::new(BTreeMap::new());
        let mut shapes = lock(&SHAPES);
        if let Some(shape) = shapes.get(std::any::type_name::<T>()) {
            return Ok(shape.clone());
        }
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let original = settings
            .into_generator()
            .into_root_schema_for::<T>()
            .to_value();
        let validator = jsonschema::validator_for(&original)
            .map_err(|error| ModelError::Schema(error.to_string()))?;
        let deserializes = |answer: &Value| T::deserialize(answer).map(drop);
        let strict = strict(&original);
        let shape = Arc::new(Self {
            digest: digest([strict.to_string().as_str()]),
            strict,
            original,
            validator,
            deserializes,
        });
        shapes.insert(std::any::type_name::<T>(), shape.clone());
        Ok(shape)
    }

    /// Extracts and validates the answer, and masks its secrets. The error text is sent to the model.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let mut answer = repair::find_answer(text, &self.original)?;
        let problems = self.validator.iter_errors(&answer).take(MAX_PROBLEMS);
        let problems = problems
            .map(|error| detail(&format!("answer{}: {error}", error.instance_path())))
            .join("\n");
        if !problems.is_empty() {
            return Err(problems);
        }
        mask_strings(&mut answer);
        (self.deserializes)(&answer).map_err(|error| detail(&error.to_string()))?;
        Ok(answer)
    }
}

fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => fields.values_mut().for_each(mask_strings),
        _ => {}
    }
}

/// Converts a schema to the strict form: all properties required, no other properties, and no `oneOf`, `const`, bounds,
/// formats or defaults.
fn strict(original: &Value) -> Value {
    let kept = ["type", "description", "enum"].into_iter();
    let mut node: Map<_, _> = kept
        .filter_map(|key| Some((key.to_owned(), original.get(key)?.clone())))
        .collect();
    if let Some(only) = original.get("const") {
        node.insert("enum".into(), json!([only]));
    }
    if let Some(items) = original.get("items") {
        node.insert("items".into(), strict(items));
    }
    if let Some(properties) = original["properties"].as_object() {
        node.insert(
            "properties".into(),
            properties
                .iter()
                .map(|(name, child)| (name, strict(child)))
                .collect(),
        );
        node.insert(
            "required".into(),
            properties.keys().map(String::as_str).collect(),
        );
        node.insert("additionalProperties".into(), false.into());
    }
    if let Some(branches) = conform::branches(original) {
        add_branches(&mut node, branches.iter().map(strict).collect());
    }
    if node.contains_key("enum") && original["type"].is_array() {
        return nullable_choice(node);
    }
    node.into()
}

/// Writes an optional enum as two branches. Claude refuses an `enum` beside a list of types.
fn nullable_choice(mut node: Map<String, Value>) -> Value {
    node.insert("type".into(), "string".into());
    if let Some(Value::Array(choices)) = node.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    json!({ "anyOf": [node, { "type": "null" }] })
}

/// Adds the branches of a `oneOf` or `anyOf`.
///
/// schemars gives each documented enum variant its own branch. Those are merged into one `enum`, with the variants'
/// docs in the description.
fn add_branches(node: &mut Map<String, Value>, branches: Vec<Value>) {
    if !branches
        .iter()
        .all(|branch| branch["type"] == "string" && branch["enum"].is_array())
    {
        node.insert("anyOf".into(), branches.into());
        return;
    }
    let meanings = branches.iter().filter_map(|branch| {
        Some(format!(
            "{}: {}",
            branch["enum"][0].as_str()?,
            branch["description"].as_str()?
        ))
    });
    let own = node
        .get("description")
        .and_then(Value::as_str)
        .map(str::to_owned);
    let description = own.into_iter().chain(meanings).join("\n");
    let choices = branches
        .iter()
        .filter_map(|branch| branch["enum"].as_array())
        .flatten()
        .cloned();
    node.extend([
        ("type".into(), "string".into()),
        ("enum".into(), choices.collect()),
    ]);
    if !description.is_empty() {
        node.insert("description".into(), description.into());
    }
}
