//! Time and memory at ten times the input.

use crate::{
    meter::{self, best_of},
    row,
    shop::{self, Change, file},
    support::{Checkout, Edits, GitHub, Page},
};

pub fn measure() {
    let files = |files: usize| Change::of((files, 2 * files));
    tenfold("files", 24, files);
    tenfold("files", 300, files);
    tenfold("hunks in one file", 100, |hunks| {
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
    tenfold("characters in each of 100 lines", 1000, |length| {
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

fn tenfold(what: &str, usual: usize, change: impl Fn(usize) -> Change) {
    let [small, large] = [usual, 10 * usual].map(|count| {
        let change = change(count);
        best_of(3, || {
            // The default budget of tokens would end the largest of these early.
            let pull = change.on(GitHub);
            let job = pull.job_in(Checkout::Head, &["run", "--max-tokens", "0"]);
            let cost = meter::job(job, 0).0;
            pull.expect_approved();
            cost
        })
    });
    let (cpu, memory) = (large.cpu_ms / small.cpu_ms, large.peak_mib / small.peak_mib);
    row(&format!("{usual} {what}"), small);
    row(
        "  ten times as many",
        format!("{large}: {cpu:.1} times the CPU, {memory:.1} times the memory"),
    );
}
