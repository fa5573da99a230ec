//! Approvals, the paid tiers' approval rules, and reactions to a merge request.

use serde_json::{Value, json};

use super::{super::*, not_found, views};

/// The reviewer's reaction to a merge request.
#[derive(Clone, Debug)]
pub struct Award {
    id: u64,
    number: u64,
    name: String,
    created: Time,
}

/// Returns a merge request's approvals. They stay after a push, as they do on GitLab unless a paid setting removes
/// them.
pub fn of_pull(world: &World, pull: &Pull) -> Value {
    let standing = pull
        .reviews
        .iter()
        .filter(|review| review.verdict == Verdict::Approved);
    let approval = |review: &Review| json!({ "user": views::user(&review.author), "approved_at": review.created });
    let mut approvals = json!({
        "approved": standing.clone().next().is_some(), "approved_by": standing.map(approval).collect::<Value>(),
    });
    if let Some(rules) = &world.gitlab.approval_rules {
        approvals["approvals_required"] = rules.len().into();
    }
    approvals
}

/// Returns the approval rules, or `None` on the free tier. Each needs one approval from its approvers, or from anyone
/// if it lists none.
pub fn rules(world: &World) -> Option<Value> {
    let rule = |approvers: &Vec<&str>| {
        json!({
            "rule_type": if approvers.is_empty() { "any_approver" } else { "regular" }, "approvals_required": 1,
            "eligible_approvers": approvers.iter().map(|login| views::user(login)).collect::<Value>(),
        })
    };
    Some(
        world
            .gitlab
            .approval_rules
            .as_ref()?
            .iter()
            .map(rule)
            .collect(),
    )
}

pub fn approve(world: &mut World, number: u64, fields: &Value) -> Response {
    let pull = &world.pulls[&number];
    let reviewer = GitLab.reviewer();
    let head = pull.head().to_owned();
    if fields["sha"].as_str().is_some_and(|sha| sha != head) {
        return Response::error(
            409,
            &format!("SHA does not match HEAD of source branch: {head}"),
        );
    }
    let already = pull
        .reviews
        .iter()
        .any(|review| review.author == reviewer && review.verdict == Verdict::Approved);
    if already || pull.author == reviewer || !world.permits.approve {
        return Response::error(401, "401 Unauthorized");
    }
    world.add_review(number, reviewer, Verdict::Approved, &head, "");
    Response::json(201, of_pull(world, &world.pulls[&number]))
}

pub fn awards(world: &World, number: u64) -> impl Iterator<Item = Value> {
    let awards = world.gitlab.awards.iter();
    awards.filter(move |award| award.number == number).map(|award| {
        json!({ "id": award.id, "name": award.name, "user": views::user(GitLab.reviewer()), "created_at": award.created })
    })
}

pub fn add_award(world: &mut World, number: u64, name: &str) -> Response {
    if awards(world, number).any(|award| award["name"] == name) {
        return Response::error(404, "404 Award Emoji Name has already been taken Not Found");
    }
    let award = Award {
        id: world.new_id(),
        number,
        name: name.into(),
        created: world.now(),
    };
    world.gitlab.awards.push(award);
    Response::json(201, awards(world, number).last().unwrap())
}

pub fn remove_award(world: &mut World, id: u64) -> Response {
    let Some(index) = world.gitlab.awards.iter().position(|award| award.id == id) else {
        return not_found("Award Emoji");
    };
    world.gitlab.awards.remove(index);
    Response::bytes(204, "application/json", "")
}
