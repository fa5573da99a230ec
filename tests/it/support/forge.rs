//! The code that both fake forges share: git over HTTP, and pagination.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use std::sync::Mutex;

use super::{ForgeKind, Origin, READ_ONLY_TOKEN, Request, Response, TOKEN, World, github, gitlab};

const MAX_PAGE: usize = 100;

pub fn answer(world: &Mutex<World>, request: &Request) -> Option<Response> {
    let mut world = world.lock().unwrap();
    if !request.is_git() {
        return match world.forge {
            ForgeKind::GitHub => github::answer(&mut world, request),
            ForgeKind::GitLab => gitlab::answer(&mut world, request),
        };
    }
    if !request
        .path
        .starts_with(&format!("{}/{}.git/", world.prefix(), world.project))
    {
        return Some(Response::bytes(404, "text/plain", "Repository not found."));
    }
    if !world.public && !may_fetch(request) {
        return Some(
            Response::bytes(401, "text/plain", "Unauthorized").header("www-authenticate", "Basic"),
        );
    }
    Some(Origin::serve(world.origin.path(), request))
}

fn may_fetch(request: &Request) -> bool {
    let pair = BASE64_STANDARD
        .decode(request.header("authorization").trim_start_matches("Basic "))
        .unwrap_or_default();
    [TOKEN, READ_ONLY_TOKEN]
        .iter()
        .any(|token| pair.ends_with(format!(":{token}").as_bytes()))
}

impl World {
    /// Returns the path that the forge is installed under, such as `/gitlab`. It is usually empty.
    pub fn prefix(&self) -> &str {
        self.url
            .match_indices('/')
            .nth(2)
            .map_or("", |(start, _)| &self.url[start..])
    }

    pub fn web_url(&self) -> String {
        format!("{}/{}", self.url, self.project)
    }

    pub fn pull_url(&self, number: u64) -> String {
        format!(
            "{}/{}/{number}",
            self.web_url(),
            self.forge.pick("pull", "-/merge_requests")
        )
    }

    /// Returns the requested page of `items`.
    pub fn page(&self, request: &Request, items: impl IntoIterator<Item = Value>) -> Response {
        self.page_in(request, items, |page| page)
    }

    /// Like `page`, for a list that is wrapped in an object.
    pub fn page_in(
        &self,
        request: &Request,
        items: impl IntoIterator<Item = Value>,
        wrap: impl FnOnce(Value) -> Value,
    ) -> Response {
        let asked = |name| {
            request
                .param(name)
                .and_then(|value| value.parse::<usize>().ok())
        };
        let page = asked("page").unwrap_or(1);
        let size = asked("per_page").unwrap_or(self.forge.pick(30, 20));
        let size = size.min(MAX_PAGE);
        let mut rest = items.into_iter().skip((page - 1) * size);
        let mut response = Response::ok(wrap(rest.by_ref().take(size).collect()));
        let next = rest.next().map(|_| (page + 1).to_string());
        if let Some(next) = &next {
            let mut query = request.query.clone();
            query.insert("page".into(), next.clone());
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(query)
                .finish();
            let link = format!(
                "<http://{}{}?{query}>; rel=\"next\"",
                request.header("host"),
                request.path
            );
            response = response.header("link", link);
        }
        self.forge.pick(
            response.clone(),
            response.header("x-next-page", next.unwrap_or_default()),
        )
    }
}
