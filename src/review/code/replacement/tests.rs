//! Tests of which proposed replacements are repaired and which are dropped.

use rstest::rstest;

use super::{super::lines::SearchableLines, Site, fit_in_file};

const PYTHON: &str = "def f(a):\n    b = 2\n    x = f(a) + 1\n    return x\n";
const LINE: &str = "    x = f(a) + 1";
const FIXED: &str = "    x = g(a)";

fn fit(path: &str, stored: impl AsRef<[u8]>, quote: &str, proposed: &str) -> Option<String> {
    let shown = crate::text::decode(stored.as_ref());
    let span = SearchableLines::new(1, shown.lines())
        .find(quote)
        .pop()
        .unwrap();
    fit_in_file(path, &span, stored.as_ref(), quote, proposed)
}

#[rstest]
#[case("    x = g(a)\r\n")]
#[case("x = g(a)")]
#[case("  x = g(a)")]
#[case("\tx = g(a)")]
#[case("`x = g(a)`")]
#[case("```python\n    x = g(a)\n```")]
#[case("~~~\nx = g(a)\n~~~\n")]
#[case("Write this:\n\n```suggestion\nx = g(a)\n```\nIt is faster.")]
#[case("-    x = f(a) + 1\n+    x = g(a)")]
#[case("```diff\n- x = f(a) + 1\n+ x = g(a)\n```")]
#[case(
    "--- a/a.py\n+++ b/a.py\n@@ -2,3 +2,3 @@\n     b = 2\n-    x = f(a) + 1\n+    x = g(a)\n     return x"
)]
#[case("+    x = g(a)")]
#[case("+     x = g(a)")]
#[case("def f(a):\n    b = 2\n    x = g(a)\n    return x")]
#[case("x = g(a)\nreturn x")]
fn an_unambiguous_replacement_is_repaired(
    #[case] proposed: &str,
    #[values(LINE, LINE.trim())] quote: &str,
) {
    assert_eq!(fit("a.py", PYTHON, quote, proposed).as_deref(), Some(FIXED));
}

#[rstest]
#[case(LINE, "if a:\n    x = 1", Some("    if a:\n        x = 1"))]
#[case(LINE, "if a:\n        x = 1", Some("    if a:\n        x = 1"))]
#[case(LINE, "y = 1\nx = y", Some("    y = 1\n    x = y"))]
#[case(LINE, "y = 1\n    x = y", Some("    y = 1\n    x = y"))]
#[case(LINE, "    y = 1\nx = y", Some("    y = 1\n    x = y"))]
#[case(
    LINE,
    "+    y = 1\n     x = f(a) + 1",
    Some("    y = 1\n    x = f(a) + 1")
)]
#[case("f(a) +", "g(a) +", Some("    x = g(a) + 1"))]
#[case("f(a) +", "x = g(a) + 1", Some("    x = g(a) + 1"))]
#[case("f(a) +", "x = g(a) +", None)]
#[case("f(a) +", "g(\na) +", None)]
#[case("f(a) +", "f(a) +", None)]
fn a_replacement_is_extended_to_whole_lines(
    #[case] quote: &str,
    #[case] proposed: &str,
    #[case] fitted: Option<&str>,
) {
    assert_eq!(fit("a.py", PYTHON, quote, proposed).as_deref(), fitted);
}

#[rstest]
fn text_that_is_not_code_is_dropped_with_or_without_a_parser(
    #[values("a.py", "a.rb", "a.lua")] path: &str,
) {
    for proposed in [
        "",
        "N/A",
        "(none)",
        "null",
        "-",
        "...",
        "No change needed.",
        "# remove this line",
        "Use g instead of f",
        "use g instead",
        "Subtract one from the result.",
        "x = g(a)\n# ... rest of the function",
        "3     x = g(a)",
        "-    y = 7\n+    y = 8",
        "-    x = f(a) + 1",
        "```\nx = 1\n```\nor\n```\nx = 2\n```",
        "```python\nx = g(a)",
        "x = g(a",
        "x = \"\u{fffd}\"",
    ] {
        assert_eq!(fit(path, PYTHON, LINE, proposed), None, "{proposed}");
    }
}

