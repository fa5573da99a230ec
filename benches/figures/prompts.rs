//! Measures how much text is sent to the model.

use itertools::Itertools;

use crate::{
    row,
    shop::{self, BROKEN_CALL, Change, LARGE, MEDIUM, file},
    support::{Edits, GitHub, Page, Scenario, Stage},
};

/// The shortest prefix that providers cache, in characters. This is about 1,024 tokens.
const SHORTEST_CACHED: usize = 4096;

pub fn measure() {
    first_review();
    second_push();
    every_agent();
    moved_code();
}

fn characters(pull: &Scenario) -> usize {
    pull.model.prompts().chars().count()
}

fn first_review() {
    let pull = shop::pull_request(GitHub, MEDIUM);
    shop::review(&pull);
    assert!(pull.model.prompts().contains(BROKEN_CALL));
    let prompts = pull
        .model
        .calls()
        .into_iter()
        .map(|call| call.prompt)
        .sorted()
        .collect_vec();
    let shared = |(one, next): (&String, &String)| {
        one.chars()
            .zip(next.chars())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let cached: usize = prompts
        .iter()
        .tuple_windows()
        .map(shared)
        .filter(|length| *length >= SHORTEST_CACHED)
        .sum();
    row(
        "24 files",
        format!(
            "{} characters in {} calls",
            characters(&pull),
            prompts.len()
        ),
    );
    row(
        "  outside a prefix that another prompt has",
        characters(&pull) - cached,
    );
}

fn second_push() {
    let pull = shop::pull_request(GitHub, LARGE);
    shop::review(&pull);
    let first = characters(&pull);
    row(
        "300 files",
        format!("{first} characters in {} calls", pull.model.calls().len()),
    );
    pull.model.forget_calls();
    pull.author_pushes_edits(&shop::next_push(LARGE));
    shop::review(&pull);
    assert!(pull.model.prompts().contains("share_1_7"));
    let second = characters(&pull);
    row(
        "  a push of one more hunk",
        format!(
            "{second} characters, {:.1}%",
            100.0 * second as f64 / first as f64
        ),
    );
}

/// Measures a review in which every agent matches every file. By default, only some agents do.
fn every_agent() {
    let mut change = Change::of(LARGE);
    let listed = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/prompts/agents")).unwrap();
    let names = listed.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let widened = |name| {
        file(
            format!(".fs-review/agents/{name}"),
            "---\nfile_types: [py]\n---\n",
        )
    };
    change
        .before
        .extend(names.filter(|name| name != "general.md").map(widened));
    let pull = change.on(GitHub);
    shop::run(&pull);
    pull.expect_approved();
    let calls = pull.model.calls_at(Stage::Agent).len();
    let tokens = characters(&pull) / 3;
    row(
        "  with every agent on every file",
        format!("{calls} agent calls, {tokens} tokens of three characters"),
    );
}

fn moved_code() {
    let functions = |module| (0..).map(move |number| shop::function(module, number, false));
    let lines =
        |module| functions(module).flat_map(|text| text.lines().map(str::to_owned).collect_vec());
    let [staying, going] = [1, 2].map(|module| lines(module).take(900).join("\n") + "\n");
    let staying = staying + "\n\n";
    let [moved, new] = [format!("{staying}{going}"), staying.clone()].map(|old| {
        let before = Edits::from([file("shop/old.py", old)]);
        let pull = Change {
            before,
            after: [file("shop/old.py", &staying), file("shop/new.py", &going)].into(),
        }
        .on(GitHub);
        shop::run(&pull);
        characters(&pull)
    });
    row("900 new lines", format!("{new} characters"));
    row(
        "900 moved lines",
        format!(
            "{moved} characters, {:.1}%",
            100.0 * moved as f64 / new as f64
        ),
    );
}
