//! Converts the fake forge's state to the JSON of GitLab's REST API.

use serde_json::{Value, json};

use super::{super::*, PROJECT_ID, pipelines};

pub const JOB_ID: u64 = 555;

pub fn user(login: &str) -> Value {
    json!({ "id": user_id(login), "username": login, "name": login, "state": "active" })
}

pub fn own_user(world: &World) -> Value {
    with(
        user(world.token_owner),
        json!({ "bot": !world.gitlab.personal_token }),
    )
}

pub fn member(world: &World, id: u64) -> Option<Value> {
    let (login, role) = world.roles.iter().find(|(login, _)| user_id(login) == id)?;
    let level = match role {
        Role::None => return None,
        Role::Read => 10,
        Role::Triage => 20,
        Role::Write => 30,
        Role::Maintain => 40,
    };
    Some(with(
        user(login),
        json!({ "access_level": level, "expires_at": null }),
    ))
}

pub fn project(world: &World) -> Value {
    let usual = json!({
        "id": PROJECT_ID, "path_with_namespace": world.project, "default_branch": "main", "web_url": world.web_url(),
        "http_url_to_repo": format!("{}.git", world.web_url()), "archived": false,
        "visibility": if world.public { "public" } else { "private" },
        "permissions": { "project_access": { "access_level": 30 }, "group_access": null },
        "only_allow_merge_if_pipeline_succeeds": true, "allow_merge_on_skipped_pipeline": false, "ci_config_path": "",
        "only_allow_merge_if_all_discussions_are_resolved": false,
    });
    with(usual, world.gitlab.settings.clone().into())
}

pub fn issue(world: &World, number: u64) -> Option<Value> {
    let (title, body) = world.issues.get(&number)?;
    let closed = world.closed_issues.get(&number);
    Some(json!({
        "iid": number, "title": title, "description": body, "confidential": false,
        "state": if closed.is_some() { "closed" } else { "opened" }, "closed_at": closed,
    }))
}

pub fn label(name: &str) -> Value {
    json!({ "name": name, "color": "#ededed", "description": null })
}

pub fn label_event(event: &LabelEvent) -> Value {
    json!({
        "id": event.id, "user": user(&event.by), "label": label(&event.label), "created_at": event.created,
        "action": if event.added { "add" } else { "remove" },
    })
}

pub fn state(pull: &Pull) -> &'static str {
    match (pull.merged, pull.closed) {
        (true, _) => "merged",
        (false, true) => "closed",
        (false, false) => "opened",
    }
}

/// Returns a merge request as it appears in a list, which is without `diff_refs` and `head_pipeline`.
pub fn listed_merge_request(world: &World, pull: &Pull) -> Value {
    json!({
        "id": pull.number + 500, "iid": pull.number, "project_id": PROJECT_ID, "web_url": world.pull_url(pull.number),
        "title": format!("{}{}", if pull.draft { "Draft: " } else { "" }, pull.title), "draft": pull.draft,
        "description": Some(&pull.description).filter(|text| !text.is_empty()), "author": user(&pull.author),
        "state": state(pull), "labels": pull.labels, "sha": pull.head(),
        "source_branch": pull.branch(), "source_project_id": PROJECT_ID + u64::from(pull.fork),
        "target_branch": pull.target, "target_project_id": PROJECT_ID,
        "user_notes_count": pull.comments().filter(|(thread, _)| !thread.system).count(),
        "references": { "full": format!("{}!{}", world.project, pull.number) },
        "created_at": pull.created, "updated_at": pull.updated,
    })
}

pub fn merge_request(world: &World, pull: &Pull) -> Value {
    let version = pull.version();
    let refs = json!({ "base_sha": world.merge_base(version), "start_sha": version.target_tip, "head_sha": version.head });
    let pipeline = pipelines::head(world, pull).map(|it| pipelines::view(world, &it));
    with(
        listed_merge_request(world, pull),
        json!({ "diff_refs": refs, "head_pipeline": pipeline }),
    )
}

pub fn version(world: &World, version: &Version) -> Value {
    json!({
        "id": version.id, "head_commit_sha": version.head, "base_commit_sha": world.merge_base(version),
        "start_commit_sha": version.target_tip, "created_at": version.created, "state": "collected",
    })
}

pub fn discussion(pull: &Pull, thread: &Thread) -> Value {
    let notes: Value = thread
        .comments
        .iter()
        .map(|comment| note(pull, thread, comment))
        .collect();
    json!({ "id": format!("{:040x}", thread.id), "individual_note": !thread.resolvable, "notes": notes })
}

pub fn note(pull: &Pull, thread: &Thread, comment: &Comment) -> Value {
    let kind = if thread.place.is_some() {
        "DiffNote"
    } else {
        "DiscussionNote"
    };
    let mut note = json!({
        "id": comment.id, "type": thread.resolvable.then_some(kind), "body": comment.body,
        "author": user(&comment.author), "system": thread.system, "resolvable": thread.resolvable, "internal": false,
        "noteable_iid": pull.number, "noteable_type": "MergeRequest",
        "created_at": comment.created, "updated_at": comment.updated,
    });
    if thread.resolvable {
        let by = thread.resolved_by.as_deref().map(user);
        note = with(note, json!({ "resolved": by.is_some(), "resolved_by": by }));
    }
    if let Some(place) = &thread.place {
        note["position"] = json!({
            "position_type": "text", "head_sha": place.commit, "new_path": place.path, "old_path": place.old_path,
            "new_line": place.line, "old_line": place.old_line,
        });
    }
    note
}

pub fn status(status: &Status) -> Value {
    json!({
        "id": status.id, "sha": status.commit, "name": status.name, "status": status.state, "allow_failure": false,
        "description": status.description, "target_url": status.url, "pipeline_id": status.pipeline,
        "author": user(GitLab.reviewer()), "created_at": status.created,
    })
}

fn with(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}
