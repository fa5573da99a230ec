//! Parses the payload of the webhook that triggered the pipeline. The payload is untrusted, so it can only narrow a
//! poll.

use serde_json::Value;

use crate::command;

/// Which merge requests a poll looks at.
#[derive(Debug, PartialEq)]
pub enum Focus {
    /// All of them, because no webhook started the poll.
    Everything,
    /// The one that the operator named, as the jobs of a child pipeline do.
    Number(u64),
    /// The one that a webhook is about.
    MergeRequest(Webhook),
    /// None, because the webhook is about something else, such as an issue.
    Nothing,
}

#[derive(Debug, PartialEq)]
pub struct Webhook {
    /// The project's path, or its id if the payload has no path.
    pub project: String,
    pub number: u64,
    /// The user who caused the event, if it is of a kind that our own jobs cause: a note without a command, a label or
    /// an approval.
    pub routine_author: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "TRIGGER_PAYLOAD is not JSON: {0}\nhelp: it must name a file with the webhook's event, so remove any custom template from the webhook; the next scheduled poll reviews what was missed"
)]
pub struct BadPayload(#[from] serde_json::Error);

pub fn parse(payload: &str) -> Result<Focus, BadPayload> {
    let payload: Value = serde_json::from_str(payload)?;
    let attributes = &payload["object_attributes"];
    let (merge_request, note) = match payload["object_kind"].as_str() {
        None => return Ok(Focus::Everything),
        Some("merge_request") => (attributes, None),
        Some("note") => (&payload["merge_request"], attributes["note"].as_str()),
        Some(_) => return Ok(Focus::Nothing),
    };
    let project = &payload["project"];
    let project = project["path_with_namespace"]
        .as_str()
        .map(str::to_owned)
        .or_else(|| Some(project["id"].as_u64()?.to_string()));
    let Some((project, number)) = project.zip(merge_request["iid"].as_u64()) else {
        return Ok(Focus::Nothing);
    };
    let is_routine = match note {
        Some(note) => command::parse(note).is_empty(),
        None => is_label_or_approval(&payload),
    };
    let author = payload["user"]["username"].as_str();
    Ok(Focus::MergeRequest(Webhook {
        project,
        number,
        routine_author: author.filter(|_| is_routine).map(str::to_owned),
    }))
}

fn is_label_or_approval(payload: &Value) -> bool {
    let attributes = &payload["object_attributes"];
    match attributes["action"].as_str() {
        Some("approval" | "approved" | "unapproval" | "unapproved") => true,
        // A push has `oldrev`.
        Some("update") => {
            payload["changes"]["labels"].is_object() && attributes["oldrev"].is_null()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"{"id": "9", "ref": "main", "variables": {}}"#, Focus::Everything)]
    #[case(r#"{"object_kind": "push", "project": {"id": 4}}"#, Focus::Nothing)]
    #[case(
        r#"{"object_kind": "note", "project": {"id": 4}, "issue": {"iid": 7}, "object_attributes": {"iid": 7}}"#,
        Focus::Nothing
    )]
    #[case(
        r#"{"object_kind": "merge_request", "project": {"id": 4}, "object_attributes": {"iid": "7; rm"}}"#,
        Focus::Nothing
    )]
    #[case(
        r#"{"object_kind": "merge_request", "project": {"id": 4}, "object_attributes": {"iid": 7}}"#,
        Focus::MergeRequest(Webhook { project: "4".into(), number: 7, routine_author: None })
    )]
    fn only_an_event_on_a_merge_request_names_one(#[case] payload: &str, #[case] expected: Focus) {
        assert_eq!(parse(payload).unwrap(), expected);
    }
}
