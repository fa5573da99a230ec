//! Converts the fake forge's state to the JSON of GitHub's REST API.

use serde_json::{Value, json};

use super::super::*;

pub const FORK_OWNER: &str = "elsewhere";
pub const RUN_ID: u64 = 555;

pub fn user(login: &str) -> Value {
    if login == DELETED {
        return Value::Null;
    }
    let (kind, page) = match login.strip_suffix("[bot]") {
        Some(app) => ("Bot", format!("apps/{app}")),
        None => ("User", login.to_owned()),
    };
    json!({
        "login": if login == COPILOT { "Copilot" } else { login }, "id": user_id(login), "type": kind,
        "html_url": format!("https://forge.example/{page}"),
    })
}

pub fn repository(world: &World, fork: bool) -> Value {
    let (owner, name) = world.project.split_once('/').unwrap();
    let owner = if fork { FORK_OWNER } else { owner };
    json!({
        "id": if fork { 43 } else { 42 }, "name": name, "full_name": format!("{owner}/{name}"), "owner": user(owner),
        "private": !world.public, "visibility": if world.public { "public" } else { "private" }, "fork": fork,
        "default_branch": "main", "html_url": format!("{}/{owner}/{name}", world.url),
        "clone_url": format!("{}/{owner}/{name}.git", world.url),
    })
}

pub fn pull(world: &World, pull: &Pull) -> Value {
    json!({
        "id": pull.number + 500, "number": pull.number, "html_url": world.pull_url(pull.number), "title": pull.title,
        "body": Some(&pull.description).filter(|text| !text.is_empty()), "user": user(&pull.author),
        "state": if pull.closed { "closed" } else { "open" },
        "merged": pull.merged, "merged_at": pull.merged.then_some(pull.updated), "draft": pull.draft,
        "labels": pull.labels.iter().map(|name| label(name)).collect::<Value>(),
        "head": { "sha": pull.head(), "ref": pull.branch(), "repo": repository(world, pull.fork) },
        "base": { "sha": pull.version().target_tip, "ref": pull.target, "repo": repository(world, false) },
        "created_at": pull.created, "updated_at": pull.updated,
    })
}

pub fn pull_as_issue(world: &World, of: &Pull) -> Value {
    let mut issue = pull(world, of);
    issue
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["head", "base", "merged", "merged_at"].contains(&key.as_str()));
    issue["pull_request"] = json!({ "html_url": world.pull_url(of.number) });
    issue
}

pub fn issue(world: &World, number: u64) -> Option<Value> {
    let (title, body) = world.issues.get(&number)?;
    let closed = world.closed_issues.get(&number);
    Some(json!({
        "number": number, "title": title, "body": body, "user": user(MAINTAINER),
        "state": if closed.is_some() { "closed" } else { "open" }, "closed_at": closed,
    }))
}

/// Returns the label events, oldest first. As on GitHub, the list also has an event of another kind.
pub fn issue_events(pull: &Pull) -> Vec<Value> {
    let subscribed =
        json!({ "id": 1, "event": "subscribed", "actor": null, "created_at": pull.created });
    let labelled = pull.label_events.iter().map(|event| {
        json!({
            "id": event.id, "event": if event.added { "labeled" } else { "unlabeled" }, "actor": user(&event.by),
            "label": { "name": event.label, "color": "ededed" }, "created_at": event.created,
        })
    });
    [subscribed].into_iter().chain(labelled).collect()
}

pub fn label(name: &str) -> Value {
    json!({ "name": name, "color": "ededed", "description": null })
}

/// Returns a user's permission. The field `permission` reports triage as read, and maintain as write.
pub fn permission(world: &World, login: &str) -> Value {
    let (permission, role_name) = match world.role(login) {
        Role::None => ("none", ""),
        Role::Read => ("read", "read"),
        Role::Triage => ("read", "triage"),
        Role::Write => ("write", "write"),
        Role::Maintain => ("write", "maintain"),
    };
    let mut user = user(login);
    let has = |role| world.role(login) >= role;
    user["permissions"] = json!({
        "pull": has(Role::Read), "triage": has(Role::Triage), "push": has(Role::Write),
        "maintain": has(Role::Maintain), "admin": false,
    });
    json!({ "permission": permission, "role_name": role_name, "user": user })
}

pub fn comments(world: &World, pull: &Pull, inline: bool) -> Vec<Value> {
    let of_kind = pull
        .comments()
        .filter(|(thread, _)| thread.place.is_some() == inline);
    let mut ids: Vec<_> = of_kind.map(|(_, comment)| comment.id).collect();
    ids.sort();
    ids.into_iter().map(|id| comment(world, id)).collect()
}

pub fn comment(world: &World, id: u64) -> Value {
    let (number, thread, comment) = world.find_comment(id).unwrap();
    let anchor = if thread.place.is_some() {
        "discussion_r"
    } else {
        "issuecomment-"
    };
    let mut view = json!({
        "id": id, "node_id": format!("C_{id}"), "body": comment.body, "user": user(&comment.author),
        "html_url": format!("{}#{anchor}{id}", world.pull_url(number)),
        "created_at": comment.created, "updated_at": comment.updated,
    });
    if let Some(place) = &thread.place {
        view["path"] = json!(place.path);
        view["line"] = json!(place.line.or(place.old_line));
        view["pull_request_url"] = json!(format!(
            "{}/repos/{}/pulls/{number}",
            world.url, world.project
        ));
        view["commit_id"] = json!(place.commit);
        if thread.id != id {
            view["in_reply_to_id"] = json!(thread.id);
        }
    }
    view
}

pub fn state(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Approved => "APPROVED",
        Verdict::ChangesRequested => "CHANGES_REQUESTED",
        Verdict::Commented => "COMMENTED",
        Verdict::Dismissed => "DISMISSED",
    }
}

pub fn review(world: &World, pull: &Pull, review: &Review) -> Value {
    json!({
        "id": review.id, "user": user(&review.author), "state": state(review.verdict), "body": review.body,
        "commit_id": review.commit, "submitted_at": review.created,
        "html_url": format!("{}#pullrequestreview-{}", world.pull_url(pull.number), review.id),
    })
}

pub fn status(status: &Status) -> Value {
    json!({
        "id": status.id, "context": status.name, "state": status.state, "description": status.description,
        "target_url": status.url, "created_at": status.created, "updated_at": status.created,
        "creator": user(GitHub.reviewer()),
    })
}

/// Returns a commit's check runs. They always include the job that is asking, as still running.
pub fn check_runs(world: &World, commit: &str) -> Vec<Value> {
    let run = |id: u64, run_id: u64, name: &str, passed: Option<bool>| {
        let url = format!("{}/actions/runs/{run_id}/job/{id}", world.web_url());
        json!({
            "id": id, "name": name, "head_sha": commit, "details_url": url, "html_url": url,
            "status": if passed.is_some() { "completed" } else { "in_progress" },
            "conclusion": passed.map(|passed| if passed { "success" } else { "failure" }),
            "output": { "title": null, "summary": null }, "app": { "slug": "github-actions" },
            "check_suite": { "id": run_id },
        })
    };
    let others = world.checks.iter().filter(|check| check.commit == commit);
    others
        .map(|check| run(check.id, check.id, &check.name, check.passed))
        .chain([run(1, RUN_ID, "review", None)])
        .collect()
}
