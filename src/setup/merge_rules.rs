//! Decides from the forge's settings whether a merge requires the review, for `doctor`. It does no I/O.

use globset::Glob;

use super::{
    ci_files::same_name,
    diagnosis::{Diagnosis, Health},
};
use crate::{
    config::Approve,
    forge::{BranchRules, MergeRules, PipelineRules, STATUS_NAME, hold_job_name},
};

const GITLAB_STALE_SETTING: &str = "\"Remove all approvals\" under Settings > Merge requests > Approval settings (Premium and Ultimate)";
const PIPELINE_SETTING: &str = "\"Pipelines must succeed\" under Settings > Merge requests";

/// The setup that the repository's settings and CI files describe.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub advisory: bool,
    pub approve: Approve,
    pub has_hold_job: bool,
    /// The shell pattern of the logins that the hold job accepts.
    pub reviewer: Option<&'a str>,
}

pub fn diagnose(rules: &MergeRules, setup: Setup) -> Vec<Diagnosis> {
    match rules {
        MergeRules::Branch(rules) => on_branch(rules, setup),
        MergeRules::Pipeline(rules) => on_pipeline(rules, setup),
    }
}

fn on_branch(rules: &BranchRules, setup: Setup) -> Vec<Diagnosis> {
    let branch = &rules.branch;
    let help = format!(
        "help: in the rules for `{branch}`, require the status `{STATUS_NAME}`, and not the job"
    );
    let is_required = rules.required_checks.iter().any(|name| name == STATUS_NAME);
    let mut found = vec![match (is_required, rules.sees_all_checks) {
        (true, _) => required(
            setup,
            &format!("`{branch}` requires the status `{STATUS_NAME}`"),
        ),
        (false, true) => not_required(
            setup,
            &format!("`{branch}` does not require the status `{STATUS_NAME}`\n{help}"),
        ),
        (false, false) => merge(
            Health::Note,
            format!(
                "the token cannot see whether `{branch}` requires the status `{STATUS_NAME}`\n{help}"
            ),
        ),
    }];
    if setup.advisory {
        found.extend(advisory_threads(
            rules.threads_must_be_resolved == Some(true),
        ));
    } else if rules.requires_approval != Some(false) {
        found.push(stale_approvals(
            rules.removes_stale_approvals,
            rules.stale_approvals_setting,
        ));
    }
    found
}

fn on_pipeline(rules: &PipelineRules, setup: Setup) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    let login = &rules.account.login;
    if !rules.account.bot {
        let rule = if rules.requires_our_approval {
            ". It does not approve skipped or overridden reviews, so the approval rule blocks those merge requests"
        } else {
            ""
        };
        let text = format!(
            "this is the personal token of {login}, so the review comments and approves as that person{rule}\n\
             help: use the token of a service account with the Developer role"
        );
        found.push(Diagnosis::new("token", Health::Warning, text));
    }
    if let Some(pattern) = setup.reviewer.filter(|pattern| !matches(pattern, login)) {
        found.push(merge(
            Health::Failed,
            format!(
                "the hold job accepts only `{pattern}`, so it fails when {login} starts it\n\
                 help: set the component's input `reviewer` to the login that reviews, and run this with its token"
            ),
        ));
    }
    let sample_with = |name: &str| {
        let sample = rules.sample.as_ref();
        sample.filter(|sample| sample.jobs.iter().any(|job| job == name))
    };
    if let Some(sample) = sample_with(STATUS_NAME) {
        let place = format!("the pipeline of !{}", sample.number);
        let help = "rename the job, or update the component if the job comes from there; then run a new pipeline";
        found.push(merge(Health::Failed, same_name(&place, help)));
    }
    let has_hold_job = setup.has_hold_job || sample_with(&hold_job_name(STATUS_NAME)).is_some();
    found.push(gitlab_requirement(rules, setup, has_hold_job));
    if setup.advisory {
        found.extend(advisory_threads(rules.threads_must_be_resolved));
        return found;
    }
    found.extend(rule_without_approval(rules, setup.approve));
    if rules.skipped_pipeline_passes && !rules.requires_our_approval {
        found.push(merge(
            Health::Warning,
            "a push with `[skip ci]` can be merged before it is reviewed\n\
             help: turn off \"Skipped pipelines are considered successful\" under Settings > Merge requests",
        ));
    }
    if rules.requires_our_approval && rules.locks_approval_rules == Some(false) {
        found.push(merge(
            Health::Warning,
            "an author can remove the approval rule from their merge request\n\
             help: turn on \"Prevent editing approval rules in merge requests\" under Settings > Merge requests",
        ));
    }
    found.push(stale_approvals(
        rules.removes_stale_approvals,
        GITLAB_STALE_SETTING,
    ));
    found
}

