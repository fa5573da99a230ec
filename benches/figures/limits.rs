//! Measures input at and above the limits. Each job must exit normally, stay within the memory limit, and say what it
//! left out.

use itertools::Itertools;

use crate::{
    meter, row,
    shop::{Change, file},
    support::{Checkout, Edits, GitHub, Page},
};

pub fn measure() {
    let adding = |after: Edits| Change {
        before: Edits::new(),
        after,
    };
    let line = |bytes: usize| {
        adding(
            [file(
                "shop/table.py",
                format!("TABLE = [{}]\n", "1,".repeat(bytes / 2)),
            )]
            .into(),
        )
    };
    measure_incomplete("a line of 50 MB", line(50_000_000), "shop/table.py");
    measure_incomplete("a line of 4 MB", line(4_000_000), "shop/table.py");
    measure_incomplete(
        "20,000 changed files",
        Change::of((20_000, 20_000)),
        "token",
    );

    let rows = |part, count| {
        (0..count)
            .map(|row| format!("rate_{part}_{row} = lookup({row})\n"))
            .collect::<String>()
    };
    let parts = |count| {
        adding(
            (0..count)
                .map(|part| file(format!("shop/rates_{part}.py"), rows(part, 10_000)))
                .collect(),
        )
    };
    measure_incomplete("990,000 new lines", parts(99), "token");
    measure_incomplete("2,000,000 new lines", parts(200), "too large");

    let level = |depth: usize| {
        format!(
            "  - &a{} [{}]\n",
            depth + 1,
            vec![format!("*a{depth}"); 9].iter().join(", ")
        )
    };
    let yaml = format!(
        "ignore:\n  - &a0 [x]\n{}",
        (0..12).map(level).collect::<String>()
    );
    let change = Change {
        before: [file(".fs-review.yaml", yaml)].into(),
        ..Change::of((2, 2))
    };
    measure_incomplete("settings whose YAML expands", change, ".fs-review.yaml");
}

fn measure_incomplete(what: &str, change: Change, named: &str) {
    let pull = change.on(GitHub);
    let (cost, _) = meter::job(pull.job_in(Checkout::Head, &["run"]), 3);
    pull.expect_incomplete();
    pull.expect_sticky_says(named);
    row(what, cost);
}
