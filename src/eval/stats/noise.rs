//! The agents, categories and paths whose findings were most often dismissed or withdrawn.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use serde::Serialize;

use super::activity::{OnPull, folder_of};
use crate::store::{FindingRecord, RecordedStatus};

/// Rankings by noise, which is the findings that were dismissed or withdrawn. Entries with none are left out.
#[derive(Debug, Serialize)]
pub struct Noisiest {
    pub agents: Vec<Noise>,
    pub categories: Vec<Noise>,
    pub paths: Vec<Noise>,
}

#[derive(Debug, Default, Serialize)]
pub struct Noise {
    pub name: String,
    pub raised: usize,
    pub dismissed: usize,
    pub withdrawn: usize,
}

impl Noisiest {
    pub fn of(raised: &[OnPull<FindingRecord>]) -> Self {
        Self {
            agents: ranked(raised, |it| it.found_by.iter().map(String::as_str)),
            categories: ranked(raised, |it| [it.category.as_str()]),
            paths: ranked(raised, folder_of),
        }
    }
}

impl Noise {
    pub fn total(&self) -> usize {
        self.dismissed + self.withdrawn
    }
}

fn ranked<'a, Names: IntoIterator<Item = &'a str>>(
    raised: &'a [OnPull<FindingRecord>],
    names_of: impl Fn(&'a FindingRecord) -> Names,
) -> Vec<Noise> {
    let mut rows: BTreeMap<&str, Noise> = BTreeMap::new();
    for finding in raised.iter().map(|it| &it.record) {
        for name in names_of(finding).into_iter().filter(|it| !it.is_empty()) {
            let row = rows.entry(name).or_insert_with(|| Noise {
                name: name.to_owned(),
                ..Noise::default()
            });
            row.raised += 1;
            row.dismissed += usize::from(finding.status == RecordedStatus::Dismissed);
            row.withdrawn += usize::from(finding.status == RecordedStatus::Withdrawn);
        }
    }
    rows.into_values()
        .filter(|row| row.total() > 0)
        .sorted_by_key(|row| (Reverse(row.total()), row.raised))
        .collect()
}
