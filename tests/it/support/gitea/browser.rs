//! A signed-in browser, for what only Gitea's web pages can do.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    accounts::Account,
    http::{form, request, send},
};
use crate::support::Response;

/// The cookie whose value every form must repeat.
const CSRF_COOKIE: &str = "_csrf";

#[derive(Default)]
pub struct Browser {
    cookies: BTreeMap<String, String>,
}

impl Browser {
    /// Signs in as the account that plays `role`.
    #[track_caller]
    pub fn of(role: &str) -> Self {
        let account = Account::of(role);
        let mut browser = Self::default();
        let fields = [
            ("user_name", account.login.as_str()),
            ("password", account.password.as_str()),
        ];
        let response = browser.visit("POST", "/user/login", &fields);
        assert_eq!(response.status, 303, "{role} could not sign in");
        // The first page that is opened sets the cookie for forms.
        assert_eq!(browser.opens("/user/settings/appearance").status, 200);
        browser
    }

    pub fn opens(&mut self, path: &str) -> Response {
        self.visit("GET", path, &[])
    }

    /// Submits a form, which must be accepted.
    #[track_caller]
    pub fn submits(&mut self, path: &str, fields: &[(&str, &str)]) {
        let response = self.visit("POST", path, fields);
        let page = String::from_utf8_lossy(&response.body);
        assert_eq!(response.status, 200, "POST {path}: {page}");
    }

    fn visit(&mut self, method: &str, path: &str, fields: &[(&str, &str)]) -> Response {
        let cookies = self.cookies.iter();
        let cookies = cookies
            .map(|(name, value)| format!("{name}={value}"))
            .join("; ");
        let csrf_token = self.cookies.get(CSRF_COOKIE).map_or("", String::as_str);
        let visit = request(method, path)
            .header("cookie", cookies)
            .header("x-csrf-token", csrf_token)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form(fields.iter().copied()));
        let response = send(visit);
        for (_, cookie) in response.headers.iter().filter(|it| it.0 == "set-cookie") {
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
        response
    }
}
