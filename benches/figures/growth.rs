//! Measures how time and memory grow when the input is ten times as large.

use crate::{
    meter::{self, best_of},
    row,
    shop::{self, Change, file},
    support::{Checkout, Edits, GitHub, Page},
};

pub fn measure() {
    let files = |files: usize| Change::of((files, 2 * files));
    compare_sizes("files", 24, files);
    compare_sizes("files", 300, files);
    compare_sizes("hunks in one file", 100, |hunks| {
        let text = |is_edited| {
            (0..hunks)
                .map(|number| shop::function(1, number, is_edited))
                .collect::<String>()
        };
        Change {
            before: [file("shop/routes.py", text(false))].into(),
            after: [file("shop/routes.py", text(true))].into(),
        }
    });
    compare_sizes("characters in each of 100 lines", 1000, |length| {
        let line = |number| format!("weights_{number} = [{}]\n", "12, ".repeat(length / 4));
        Change {
            before: Edits::new(),
            after: [file(
                "shop/weights.py",
                (0..100).map(line).collect::<String>(),
            )]
            .into(),
        }
    });
}

fn compare_sizes(what: &str, usual: usize, change: impl Fn(usize) -> Change) {
    let [small, large] = [usual, 10 * usual].map(|count| {
        let change = change(count);
        best_of(3, || {
            // The default token budget would stop the largest of these reviews early.
            let pull = change.on(GitHub);
            let job = pull.job_in(Checkout::Head, &["run", "--max-tokens", "0"]);
            let cost = meter::job(job, 0).0;
            pull.expect_approved();
            cost
        })
    });
    let cpu = large.cpu_ms / small.cpu_ms;
    let memory = large.peak_mib / small.peak_mib;
    row(&format!("{usual} {what}"), small);
    row(
        "  ten times as many",
        format!("{large}: {cpu:.1} times the CPU, {memory:.1} times the memory"),
    );
}