#[rstest]
#[case("a.py", PYTHON, LINE, "    x = 1", "    if a:")]
#[case("a.py", PYTHON, LINE, "    x = (1,\n  2)", "    x = 1\n      y = 2")]
#[case(
    "a.py",
    "for a in b:\n    f(a)\n    g()\n",
    "    g()",
    "    g(':')",
    "    else:"
)]
#[case(
    "a.rs",
    "fn f() {\n    let a = 1;\n}\n",
    "let a = 1;",
    "    let a = 2;",
    "    let a = ;"
)]
#[case("a.ts", "if (a) {\n  f();\n}\n", "if (a) {", "if (b) {", "if (b) {}")]
#[case(
    "a.c",
    "@odd\nint f() {\n  return 1;\n}\n",
    "return 1;",
    "  return 2;",
    "  return 2 +;"
)]
#[case(
    "a.json",
    "{\n  \"a\": 1,\n  \"b\": 2\n}\n",
    "\"a\": 1,",
    "  \"a\": 3,",
    "  \"a\": 3"
)]
#[case(
    "a.json",
    "{\n  // c\n  \"a\": 1,\n  \"b\": 2\n}\n",
    "\"a\": 1,",
    "  \"a\": 3,",
    "  \"a\": 3"
)]
#[case(
    "a.yml",
    "a: !Ref b\nc:\n- d: 1\n  e: 2\n",
    "- d: 1",
    "- d: 3",
    "- d: 1: 3"
)]
#[case("a.yml", "a:\n  - b\n", "  - b", "  - b\n  - c", "  - b\n  c: d")]
#[case("a.toml", "a = 1\nb = 2\n", "a = 1", "a = 3", "a = three")]
#[case(
    "a.sh",
    "if a; then\n  echo \"$b\"\nfi\n",
    "echo \"$b\"",
    "  echo \"$c\"",
    "  echo \"$c"
)]
#[case("a.md", "# A\n\nUse it.\n", "Use it.", "Use it with care :)", "N/A")]
#[case("a.py", PYTHON, "b = 2", "    b = 3", "    b =")]
#[case(
    "a.py",
    PYTHON,
    LINE,
    "    try:\n        g()\n    finally:\n        h()",
    "    try:\n        g()"
)]
#[case("a.py", PYTHON, "b = 2", "    b = 2.", "    b = a.")]
fn the_file_must_still_parse(
    #[case] path: &str,
    #[case] stored: &str,
    #[case] quote: &str,
    #[case] good: &str,
    #[case] bad: &str,
) {
    assert_eq!(fit(path, stored, quote, good).as_deref(), Some(good));
    assert_eq!(fit(path, stored, quote, bad), None);
}

#[test]
fn new_indentation_may_be_the_fix() {
    let stored = "def f(a):\n    for b in a:\n        g(b)\n        return a\n";
    let fitted = fit("a.py", stored, "        return a", "    return a");
    assert_eq!(fitted.as_deref(), Some("    return a"));
}

#[rstest]
#[case::crlf(b"a = 0\r\nx = 1\r\n")]
#[case::crlf_without_a_last_one(b"a = 0\r\nx = 1")]
#[case::byte_order_mark(b"\xef\xbb\xbfx = 1\n")]
fn line_endings_and_a_byte_order_mark_make_no_difference(#[case] stored: &[u8]) {
    assert_eq!(
        fit("a.py", stored, "x = 1", "x = 2").as_deref(),
        Some("x = 2")
    );
}

#[rstest]
#[case::latin_1_on_the_line(b"x = 1  # caf\xe9\n")]
#[case::latin_1_elsewhere(b"# caf\xe9\nx = 1\n")]
fn a_file_that_is_not_utf_8_gets_no_replacement(#[case] stored: &[u8]) {
    assert_eq!(fit("a.py", stored, "x = 1", "x = 2"), None);
}

#[test]
fn the_stored_lines_must_be_those_that_were_shown() {
    let span = SearchableLines::new(1, ["[", "x = 1"])
        .find("x = 1")
        .remove(0);
    assert!(Site::in_file("a.ipynb", &span, b"[\n  \"x = 1\"\n]\n").is_none());
    assert!(Site::in_file("a.py", &span, "\u{feff}a = 0\nx = 1".as_bytes()).is_some());
}

#[test]
fn a_random_proposal_never_loses_its_indentation_or_keeps_a_fence() {
    let pieces = [
        "\n", "\n", "    ", " ", "\t", "+", "-", "```", "`", "x = 1", "if a:", "(", ")", "é", LINE,
        "@@ ", "'", "\\",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut offered = 0;
    for _ in 0..1500 {
        let proposed: String = (0..random.usize(..7))
            .map(|_| random.choice(pieces).unwrap())
            .collect();
        if let Some(new) = fit("a.py", PYTHON, LINE, &proposed) {
            offered += 1;
            assert!(
                new.trim_start_matches('\n').starts_with(' '),
                "{proposed:?} gave {new:?}"
            );
            assert!(!new.contains("```"), "{proposed:?} gave {new:?}");
        }
    }
    assert!(offered > 0);
}
