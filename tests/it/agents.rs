//! `fs-review agents`

use crate::support::*;

const PAYMENTS: (&str, &str) = (
    ".fs-review/agents/payments.md",
    "---\ndescription: Money\nfile_types: billing/\n---\nCheck the amounts.\n",
);

/// An agent's line of a table, with single spaces.
fn row(table: &str, id: &str) -> String {
    let line = table
        .lines()
        .find(|line| line.starts_with(&format!("{id} ")))
        .unwrap();
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_new_agent_is_scaffolded_listed_and_shown_before_it_is_committed() {
    let laptop = Laptop::new();
    laptop
        .job(&["agents", "new", "payments"])
        .succeeds()
        .expect_said(PAYMENTS.0);
    let listed = laptop.job(&["agents"]).succeeds().said();
    assert_eq!(
        row(&listed, "payments"),
        "payments disabled default .fs-review/agents/payments.md all"
    );
    assert_eq!(row(&listed, "docs"), "docs suggests default built in all");

    laptop
        .writes(&[PAYMENTS])
        .job(&["agents", "new", "payments"])
        .fails_with("edit it");
    laptop
        .job(&["agents", "show", "payments"])
        .succeeds()
        .expect_said("Check the amounts.");
    laptop
        .job(&["agents", "show", "paymnts"])
        .fails_with("did you mean `payments`?");
    laptop
        .job(&["agents", "new", "../payments"])
        .fails_with("cannot be an agent's id");
}

#[test]
fn explain_says_which_agents_would_run_and_agrees_with_the_review() {
    let laptop = Laptop::with(&[PAYMENTS]);
    laptop.commits(&[("billing/tax.py", "rate = 1\n")]);
    let small = laptop.job(&["agents", "explain"]).succeeds().said();
    assert_eq!(
        row(&small, "payments"),
        "payments no the change has ten lines or fewer billing/tax.py"
    );
    assert_eq!(
        row(&small, "styles"),
        "styles no no file to review matches it"
    );
    for agent in laptop.review()["agents"].as_array().unwrap() {
        let id = agent["id"].as_str().unwrap();
        assert_eq!(
            row(&small, id).starts_with(&format!("{id} yes")),
            agent["status"] == "ran",
            "{id}"
        );
    }

    laptop.commits(&[("billing/tax.py", &"rate += 1\n".repeat(11))]);
    let large = laptop
        .job(&["agents", "explain", "--base", "main", "--head", "feature"])
        .succeeds()
        .said();
    assert_eq!(
        row(&large, "payments"),
        "payments maybe if triage picks it billing/tax.py"
    );
}

#[test]
fn explain_says_how_to_try_an_agent_that_is_not_merged() {
    let laptop = Laptop::new();
    laptop
        .commits(&[PAYMENTS])
        .writes(&[("billing/tax.py", &"rate += 1\n".repeat(11))]);
    laptop
        .job(&["agents", "explain"])
        .succeeds()
        .expect_said("`--rules .`");

    let tried = laptop
        .job(&["agents", "explain", "--rules", "."])
        .succeeds()
        .said();
    assert_eq!(
        row(&tried, "payments"),
        "payments maybe if triage picks it billing/tax.py"
    );
    expect_not_in(&tried, "apply only after it is merged");
}
