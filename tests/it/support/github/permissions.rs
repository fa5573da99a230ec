//! Which of a workflow's `permissions` each REST request needs.

use serde_json::Value;

use super::super::*;

/// Returns the `permissions` of the basic example workflow. A job's token has these unless a test grants others.
pub fn first_workflows_permissions() -> Value {
    let workflow = include_str!("../../../../examples/github/fs-review.yml");
    serde_saphyr::from_str::<Value>(workflow).unwrap()["jobs"]["review"]["permissions"].take()
}

/// Returns whether the job's token may make this request. `path` is relative to the repository's route.
pub fn allow(world: &World, request: &Request, path: &[&str]) -> bool {
    let is_pull = |number: &str| number.parse().is_ok_and(|it| world.pulls.contains_key(&it));
    let scope = match path {
        [] | ["collaborators", ..] => return true,
        // GitHub's reference says that `pull-requests: write` creates labels too, but the service refuses.
        ["labels"] if request.is_write() => "issues",
        ["labels"] | ["pulls", ..] | ["issues", "comments", ..] => "pull-requests",
        ["issues", number, ..] if is_pull(number) => "pull-requests",
        ["issues", ..] => "issues",
        ["statuses", _] | ["commits", _, "statuses"] => "statuses",
        ["commits", _, "check-runs"] => "checks",
        _ => "contents",
    };
    may_write(world, scope)
        || !request.is_write() && (world.public || world.permits.scopes[scope] == "read")
}

pub fn may_write(world: &World, scope: &str) -> bool {
    world.permits.scopes[scope] == "write"
}
