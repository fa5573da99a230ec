//! GitLab's REST API, and the environment of a merge request pipeline.

mod approvals;
mod notes;
mod pipelines;
mod polling;
mod views;

use std::path::Path;

use serde_json::{Value, json};

pub use self::pipelines::HOLD_JOB;
use super::*;

const PROJECT_ID: u64 = 42;

/// The state that only GitLab has.
#[derive(Clone, Default)]
pub struct State {
    /// Whether pipelines are started only by the test, and not by pushes.
    pub manual_pipelines: bool,
    pub pipelines: Vec<pipelines::Pipeline>,
    pub jobs: Vec<pipelines::CiJob>,
    /// The project's fields that differ from the defaults.
    pub settings: serde_json::Map<String, Value>,
    /// Whether the token belongs to a person rather than a bot.
    pub personal_token: bool,
    /// The approvers of each rule. `None` on the free tier.
    pub approval_rules: Option<Vec<Vec<&'static str>>>,
    /// Whether "Remove all approvals" and "Prevent editing approval rules in merge requests" are on.
    pub strict_approvals: bool,
    pub awards: Vec<approvals::Award>,
}

pub fn job_env(
    world: &World,
    number: u64,
    user: &str,
    workspace: &Path,
) -> Vec<(&'static str, String)> {
    let pull = &world.pulls[&number];
    let pipeline = pipelines::head(world, pull).map_or(0, |pipeline| pipeline.id);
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
        ("CI_PIPELINE_ID", pipeline.to_string()),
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
        ["user"] => Some(Response::ok(views::own_user(world))),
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
            pipelines::list_statuses(world, request, commit)
        }
        ["repository", "files", path, "raw"] => {
            let object = format!("{}:{path}", request.param("ref")?);
            let show = std::process::Command::new("git")
                .args(["show", &object])
                .current_dir(world.origin.path())
                .output()
                .unwrap();
            match show.status.success() {
                true => Response::bytes(200, "text/plain", show.stdout),
                false => not_found("File"),
            }
        }
        ["pipelines"] => pipelines::list(world, request),
        ["pipelines", id, "jobs"] => pipelines::list_jobs(world, request, id.parse().ok()?),
        ["approvals"] => {
            let is_strict = world.gitlab.strict_approvals;
            let settings = json!({
                "reset_approvals_on_push": is_strict, "disable_overriding_approvers_per_merge_request": is_strict,
            });
            found("", approvals::rules(world).map(|_| settings))
        }
        ["approval_rules"] => found("", approvals::rules(world)),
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
    let source = request.param("source_branch");
    pulls.retain(|pull| source.is_none_or(|source| source == pull.branch()));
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
        ["approvals"] => Response::ok(approvals::of_pull(world, pull)),
        ["approval_state"] => Response::ok(json!({ "rules": approvals::rules(world)? })),
        ["award_emoji"] => world.page(request, approvals::awards(world, pull.number)),
        ["pipelines"] => {
            let listed = pipelines::of_pull(world, pull);
            world.page(request, listed.iter().map(|it| pipelines::view(world, it)))
        }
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
        ("POST", ["statuses", commit]) => pipelines::set_status(world, commit, &fields),
        ("POST", ["jobs", id, verb @ ("play" | "retry")]) => {
            pipelines::start_job(world, id.parse().ok()?, verb, GitLab.reviewer())
        }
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
                ("POST", ["approve"]) => approvals::approve(world, number, &fields),
                ("POST", ["award_emoji"]) => {
                    approvals::add_award(world, number, text(&fields["name"]))
                }
                ("DELETE", ["award_emoji", id]) => approvals::remove_award(world, id.parse().ok()?),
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

fn not_found(what: &str) -> Response {
    Response::error(404, &format!("404 {what} Not Found"))
}

fn bad_request(why: &str) -> Response {
    Response::error(400, why)
}
