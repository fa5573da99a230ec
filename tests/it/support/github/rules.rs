//! The default branch's rulesets and its branch protection rule.

use serde_json::{Value, json};

use super::{super::*, forbidden};

#[derive(Clone, Default)]
pub struct BranchRules {
    /// The active rules of all rulesets.
    pub rules: Vec<Value>,
    pub protection: Option<Value>,
    /// Whether the token belongs to an administrator. A job's own token never does.
    pub is_admin: bool,
}

pub fn read(world: &World, request: &Request, path: &[&str]) -> Option<Response> {
    let rules = &world.branch_rules;
    Some(match (path, &rules.protection) {
        (["rules", "branches", "main"], _) => world.page(request, rules.rules.clone()),
        (["branches", "main", "protection"], _) if !rules.is_admin => forbidden(),
        (["branches", "main", "protection"], Some(rule)) => Response::ok(rule.clone()),
        (["branches", "main", "protection"], None) => Response::error(404, "Branch not protected"),
        _ => return None,
    })
}

/// Returns the part of a branch's protection rule that everyone can read.
pub fn summary(world: &World) -> Value {
    let rule = world.branch_rules.protection.as_ref();
    let contexts = rule.and_then(|rule| rule["required_status_checks"].get("contexts"));
    json!({
        "enabled": rule.is_some(), "required_status_checks": { "contexts": contexts.unwrap_or(&json!([])) },
    })
}
