//! A caller's question to a model, and the tools that the model may call.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;

use crate::record::Stage;

/// One question. Providers cache `system` and `shared` as a prefix, so keep them identical between questions.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub stage: Stage,
    /// The caller's name in the usage: an agent's id, or the id of the finding being verified.
    pub name: &'a str,
    pub priority: Priority,
    /// The model that the repository asks for. It is used if the operator allows it.
    pub model: Option<&'a str>,
    pub system: &'a str,
    pub shared: &'a str,
    pub task: &'a str,
    pub tools: Option<&'a dyn Toolbox>,
}

/// The order in which questions start. When the budget is low, higher priorities get it first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    High,
    Normal,
    Low,
}

#[async_trait]
pub trait Toolbox: Sync {
    fn tools(&self) -> Vec<ToolSpec>;
    /// Runs a tool. An error, such as an unknown tool or a missing file, is returned as text so that the model can
    /// retry.
    async fn call(&self, name: &str, arguments: Value) -> String;
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}
