//! After a push, agents read the new lines and what they affect, and the earlier review of the rest is reused.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

const STOCK: &str = "shop/stock.py";
const ORDERS: &str = "shop/orders.py";
const STOCK_TEXT: &str = r#"MAX_BATCH = 50


def find_item(items, code):
    for item in items:
        if item.code == code:
            return {"name": item.name, "unit_price": item.price}
    raise KeyError(code)


def reserve(item, count):
    if count <= 0:
        raise ValueError("count must be positive")
    item.reserved += count
"#;
const ORDERS_TEXT: &str = r#"from shop.stock import MAX_BATCH, find_item


def order_total(items, code, count):
    entry = find_item(items, code)
    log(code)
    log(count)
    return entry["unit_price"] * count
"#;
const TOTAL_LINE: &str = r#"    return entry["unit_price"] * count"#;
const BATCHES_LINE: &str = "    return len(orders) // MAX_BATCH";
const REPORT_LINE: &str = "    return sum(row.unit_price for row in rows)";

/// Functions that have nothing to do with any other, about 8 lines each.
fn filler(name: &str, count: usize) -> String {
    let function = |n| {
        format!(
            "\n\ndef {name}_{n}(values, limit):\n    kept = [value for value in values if value < limit + {n}]\n    \
             if not kept:\n        return None\n    spread = max(kept) - min(kept)\n    return spread * {n}\n"
        )
    };
    (0..count).map(function).collect()
}

fn stock() -> String {
    let batches = format!("\n\ndef batch_count(orders):\n{BATCHES_LINE}\n");
    format!("{STOCK_TEXT}{}{batches}", filler("shelf", 15))
}

/// A clean change of about 400 lines in four files.
fn open_change(forge: ForgeKind) -> Scenario {
    let report = format!("def revenue(rows):\n{REPORT_LINE}\n{}", filler("chart", 8));
    Scenario::on(forge).opens(&[
        (STOCK, &stock()),
        (ORDERS, &format!("{ORDERS_TEXT}{}", filler("basket", 15))),
        ("shop/report.py", &report),
        ("shop/mail.py", &filler("letter", 8)),
    ])
}

fn reviewed_change(forge: ForgeKind) -> Scenario {
    open_change(forge).reviewed()
}

fn pushes_edit(pr: &Scenario, old: &str, new: &str) {
    assert!(stock().contains(old));
    pr.author_pushes(&[(STOCK, &stock().replacen(old, new, 1))]);
}

fn pushes_two_lines(pr: &Scenario) {
    pushes_edit(
        pr,
        "    item.reserved += count\n",
        "    item.reserved += count\n    item.touched = True\n    audit(item)\n",
    );
}

/// The names of the agents in each call.
fn agents_by_call(pr: &Scenario) -> Vec<String> {
    let parts = |call: &Call| {
        let lines = call.prompt.lines();
        let names = lines.filter_map(|line| line.strip_prefix("# Your part: "));
        names.collect::<Vec<_>>().join(", ")
    };
    let mut calls: Vec<_> = pr.model.calls_at(Stage::Agent).iter().map(parts).collect();
    calls.sort();
    calls
}

#[rstest]
fn two_lines_cost_a_fifth_of_the_first_review_at_most(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = open_change(forge);
    pr.ci_runs();
    let first = pr.model.prompts().len();

    pr.model.forget_calls();
    pushes_two_lines(&pr);
    pr.ci_runs();

    pr.expect_approved();
    assert_eq!(pr.model.calls().len(), 1);
    assert_eq!(agents_by_call(&pr), ["Correctness, Security"]);
    let prompts = pr.model.prompts();
    expect_in(&prompts, "+     audit(item)");
    expect_not_in(&prompts, "def letter_");
    assert!(prompts.len() * 5 <= first, "{} of {first}", prompts.len());

    pr.model.forget_calls();
    pr.ci_runs();
    pr.model.expect_no_calls();
}

