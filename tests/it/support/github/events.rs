//! The environment variables and the event payload of an Actions job.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{super::*, api_paths, views};

/// Returns a job's variables. It creates the files for the event, the step summary and the outputs in `folder`, as
/// `event.json`, `summary.md` and `outputs`.
pub fn job_env(
    world: &World,
    number: u64,
    (event, sender): &(Event, String),
    workspace: &Path,
    folder: &Path,
) -> Vec<(&'static str, String)> {
    let (name, mut payload) = payload(world, &world.pulls[&number], event);
    payload["repository"] = views::repository(world, false);
    payload["sender"] = views::user(sender);
    let file = |name: &str, text: String| {
        fs::write(folder.join(name), text).unwrap();
        folder.join(name).display().to_string()
    };
    let (rest, graphql) = api_paths(world);
    vec![
        ("CI", "true".into()),
        ("GITHUB_ACTIONS", "true".into()),
        ("GITHUB_ACTOR", sender.into()),
        ("GITHUB_API_URL", format!("{}{rest}", world.url)),
        ("GITHUB_EVENT_NAME", name.into()),
        ("GITHUB_EVENT_PATH", file("event.json", payload.to_string())),
        ("GITHUB_GRAPHQL_URL", format!("{}{graphql}", world.url)),
        ("GITHUB_JOB", "review".into()),
        ("GITHUB_OUTPUT", file("outputs", String::new())),
        ("GITHUB_REPOSITORY", world.project.clone()),
        ("GITHUB_RUN_ID", views::RUN_ID.to_string()),
        ("GITHUB_SERVER_URL", world.url.clone()),
        ("GITHUB_STEP_SUMMARY", file("summary.md", String::new())),
        ("GITHUB_TOKEN", TOKEN.into()),
        ("GITHUB_WORKSPACE", workspace.display().to_string()),
    ]
}

fn payload(world: &World, pull: &Pull, event: &Event) -> (&'static str, Value) {
    let view = views::pull(world, pull);
    match event {
        Event::Pull(action, more) => {
            let mut payload =
                json!({ "action": action, "number": pull.number, "pull_request": view });
            payload
                .as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            ("pull_request", payload)
        }
        Event::Comment(id) => {
            let comment = views::comment(world, *id);
            if comment["path"].is_null() {
                (
                    "issue_comment",
                    json!({ "action": "created", "comment": comment, "issue": views::pull_as_issue(world, pull) }),
                )
            } else {
                (
                    "pull_request_review_comment",
                    json!({ "action": "created", "comment": comment, "pull_request": view }),
                )
            }
        }
        Event::Review(action, id) => {
            let mut review = views::review(
                world,
                pull,
                pull.reviews.iter().find(|review| review.id == *id).unwrap(),
            );
            review["state"] = text(&review["state"]).to_lowercase().into();
            (
                "pull_request_review",
                json!({ "action": action, "review": review, "pull_request": view }),
            )
        }
        Event::MergeGroup(head, branch) => {
            let base = branch.rsplit('-').next();
            let group = json!({ "head_sha": head, "head_ref": branch, "base_sha": base, "base_ref": "refs/heads/main" });
            (
                "merge_group",
                json!({ "action": "checks_requested", "merge_group": group }),
            )
        }
    }
}
