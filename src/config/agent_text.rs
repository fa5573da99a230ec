//! Generates agent files.

use serde_json::json;

use super::Agent;

/// Returns the text of a file that defines this agent. Values are written as JSON, which is valid YAML.
pub fn as_file(agent: &Agent) -> String {
    let fields = [
        ("name", json!(agent.name)),
        ("description", json!(agent.description)),
        ("file_types", json!(agent.file_types)),
        ("model", json!(agent.model)),
        ("enabled", json!(agent.enabled)),
        ("may_block", json!(agent.may_block)),
        (
            "prompts",
            json!(Some(&agent.prompts).filter(|prompts| !prompts.is_empty())),
        ),
    ];
    let set = fields.iter().filter(|(_, value)| !value.is_null());
    let front: String = set
        .map(|(key, value)| format!("{key}: {value}\n"))
        .collect();
    format!("---\n{front}---\n{}\n", agent.prompt)
}

/// Returns a template for an agent file. It is valid and has no effect until it is edited.
pub fn scaffold(id: &str) -> String {
    if Agent::builtins().iter().any(|agent| agent.id == id) {
        return format!(
            "---\n\
             # Set only what should differ from the built-in, which `fs-review agents show {id}` prints.\n\
             # Text below the front matter replaces its prompt.\n\
             # enabled: false\n\
             # may_block: false\n\
             # file_types: [src/]\n\
             # model: PROVIDER/NAME\n\
             ---\n"
        );
    }
    format!(
        "---\n\
         name: \"{id}\"\n\
         # Triage reads only this to decide whether the agent runs.\n\
         description: Name the kinds of change that it is for.\n\
         # Such as [sql, billing/, \"*.test.ts\"]. Empty means every file.\n\
         file_types: []\n\
         may_block: true\n\
         # Remove this line when the prompt is written.\n\
         enabled: false\n\
         ---\n\
         Say which faults to look for, and how to trace each one through the code.\n\
         \n\
         Do not report: what only looks like a fault in this repository.\n"
    )
}
