//! Validates a REST request against an OpenAPI 3.0 description.

use std::collections::HashMap;

use itertools::Itertools;
use jsonschema::Validator;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::support::{Recorded, text};

pub struct Rest {
    description: Value,
    /// One validator per route. Each validates `{"path": …, "query": …, "body": …}`.
    validators: HashMap<String, Validator>,
}

/// The operation that a request is for.
struct Route<'a> {
    template: &'a str,
    operation: &'a Value,
    arguments: Vec<(String, String)>,
}

impl Rest {
    pub fn new(description: Value) -> Self {
        Self {
            description,
            validators: HashMap::new(),
        }
    }

    /// Returns the request's route, or what is wrong with the request. `path` starts at the API's root.
    pub fn check(&mut self, path: &str, request: &Recorded) -> Result<String, String> {
        let description = Description(&self.description);
        let method = &request.method;
        let route = description
            .route(method, path)
            .ok_or_else(|| format!("{method} {path}: no such route"))?;
        let name = format!("{method} {}", route.template);
        let instance = description
            .instance(&route, request)
            .map_err(|problem| format!("{name}: {problem}"))?;
        let validator = self.validators.entry(name.clone()).or_insert_with(|| {
            jsonschema::draft202012::options()
                .should_validate_formats(true)
                .build(&description.request_schema(route.operation))
                .unwrap()
        });
        let problems = validator
            .iter_errors(&instance)
            .map(|error| format!("{name}: {}: {error}", error.instance_path()))
            .join("\n");
        if problems.is_empty() {
            Ok(name)
        } else {
            Err(problems)
        }
    }
}

#[derive(Clone, Copy)]
struct Description<'a>(&'a Value);

