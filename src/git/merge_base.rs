//! Finds the correct merge base, also in a shallow clone, and fetches as little history as possible for that.

use std::collections::{HashMap, HashSet, VecDeque};

use bstr::ByteSlice;
use itertools::Itertools;

use super::{
    GitError, Oid, Remote, Repo,
    fetch::{Extent, FIRST_DEPTH},
    oid::oids,
    process::{failure, output_of},
};

/// The depths to try in turn. The last is git's value for an unlimited depth.
const DEPTHS: [u32; 4] = [FIRST_DEPTH, 400, 2_000, 0x7fff_ffff];

/// The parents of each commit.
type Graph<'a> = HashMap<&'a str, Vec<&'a str>>;

impl Repo {
    /// The merge bases of two commits. There are several after criss-cross merges.
    ///
    /// A shallow clone can give a wrong answer, so more history is fetched until the answer is certain. Afterwards
    /// the repository has the merge bases and the commits from them to `head`, with their files.
    pub fn merge_bases(
        &self,
        remote: &Remote,
        target: &Oid,
        head: &Oid,
    ) -> Result<Vec<Oid>, GitError> {
        let bases = match self.certain_merge_bases(target, head)? {
            Some(bases) => bases,
            None if self.is_temporary() => self.merge_bases_from_commits(remote, target, head)?,
            None => self.deepen(remote, target, head, DEPTHS.map(Extent::Depth))?,
        };
        if bases.is_empty() {
            return Err(GitError::Unrelated(
                target.short().into(),
                head.short().into(),
            ));
        }
        Ok(bases)
    }

    /// Finds the merge bases by fetching commits without their files, which a review of `head` does not need.
    ///
    /// Those commits go into another repository, so that this one never has a commit whose files are missing.
    fn merge_bases_from_commits(
        &self,
        remote: &Remote,
        target: &Oid,
        head: &Oid,
    ) -> Result<Vec<Oid>, GitError> {
        let history = Self::borrowing(Some(self))?;
        let extents = DEPTHS.into_iter().skip(1).map(Extent::CommitsOnly);
        let bases = history.deepen(remote, target, head, extents)?;
        if bases.is_empty() {
            return Ok(bases);
        }
        let own = history.commits_after(&[head], &bases)?;
        let is_here = self
            .commits_after(&[head], &bases)
            .is_ok_and(|here| here == own)
            && own.is_disjoint(&self.shallow_commits());
        if !is_here {
            let listing = history.run(&["rev-list", "--parents", head.as_str(), "--"])?;
            let depth = depth_needed(&graph(&listing.to_str_lossy()), head, &bases, &own);
            self.fetch_commits(remote, &[head], Extent::Depth(depth.max(FIRST_DEPTH)))?;
        }
        Ok(bases)
    }

    /// Fetches to each extent in turn, until the merge bases are certain.
    fn deepen(
        &self,
        remote: &Remote,
        target: &Oid,
        head: &Oid,
        extents: impl IntoIterator<Item = Extent>,
    ) -> Result<Vec<Oid>, GitError> {
        for extent in extents {
            self.fetch_commits(remote, &[target, head], extent)?;
            if let Some(bases) = self.certain_merge_bases(target, head)? {
                return Ok(bases);
            }
        }
        self.visible_merge_bases(target, head)
    }

    /// The merge bases, or `None` if history that has not been fetched could contain a better one.
    fn certain_merge_bases(&self, target: &Oid, head: &Oid) -> Result<Option<Vec<Oid>>, GitError> {
        let shallow = self.shallow_commits();
        let bases = self.visible_merge_bases(target, head)?;
        let is_certain = shallow.is_empty()
            || bases.len() == 1
                && self
                    .commits_after(&[target, head], &bases)?
                    .is_disjoint(&shallow);
        Ok(is_certain.then_some(bases))
    }

    fn visible_merge_bases(&self, target: &Oid, head: &Oid) -> Result<Vec<Oid>, GitError> {
        let mut command = self.command(&["merge-base", "--all", target.as_str(), head.as_str()]);
        let output = output_of(&mut command, b"")?;
        match output.status.code() {
            Some(0 | 1) => Ok(oids(&output.stdout).collect()),
            _ => Err(failure(&command, output.status, &output.stderr)),
        }
    }

    /// The commits that any of `tips` has and all of `bases` lack.
    fn commits_after(&self, tips: &[&Oid], bases: &[Oid]) -> Result<HashSet<Oid>, GitError> {
        let mut args = vec!["rev-list"];
        args.extend(tips.iter().map(|tip| tip.as_str()));
        args.push("--not");
        args.extend(bases.iter().map(Oid::as_str));
        Ok(oids(&self.run(&args)?).collect())
    }
}

/// Reads the output of `git rev-list --parents`.
fn graph(listing: &str) -> Graph<'_> {
    let rows = listing.lines().map(|row| row.split(' '));
    rows.filter_map(|mut ids| Some((ids.next()?, ids.collect())))
        .collect()
}

