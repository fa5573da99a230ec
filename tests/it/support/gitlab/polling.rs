//! The routes that only a poll uses: a group's projects, events and variables.

use serde_json::{Value, json};

use super::{super::*, bad_request, not_found, views};

const MAX_VARIABLE_CHARS: usize = 10_000;

pub fn projects(world: &World, request: &Request, group: &str) -> Response {
    match world.project.strip_prefix(&format!("{group}/")) {
        None => not_found("Group"),
        Some(rest) if rest.contains('/') && request.param("include_subgroups") != Some("true") => {
            world.page(request, [])
        }
        Some(_) => world.page(request, [views::project(world)]),
    }
}

/// Lists events, newest first. The parameter `after` is a date, and events on that date are excluded.
pub fn events(world: &World, request: &Request) -> Option<Response> {
    let mut events: Vec<(Time, Value)> = Vec::new();
    for pull in world.pulls.values() {
        match request.param("action")? {
            "commented" => events.extend(pull.comments().filter(|(thread, _)| !thread.system).map(|(thread, note)| {
                let event = json!({ "id": note.id, "target_iid": note.id, "note": views::note(pull, thread, note) });
                (note.created, event)
            })),
            "approved" => events.extend(pull.reviews.iter().map(|review| {
                (
                    review.created,
                    json!({ "id": review.id, "target_iid": pull.number, "author_id": user_id(&review.author) }),
                )
            })),
            _ => return None,
        }
    }
    let after: chrono::NaiveDate = request.param("after")?.parse().ok()?;
    events.retain(|(time, _)| time.date_naive() > after);
    events.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    let dated = |(time, mut event): (Time, Value)| {
        event["created_at"] = json!(time);
        event
    };
    Some(world.page(request, events.into_iter().map(dated)))
}

pub fn set_variable(world: &mut World, key: &str, fields: &Value) -> Response {
    if text(&fields["value"]).chars().count() > MAX_VARIABLE_CHARS {
        return bad_request("value is too long (maximum is 10000 characters)");
    }
    world
        .variables
        .insert(key.into(), text(&fields["value"]).into());
    Response::ok(fields.clone())
}
