//! Suggests `rules:` entries from repeated dismissals.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use serde::Serialize;

use super::activity::{OnPull, PullId, folder_of};
use crate::{findings::Source, render::rule_entry, store::FindingRecord};

const MIN_DISMISSALS: usize = 2;
const MAX_REASONS: usize = 3;

type Dismissed = OnPull<FindingRecord>;

#[derive(Debug, Serialize)]
pub struct SuggestedRule {
    /// A file, or a folder with a final `/`. `None` if the rule is for every file.
    pub path: Option<String>,
    pub category: String,
    pub rule: String,
    /// The entry for the settings.
    pub yaml: String,
    pub dismissals: usize,
    pub by: Vec<String>,
    pub pulls: Vec<PullId>,
}

/// Suggests a rule for each group of dismissals that share a category, and either a folder or a reason.
///
/// The rule with the most dismissals comes first.
pub fn suggest(dismissed: &[Dismissed]) -> Vec<SuggestedRule> {
    let candidates = dismissed
        .iter()
        .filter(|it| is_preventable_by_rule(&it.record));
    let by_folder = groups(candidates, |it| folder_of(it).unwrap_or_default().into());
    let (repeated, single): (Vec<_>, Vec<_>) =
        by_folder.partition(|group| group.len() >= MIN_DISMISSALS);
    let by_reason = groups(single.into_iter().flatten(), |it| reason(it).to_lowercase());
    repeated
        .into_iter()
        .chain(by_reason.filter(|group| group.len() >= MIN_DISMISSALS))
        .filter_map(|group| rule_for(&group))
        .sorted_by_key(|rule| Reverse(rule.dismissals))
        .collect()
}

/// Whether a rule could have prevented the finding. Only agents read rules, and rules are about files.
fn is_preventable_by_rule(finding: &FindingRecord) -> bool {
    let is_agent = |name: &String| matches!(Source::from(name.as_str()), Source::Agent(_));
    finding.found_by.iter().any(is_agent) && folder_of(finding).is_some()
}

/// Groups dismissals that have the same repository, category and key.
fn groups<'a>(
    dismissed: impl Iterator<Item = &'a Dismissed>,
    key_of: fn(&FindingRecord) -> String,
) -> impl Iterator<Item = Vec<&'a Dismissed>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for it in dismissed {
        let key = (&it.pull.repo, &it.record.category, key_of(&it.record));
        groups.entry(key).or_default().push(it);
    }
    groups.into_values()
}

/// Writes a rule from the reasons of a group. `None` if no dismissal has a reason.
fn rule_for(group: &[&Dismissed]) -> Option<SuggestedRule> {
    let findings = || group.iter().map(|it| &it.record);
    let reasons = findings()
        .map(reason)
        .filter(|reason| !reason.is_empty())
        .unique_by(|reason| reason.to_lowercase())
        .take(MAX_REASONS)
        .join("; ");
    let category = findings().next()?.category.clone();
    let rule = format!("Do not report {category} findings that this explains: {reasons}.");
    let path = common_path(findings().map(|it| it.file.as_str()));
    (!reasons.is_empty()).then(|| SuggestedRule {
        yaml: rule_entry(path, &rule),
        path: path.map(str::to_owned),
        category,
        rule,
        dismissals: group.len(),
        by: findings().map(|it| it.by.clone()).unique().collect(),
        pulls: group.iter().map(|it| it.pull.clone()).unique().collect(),
    })
}

fn reason(finding: &FindingRecord) -> &str {
    finding.reason.trim().trim_end_matches('.')
}

/// The file, if all paths are the same, or else the deepest folder that contains them. `None` for the root.
fn common_path<'a>(mut files: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = files.next()?;
    let common = files.fold(first, |common, file| {
        let names = common.split_inclusive('/').zip(file.split_inclusive('/'));
        let shared = names.take_while(|(one, other)| one == other);
        &common[..shared.map(|(name, _)| name.len()).sum()]
    });
    Some(common).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Each dismissal is `FILE CATEGORY SOURCE REASON`. Each rule is given as `PATH: REASONS`.
    #[rstest]
    #[case(&["a/x.py scope style old"], &[])]
    #[case(&["a/x.py scope style Old.", "a/x.py scope style old"], &["a/x.py: Old."])]
    #[case(&["a/x.py scope style old", "a/y.py scope style fine"], &["a/: old; fine."])]
    #[case(&["a/x.py scope style old", "a/y.py scope style "], &["a/: old."])]
    #[case(&["a/x.py scope style ", "a/y.py scope style "], &[])]
    #[case(&["a/x.py scope style old", "a/x.py layout style old"], &[])]
    #[case(&["a/x.py scope style old", "b/x.py scope style fine"], &[])]
    #[case(&["a/b/x.py scope style old", "a/bé/x.py scope style old"], &["a/: old."])]
    #[case(&["x.py scope style old", "b/x.py scope style old"], &["all: old."])]
    #[case(&["x.py secret check:secrets fake", "x.py secret check:secrets fake"], &[])]
    #[case(&["N/A scope intent agreed", "N/A scope intent agreed"], &[])]
    fn repeated_dismissals_suggest_a_rule(#[case] dismissals: &[&str], #[case] expected: &[&str]) {
        let dismissed = |words: &&str| {
            let [file, category, source, reason] =
                words.split(' ').map(str::to_owned).collect_array().unwrap();
            let record = FindingRecord {
                file,
                category,
                found_by: vec![source],
                reason,
                ..FindingRecord::default()
            };
            OnPull {
                pull: PullId::default(),
                record,
            }
        };
        let rules = suggest(&dismissals.iter().map(dismissed).collect_vec());
        let brief = |it: &SuggestedRule| {
            let (_, reasons) = it.rule.split_once(": ").unwrap();
            format!("{}: {reasons}", it.path.as_deref().unwrap_or("all"))
        };
        assert_eq!(rules.iter().map(brief).collect_vec(), expected);
    }
}
