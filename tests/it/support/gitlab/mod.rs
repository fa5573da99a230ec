//! GitLab's REST API, and the environment of a merge request pipeline.

mod notes;
mod polling;
mod views;

use std::path::Path;

use serde_json::{Value, json};

use super::*;

const PROJECT_ID: u64 = 42;
const MAX_STATUS_CHARS: usize = 255;

pub fn job_env(
    world: &World,
    number: u64,
    user: &str,
    workspace: &Path,
) -> Vec<(&'static str, String)> {
    let pull = &world.pulls[&number];
    vec![
        ("CI", "true".into()),
        ("CI_API_V4_URL", format!("{}/api/v4", world.url)),
        ("CI_COMMIT_SHA", pull.head().into()),
        ("CI_DEFAULT_BRANCH", "main".into()),
        ("CI_JOB_ID", views::JOB_ID.to_string()),
        ("CI_JOB_NAME", "review".into()),
        ("CI_JOB_TOKEN", "token-of-the-job".into()),
        (
            "CI_JOB_URL",
            format!("{}/-/jobs/{}", world.web_url(), views::JOB_ID),
        ),
        ("CI_MERGE_REQUEST_EVENT_TYPE", "detached".into()),
        ("CI_MERGE_REQUEST_IID", number.to_string()),
        ("CI_MERGE_REQUEST_PROJECT_ID", PROJECT_ID.to_string()),
        ("CI_MERGE_REQUEST_PROJECT_PATH", world.project.clone()),
        (
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID",
            (PROJECT_ID + u64::from(pull.fork)).to_string(),
        ),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", pull.target.clone()),
        ("CI_PIPELINE_ID", pull.version().id.to_string()),
        ("CI_PIPELINE_SOURCE", "merge_request_event".into()),
        ("CI_PROJECT_DIR", workspace.display().to_string()),
        ("CI_PROJECT_ID", PROJECT_ID.to_string()),
        ("CI_PROJECT_PATH", world.project.clone()),
        ("CI_PROJECT_URL", world.web_url()),
        ("CI_SERVER_HOST", "127.0.0.1".into()),
        ("CI_SERVER_URL", world.url.clone()),
        ("GITLAB_CI", "true".into()),
        ("GITLAB_TOKEN", TOKEN.into()),
        ("GITLAB_USER_LOGIN", user.into()),
    ]
}

pub fn answer(world: &mut World, request: &Request) -> Option<Response> {
    let token = request
        .header("authorization")
        .strip_prefix("Bearer ")
        .unwrap_or(request.header("private-token"));
    if token != TOKEN && token != READ_ONLY_TOKEN {
        return Some(Response::error(401, "401 Unauthorized"));
    }
    let segments = request.segments(&format!("{}/api/v4", world.prefix()))?;
    match &segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["groups", group, "projects"] => Some(polling::projects(world, request, group)),
        ["user"] => Some(Response::ok(views::own_user())),
        ["projects", project, ..]
            if *project != world.project && *project != PROJECT_ID.to_string() =>
        {
            Some(not_found("Project"))
        }
        ["projects", _, path @ ..] if !request.is_write() => read(world, request, path),
        ["projects", _, path @ ..] if token == TOKEN => write(world, request, path),
        ["projects", ..] => {
            let why = "The request requires higher privileges than provided by the access token.";
            Some(Response::json(
                403,
                json!({ "error": "insufficient_scope", "error_description": why, "scope": "api" }),
            ))
        }
        _ => None,
    }
}

