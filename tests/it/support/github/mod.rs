//! GitHub's REST and GraphQL APIs, and the environment of an Actions job.

mod events;
mod graphql;
mod history;
mod permissions;
mod reviews;
pub mod rules;
mod views;

pub use events::job_env;
pub use permissions::first_workflows_permissions;
use serde_json::{Value, json};
pub use views::pull as pull_view;

use super::*;

const MAX_COMMENT_CHARS: usize = 65_536;
const MAX_STATUS_CHARS: usize = 140;

/// Returns the paths of the REST API and the GraphQL API. Enterprise Server has both under `/api`.
fn api_paths(world: &World) -> (&'static str, &'static str) {
    if world.self_hosted {
        ("/api/v3", "/api/graphql")
    } else {
        ("", "/graphql")
    }
}

pub fn answer(world: &mut World, request: &Request) -> Option<Response> {
    let (rest, graphql) = api_paths(world);
    let token = request
        .header("authorization")
        .split_once(' ')
        .map_or("", |(_, token)| token);
    let may_write = token == TOKEN;
    if !may_write && token != READ_ONLY_TOKEN && !(token.is_empty() && world.public) {
        return Some(failure(401, "Bad credentials"));
    }
    if request.path == graphql && token.is_empty() {
        return Some(failure(
            401,
            "This endpoint requires you to be authenticated.",
        ));
    }
    if request.path == graphql {
        return graphql::answer(world, request, may_write);
    }
    let segments = request.segments(rest)?;
    match &segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["user"] => Some(forbidden()),
        ["repos", views::FORK_OWNER, _, "activity"] => {
            Some(history::activity(world, request, true))
        }
        ["repos", owner, name, ..] if format!("{owner}/{name}") != world.project => {
            Some(not_found())
        }
        ["repos", _, _, path @ ..] if may_write && !permissions::allow(world, request, path) => {
            world.forbidden.push(request.line());
            Some(forbidden())
        }
        ["repos", _, _, path @ ..] if !request.is_write() => {
            rules::read(world, request, path).or_else(|| read(world, request, path))
        }
        ["repos", _, _, path @ ..] if may_write => write(world, request, path),
        ["repos", ..] => Some(forbidden()),
        _ => None,
    }
}

fn read(world: &World, request: &Request, path: &[&str]) -> Option<Response> {
    let found = |value: Option<Value>| value.map_or_else(not_found, Response::ok);
    Some(match path {
        [] => Response::ok(views::repository(world, false)),
        ["pulls"] => {
            let wanted = world
                .listed_pulls(request.param("sort") == Some("updated"))
                .into_iter()
                .filter(|pull| {
                    (!pull.closed || request.param("state") == Some("all"))
                        && request.param("base").is_none_or(|base| base == pull.target)
                });
            world.page(request, wanted.map(|pull| views::pull(world, pull)))
        }
        ["issues" | "pulls", "comments", id, "reactions"] => {
            let given = world.find_comment(id.parse().ok()?)?.2.reactions.iter();
            let given = given.filter(|content| {
                request
                    .param("content")
                    .is_none_or(|asked| asked == *content)
            });
            world.page(request, given.map(|content| json!({ "id": 1, "content": content, "user": views::user(GitHub.reviewer()) })))
        }
        ["issues"] if request.param("state") == Some("open") => {
            let issues = world
                .open_issues()
                .filter_map(|number| views::issue(world, number));
            let pulls = world
                .listed_pulls(false)
                .into_iter()
                .filter(|pull| !pull.closed);
            world.page(
                request,
                issues.chain(pulls.map(|pull| views::pull_as_issue(world, pull))),
            )
        }
        ["pulls", "comments"] => {
            let all = world
                .pulls
                .values()
                .rev()
                .flat_map(|pull| views::comments(world, pull, true));
            world.page(request, all)
        }
        ["pulls" | "issues", number, rest @ ..] => {
            match (world.pulls.get(&number.parse().ok()?), path[0], rest) {
                (None, "issues", []) => found(views::issue(world, number.parse().ok()?)),
                (None, ..) => not_found(),
                (Some(pull), "issues", []) => Response::ok(views::pull_as_issue(world, pull)),
                (Some(pull), "pulls", []) => Response::ok(views::pull(world, pull)),
                (Some(pull), "issues", ["events"]) => {
                    world.page(request, views::issue_events(pull))
                }
                (Some(pull), kind, ["comments"]) => {
                    world.page(request, views::comments(world, pull, kind == "pulls"))
                }
                (Some(pull), "pulls", ["reviews"]) => world.page(
                    request,
                    pull.reviews
                        .iter()
                        .map(|review| views::review(world, pull, review)),
                ),
                _ => return None,
            }
        }
        ["collaborators", login, "permission"] => Response::ok(views::permission(world, login)),
        ["labels"] => world.page(request, world.labels.iter().map(|name| views::label(name))),
        ["commits", commit, "statuses"] => world.page(
            request,
            world
                .statuses
                .iter()
                .rev()
                .filter(|status| status.commit == *commit)
                .map(views::status),
        ),
        ["commits", commit, "check-runs"] => {
            let all = views::check_runs(world, commit);
            world.page_in(
                request,
                all.clone(),
                |page| json!({ "total_count": all.len(), "check_runs": page }),
            )
        }
        _ => history::read(world, request, path)?,
    })
}