#[rstest]
#[case::a_caller_in_another_file("    raise KeyError(code)", "    return None", ORDERS, TOTAL_LINE)]
#[case::a_use_far_down_the_same_file("MAX_BATCH = 50", "MAX_BATCH = 0", STOCK, BATCHES_LINE)]
#[case::a_key_that_only_its_name_links(
    r#""unit_price":"#,
    r#""cost":"#,
    "shop/report.py",
    REPORT_LINE
)]
fn a_push_that_breaks_an_untouched_part_is_caught(
    #[case] old: &str,
    #[case] new: &str,
    #[case] file: &str,
    #[case] broken: &str,
) {
    let pr = reviewed_change(GitHub);
    pr.model.finds(Bug::new(file, 1, broken, "It now raises."));
    pushes_edit(&pr, old, new);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_sticky_says(file);
    assert_eq!(pr.model.calls_at(Stage::Agent).len(), 1);
}

#[test]
fn a_guard_that_the_change_added_and_a_push_removes_is_shown() {
    let pr = reviewed_change(GitHub);
    let bug = Bug::new(
        STOCK,
        12,
        "    item.reserved += count",
        "A negative count frees stock.",
    );
    pr.model.finds(bug.on_seeing("-     if count <= 0:"));
    let guard = "    if count <= 0:\n        raise ValueError(\"count must be positive\")\n";
    pushes_edit(&pr, guard, "");
    pr.ci_runs();

    pr.expect_changes_requested();
    let verification = &pr.model.calls_at(Stage::Verification)[0].prompt;
    expect_in(verification, "-     if count <= 0:");
}

#[test]
fn a_file_that_the_target_no_longer_calls_generated_is_read() {
    let pr = Scenario::on(GitHub)
        .with_files(&[(".gitattributes", "gen/** linguist-generated\n")])
        .opens(&[(STOCK, &stock()), ("gen/run.py", "os.system(command)\n")])
        .reviewed();
    pr.branch_gains("main", &[(".gitattributes", "\n")]);
    pushes_two_lines(&pr);
    pr.ci_runs();

    expect_in(&pr.model.prompts(), "os.system(command)");
}

#[rstest]
fn an_amended_commit_is_read_as_a_push(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = reviewed_change(forge);
    pr.branch_gains("main", UNRELATED);
    pr.author_rebases(&[(STOCK, &stock().replace("= 50", "= 60"))]);
    pr.ci_runs();

    pr.expect_approved();
    assert_eq!(agents_by_call(&pr), ["Correctness, Security"]);
    expect_not_in(&pr.model.prompts(), "Hello, {name}");
}

#[test]
fn a_rebase_that_undoes_the_targets_edit_is_read() {
    let guarded = format!("{}check_access()\n", numbered("value", 30));
    let mine = numbered("value", 30).replace("= 1", "= -1");
    let pr = Scenario::on(GitHub)
        .with_files(&[("app.py", &numbered("value", 30))])
        .opens(&[("app.py", &mine)])
        .reviewed();
    pr.branch_gains("main", &[("app.py", &guarded)]);
    pr.author_rebases(&[("app.py", &format!("import os\n{mine}"))]);
    pr.ci_runs();

    expect_in(&pr.model.prompts(), "- check_access()");
}

#[test]
fn a_file_that_was_not_read_before_is_read_whole() {
    let rows = |count| {
        format!(
            "[\n{}]\n",
            "  {\"name\": \"a row of data\"},\n".repeat(count)
        )
    };
    let text = |count| {
        format!(
            "{{\"admin\": true,\n\"a\": 1,\n\"b\": 2,\n\"c\": 3,\n\"d\": 4,\n\"rows\": {}}}",
            rows(count)
        )
    };
    let pr = Scenario::on(GitHub).opens(&[("users.json", &text(3000)), (STOCK, &stock())]);
    pr.ci_runs();
    pr.expect_sticky_says("users.json");

    pr.model.forget_calls();
    pr.author_pushes(&[("users.json", &text(5))]);
    pr.ci_runs();
    expect_in(&pr.model.prompts(), "# The diff");
    expect_in(&pr.model.prompts(), "1 + {\"admin\": true");
}