/// The depth to fetch from `head` so that git can work out which commits are the change's `own`.
///
/// It must reach those commits and the bases. If an own commit has a parent that is older than the bases, it must also
/// cover the path from the bases to that parent. Otherwise the parent would look like part of the change.
fn depth_needed(graph: &Graph, head: &Oid, bases: &[Oid], own: &HashSet<Oid>) -> u32 {
    let from_head = distances(graph, vec![head.as_str()]);
    let from_bases = distances(graph, bases.iter().map(Oid::as_str).collect());
    let parents = own
        .iter()
        .filter_map(|commit| graph.get(commit.as_str()))
        .flatten()
        .collect_vec();
    let farthest = |distances: &HashMap<&str, u32>| {
        let reached = parents.iter().filter_map(|parent| distances.get(**parent));
        reached.copied().max().unwrap_or_default()
    };
    farthest(&from_head) + farthest(&from_bases) + 1
}

/// The fewest steps from any of `starts` to each of their ancestors.
fn distances<'a>(graph: &Graph<'a>, starts: Vec<&'a str>) -> HashMap<&'a str, u32> {
    let mut distances = HashMap::new();
    let mut queue: VecDeque<_> = starts.into_iter().map(|start| (start, 0)).collect();
    while let Some((commit, distance)) = queue.pop_front() {
        if !distances.contains_key(commit) {
            distances.insert(commit, distance);
            let parents = graph.get(commit).into_iter().flatten();
            queue.extend(parents.map(|parent| (*parent, distance + 1)));
        }
    }
    distances
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::testing::TestRepo;

    #[test]
    fn the_merge_base_is_correct_in_a_shallow_clone() {
        let origin = TestRepo::new();
        origin.commit(&[("a", "root")]);
        origin.git(&["branch", "side"]);
        let fork_point = origin.commit(&[("a", "fork point")]).id().clone();
        origin.git(&["branch", "feature"]);
        for step in 0..5 {
            origin.commit(&[("a", &step.to_string())]);
        }
        origin.git(&["switch", "-q", "side"]);
        origin.commit(&[("side", "1")]);
        origin.git(&["switch", "-q", "main"]);
        origin.git(&["merge", "-q", "--no-edit", "side"]);
        origin.git(&["switch", "-q", "feature"]);
        let head = origin.commit(&[("b", "1")]).id().clone();
        let target = origin.repo.resolve("main").unwrap();

        let clone = TestRepo::new();
        clone.git(&[
            "remote",
            "add",
            "origin",
            &format!("file://{}", origin.folder.display()),
        ]);
        clone.git(&["fetch", "-q", "--depth=3", "origin", "main", "feature"]);
        assert_ne!(
            clone.git(&["merge-base", "origin/main", "origin/feature"]),
            fork_point.as_str()
        );

        assert_eq!(
            clone
                .repo
                .merge_bases(&clone.repo.remote(), &target, &head)
                .unwrap(),
            [fork_point]
        );
    }

    /// Adds commits that each give `file` new content to the branch that is checked out.
    fn grow(repo: &TestRepo, file: &str, commits: usize) {
        let branch = repo.git(&["symbolic-ref", "HEAD"]);
        let tip = repo.git(&["rev-parse", "HEAD"]);
        let commit = |number| {
            let from = if number == 0 {
                format!("from {tip}\n")
            } else {
                String::new()
            };
            format!(
                "commit {branch}\ncommitter Test <test@example.test> now\ndata 0\n{from}\
                 M 100644 inline {file}\ndata <<END\n{tip} {number}\nEND\n"
            )
        };
        let stream: String = (0..commits).map(commit).collect();
        let import = ["fast-import", "--quiet", "--date-format=now"];
        repo.repo
            .run_with_input(&import, stream.as_bytes())
            .unwrap();
        repo.git(&["reset", "-q", "--hard"]);
    }

    #[rstest::rstest]
    #[case::far_behind(2, 450, false)]
    #[case::far_ahead(130, 2, false)]
    #[case::target_merged_in(2, 150, true)]
    fn files_are_fetched_for_the_commits_of_the_change_but_not_for_those_of_the_target(
        #[case] ahead: usize,
        #[case] behind: usize,
        #[case] merges: bool,
        #[values("true", "false")] can_filter: &str,
    ) {
        let origin = TestRepo::new();
        origin.git(&["config", "uploadpack.allowFilter", can_filter]);
        origin.commit(&[("target", "")]);
        grow(&origin, "target", 120);
        origin.git(&["switch", "-qc", "feature"]);
        grow(&origin, "feature", ahead);
        origin.git(&["switch", "-q", "main"]);
        grow(&origin, "target", behind);
        if merges {
            origin.git(&["switch", "-q", "feature"]);
            origin.git(&["merge", "-q", "--no-edit", "main"]);
            origin.git(&["switch", "-q", "main"]);
            grow(&origin, "target", 300);
        }
        let [target, head] = ["main", "feature"].map(|name| origin.repo.resolve(name).unwrap());
        let remote = Remote::named(&format!("file://{}", origin.folder.display()));

        let repo = Repo::temporary(None).unwrap();
        repo.obtain(&remote, &[&head, &target]).unwrap();
        let bases = repo.merge_bases(&remote, &target, &head).unwrap();

        assert_eq!(
            bases,
            origin.repo.visible_merge_bases(&target, &head).unwrap()
        );
        let patches = |repo: &Repo| {
            repo.run(&[
                "log",
                "-p",
                "--full-index",
                "--format=%H",
                &format!("{}..{head}", bases[0]),
            ])
        };
        assert_eq!(patches(&repo).unwrap(), patches(&origin.repo).unwrap());
        if behind > ahead {
            let unneeded: Oid = origin
                .git(&["rev-parse", "main~120:target"])
                .parse()
                .unwrap();
            assert!(repo.object_size(&unneeded).is_err());
        }
    }
}
