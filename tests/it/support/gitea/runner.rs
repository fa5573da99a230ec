//! The client side of Gitea's runner protocol: it takes the tasks that Gitea queued, and reports how they ended.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{fetch_json, request};
use crate::support::text;

/// What the example workflow runs on.
const LABELS: [&str; 1] = ["ubuntu-latest"];

#[derive(Deserialize)]
pub struct Runner {
    uuid: String,
    token: String,
}

/// One job of a workflow, as Gitea hands it to a runner.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    id: String,
    /// The workflow, in Base64.
    workflow_payload: String,
    /// The `github` context of the workflow.
    pub context: Value,
    pub secrets: BTreeMap<String, String>,
}

impl Runner {
    pub fn register(registration_token: &str) -> Self {
        let registration = json!({ "name": "tests", "token": registration_token });
        let mut answer = fetch_json(procedure("Register").json(&registration));
        let runner: Self = serde_json::from_value(answer["runner"].take()).unwrap();
        runner.call("Declare", json!({ "labels": LABELS }));
        runner
    }

    /// Takes the oldest task that is queued.
    pub fn fetch_task(&self) -> Option<Task> {
        serde_json::from_value(self.call("FetchTask", json!({}))["task"].take()).unwrap()
    }

    /// Reports that a task ended with this exit status, or by a signal. Its token then stops working.
    pub fn finish(&self, task: &Task, code: Option<i32>) {
        let result = match code {
            Some(0) => "RESULT_SUCCESS",
            _ => "RESULT_FAILURE",
        };
        let state = json!({ "id": task.id, "result": result, "stoppedAt": Utc::now() });
        self.call("UpdateTask", json!({ "state": state }));
    }

    fn call(&self, name: &str, message: Value) -> Value {
        let call = procedure(name)
            .header("x-runner-uuid", &self.uuid)
            .header("x-runner-token", &self.token);
        fetch_json(call.json(&message))
    }
}

fn procedure(name: &str) -> RequestBuilder {
    request(
        "POST",
        &format!("/api/actions/runner.v1.RunnerService/{name}"),
    )
}

impl Task {
    /// Returns a text field of the context, such as `event_name`.
    pub fn field(&self, name: &str) -> &str {
        text(&self.context[name])
    }

    /// Returns the variables that the workflow gives its one step, which must be `fs-review run`.
    pub fn step_variables(&self) -> BTreeMap<String, String> {
        let yaml = BASE64_STANDARD.decode(&self.workflow_payload).unwrap();
        let workflow: Value = serde_saphyr::from_slice(&yaml).unwrap();
        let steps = &workflow["jobs"][self.field("job")]["steps"];
        let [step] = steps.as_array().unwrap().as_slice() else {
            panic!("expected one step in {steps:#}");
        };
        assert_eq!(step["run"], "fs-review run");
        let variables = step["env"].as_object().unwrap().iter();
        variables
            .map(|(name, value)| (name.clone(), self.evaluate(text(value))))
            .collect()
    }

    /// Evaluates a value that is plain text, a secret or a field of the context. A missing secret is empty.
    fn evaluate(&self, value: &str) -> String {
        let Some(expression) = value.strip_prefix("${{") else {
            return value.into();
        };
        match expression.trim_end_matches('}').trim().split_once('.') {
            Some(("secrets", name)) => self.secrets.get(name).cloned().unwrap_or_default(),
            Some(("github", name)) => self.field(name).into(),
            _ => panic!("the tests cannot evaluate {value}"),
        }
    }
}
