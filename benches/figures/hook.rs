//! Measures the commit hook, `fs-review local`, without a model.

use crate::{
    meter::{self, best_of},
    row,
    shop::{self, Change},
    support::{Job, git},
};

pub fn measure() {
    let change = Change::of((5, 9));
    let folder = shop::checkout(
        (5..1000)
            .map(|index| shop::module(index, &[]))
            .chain(change.before)
            .collect(),
        None,
    );
    shop::write(folder.path(), change.after);
    git(folder.path(), &["add", "--all"]);
    let cost = best_of(20, || {
        let (cost, run) = meter::job(Job::new(folder.path(), &["local"]), 0);
        run.expect_said("No model read this change");
        cost
    });
    row("5 staged files of 1,000", cost);
}
