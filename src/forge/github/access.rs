//! Checks the token's permissions, for `doctor`. GitHub does not list them, so each is tested with an invalid write or
//! a read.

use http::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    GitHub,
    api::{READ, WRITE, purpose},
};
use crate::forge::{Access, ForgeError, Result, transport::found};

impl GitHub {
    pub(super) async fn try_token(&self) -> Result<Vec<Access>> {
        self.read("list the pull requests", READ, "pulls?per_page=1")
            .await?;
        let no_commit = format!("statuses/{}", "0".repeat(40));
        let (review, status, issues, labels, checks) = tokio::join!(
            self.probe_write("submit a review", WRITE, "pulls/0/reviews"),
            self.probe_write("set a commit status", "statuses: write", &no_commit),
            self.read("read an issue", "issues: read", "issues/0"),
            self.probe_write("create a label", "issues: write", "labels"),
            self.read(
                "read the check runs",
                "checks: read",
                "commits/HEAD/check-runs?per_page=1"
            ),
        );
        Ok(vec![
            Access::required(WRITE, found(review).map(drop)),
            Access::required("statuses: write", status),
            Access::required("issues: read", found(issues).map(drop)),
            Access::optional("issues: write", labels),
            Access::required("checks: read", found(ignore_invalid(checks)).map(drop)),
        ])
    }

    async fn read(&self, action: &str, permission: &'static str, path: &str) -> Result<()> {
        self.api
            .get::<IgnoredAny>(purpose(action, permission), path)
            .await
            .map(drop)
    }

    async fn probe_write(&self, action: &str, permission: &'static str, path: &str) -> Result<()> {
        ignore_invalid(
            self.api
                .write(purpose(action, permission), Method::POST, path, json!({}))
                .await
                .map(drop),
        )
    }
}

/// Treats a validation error as success: GitHub validates a request only after it has accepted the token.
fn ignore_invalid(response: Result<()>) -> Result<()> {
    match response {
        Err(ForgeError::Refused(_)) => Ok(()),
        other => other,
    }
}