fn read(world: &World, request: &Request, path: &[&str]) -> Option<Response> {
    let found = |what, value: Option<Value>| value.map_or_else(|| not_found(what), Response::ok);
    Some(match path {
        [] => Response::ok(views::project(world)),
        ["events"] => polling::events(world, request)?,
        ["variables", key] => found(
            "Variable",
            world
                .variables
                .get(*key)
                .map(|value| json!({ "value": value })),
        ),
        ["merge_requests"] => list_merge_requests(world, request),
        ["merge_requests", number, rest @ ..] => match world.pulls.get(&number.parse().ok()?) {
            Some(pull) => read_merge_request(world, request, pull, rest)?,
            None => not_found("Merge Request"),
        },
        ["repository", "branches", name] => {
            let protected = world.protected_branches.iter().any(|branch| branch == name);
            let branch =
                |tip| json!({ "name": name, "commit": { "id": tip }, "protected": protected });
            found("Branch", world.origin.tip(name).map(branch))
        }
        ["repository", "commits", commit, "statuses"] => {
            world.page(request, views::statuses(world, commit))
        }
        ["members", "all", id] => found("Member", views::member(world, id.parse().ok()?)),
        ["issues"] if request.param("state") == Some("opened") => world.page(
            request,
            world
                .open_issues()
                .filter_map(|number| views::issue(world, number)),
        ),
        ["issues", number] => found("Issue", views::issue(world, number.parse().ok()?)),
        ["labels"] => world.page(request, world.labels.iter().map(|name| views::label(name))),
        _ => return None,
    })
}

fn list_merge_requests(world: &World, request: &Request) -> Response {
    let since = request
        .param("updated_after")
        .map(|time| time.parse::<Time>().unwrap());
    let state = request.param("state").filter(|state| *state != "all");
    let mut pulls = world.listed_pulls(request.param("order_by") == Some("updated_at"));
    pulls.retain(|pull| state.is_none_or(|state| state == views::state(pull)));
    pulls.retain(|pull| since.is_none_or(|since| pull.updated >= since));
    if request.param("sort") == Some("asc") {
        pulls.reverse();
    }
    world.page(
        request,
        pulls
            .into_iter()
            .map(|pull| views::listed_merge_request(world, pull)),
    )
}

fn read_merge_request(
    world: &World,
    request: &Request,
    pull: &Pull,
    path: &[&str],
) -> Option<Response> {
    Some(match path {
        [] => Response::ok(views::merge_request(world, pull)),
        ["notes", id, "award_emoji"] => {
            let given = world.find_comment(id.parse().ok()?)?.2.reactions.iter();
            world.page(
                request,
                given.map(
                    |name| json!({ "id": 1, "name": name, "user": views::user(GitLab.reviewer()) }),
                ),
            )
        }
        ["discussions"] => world.page(
            request,
            pull.threads
                .iter()
                .map(|thread| views::discussion(pull, thread)),
        ),
        ["notes"] => {
            let mut notes: Vec<_> = pull.comments().collect();
            notes.sort_by_key(|(_, note)| note.id);
            if request.param("sort") != Some("asc") {
                notes.reverse();
            }
            world.page(
                request,
                notes
                    .into_iter()
                    .map(|(thread, note)| views::note(pull, thread, note)),
            )
        }
        ["versions"] => world.page(
            request,
            pull.versions
                .iter()
                .rev()
                .map(|version| views::version(world, version)),
        ),
        ["approvals"] => Response::ok(views::approvals(pull)),
        ["pipelines"] => world.page(
            request,
            pull.versions
                .iter()
                .rev()
                .map(|version| views::pipeline(pull, version)),
        ),
        ["resource_label_events"] => {
            world.page(request, pull.label_events.iter().map(views::label_event))
        }
        _ => return None,
    })
}

fn write(world: &mut World, request: &Request, path: &[&str]) -> Option<Response> {
    let fields = request.fields();
    Some(match (request.method.as_str(), path) {
        ("POST", ["variables"]) => polling::set_variable(world, text(&fields["key"]), &fields),
        ("PUT", ["variables", key]) if world.variables.contains_key(*key) => {
            polling::set_variable(world, key, &fields)
        }
        ("PUT", ["variables", _]) => not_found("Variable"),
        ("POST", ["statuses", commit]) => set_status(world, commit, &fields),
        ("POST", ["labels"]) if !text(&fields["color"]).starts_with('#') => {
            bad_request("color must be a valid color code")
        }
        ("POST", ["labels"]) if world.labels.insert(text(&fields["name"]).into()) => {
            Response::json(201, fields)
        }
        ("POST", ["labels"]) => Response::error(409, "Label already exists"),
        (method, ["merge_requests", number, rest @ ..]) => {
            let number = number.parse().ok()?;
            match (method, rest) {
                _ if !world.pulls.contains_key(&number) => not_found("Merge Request"),
                ("PUT", []) => update(world, number, &fields),
                ("POST", ["approve"]) => approve(world, number, &fields),
                ("POST", ["unapprove"]) if world.unapprove(number, GitLab.reviewer()) => {
                    Response::json(201, json!({}))
                }
                ("POST", ["unapprove"]) => Response::error(404, "404 Not Found"),
                _ => notes::write(world, method, number, rest, &fields)?,
            }
        }
        _ => return None,
    })
}

