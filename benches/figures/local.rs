//! Measures `fs-review review` on a branch that it has reviewed before.

use crate::{
    meter::{self, best_of},
    row,
    shop::{self, Change, MEDIUM},
    support::{Job, Model, Running},
};

pub fn measure() {
    let change = Change::of(MEDIUM);
    let folder = shop::checkout(change.before, None);
    let model = Model::start(Running::default());
    shop::plant_bugs(&model);
    let run = |args: &[&str], code| meter::job(Job::new(folder.path(), args).model(&model), code).0;
    let review = || run(&["review", "--exit-code"], 1);

    shop::write(folder.path(), change.after);
    review();
    let first = model.prompts().len();
    model.forget_calls();
    row("24 uncommitted files, nothing changed", best_of(10, review));
    row("  findings", best_of(10, || run(&["findings"], 0)));
    model.expect_no_calls();

    shop::write(folder.path(), shop::next_push(MEDIUM));
    review();
    let share = 100.0 * model.prompts().len() as f64 / first as f64;
    row(
        "  prompts after one more hunk",
        format!("{share:.1}% of the first review's"),
    );
}
