//! Remembers what agents have finished reading, so that the next review reads only what changed.
//!
//! A file is identified by a digest of its edit, the edits of the files that it depends on, and the mode. If any of
//! those changes, the digest is new and the file is read again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use crate::{
    change::{Change, FileChange},
    context::Context,
    digest::digest,
    record::{Mode, Reading},
    target::{Selection, Treatment},
};

/// With more files than this, they are put in buckets by a hash of their path, and each bucket has one digest. That
/// keeps the state small enough for a comment.
const MAX_DIGESTS: usize = 512;

/// Which agents have read a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub agents: BTreeSet<String>,
    /// Whether every agent that had to read it has done so.
    pub finished_by_all: bool,
}

/// Files that have one digest, so they are remembered and read again together. Usually it is a single file.
struct Bucket {
    digest: String,
    paths: Vec<String>,
}

/// What earlier reviews have read of the current change.
#[derive(Default)]
pub struct ReadCache {
    buckets: Vec<Bucket>,
    /// What earlier reviews read, by path.
    past: HashMap<String, Entry>,
}

impl ReadCache {
    /// Matches the files of the change with `reading`, which the last review stored.
    pub fn new(
        change: &Change,
        selection: &Selection,
        context: &Context,
        mode: Mode,
        reading: &[Reading],
    ) -> Self {
        // Skipped files are included so that the checks' findings in them are verified only once.
        let is_tracked = |file: &&FileChange| {
            matches!(
                selection.treatment(&file.path),
                Treatment::Source | Treatment::Sampled(_) | Treatment::Skipped(_)
            )
        };
        let files = change.files.iter().filter(is_tracked).collect_vec();
        let edits: HashMap<&str, String> = change
            .files
            .iter()
            .map(|file| (file.path.as_str(), file.digest()))
            .collect();
        let digest_of = |file: &FileChange| {
            let role = if selection.treatment(&file.path) == Treatment::Source {
                "source"
            } else {
                "skipped"
            };
            let paths = [file.path.as_str()]
                .into_iter()
                .chain(context.depends_on(&file.path).into_iter().sorted());
            digest(
                paths
                    .filter_map(|path| edits.get(path))
                    .map(String::as_str)
                    .chain([role, &mode.to_string()]),
            )
        };
        let mut grouped: BTreeMap<String, Vec<&FileChange>> = BTreeMap::new();
        for file in &files {
            let key = if files.len() > MAX_DIGESTS {
                digest([&file.path])[..2].to_owned()
            } else {
                file.path.clone()
            };
            grouped.entry(key).or_default().push(file);
        }
        let bucket = |files: Vec<&FileChange>| Bucket {
            digest: digest(files.iter().map(|file| digest_of(file))),
            paths: files.iter().map(|file| file.path.clone()).collect(),
        };
        let buckets = grouped.into_values().map(bucket).collect_vec();
        Self {
            past: match_stored(&buckets, reading),
            buckets,
        }
    }

    /// Returns whether every agent that had to read this edit of the file has done so.
    pub fn is_finished(&self, path: &str) -> bool {
        self.past
            .get(path)
            .is_some_and(|entry| entry.finished_by_all)
    }

    pub fn has_read(&self, agent: &str, path: &str) -> bool {
        self.past
            .get(path)
            .is_some_and(|entry| entry.agents.contains(agent))
    }

    /// Marks a file as read by these agents.
    pub fn mark_read(&mut self, path: &str, agents: impl IntoIterator<Item = String>) {
        let entry = self.past.entry(path.to_owned()).or_default();
        entry.agents.extend(agents);
    }

    pub fn forget_all(&mut self) {
        self.past.clear();
    }

    pub fn forget_agent(&mut self, agent: &str) {
        self.past
            .values_mut()
            .for_each(|entry| drop(entry.agents.take(agent)));
    }

    /// Returns what to store for the next review. `entry_of` gives the entry for a path after this review.
    ///
    /// An agent has finished a bucket when it has read every file in it for which `applies_to(agent, path)` is true.
    pub fn record(
        &self,
        entry_of: impl Fn(&str) -> Entry,
        applies_to: impl Fn(&str, &str) -> bool,
    ) -> Vec<Reading> {
        let mut groups: BTreeMap<Entry, Vec<String>> = BTreeMap::new();
        for Bucket { digest, paths } in &self.buckets {
            let entries = paths
                .iter()
                .map(|path| (path, entry_of(path)))
                .collect_vec();
            let finished = |agent: &&String| {
                entries
                    .iter()
                    .all(|(path, entry)| entry.agents.contains(*agent) || !applies_to(agent, path))
            };
            let agents = entries
                .iter()
                .flat_map(|(_, entry)| &entry.agents)
                .filter(finished)
                .cloned()
                .collect();
            let entry = Entry {
                agents,
                finished_by_all: entries.iter().all(|(_, entry)| entry.finished_by_all),
            };
            if entry != Entry::default() {
                groups.entry(entry).or_default().push(digest.clone());
            }
        }
        let reading = |(entry, digests): (Entry, _)| Reading {
            agents: Vec::from_iter(entry.agents),
            settled: entry.finished_by_all,
            digests,
        };
        groups.into_iter().map(reading).collect()
    }
}

/// Returns an entry for each path whose bucket has a digest in `reading`.
fn match_stored(buckets: &[Bucket], reading: &[Reading]) -> HashMap<String, Entry> {
    let known: HashMap<&String, &Reading> = reading
        .iter()
        .flat_map(|group| group.digests.iter().map(move |digest| (digest, group)))
        .collect();
    let mut past = HashMap::new();
    for (group, paths) in buckets
        .iter()
        .filter_map(|bucket| Some((known.get(&bucket.digest)?, &bucket.paths)))
    {
        let entry = Entry {
            agents: group.agents.iter().cloned().collect(),
            finished_by_all: group.settled,
        };
        past.extend(paths.iter().map(|path| (path.clone(), entry.clone())));
    }
    past
}
