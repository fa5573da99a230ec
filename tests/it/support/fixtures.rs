//! The small project that most tests review.

use super::{Bug, Files};

pub const PAGE: &str = "src/page.py";
pub const BUGGY_LINE: &str = "    return items[start : start + size - 1]";

pub const PAGE_BEFORE: &str = r#""""Splits a list into pages."""


def page(items, number, size):
    return items[number * size :][:size]
"#;

pub const PAGE_BUGGY: &str = r#""""Splits a list into pages."""


def page(items, number, size):
    start = number * size
    return items[start : start + size - 1]
"#;

pub const PAGE_CLEAN: &str = r#""""Splits a list into pages."""


def page(items, number, size):
    start = number * size
    return items[start : start + size]
"#;

pub const BASE: Files = &[("README.md", "# Shop\n"), (PAGE, PAGE_BEFORE)];
pub const BUGGY: Files = &[(PAGE, PAGE_BUGGY)];
pub const CLEAN: Files = &[(PAGE, PAGE_CLEAN)];
/// A change that shares no file with the other changes.
pub const UNRELATED: Files = &[(
    "src/greet.py",
    "def greet(name):\n    return f\"Hello, {name}\"\n",
)];

/// The bug in `BUGGY`, at `src/page.py:6`.
pub fn off_by_one() -> Bug {
    Bug::new(
        PAGE,
        6,
        BUGGY_LINE,
        "The last item of every page is skipped.",
    )
    .with("remediation", "End the slice at `start + size`.")
    .with("replacement", "    return items[start : start + size]")
}

/// A different defect on the line of `off_by_one`.
pub fn leak_on_the_same_line() -> Bug {
    Bug::new(PAGE, 6, BUGGY_LINE, "Another customer's rows are shown.")
}

pub const PRICE: &str = "src/price.py";
pub const PRICE_BUGGY: &str = "def discounted(price, rate):\n    return price * rate\n";

/// The bug in `PRICE_BUGGY`, at `src/price.py:2`.
pub fn wrong_discount() -> Bug {
    Bug::new(
        PRICE,
        2,
        "    return price * rate",
        "Shoppers pay only the discount.",
    )
}

/// Returns Python with `count` distinct lines: `NAME_1 = 1` and so on.
pub fn numbered(name: &str, count: usize) -> String {
    (1..=count)
        .map(|line| format!("{name}_{line} = {line}\n"))
        .collect()
}

/// Returns a fake GitHub token. It is built from parts so that secret scanners do not report this file.
pub fn leaked_token() -> String {
    ["ghp", "R7kq2ZtV9mXw4LpB8nYc3HdF6sJg1AeU5oTi"].join("_")
}