fn write(world: &mut World, request: &Request, path: &[&str]) -> Option<Response> {
    let fields = request.fields();
    if text(&fields["body"]).chars().count() > MAX_COMMENT_CHARS {
        return Some(invalid("Body is too long (maximum is 65536 characters)"));
    }
    Some(match (request.method.as_str(), path) {
        ("POST", ["statuses", commit]) => set_status(world, commit, &fields),
        ("POST", ["labels"]) if fields["name"].is_null() => {
            failure(422, "Invalid request.\n\n\"name\" wasn't supplied.")
        }
        ("POST", ["labels"]) if world.labels.insert(text(&fields["name"]).into()) => {
            Response::json(201, fields)
        }
        ("POST", ["labels"]) => {
            let errors =
                json!([{ "resource": "Label", "code": "already_exists", "field": "name" }]);
            Response::json(
                422,
                json!({ "message": "Validation Failed", "errors": errors }),
            )
        }
        (method, [kind @ ("issues" | "pulls"), "comments", id, rest @ ..]) => {
            let id = id.parse().ok()?;
            if world
                .find_comment(id)
                .is_none_or(|(_, thread, _)| thread.place.is_some() != (*kind == "pulls"))
            {
                return Some(not_found());
            }
            match (method, rest) {
                ("PATCH", []) => {
                    world.edit_comment(id, text(&fields["body"]));
                    Response::ok(views::comment(world, id))
                }
                ("DELETE", []) => {
                    world.delete_comment(id);
                    Response::bytes(204, "application/json", "")
                }
                ("POST", ["reactions"]) => react(world.comment_mut(id)?, text(&fields["content"])),
                _ => return None,
            }
        }
        (_, ["issues" | "pulls", number, ..])
            if !world.pulls.contains_key(&number.parse().ok()?) =>
        {
            not_found()
        }
        (method, ["issues", number, rest @ ..]) => {
            write_issue(world, method, number.parse().ok()?, rest, &fields)?
        }
        (method, ["pulls", number, rest @ ..]) => {
            write_pull(world, method, number.parse().ok()?, rest, &fields)?
        }
        _ => return None,
    })
}

fn write_issue(
    world: &mut World,
    method: &str,
    number: u64,
    path: &[&str],
    fields: &Value,
) -> Option<Response> {
    let reviewer = GitHub.reviewer();
    let labels = |world: &World| {
        world.pulls[&number]
            .labels
            .iter()
            .map(|name| views::label(name))
            .collect()
    };
    Some(match (method, path) {
        ("POST", ["comments"]) if text(&fields["body"]).trim().is_empty() => {
            invalid("Body cannot be blank")
        }
        ("POST", ["comments"]) => {
            let id = world
                .start_thread(number, reviewer, text(&fields["body"]), None)
                .id;
            Response::json(201, views::comment(world, id))
        }
        ("POST", ["labels"]) => {
            let added = fields["labels"].as_array()?;
            let creates = added.iter().any(|it| !world.labels.contains(text(it)));
            if creates && !permissions::may_write(world, "issues") {
                let message = "You do not have permission to create labels on this repository.";
                return Some(failure(403, message));
            }
            for label in added {
                world.set_label(number, reviewer, text(label), true);
            }
            Response::ok(labels(world))
        }
        ("DELETE", ["labels", label]) if world.set_label(number, reviewer, label, false) => {
            Response::ok(labels(world))
        }
        ("DELETE", ["labels", _]) => failure(404, "Label does not exist"),
        _ => return None,
    })
}

fn write_pull(
    world: &mut World,
    method: &str,
    number: u64,
    path: &[&str],
    fields: &Value,
) -> Option<Response> {
    Some(match (method, path) {
        ("PATCH", []) => {
            world.touch(number).closed = fields["state"].as_str()? == "closed";
            Response::ok(views::pull(world, &world.pulls[&number]))
        }
        ("POST", ["reviews"]) => reviews::submit(world, number, fields).unwrap_or_else(invalid),
        ("PUT", ["reviews", id, "dismissals"]) => {
            reviews::dismiss(world, number, id.parse().ok()?, fields)
        }
        ("POST", ["comments", id, "replies"]) => match world.find_comment(id.parse().ok()?) {
            Some((_, thread, comment)) if thread.place.is_some() && thread.id == comment.id => {
                let id = world.reply(number, thread.id, GitHub.reviewer(), text(&fields["body"]));
                Response::json(201, views::comment(world, id))
            }
            _ => failure(404, "Parent comment not found"),
        },
        _ => return None,
    })
}

fn react(comment: &mut Comment, content: &str) -> Response {
    let is_new = !comment.reactions.iter().any(|reaction| reaction == content);
    comment.reactions.extend(is_new.then(|| content.to_owned()));
    Response::json(
        if is_new { 201 } else { 200 },
        json!({ "id": 1, "content": content }),
    )
}

fn set_status(world: &mut World, commit: &str, fields: &Value) -> Response {
    let state = text(&fields["state"]);
    let description = text(&fields["description"]);
    if !["pending", "success", "failure", "error"].contains(&state) {
        return invalid("state is not included in the list");
    }
    if description.chars().count() > MAX_STATUS_CHARS {
        return invalid("description is too long (maximum is 140 characters)");
    }
    let status = Status {
        id: world.new_id(),
        commit: commit.into(),
        name: fields["context"].as_str().unwrap_or("default").into(),
        state: state.into(),
        description: description.into(),
        url: fields["target_url"].clone(),
        pipeline: None,
        created: world.now(),
    };
    Response::json(201, views::status(world.statuses.push_mut(status)))
}

fn failure(status: u16, message: &str) -> Response {
    Response::json(
        status,
        json!({ "message": message, "documentation_url": "https://docs.github.com/rest" }),
    )
}

fn not_found() -> Response {
    failure(404, "Not Found")
}

fn forbidden() -> Response {
    failure(403, "Resource not accessible by integration")
}

fn invalid(why: &str) -> Response {
    Response::json(
        422,
        json!({ "message": "Unprocessable Entity", "errors": [why] }),
    )
}
