//! The GraphQL operations that a reviewer needs. Each is recognised by the field that it selects.

use serde_json::{Value, json};

use super::{super::*, views};

const PAGE_SIZE: usize = 100;

pub fn answer(world: &mut World, request: &Request, may_write: bool) -> Option<Response> {
    let fields = request.fields();
    let query = text(&fields["query"]);
    let variables = &fields["variables"];
    let may_resolve = may_write && world.permits.resolve;
    let thread_id = || text(&variables["id"]).strip_prefix("PRRT_")?.parse().ok();
    let data = if request.is_write() {
        let name = ["unresolveReviewThread", "resolveReviewThread"]
            .into_iter()
            .find(|name| query.contains(name))?;
        if !may_resolve {
            let errors = json!([{ "type": "FORBIDDEN", "message": "Resource not accessible by integration" }]);
            return Some(Response::ok(
                json!({ "data": { name: null }, "errors": errors }),
            ));
        }
        world.thread_mut(thread_id()?)?.resolved_by = name
            .starts_with("resolve")
            .then(|| GitHub.reviewer().into());
        json!({ name: { "thread": { "id": variables["id"] } } })
    } else if query.contains("pullRequests(") {
        let (recent, merged) = query.split_once("merged: ")?;
        let (Some(recent), Some(merged)) = (
            pulls(world, recent, may_resolve),
            pulls(world, merged, may_resolve),
        ) else {
            let errors = json!([{ "type": "MISSING_PAGINATION_BOUNDARIES", "message": "`first` must be from 1 to 100" }]);
            return Some(Response::ok(json!({ "errors": errors })));
        };
        json!({ "repository": { "pullRequests": recent, "merged": merged } })
    } else if query.contains("reviewThreads") {
        let inline = world
            .pulls
            .get(&variables["number"].as_u64()?)?
            .threads
            .iter()
            .filter(|it| it.place.is_some());
        let threads = page(
            inline.map(|inline| thread(world, inline, may_resolve)),
            &variables["after"],
        );
        json!({ "viewer": { "login": world.token_owner }, "repository": { "pullRequest": { "reviewThreads": threads } } })
    } else if query.contains("timelineItems") {
        let pull = world.pulls.get(&variables["number"].as_u64()?)?;
        let changed = pull
            .retargeted
            .filter(|_| query.contains("BASE_REF_CHANGED_EVENT"));
        let nodes: Value = changed
            .iter()
            .map(|time| json!({ "createdAt": time }))
            .collect();
        json!({ "repository": { "pullRequest": { "timelineItems": { "nodes": nodes } } } })
    } else if query.contains("viewer {") {
        json!({ "viewer": { "login": world.token_owner } })
    } else {
        json!({ "node": { "comments": comments(world, world.find_comment(thread_id()?)?.1, &variables["after"]) } })
    };
    Some(Response::ok(json!({ "data": data })))
}

/// Returns a `pullRequests` connection, with either threads or general comments. Returns `None` if a page size is
/// invalid.
fn pulls(world: &World, query: &str, may_resolve: bool) -> Option<Value> {
    let mut listed = world.listed_pulls(query.contains("field: UPDATED_AT"));
    listed.retain(|pull| pull.merged || !query.contains("states: MERGED"));
    if !query.contains("direction: DESC") {
        listed.reverse();
    }
    let has_threads = query.contains("reviewThreads");
    let size = page_size(
        query,
        if has_threads {
            "reviewThreads"
        } else {
            "comments"
        },
    )?;
    let node = |pull: &Pull| {
        let mut node = json!({ "number": pull.number, "url": world.pull_url(pull.number), "updatedAt": pull.updated });
        if query.contains(" state ") {
            let state = [
                (pull.merged, "MERGED"),
                (pull.closed, "CLOSED"),
                (true, "OPEN"),
            ];
            node["state"] = json!(state.iter().find(|(holds, _)| *holds).unwrap().1);
        }
        let threads = pull
            .threads
            .iter()
            .filter(|it| !it.system && it.place.is_some() == has_threads);
        if has_threads {
            let nodes: Value = threads
                .take(size)
                .map(|it| thread(world, it, may_resolve))
                .collect();
            node["reviewThreads"] = json!({ "nodes": nodes });
        } else {
            let general = threads.flat_map(|it| &it.comments).take(size);
            node["comments"] = page(general.map(|it| comment(world, it)), &Value::Null);
            node["author"] = actor(&pull.author);
        }
        node
    };
    let pulls = listed.into_iter().take(page_size(query, "pullRequests")?);
    Some(json!({ "nodes": pulls.map(node).collect::<Value>() }))
}

/// Returns the `first` argument of a connection, if GitHub would accept it.
fn page_size(query: &str, connection: &str) -> Option<usize> {
    let (_, rest) = query.split_once(&format!("{connection}(first: "))?;
    let size = rest.split([',', ')']).next()?.parse().ok()?;
    (1..=PAGE_SIZE).contains(&size).then_some(size)
}

fn thread(world: &World, thread: &Thread, may_resolve: bool) -> Value {
    let place = thread.place.as_ref().unwrap();
    let resolved = thread.resolved_by.is_some();
    json!({
        "id": format!("PRRT_{}", thread.id), "path": place.path, "line": place.line.or(place.old_line),
        "isResolved": resolved, "resolvedBy": thread.resolved_by.as_ref().map(|login| json!({ "login": login })),
        "viewerCanResolve": may_resolve && !resolved, "viewerCanUnresolve": may_resolve && resolved,
        "comments": comments(world, thread, &Value::Null),
    })
}

fn comments(world: &World, thread: &Thread, after: &Value) -> Value {
    page(thread.comments.iter().map(|it| comment(world, it)), after)
}

fn comment(world: &World, comment: &Comment) -> Value {
    let rest = views::comment(world, comment.id);
    json!({
        "fullDatabaseId": comment.id.to_string(), "body": comment.body, "url": rest["html_url"],
        "createdAt": comment.created, "author": actor(&comment.author),
    })
}

/// Unlike REST, GraphQL names a bot without its `[bot]`.
fn actor(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") {
        "Bot"
    } else {
        "User"
    };
    json!({ "login": login.trim_end_matches("[bot]"), "__typename": kind })
}

fn page(nodes: impl Iterator<Item = Value>, after: &Value) -> Value {
    let start = text(after).parse().unwrap_or(0);
    let mut rest = nodes.skip(start);
    let nodes: Value = rest.by_ref().take(PAGE_SIZE).collect();
    let info = json!({ "hasNextPage": rest.next().is_some(), "endCursor": (start + PAGE_SIZE).to_string() });
    json!({ "nodes": nodes, "pageInfo": info })
}