/// Explains what happens if an approval rule requires our approval, but the `approve` setting does not allow it.
fn rule_without_approval(rules: &PipelineRules, approve: Approve) -> Option<Diagnosis> {
    if !rules.requires_our_approval || approve == Approve::Always {
        return None;
    }
    let login = &rules.account.login;
    let change = match approve {
        Approve::LowRisk => "a change that is not low-risk",
        _ => "a change",
    };
    let (health, when) = if rules.account.bot {
        (
            Health::Note,
            "only after a teammate with write permission has approved it",
        )
    } else {
        (Health::Warning, "only when that person approves by hand")
    };
    let text =
        format!("with `approve: {approve}`, {change} gets the required approval of {login} {when}");
    Some(merge(health, text))
}

fn gitlab_requirement(rules: &PipelineRules, setup: Setup, has_hold_job: bool) -> Diagnosis {
    let hold = hold_job_name(STATUS_NAME);
    if rules.requires_our_approval {
        let login = &rules.account.login;
        return required(
            setup,
            &format!("an approval rule requires the approval of {login}"),
        );
    }
    match (rules.pipeline_must_succeed, has_hold_job) {
        (Some(true), true) => required(
            setup,
            &format!(
                "pipelines must succeed, and `{hold}` blocks each pipeline until it has the review's status"
            ),
        ),
        (Some(true), false) if !rules.has_own_ci => required(
            setup,
            "pipelines must succeed, and with no CI jobs a pipeline exists only when it has the review's status",
        ),
        (Some(true), false) => not_required(
            setup,
            &format!(
                "no job `{hold}` was found, so a pipeline can pass before it has the review's status\n\
                 help: include the component in this project, with `required: true`"
            ),
        ),
        (Some(false), _) => not_required(
            setup,
            &format!(
                "a merge does not wait for the review\nhelp: to require it, turn on {PIPELINE_SETTING}"
            ),
        ),
        (None, _) => merge(
            Health::Note,
            format!(
                "the token cannot see the merge settings\nhelp: check that this is on: {PIPELINE_SETTING}"
            ),
        ),
    }
}

/// Whether a shell's `case` would match the login.
fn matches(pattern: &str, login: &str) -> bool {
    let mut globs = pattern.split('|').filter_map(|glob| Glob::new(glob).ok());
    globs.any(|glob| glob.compile_matcher().is_match(login))
}

fn required(setup: Setup, how: &str) -> Diagnosis {
    if !setup.advisory {
        return merge(Health::Ok, how);
    }
    merge(
        Health::Warning,
        format!(
            "{how}, so the advisory review can block a merge\nhelp: remove `advisory`, or that requirement"
        ),
    )
}

fn not_required(setup: Setup, why: &str) -> Diagnosis {
    if setup.advisory {
        merge(Health::Ok, "the review is advisory, and not required")
    } else {
        merge(Health::Warning, why)
    }
}

fn advisory_threads(must_be_resolved: bool) -> Option<Diagnosis> {
    must_be_resolved.then(|| {
        merge(
            Health::Note,
            "threads must be resolved before a merge, and that includes those of an advisory review",
        )
    })
}

/// Checks that the forge removes approvals after a push. This matters when the push starts no job of ours.
fn stale_approvals(is_on: Option<bool>, setting: &str) -> Diagnosis {
    let risk = "a push with `[skip ci]` or from a fork can keep an old approval, because no job may run to withdraw it";
    let (health, text) = match is_on {
        Some(true) => (Health::Ok, "a push removes earlier approvals".to_owned()),
        Some(false) => (Health::Warning, format!("{risk}\nhelp: turn on {setting}")),
        None => (
            Health::Note,
            format!(
                "{risk}\nhelp: the token cannot see this setting, so check that it is on: {setting}"
            ),
        ),
    };
    Diagnosis::new("approvals", health, text)
}

fn merge(health: Health, text: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::new("merge", health, text)
}
