//! Reads the default branch's rulesets and its branch protection rule, for `doctor`.

use serde::Deserialize;
use serde_json::Value;

use super::{GitHub, api::purpose};
use crate::forge::{
    BranchRules, Result,
    transport::{optional, path_of},
};

const STALE_APPROVALS_SETTING: &str =
    "\"Dismiss stale pull request approvals when new commits are pushed\" in the branch's rules";

#[derive(Deserialize)]
struct Repository {
    default_branch: String,
}

impl GitHub {
    pub(super) async fn read_merge_rules(&self) -> Result<BranchRules> {
        let reading = |action| purpose(action, "contents: read");
        let repository: Repository = self.api.get(reading("read the repository"), "").await?;
        let name = path_of(&repository.default_branch);
        let rules = format!("rules/branches/{name}");
        let branch = format!("branches/{name}");
        let protection = format!("{branch}/protection");
        let (rules, branch, protection) = tokio::join!(
            self.api.list(reading("read the branch's rules"), &rules),
            self.api.get(reading("read the branch"), &branch),
            self.api
                .get(reading("read the branch's protection"), &protection),
        );
        Ok(combine(
            repository.default_branch,
            optional(rules)?,
            &branch?,
            optional(protection)?,
        ))
    }
}

/// Combines the rulesets with the branch protection rule.
///
/// Read access is enough for the rulesets, and for the protection rule's checks in `branch`. Only an administrator can
/// read the rest of that rule, in `protection`.
fn combine(
    name: String,
    rules: Option<Vec<Value>>,
    branch: &Value,
    protection: Option<Value>,
) -> BranchRules {
    let is_unprotected = branch["protected"] == false;
    let sees_rulesets = rules.is_some() || is_unprotected;
    let has_no_protection_rule = is_unprotected || branch["protection"]["enabled"] == false;
    let sees_all = sees_rulesets && (protection.is_some() || has_no_protection_rule);
    let rules = rules.unwrap_or_default();
    let protection = protection.unwrap_or_default();
    let parameters = || rules.iter().map(|rule| &rule["parameters"]);
    let is_on = |in_ruleset: &str, in_protection: &Value| {
        let is_set = |value: &Value| *value == true || value.as_u64() > Some(0);
        let is_on = is_set(in_protection) || parameters().any(|it| is_set(&it[in_ruleset]));
        (is_on || sees_all).then_some(is_on)
    };
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let required_checks = parameters()
        .flat_map(|it| items(&it["required_status_checks"]))
        .map(|check| check["context"].clone())
        .chain(items(
            &branch["protection"]["required_status_checks"]["contexts"],
        ))
        .filter_map(|context| context.as_str().map(str::to_owned))
        .collect();
    let reviews = &protection["required_pull_request_reviews"];
    BranchRules {
        branch: name,
        required_checks,
        sees_all_checks: sees_rulesets && (is_unprotected || branch["protection"].is_object()),
        requires_approval: is_on(
            "required_approving_review_count",
            &reviews["required_approving_review_count"],
        ),
        removes_stale_approvals: is_on(
            "dismiss_stale_reviews_on_push",
            &reviews["dismiss_stale_reviews"],
        ),
        stale_approvals_setting: STALE_APPROVALS_SETTING,
        threads_must_be_resolved: is_on(
            "required_review_thread_resolution",
            &protection["required_conversation_resolution"]["enabled"],
        ),
    }
}
