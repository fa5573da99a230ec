//! The steps that `init` tells the user to do after it has written the files.

use std::path::Path;

use super::{
    init::{Choices, EXAMPLE_ACTION, EXAMPLE_IMAGE, WORKFLOW_FILE, read, release_tag},
    layout::PIPELINE_FILE,
};
use crate::forge::{address::Kind, ci_config::has_own_jobs};

/// Returns the steps for a forge, in order.
pub fn next_steps(forge: Kind, root: &Path, choices: &Choices) -> Vec<String> {
    let pipeline = read(&root.join(PIPELINE_FILE));
    match forge {
        Kind::GitHub => github_steps(choices),
        Kind::Gitea => gitea_steps(choices),
        Kind::GitLab if has_own_jobs(&pipeline) => separate_project_steps(),
        Kind::GitLab if pipeline.contains("fs-review") => poll_steps(choices),
        Kind::GitLab => vec![format!(
            "Delete {PIPELINE_FILE}, which has no jobs, and run this again."
        )],
    }
}

fn github_steps(choices: &Choices) -> Vec<String> {
    let placeholder = (choices.action == EXAMPLE_ACTION).then(|| {
        format!(
            "In {WORKFLOW_FILE}, replace {EXAMPLE_ACTION} with the repository that hosts fs-review. \
             If it has no tag {} yet, run `gh workflow run release` there.",
            release_tag()
        )
    });
    let steps = [
        "Store the model's key as the Actions secret FS_REVIEW_API_KEY.",
        "Merge these files into the default branch, and open a pull request.",
    ];
    placeholder
        .into_iter()
        .chain(steps.map(String::from))
        .collect()
}

fn gitea_steps(choices: &Choices) -> Vec<String> {
    let placeholder = (choices.image == EXAMPLE_IMAGE).then_some(
        "Set the Actions variable FS_REVIEW_IMAGE to the image of a release of fs-review.",
    );
    let steps = [
        "Create an account for fs-review, and add it to the repository as a collaborator with write permission.",
        "Create a token for it with the scopes write:repository, write:issue, read:user and, in an organisation, read:organization. Store \
         that as the Actions secret FS_REVIEW_TOKEN, and the model's key as FS_REVIEW_API_KEY.",
        "On Gitea 1.25, anyone who can open a pull request can read those secrets. Continue only if you trust them all.",
        "Check that `runs-on` in the workflow names a runner of yours that runs containers.",
        "Merge these files into the default branch, and open a pull request.",
    ];
    placeholder
        .into_iter()
        .chain(steps)
        .map(String::from)
        .collect()
}

/// Returns the steps for a project that has its own jobs. Such a project must not run the poll.
fn separate_project_steps() -> Vec<String> {
    vec![
        "Create a separate, empty project for the poll: here, its webhook and schedule would start your own jobs too. \
         In it, run `fs-review init --forge gitlab --project GROUP/NAME` with the path of the project to review."
            .into(),
        format!(
            "To make the review required later, remove `advisory` there, turn on \"Pipelines must succeed\" here, and \
             add this to {PIPELINE_FILE}:\n\n{}",
            include_str!("../../examples/gitlab/required.yml")
        ),
    ]
}

fn poll_steps(choices: &Choices) -> Vec<String> {
    let placeholder = (choices.image == EXAMPLE_IMAGE).then_some(
        "Set the CI/CD variable FS_REVIEW_IMAGE to the image of a release of fs-review.",
    );
    let steps = [
        "Create a service account, and give it the Developer role in each project to review.",
        "Store its token, with the `api` scope, as GITLAB_TOKEN, and the model's key as FS_REVIEW_API_KEY, in masked \
         and protected CI/CD variables.",
        "Merge these files into the default branch, and add a pipeline schedule for it.",
        "Create a pipeline trigger token here. In each project to review, or in their group, add a webhook for merge \
         request events and comments with the URL https://HOST/api/v4/projects/ID/ref/BRANCH/trigger/pipeline?token=TOKEN, \
         where ID and BRANCH are this project's id and default branch.",
    ];
    let settings = (!choices.projects.is_empty()).then_some(
        "In each project to review, add a .fs-review.yaml with `approve: low-risk` and `close_rejected: false`. Without it, \
         every clean change is approved, and a rejected one is closed.",
    );
    placeholder
        .into_iter()
        .chain(steps)
        .chain(settings)
        .map(String::from)
        .collect()
}
