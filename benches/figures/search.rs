//! Measures the search for callers in a large repository, and compares it with `git grep`.

use std::process::Command;

use crate::{
    meter::{self, best_of},
    row,
    shop::{self, BROKEN_CALL, Change, MEDIUM},
    support::{Job, Run},
};

const FILES: usize = 50_000;

pub fn measure() {
    let change = Change::of(MEDIUM);
    let before = (MEDIUM.0..FILES)
        .map(|index| shop::module(index, &[]))
        .chain(change.before)
        .collect();
    let folder = shop::checkout(before, Some(change.after));
    let finding = |(cost, run): (_, Run)| {
        run.expect_said(BROKEN_CALL);
        cost
    };
    let context = || {
        Job::new(
            folder.path(),
            &["context", "--base", "HEAD~", "--head", "HEAD"],
        )
    };
    row(
        "all context for 24 files of 50,000",
        best_of(5, || finding(meter::job(context(), 0))),
    );
    for (place, revision) in [("the commit", Some("HEAD")), ("the checkout", None)] {
        let mut grep = Command::new("git");
        grep.current_dir(folder.path())
            .env("PATH", std::env::var_os("PATH").unwrap());
        grep.args(["grep", "-nwF", "postage_for"]).args(revision);
        row(
            &format!("git grep for one name in {place}"),
            best_of(5, || finding(meter::command(&grep, 0))),
        );
    }
}