impl<'a> Description<'a> {
    /// Follows `$ref`.
    fn resolve(self, value: &'a Value) -> &'a Value {
        match value["$ref"].as_str() {
            Some(target) => self.resolve(self.0.pointer(&target[1..]).unwrap()),
            None => value,
        }
    }

    /// The parameters in `place`, which is `path` or `query`.
    fn parameters(self, operation: &'a Value, place: &str) -> impl Iterator<Item = &'a Value> {
        let all = operation["parameters"].as_array().into_iter().flatten();
        all.map(move |parameter| self.resolve(parameter))
            .filter(move |parameter| parameter["in"] == place)
    }

    fn parameter(self, operation: &'a Value, place: &str, name: &str) -> Option<&'a Value> {
        self.parameters(operation, place)
            .find(|parameter| parameter["name"] == name)
    }

    /// Returns the matching route with the most fixed segments.
    fn route(self, method: &str, path: &str) -> Option<Route<'a>> {
        let method = method.to_lowercase();
        let segments = path.split('/').collect_vec();
        let paths = self.0["paths"].as_object().unwrap();
        let matching = paths.iter().filter_map(|(template, operations)| {
            let operation = operations.get(&method)?;
            let parts = template.split('/').collect_vec();
            Some(Route {
                template,
                operation,
                arguments: self.arguments(operation, &parts, &segments)?,
            })
        });
        matching.max_by_key(|route| route.template.split('/').count() - route.arguments.len())
    }

    /// The values of a template's parameters, if its parts match the segments of a path.
    fn arguments(
        self,
        operation: &'a Value,
        parts: &[&str],
        segments: &[&str],
    ) -> Option<Vec<(String, String)>> {
        let Some((part, later_parts)) = parts.split_first() else {
            return segments.is_empty().then(Vec::new);
        };
        let (first, later_segments) = segments.split_first()?;
        if part == first {
            return self.arguments(operation, later_parts, later_segments);
        }
        let name = part.strip_prefix('{')?.strip_suffix('}')?;
        let parameter = self.parameter(operation, "path", name)?;
        // A branch may hold slashes. A commit's id may not, or every unknown route below a commit would match.
        let is_commit = first.len() == 40 && first.bytes().all(|byte| byte.is_ascii_hexdigit());
        let may_hold_slashes = parameter["x-multi-segment"] == true && !is_commit;
        let longest = if may_hold_slashes { segments.len() } else { 1 };
        (1..=longest).find_map(|length| {
            let mut arguments = self.arguments(operation, later_parts, &segments[length..])?;
            let encoded = segments[..length].join("/");
            let value = percent_decode_str(&encoded).decode_utf8_lossy();
            arguments.push((name.to_owned(), value.into_owned()));
            (!encoded.is_empty()).then_some(arguments)
        })
    }

    /// The request as one JSON value, in which each parameter has its declared type where possible.
    fn instance(self, route: &Route<'a>, request: &Recorded) -> Result<Value, String> {
        let mut instance = json!({ "path": {}, "query": {} });
        let in_path = route
            .arguments
            .iter()
            .map(|(name, value)| ("path", name, value));
        let in_query = request
            .query
            .iter()
            .map(|(name, value)| ("query", name, value));
        for (place, name, value) in in_path.chain(in_query) {
            let parameter = self.parameter(route.operation, place, name);
            let schema = parameter.map(|parameter| self.resolve(&parameter["schema"]));
            instance[place][name] = match schema.map(|schema| text(&schema["type"])) {
                Some("integer" | "number" | "boolean") => {
                    serde_json::from_str(value).unwrap_or_else(|_| json!(value))
                }
                Some("array") => value.split(',').collect(),
                _ => json!(value),
            };
        }
        let body = self.resolve(&route.operation["requestBody"]);
        if request.body.is_empty() {
            if body["required"] == true {
                return Err("it needs a body".into());
            }
        } else if body["content"]["application/json"].is_null() {
            return Err("it takes no body of JSON".into());
        } else {
            instance["body"] = serde_json::from_str(&request.body)
                .map_err(|error| format!("the body is not JSON: {error}"))?;
        }
        Ok(instance)
    }

    fn request_schema(self, operation: &'a Value) -> Value {
        let of_parameters = |place| {
            let mut properties = Map::new();
            let mut required = Vec::new();
            for parameter in self.parameters(operation, place) {
                let name = text(&parameter["name"]);
                properties.insert(name.into(), self.strict(&parameter["schema"]));
                required.extend((parameter["required"] == true).then_some(name));
            }
            json!({ "properties": properties, "required": required, "unevaluatedProperties": false })
        };
        let body = self.resolve(&operation["requestBody"]);
        json!({ "properties": {
            "path": of_parameters("path"),
            "query": of_parameters("query"),
            "body": self.strict(&body["content"]["application/json"]["schema"]),
        } })
    }

    /// Converts a value's schema, and makes it refuse unknown fields. GitHub ignores them, which hides a misspelling.
    fn strict(self, schema: &'a Value) -> Value {
        let mut converted = self.convert(schema);
        let lists_fields = ["properties", "anyOf", "allOf"]
            .iter()
            .any(|keyword| converted.get(keyword).is_some());
        if lists_fields {
            converted["unevaluatedProperties"] = false.into();
        }
        if self.resolve(schema)["nullable"] == true {
            return json!({ "if": { "type": "null" }, "else": converted });
        }
        converted
    }

    /// Converts OpenAPI's dialect to JSON Schema.
    fn convert(self, schema: &'a Value) -> Value {
        let mut converted = json!({});
        for (keyword, value) in self.resolve(schema).as_object().into_iter().flatten() {
            let each = || {
                let schemas = value.as_array().unwrap().iter();
                schemas.map(|schema| self.convert(schema)).collect()
            };
            match keyword.as_str() {
                "properties" => {
                    let fields = value.as_object().unwrap().iter();
                    converted[keyword] = fields
                        .map(|(name, schema)| (name, self.strict(schema)))
                        .collect();
                }
                "items" | "additionalProperties" if value.is_object() => {
                    converted[keyword] = self.strict(value);
                }
                "allOf" => converted[keyword] = each(),
                // The alternatives in GitHub's `oneOf` often overlap.
                "anyOf" | "oneOf" => converted["anyOf"] = each(),
                "examples" => {}
                _ => converted[keyword] = value.clone(),
            }
        }
        converted
    }
}
