//! One account for each role. Each is created when it is first needed, and all tests of the process share it.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use serde_json::json;

use super::http::{Api, fetch_json, request};
use crate::support::text;

/// Owns the repositories and the organisations.
pub const OWNER: &str = "owner";
/// The ordinary account that we post as.
pub const REVIEWER: &str = "reviewer";
/// The account of a job's own token.
pub const ACTIONS_ACCOUNT: &str = "gitea-actions";

/// The scopes that we ask an operator for.
pub const REVIEWER_SCOPES: [&str; 3] = ["write:repository", "write:issue", "read:user"];

/// A random suffix for every login, so that the tests can run again on the same server.
static SUFFIX: LazyLock<String> = LazyLock::new(|| unique(""));

#[derive(Clone)]
pub struct Account {
    pub login: String,
    pub password: String,
    pub api: Api,
}

impl Account {
    /// Returns the account that plays `role`, such as `AUTHOR`.
    pub fn of(role: &str) -> Self {
        static ACCOUNTS: Mutex<BTreeMap<String, Account>> = Mutex::new(BTreeMap::new());
        let mut accounts = ACCOUNTS.lock().unwrap_or_else(PoisonError::into_inner);
        let account = accounts.entry(role.into());
        account.or_insert_with(|| Self::create(role)).clone()
    }

    fn create(role: &str) -> Self {
        let login = format!("{role}{}", *SUFFIX);
        let password = format!("{:032x}", fastrand::u128(..));
        let user = json!({
            "username": login, "email": format!("{login}@example.com"),
            "password": password, "must_change_password": false,
        });
        Api::of_site_admin().write("POST", "/admin/users", user);
        let scopes: &[&str] = match role {
            REVIEWER => &REVIEWER_SCOPES,
            _ => &["all"],
        };
        let token = create_token(&login, &password, scopes);
        Self {
            login,
            password,
            api: Api { token },
        }
    }

    /// Creates another token, with only these scopes.
    pub fn token_with(&self, scopes: &[&str]) -> String {
        create_token(&self.login, &self.password, scopes)
    }
}

fn create_token(login: &str, password: &str, scopes: &[&str]) -> String {
    let creation = request("POST", &format!("/api/v1/users/{login}/tokens"))
        .basic_auth(login, Some(password))
        .json(&json!({ "name": unique("token"), "scopes": scopes }));
    text(&fetch_json(creation)["sha1"]).into()
}

/// Returns the role that a login plays. Any other login is returned as it is.
pub fn role_of(login: &str) -> &str {
    login.strip_suffix(SUFFIX.as_str()).unwrap_or(login)
}

/// Adds random letters to a name. None is a hexadecimal digit, so that they never look like a finding's id.
pub fn unique(name: &str) -> String {
    let letters: String = (0..8).map(|_| fastrand::char('g'..='z')).collect();
    format!("{name}-{letters}")
}
