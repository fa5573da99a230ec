//! Validates a GraphQL request against a schema.

use std::{fs, path::Path};

use apollo_compiler::{
    ExecutableDocument, Schema, request::coerce_variable_values, response::JsonMap,
    validation::Valid,
};
use serde::Deserialize;

pub struct GraphQl(Valid<Schema>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Body {
    query: String,
    operation_name: Option<String>,
    variables: Option<JsonMap>,
}

impl GraphQl {
    pub fn load(file: &Path) -> Self {
        let schema = Schema::parse(fs::read_to_string(file).unwrap(), file)
            .unwrap_or_else(|invalid| panic!("{}", invalid.errors));
        Self(Valid::assume_valid(schema))
    }

    /// Returns the request's document, or what is wrong with it or with its variables.
    pub fn check(&self, body: &str) -> Result<String, String> {
        let body: Body =
            serde_json::from_str(body).map_err(|error| format!("GraphQL request: {error}"))?;
        let document = ExecutableDocument::parse_and_validate(&self.0, &body.query, "GraphQL")
            .map_err(|invalid| invalid.errors.to_string())?;
        let problem = |what: String| format!("{what}, in {}", body.query);
        let operation = document
            .operations
            .get(body.operation_name.as_deref())
            .map_err(|error| problem(error.message().to_string()))?;
        let given = body.variables.unwrap_or_default();
        let declared = coerce_variable_values(&self.0, operation, &given)
            .map_err(|error| problem(error.message().to_string()))?;
        match given.keys().find(|name| !declared.contains_key(*name)) {
            Some(name) => Err(problem(format!("${} is not declared", name.as_str()))),
            None => Ok(body.query),
        }
    }
}
