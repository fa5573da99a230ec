//! Tests of outlines, altered symbols and searches.

use rstest::rstest;

use super::*;
use crate::{change::Change, git::testing::TestRepo};

fn altered(path: &str, before: &str, after: &str) -> Vec<String> {
    let change = Change::of(&[(path, before)], &[(path, after)]);
    let [old, new] = [before, after].map(|text| Source::new(path, text.to_owned()));
    let symbols = altered_symbols(&change.files[0], Some(&old), Some(&new));
    symbols
        .iter()
        .map(|symbol| format!("{:?} {}", symbol.alteration, symbol.name))
        .collect()
}

#[rstest]
#[case(
    "a.rs",
    "struct S { f: u8 }\nenum E { V }\nconst C: u8 = 1;\nimpl<T> S<T> { fn m(&self) { let x = 1; } }",
    "S S.f E E.V C S.m"
)]
#[case(
    "a.py",
    "C = 1\nclass K:\n    f = 2\n    @property\n    def m(self):\n        x = 1\n",
    "C K K.f K.m"
)]
#[case(
    "a.js",
    "const f = () => { const x = 1 }\nexports.g = function () {}\nclass K { m() {} }\nexport { f as h }",
    "f g K K.m h"
)]
#[case(
    "a.ts",
    "interface I { p: string; m(): void }\nenum E { A, B = 2 }\ntype T = 1",
    "I I.p I.m E E.A E.B T"
)]
#[case(
    "a.go",
    "package p\ntype S struct { F int }\nconst A, B = 1, 2\nfunc (s *S) M() { var x int }\n",
    "S S.F A B S.M"
)]
#[case(
    "A.java",
    "class K { int f; K() {} void m() { int x; } enum E { V } }",
    "K K.f K.K K.m K.E E.V"
)]
#[case(
    "a.rb",
    "module M\n  C = 1\n  attr_reader :a, :b\n  def self.ok?\n    x = 1\n  end\nend\n",
    "M M.C M.a M.b M.ok"
)]
#[case(
    "a.c",
    "#define D 1\ntypedef int t;\nstruct s { int f; };\nchar *g(void) { int x; }\n",
    "D t s s.f g"
)]
#[case(
    "a.cpp",
    "class K { int &m(); };\nint &K::m() { int x; }\n",
    "K K.m K.m"
)]
#[case(
    "A.cs",
    "class K { int f; int P { get; } void M() { int x; } }",
    "K K.f K.P K.M"
)]
#[case(
    "a.php",
    "<?php\nclass K { const C = 1; public $p; function m() { $x = 1; } }\n",
    "K K.C K.p K.m"
)]
#[case(
    "a.kt",
    "class K(val p: Int) {\n    val f = 1\n    fun m() {\n        val x = 1\n    }\n}\n",
    "K K.p K.f K.m"
)]
#[case("a.sh", "ROOT=/srv\ndeploy() {\n  echo hi\n}\n", "ROOT deploy")]
#[case(
    "a.proto",
    "message Order {\n  string order_id = 1;\n}\n",
    "Order order_id"
)]
fn definitions_are_found_with_their_owners(
    #[case] path: &str,
    #[case] text: &str,
    #[case] expected: &str,
) {
    let source = Source::new(path, text.to_owned());
    let names = source
        .outline()
        .definitions
        .iter()
        .map(|definition| match &definition.owner {
            Some(owner) => format!("{owner}.{}", definition.name),
            None => definition.name.clone(),
        });
    assert_eq!(names.collect::<Vec<_>>().join(" "), expected);
}

#[rstest]
#[case::body("def run(a):\n    return 1\n", "def run(a):\n    return 2\n", &["Body run"])]
#[case::layout_only("def run(a, b):\n    pass\n", "def run(\n    a,\n    b,\n):\n    pass\n", &["Body run"])]
#[case::long_header("def run(\n    a,\n    b,\n):\n    pass\n", "def run(\n    a,\n):\n    pass\n", &["Signature run"])]
#[case::rename("def run(a):\n    pass\n", "def go(a):\n    pass\n", &["Removed run", "Added go"])]
#[case::two_become_one("def aa():\n    x()\ndef bb():\n    y()\n", "def aa():\n    x()\n    y()\n", &["Removed bb", "Body aa"])]
#[case::constructor("class Ab:\n  def __init__(self):\n    pass\n", "class Ab:\n  def __init__(self, x):\n    pass\n", &["Signature Ab"])]
#[case::decorator("@property\ndef run(a):\n    pass\n", "def run(a):\n    pass\n", &["Signature run"])]
#[case::route("get('/api/orders/<id>')\n", "get('/api/orders_v2/<id>')\n", &["Removed /api/orders"])]
fn each_edit_gives_the_right_alteration(
    #[case] before: &str,
    #[case] after: &str,
    #[case] expected: &[&str],
) {
    assert_eq!(altered("a.py", before, after), expected);
}

#[test]
fn a_removed_export_and_a_new_variant_alter_the_symbol() {
    assert_eq!(
        altered("a.js", "export function run() {}\n", "function run() {}\n"),
        ["Signature run"]
    );
    assert_eq!(
        altered(
            "a.rs",
            "enum Op {\n    Aa,\n}\n",
            "enum Op {\n    Aa,\n    Bb,\n}\n"
        ),
        ["Body Op", "Added Bb"]
    );
}

#[test]
fn find_gives_definitions_first_and_whole_words_only() {
    let tree = TestRepo::new().commit(&[
        ("a.py", "total(1)\nsubtotal(2)\n"),
        ("z.py", "\u{feff}def total(x):\r\n    pass"),
    ]);
    let hits = find(&tree, "cart.total").unwrap();
    let places: Vec<_> = hits
        .iter()
        .map(|hit| (hit.file.as_str(), hit.line, hit.is_definition))
        .collect();
    assert_eq!(places, [("z.py", 1, true), ("a.py", 1, false)]);
    assert_eq!(find(&tree, "").unwrap(), []);
}

#[test]
fn any_text_can_be_outlined_in_any_language() {
    let pieces = [
        "def ", "fn ", "class ", "é", "名", "(", ")", "{", "}", "\n", "\r\n", "  ", "a_b", "=",
        ":", "\"", "\0", "<?php ", "@",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for extension in "rs py js ts tsx go java rb c cpp cs php kt sh yaml".split(' ') {
        for _ in 0..20 {
            let text: String = (0..60)
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let source = Source::new(&format!("a.{extension}"), text);
            for definition in &source.outline().definitions {
                assert!(
                    definition.first_line <= definition.last_line
                        && source.text.contains(&definition.name)
                );
            }
        }
    }
}
