//! GitLab's routes that write notes and discussions.

use serde_json::{Value, json};

use super::{super::*, bad_request, not_found, views};

const MAX_NOTE_CHARS: usize = 1_000_000;

pub fn write(
    world: &mut World,
    method: &str,
    number: u64,
    path: &[&str],
    fields: &Value,
) -> Option<Response> {
    let reviewer = GitLab.reviewer();
    let body = text(&fields["body"]).trim_end();
    if body.chars().count() > MAX_NOTE_CHARS {
        return Some(bad_request(
            "Note is too long (maximum is 1000000 characters)",
        ));
    }
    world.violations.extend(
        quick_actions(body)
            .into_iter()
            .map(|line| format!("a quick action ran: {line}")),
    );
    let note = |world: &World, status, id| {
        let (_, thread, comment) = world.find_comment(id).unwrap();
        Response::json(status, views::note(&world.pulls[&number], thread, comment))
    };
    let discussion = |world: &World, status, id| {
        Response::json(
            status,
            views::discussion(&world.pulls[&number], world.find_comment(id).unwrap().1),
        )
    };
    let thread_id = |id: &str| u64::from_str_radix(id, 16).ok();
    Some(match (method, path) {
        ("POST", ["notes"]) if body.is_empty() => {
            bad_request(r#"400 Bad request - Note {:note=>["can't be blank"]}"#)
        }
        ("POST", ["notes"]) => {
            let id = world.start_thread(number, reviewer, body, None).id;
            note(world, 201, id)
        }
        ("PUT", ["notes", id] | ["discussions", _, "notes", id]) => {
            match world.find_comment(id.parse().ok()?) {
                None => not_found("Note"),
                Some((.., comment)) if comment.author != reviewer => {
                    Response::error(403, "403 Forbidden")
                }
                Some((.., &Comment { id, .. })) => {
                    world.edit_comment(id, body);
                    note(world, 200, id)
                }
            }
        }
        ("DELETE", ["notes", id]) => {
            world.delete_comment(id.parse().ok()?);
            Response::bytes(204, "application/json", "")
        }
        ("POST", ["notes", id, "award_emoji"]) => {
            award(world.comment_mut(id.parse().ok()?)?, text(&fields["name"]))
        }
        ("POST", ["discussions"]) => {
            match fields
                .get("position")
                .map(|position| place(world, number, position))
                .transpose()
            {
                Err(why) => bad_request(why),
                Ok(place) => {
                    let thread = world.start_thread(number, reviewer, body, place);
                    thread.resolvable = true;
                    let id = thread.id;
                    discussion(world, 201, id)
                }
            }
        }
        ("POST", ["discussions", id, "notes"]) => {
            let id = world.reply(number, thread_id(id)?, reviewer, body);
            note(world, 201, id)
        }
        ("PUT", ["discussions", _]) if !world.permits.resolve => {
            Response::error(403, "403 Forbidden")
        }
        ("PUT", ["discussions", id]) => {
            let thread = world
                .thread_mut(thread_id(id)?)
                .filter(|thread| thread.resolvable)?;
            thread.resolved_by = (fields["resolved"] == true || fields["resolved"] == "true")
                .then(|| reviewer.into());
            discussion(world, 200, thread_id(id)?)
        }
        _ => return None,
    })
}

fn award(note: &mut Comment, name: &str) -> Response {
    if note.reactions.iter().any(|reaction| reaction == name) {
        return not_found("Award Emoji Name has already been taken");
    }
    note.reactions.push(name.into());
    Response::json(201, json!({ "id": 1, "name": name }))
}

/// Returns the lines that look like quick actions, even in code blocks. GitLab ignores those, but it does not always
/// agree with Markdown on where a block ends.
fn quick_actions(body: &str) -> Vec<String> {
    let shape = regex::Regex::new(r"^/\w+(\s|$)").unwrap();
    body.replace('\r', "")
        .lines()
        .filter(|line| shape.is_match(line))
        .map(String::from)
        .collect()
}

fn place(world: &World, pull: u64, position: &Value) -> Result<Place, &'static str> {
    const NO_SUCH_LINE: &str =
        r#"400 Bad request - Note {:line_code=>["can't be blank", "must be a valid line code"]}"#;
    let is_named = |version: &&Version| {
        position["head_sha"] == version.head
            && position["start_sha"] == version.target_tip
            && position["base_sha"] == world.merge_base(version)
    };
    let version = world.pulls[&pull]
        .versions
        .iter()
        .rfind(is_named)
        .ok_or("position is incomplete")?;
    let path = text(&position["new_path"]);
    let diff = world
        .diff(version, path)
        .filter(|diff| position["old_path"] == diff.old_path)
        .ok_or(NO_SUCH_LINE)?;
    let old_line = number(&position["old_line"]);
    let line = number(&position["new_line"]);
    if position["position_type"] != "text"
        || !diff
            .lines
            .iter()
            .any(|shown| (shown.old, shown.new) == (old_line, line))
    {
        return Err(NO_SUCH_LINE);
    }
    Ok(Place {
        path: path.into(),
        old_path: diff.old_path,
        start_line: None,
        line,
        old_line,
        commit: version.head.clone(),
    })
}
