//! GitHub's routes for branches and commits.

use serde_json::{Value, json};

use super::{super::*, not_found};

pub fn read(world: &World, request: &Request, path: &[&str]) -> Option<Response> {
    Some(match path {
        ["activity"] => activity(world, request, false),
        ["branches", name @ ..] => {
            let name = name.join("/");
            let protected = world.protected_branches.contains(&name);
            let branch = |tip| {
                Response::ok(
                    json!({ "name": name, "commit": { "sha": tip }, "protected": protected, "protection": super::rules::summary(world) }),
                )
            };
            world.origin.tip(&name).map_or_else(not_found, branch)
        }
        ["commits", commit] => {
            let date = git(
                world.origin.path(),
                &["show", "--no-patch", "--format=%cI", commit],
            );
            Response::ok(json!({ "sha": commit, "commit": { "committer": { "date": date } } }))
        }
        ["compare", span] => {
            let commits = git(
                world.origin.path(),
                &["rev-list", "--reverse", &span.replace("...", "..")],
            );
            Response::ok(
                json!({ "commits": commits.lines().map(|sha| json!({ "sha": sha })).collect::<Value>() }),
            )
        }
        ["git", "matching-refs", prefix @ ..] => {
            let matching = world
                .origin
                .refs()
                .filter(|(name, _)| name.starts_with(&format!("refs/{}", prefix.join("/"))));
            Response::ok(
                matching
                    .map(|(name, sha)| json!({ "ref": name, "object": { "sha": sha } }))
                    .collect(),
            )
        }
        _ => return None,
    })
}

/// Lists the pushes to a branch of the repository or of its fork, newest first.
pub fn activity(world: &World, request: &Request, fork: bool) -> Response {
    let is_asked_for =
        |pull: &&Pull| request.param("ref") == Some(&format!("refs/heads/{}", pull.branch()));
    let pulls = world
        .pulls
        .values()
        .filter(|pull| pull.fork == fork)
        .filter(is_asked_for);
    let mut pushes: Vec<_> = pulls.flat_map(|pull| &pull.versions).collect();
    pushes.dedup_by_key(|push| push.head.clone());
    world.page(
        request,
        pushes
            .iter()
            .rev()
            .map(|push| json!({ "after": push.head, "timestamp": push.created })),
    )
}