fn update(world: &mut World, number: u64, fields: &Value) -> Response {
    for (field, added) in [("add_labels", true), ("remove_labels", false)] {
        for label in text(&fields[field])
            .split(',')
            .filter(|label| !label.is_empty())
        {
            world.set_label(number, GitLab.reviewer(), label, added);
        }
    }
    if fields["state_event"] == "close" {
        world.touch(number).closed = true;
        world.system_note(number, GitLab.reviewer(), "closed");
    }
    Response::ok(views::merge_request(world, &world.pulls[&number]))
}

fn approve(world: &mut World, number: u64, fields: &Value) -> Response {
    let (pull, reviewer) = (&world.pulls[&number], GitLab.reviewer());
    let head = pull.head().to_owned();
    if fields["sha"].as_str().is_some_and(|sha| sha != head) {
        return Response::error(
            409,
            &format!("SHA does not match HEAD of source branch: {head}"),
        );
    }
    let already = pull
        .reviews
        .iter()
        .any(|review| review.author == reviewer && review.verdict == Verdict::Approved);
    if already || pull.author == reviewer || !world.permits.approve {
        return Response::error(401, "401 Unauthorized");
    }
    world.add_review(number, reviewer, Verdict::Approved, &head, "");
    Response::json(201, views::approvals(&world.pulls[&number]))
}

/// A status is a job: an unfinished one moves on, and after a finished one another is created.
fn set_status(world: &mut World, commit: &str, fields: &Value) -> Response {
    let (state, description) = (text(&fields["state"]), text(&fields["description"]));
    let name = fields["name"]
        .as_str()
        .or(fields["context"].as_str())
        .unwrap_or("default");
    if ![
        "pending", "running", "success", "failed", "canceled", "skipped",
    ]
    .contains(&state)
    {
        return bad_request("state does not have a valid value");
    }
    if description.chars().count() > MAX_STATUS_CHARS
        || text(&fields["target_url"]).len() > MAX_STATUS_CHARS
    {
        return bad_request("is too long (maximum is 255 characters)");
    }
    let mut pipelines = world
        .pulls
        .values()
        .flat_map(|pull| &pull.versions)
        .filter(|version| version.head == commit);
    let pipeline = match number(&fields["pipeline_id"]) {
        Some(id) if !pipelines.any(|version| version.id == id) => {
            return not_found("Pipeline for pipeline_id, sha and ref");
        }
        Some(id) => Some(id),
        None => pipelines.next_back().map(|version| version.id),
    };
    let same_job = |status: &&Status| {
        status.commit == commit && status.name == name && status.pipeline == pipeline
    };
    let before = world
        .statuses
        .iter()
        .rfind(same_job)
        .map_or("", |status| &status.state);
    if matches!(
        (before, state),
        ("pending" | "running", "pending") | ("running", "running")
    ) {
        let event = if state == "pending" { "enqueue" } else { "run" };
        return bad_request(&format!(
            "Cannot transition status via :{event} from :{before}"
        ));
    }
    let status = Status {
        id: world.new_id(),
        commit: commit.into(),
        name: name.into(),
        state: state.into(),
        description: description.into(),
        url: fields["target_url"].clone(),
        pipeline,
        created: world.now(),
    };
    Response::json(201, views::status(world.statuses.push_mut(status)))
}

fn not_found(what: &str) -> Response {
    Response::error(404, &format!("404 {what} Not Found"))
}

fn bad_request(why: &str) -> Response {
    Response::error(400, why)
}