#[test]
fn the_users_of_a_file_that_a_push_deletes_again_are_read() {
    let pr = reviewed_change(GitHub);
    pr.model
        .finds(Bug::new(ORDERS, 8, TOTAL_LINE, "`find_item` is gone."));
    let mut push = edits(UNRELATED);
    push.insert(STOCK.into(), Entry::Deleted);
    pr.author_pushes_edits(&push);
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn a_push_that_could_not_be_read_is_not_approved_on_the_earlier_reading() {
    let pr = reviewed_change(GitHub);
    pr.model.answers(Stage::Agent, Reply::Refusal);
    pushes_edit(&pr, "    raise KeyError(code)", "    return None");
    pr.ci().exits(3);
    pr.expect_incomplete();

    pr.model.recovers();
    pr.model
        .finds(Bug::new(ORDERS, 8, TOTAL_LINE, "It now raises."));
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[test]
fn a_small_push_goes_to_the_relevant_agents() {
    let agent =
        "---\nname: Stock\ndescription: Stock.\nfile_types: [stock.py]\n---\nCount the stock.\n";
    let pr = Scenario::on(GitHub)
        .with_files(&[(".fs-review/agents/stock.md", agent)])
        .opens(&[(STOCK, &stock()), (ORDERS, ORDERS_TEXT)])
        .reviewed();
    pushes_edit(
        &pr,
        "def reserve(item, count)",
        "def reserve(item, count, user)",
    );
    pr.ci_runs();
    assert_eq!(
        agents_by_call(&pr),
        ["Correctness, Security, Contracts", "Stock"]
    );

    pr.model.forget_calls();
    pr.author_pushes(&[("shop/list.css", "a { color: red }\n")]);
    pr.ci_runs();
    assert_eq!(agents_by_call(&pr), ["Correctness, Security, Styles (CSS)"]);
    assert_eq!(pr.model.calls_at(Stage::Triage).len(), 1);
}

#[test]
fn a_large_push_goes_through_triage_and_agents_that_advise_share_a_call() {
    let pr = reviewed_change(GitHub);
    pr.author_pushes(&[(STOCK, &format!("{}{}", stock(), filler("crate", 3)))]);
    pr.model.answers(
        Stage::Triage,
        Reply::Json(json!({ "agents": ["style", "docs"] })),
    );
    let remark = Bug::new(
        STOCK,
        1,
        "def crate_0(values, limit):",
        "It has no doc comment.",
    );
    let remark = remark.with("part", "docs").with("severity", "low");
    pr.model
        .finds(remark.on_seeing("# Your part: Documentation"));
    let file = pr.file("result.json");
    pr.job(&["run", "--result", &file]).succeeds();

    assert_eq!(
        agents_by_call(&pr),
        [
            "Correctness",
            "Security",
            "Style and conventions, Documentation"
        ]
    );
    for call in pr.model.calls() {
        // Only the summary is of the whole change.
        assert_eq!(
            call.prompt.contains("def letter_"),
            call.stage == Stage::Summary
        );
    }
    assert_eq!(read_json(file)["findings"][0]["found_by"], json!(["docs"]));
}

#[test]
fn a_change_that_grows_in_small_pushes_still_goes_through_triage() {
    let pr = Scenario::on(GitHub)
        .opens(&[("app.py", &numbered("value", 8))])
        .reviewed();
    pr.author_pushes(&[("app.py", &numbered("value", 16))]);
    pr.ci_runs();

    assert_eq!(pr.model.calls_at(Stage::Triage).len(), 1);
}

#[test]
fn an_open_finding_is_verified_against_the_push() {
    let pr = open_change(GitHub);
    let bug = Bug::new(STOCK, 1, BATCHES_LINE, "A last, partial batch is lost.");
    pr.model.finds(bug.clone());
    let pr = pr.reviewed();
    pr.expect_changes_requested();

    pr.model.sees_fixed(&bug);
    pushes_edit(&pr, "MAX_BATCH = 50", "MAX_BATCH = 1");
    pr.ci_runs();
    pr.expect_approved();
    let verification = &pr.model.calls_at(Stage::Verification)[0].prompt;
    expect_in(verification, "+ MAX_BATCH = 1");
    expect_not_in(verification, "def shelf_5");
}
