//! Runs everything that reports findings without a model. It must see the change before secrets are masked.

use std::collections::HashSet;

use super::Selection;
use crate::{
    change::{Change, FileChange},
    checks::{self, Allowlist, Commits, HistoryFinding, Raised},
    config::Rules,
    files::Class,
    git::Tree,
    record::{Category, Verification},
    redact,
    state::Diff,
};

/// What the checks found. Secrets in the quotes are masked.
pub struct CheckResults {
    pub raised: Vec<Raised>,
    pub in_history: Vec<HistoryFinding>,
}

pub fn run_checks(
    change: &Change,
    selection: &mut Selection,
    rules: &Rules,
    rules_tree: Option<&Tree>,
    diff: &Diff,
) -> CheckResults {
    let input = checks::Input {
        files: &selection.checked(change),
        head: change.head.as_ref(),
        allowlist: &Allowlist::of(rules_tree),
    };
    let questions = selection.take_questions().into_iter();
    let mut raised = checks::run(&input);
    raised.extend(secrets_in_outputs(&input));
    raised.extend(questions.map(|finding| Raised {
        finding,
        exemption: None,
    }));
    for Raised { finding, .. } in &mut raised {
        finding.quote = redact::mask_file(&finding.file, &finding.quote).into_owned();
    }
    let in_history = diff.head.as_ref().map_or(Vec::new(), |head| {
        let merge_bases = &diff.merge_bases;
        let commits = Commits { merge_bases, head };
        checks::secrets_in_history(&input, &commits, |path| rules.ignores(path))
    });
    CheckResults { raised, in_history }
}

/// Returns the certain secrets in a notebook outside its cells, such as a token that a cell printed.
fn secrets_in_outputs(input: &checks::Input) -> Vec<Raised> {
    let notebooks = input
        .files
        .iter()
        .filter(|file| Class::by_name(&file.path) == Some(Class::Notebook));
    let mut raised = Vec::new();
    for file in notebooks {
        let in_cells: HashSet<u32> = file.added().map(|line| line.new).collect();
        let json = FileChange {
            path: file.path.clone(),
            hunks: file.forge_hunks.clone().unwrap_or_default(),
            ..FileChange::default()
        };
        let outputs = checks::Input {
            files: &[&json],
            head: None,
            ..*input
        };
        raised.extend(
            checks::run(&outputs)
                .into_iter()
                .filter(|Raised { finding, .. }| {
                    finding.is_in(Category::Secret)
                        && finding.verification == Verification::Certain
                        && finding.line.is_none_or(|line| !in_cells.contains(&line))
                }),
        );
    }
    raised
}
