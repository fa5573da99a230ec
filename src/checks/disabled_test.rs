//! Finds tests that are turned off unconditionally.

use std::collections::HashMap;

use bstr::ByteSlice;
use itertools::Itertools;

use super::{
    Check, Form, Found, Hit, Input,
    file_kind::Language::{self, *},
    source::{Side, Source, sources_of},
};
use crate::{
    change::{FileChange, Status},
    record::{Category, Severity},
    redact::Pattern,
    text::{Limit, truncate},
};

pub const CHECK: Check = Check {
    category: Category::DisabledTest,
    may_match,
    find,
    reassess,
};

const REMEDIATION: &str =
    "Make the test pass, skip it only where it cannot run, or delete it if it no longer applies.";

static SKIPPED: Form = Form {
    severity: Severity::Medium,
    is_certain: true,
    title: "A test is turned off",
    description: "This turns off {} everywhere, so the suite stays green when the code under test breaks.",
    remediation: REMEDIATION,
};
static FAILURE_IGNORED: Form = Form {
    severity: Severity::Medium,
    is_certain: false,
    title: "A failing test no longer fails the suite",
    description: "This sets {} aside: its failure no longer fails a usual run of the suite.",
    remediation: REMEDIATION,
};
static NEVER_RAN: Form = Form {
    severity: Severity::Medium,
    is_certain: false,
    title: "Tests are left out of the usual run",
    description: "This marks {} so that a usual run of the suite leaves tests out. They may not have run before, or \
                  may run in a job of their own.",
    remediation: REMEDIATION,
};
static FOCUSED: Form = Form {
    severity: Severity::Medium,
    is_certain: true,
    title: "A focused test turns off the others",
    description: "This focuses the run on {}, which turns off the tests around it.",
    remediation: "Remove the focus, so that every test runs again.",
};

/// The most rows between a test's annotation and its definition, or between its first row and its title.
const MAX_ANNOTATION_ROWS: usize = 30;
const MAX_TITLE_BYTES: usize = 500;
/// The name of a hit that skips all the tests of its file.
const WHOLE_FILE: &str = "*";

/// Where the test is, relative to the match.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Below,
    Here,
    Around,
    /// Every test of the file.
    File,
}

/// The patterns are matched against `Source::code`, where comments and strings are blank.
static RULES: [(Language, &Form, Place, Pattern); 16] = [
    (
        Python,
        &SKIPPED,
        Place::Below,
        Pattern::new(
            &["skip"],
            r"@(?:pytest\.mark\.|mark\.|unittest\.)skip(?:\b|[iI]f\(\s*True\b|Unless\(\s*False\b)",
        ),
    ),
    (
        Python,
        &SKIPPED,
        Place::File,
        Pattern::new(
            &["skip"],
            r"(?m)^pytestmark = (?:\[[^\]]*?)?pytest\.mark\.skip\b|^pytest\.skip\(",
        ),
    ),
    // One case of a parametrised test.
    (
        Python,
        &NEVER_RAN,
        Place::Here,
        Pattern::new(&["skip"], r"\bmarks=pytest\.mark\.skip\b"),
    ),
    (
        Python,
        &FAILURE_IGNORED,
        Place::Below,
        Pattern::new(
            &["@skip(", "xfail", "expectedFailure"],
            r#"(?m)@(?:skip\(\s*["']|pytest\.mark\.xfail(?: *$|\(\s*(?:reason\b|strict\b|\)))|unittest\.expectedFailure\b)"#,
        ),
    ),
    (
        Python,
        &SKIPPED,
        Place::Around,
        Pattern::new(
            &["skip", "SkipTest"],
            r"(?m)^[ \t]+(?:pytest\.skip|self\.skipTest|raise (?:unittest\.)?SkipTest)\(",
        ),
    ),
    (
        JavaScript,
        &SKIPPED,
        Place::Here,
        Pattern::new(
            &[".skip", ".fixme", "xit", "xtest", "xdescribe", "xcontext"],
            r#"(?mx) ^[\ \t]* (?: (?:it|test|describe|context|suite)(?:\.\w+)*?\s*\.(?:skip|fixme) | x(?:it|test|describe|context) )
               (?: \.each\b | \(\s*["'`][^"'`\n]*["'`]\s*[,)+] )
               | ^[\ \t]* (?:describe|context|suite)\.skip\([\w.]+,"#,
        ),
    ),
    (
        JavaScript,
        &FOCUSED,
        Place::Here,
        Pattern::new(
            &[".only", "fit(", "fdescribe"],
            r#"(?mx) ^[\ \t]* (?: (?:it|test|describe|context|suite)(?:\.\w+)*?\s*\.only (?:\.each\b | \(\s*(?:["'`]\ *|[\w.]+,))
               | f(?:it|describe) \(\s*["'`]\ *["'`],\s*(?:async|function|\(\)) )"#,
        ),
    ),
    (
        JavaScript,
        &SKIPPED,
        Place::Here,
        Pattern::new(
            &["skip:"],
            r#"(?m)^[ \t]*(?:it|test|describe)\(\s*["'`] *["'`],\s*\{\s*skip: (?:true\b|["'])"#,
        ),
    ),
    (
        JavaScript,
        &SKIPPED,
        Place::Around,
        Pattern::new(&[".skip()"], r"(?m)^[ \t]+(?:this|t|test)\.skip\(\)"),
    ),
    (
        Go,
        &SKIPPED,
        Place::Around,
        Pattern::new(&[".Skip"], r"(?m)^[ \t]+(?:t|\w+\.T\(\))\.Skip(?:f|Now)?\("),
    ),
    (
        Rust,
        &SKIPPED,
        Place::Below,
        Pattern::new(&["#[ignore]"], r"#\[ignore\]"),
    ),
    // With a reason, `#[ignore]` also marks slow tests that run in a separate job.
    (
        Rust,
        &FAILURE_IGNORED,
        Place::Below,
        Pattern::new(&["#[ignore"], r"#\[ignore\s*="),
    ),
    (
        Java,
        &SKIPPED,
        Place::Below,
        Pattern::new(
            &["Ignore", "Disabled", "enabled", "Skip"],
            r"@(?:org\.junit\.[a-z.]*)?(?:Ignore|Disabled)\b|@Test\s*\([^()]*\benabled\s*=\s*false\b|\[(?:Fact|Theory)\([^()]*\bSkip\s*=\s*\x22",
        ),
    ),
    (
        Ruby,
        &SKIPPED,
        Place::Here,
        Pattern::new(
            &[
                "xit",
                "xspecify",
                "xdescribe",
                "xcontext",
                "xscenario",
                "skip",
            ],
            r#"(?mx) ^[\ \t]* (?:RSpec\.)? (?: x(?:it|specify|describe|context|scenario) [\ (] (?:["']\ *|[A-Z]\w*|do\b)
               | (?:it|specify|describe|context|scenario) [\ (] .*,\ (?::skip\b|skip:\ (?:true\b|["'])) )"#,
        ),
    ),
    (
        Ruby,
        &FOCUSED,
        Place::Here,
        Pattern::new(
            &["fit ", "fdescribe", "fcontext"],
            r#"(?m)^[ \t]*(?:RSpec\.)?f(?:it|describe|context) (?:["'] *["']|[A-Z][\w:]*) do\b"#,
        ),
    ),
    (
        Ruby,
        &SKIPPED,
        Place::Around,
        Pattern::new(
            &["skip", "pending"],
            r#"(?m)^[ \t]+(?:skip|pending)(?:[ (]["'] *["']\)?)? *$"#,
        ),
    ),
];

static CONDITION: Pattern = Pattern::new(
    &[],
    r"^[\s}]*(?:if|unless|else|elif|elsif|except|rescue|catch|case|when)\b",
);
static RETURN: Pattern = Pattern::new(&["return"], r"\breturn\b");
static DEFINITION: Pattern = Pattern::new(
    &[],
    r"\b(?:def|fn|func|fun|void|Task|class)\s+(?:\([^()]*\) )?(`[^`]+`|\w+)",
);
static TITLED_TEST: Pattern = Pattern::new(
    &[],
    r"(?x) ^\s* (?: RSpec\. )? (?: [xf]?(?:it|test|describe|context|suite|specify|scenario) (?:\.\w+)* | t\.Run )
      [\ (`] (?<constant>[A-Z][\w.:]*)?",
);
static TEST_OPENING: Pattern = Pattern::new(
    &[],
    r#"^\s*(?:(?:async )?def (?:test|setUp|setup)|func (?:\([^()]*\) )?Test|t\.Run\(|(?:it|test|specify|scenario)[ (])"#,
);

fn rules(
    source: &Source,
) -> impl Iterator<Item = &'static (Language, &'static Form, Place, Pattern)> {
    let kind = source.kind;
    RULES.iter().filter(move |(language, ..)| {
        *language == kind.language && !kind.is_sample && !kind.is_third_party
    })
}

fn may_match(hunk: &Source) -> bool {
    rules(hunk).any(|(.., pattern)| pattern.is_hinted(hunk.text.as_bytes()))
}

fn find(source: &Source) -> Vec<Hit> {
    // Outside tests, `@Ignore` belongs to a serialiser or a database mapper.
    if source.kind.language == Java && !source.kind.is_test && !source.text.contains("@Test") {
        return Vec::new();
    }
    let mut hits = Vec::new();
    for (_, form, place, pattern) in rules(source) {
        for found in source.first_on_each_row(pattern.captures(source.code())) {
            let span = found.get_match().range();
            let row = source.row_at(span.start);
            if source
                .enclosing_rows(row)
                .any(|row| CONDITION.is_match(source.row_code(row)))
            {
                continue;
            }
            let test = match place {
                Place::File => None,
                Place::Here => Some(row),
                Place::Below => (row..row + MAX_ANNOTATION_ROWS)
                    .find(|row| defined_name(source, *row).is_some()),
                Place::Around => match test_that_always_reaches(source, row) {
                    None => continue,
                    test => test,
                },
            };
            let subject = test
                .filter(|_| *place != Place::Here)
                .and_then(|test| defined_name(source, test))
                .map_or("a test or a group of tests".into(), |name| {
                    format!("`{name}`")
                });
            let name = match place {
                Place::File => Some(WHOLE_FILE.to_owned()),
                _ => test.and_then(|test| test_name(source, test)),
            };
            hits.push(
                Hit::new(form, span)
                    .with_subject(subject)
                    .with_name(name.unwrap_or_default()),
            );
        }
    }
    hits
}

/// Keeps a hit certain only if it turns off a test that ran before the change.
fn reassess<'a>(input: &Input<'a>, mut found: Vec<Found<'a>>) -> Vec<Found<'a>> {
    for in_file in found.chunk_by_mut(|one, next| one.file.path == next.file.path) {
        let file = in_file[0].file;
        let before = running_tests(input, file, Side::Old);
        let after = running_tests(input, file, Side::New);
        for Found { hit, .. } in in_file.iter_mut().filter(|it| it.hit.form.is_certain) {
            let ran = if is_focus(hit) || hit.name == WHOLE_FILE {
                // A hunk may show none of the file's tests.
                !before.is_empty() || input.head.is_none() && file.status != Status::Added
            } else {
                before.get(&hit.name) > after.get(&hit.name)
            };
            if !ran {
                hit.form = &NEVER_RAN;
            }
        }
    }
    found
}

fn is_focus(hit: &Hit) -> bool {
    std::ptr::eq(hit.form, &FOCUSED)
}

/// Counts the tests that are not skipped on one side of a file, by name. Other functions are counted too.
fn running_tests(input: &Input, file: &FileChange, side: Side) -> HashMap<String, usize> {
    let sources = sources_of(file, input.head, side);
    let names = sources
        .iter()
        .flat_map(|source| (0..source.rows.len()).filter_map(|row| test_name(source, row)));
    let mut running = names.counts();
    for hit in sources.iter().flat_map(find).filter(|hit| !is_focus(hit)) {
        if hit.name == WHOLE_FILE {
            running.clear();
        } else if let Some(count) = running.get_mut(&hit.name) {
            *count = count.saturating_sub(1);
        }
    }
    running.retain(|_, count| *count > 0);
    running
}

/// The name of the function that starts on this row, or the title of the test or group.
fn test_name(source: &Source, row: usize) -> Option<String> {
    let Some(opening) = TITLED_TEST.captures(source.row_code(row)).next() else {
        return defined_name(source, row);
    };
    if let Some(constant) = opening.name("constant") {
        return Some(constant.as_bytes().to_str_lossy().into_owned());
    }
    let title = source.syntax().string_from(source.rows[row].span.start)?;
    let is_near = source.row_at(title.start) < row + MAX_ANNOTATION_ROWS;
    let title = source.text.get(title.clone()).filter(|_| is_near)?;
    Some(truncate(title, Limit::Bytes(MAX_TITLE_BYTES), "").into_owned())
}

fn defined_name(source: &Source, row: usize) -> Option<String> {
    let found = DEFINITION.captures(source.row_code(row)).next()?;
    let name = found.get(1)?.as_bytes();
    Some(name.to_str_lossy().into_owned())
}

/// The first row of the test whose body directly contains `row`. `None` if the test can return before that row.
fn test_that_always_reaches(source: &Source, row: usize) -> Option<usize> {
    let test = source
        .enclosing_rows(row)
        .next()
        .filter(|test| TEST_OPENING.is_match(source.row_code(*test)))?;
    (test..row)
        .all(|row| !RETURN.is_match(source.row_code(row)))
        .then_some(test)
}

#[cfg(test)]
mod tests {
    use crate::{checks::testing::*, record::Verification};

    #[test]
    fn a_skip_on_a_new_test_is_only_possible() {
        expect(
            POSSIBLE,
            &[
                (
                    "test_a.py",
                    "@pytest.mark.skip(\n    reason='flaky'\n)\ndef test_a(): ...",
                ),
                (
                    "test_a.py",
                    "@unittest.skipIf(True, 'later')\ndef test_a(): ...",
                ),
                ("test_a.py", "pytestmark = pytest.mark.skip"),
                (
                    "test_a.py",
                    "def test_a(\n    shop,\n):\n    '''Pays.'''\n    pytest.skip('later')",
                ),
                ("a.test.ts", "it.skip(\n  'pays', () => {})"),
                ("a.test.ts", "describe.skip.each([1])('pays', () => {})"),
                (
                    "test_a.py",
                    "def test_returns_total():\n    pytest.skip('later')",
                ),
                ("test_a.py", "pytestmark = [slow, pytest.mark.skip]"),
                ("test_a.py", "pytest.skip('later', allow_module_level=True)"),
                ("a.test.ts", "describe.skip(Cart.name, () => {})"),
                ("ATests.cs", "[Fact(Skip = \"later\")]\nvoid Pays() {}"),
                ("a_spec.rb", "RSpec.fdescribe Cart do\nend"),
                ("a.test.js", "xit('pays', () => {})"),
                ("a.test.js", "test.only('pays', () => {})"),
                ("a.test.js", "test('pays', { skip: true }, () => {})"),
                ("a.test.js", "it('pays', function () {\n  this.skip()\n})"),
                (
                    "a_test.go",
                    "func TestA(t *testing.T) {\n\tt.Parallel()\n\tt.Skip(\"later\")\n}",
                ),
                ("a.rs", "#[test]\n#[ignore]\nfn pays() {}"),
                ("ATest.java", "@Test @Disabled(\"later\")\nvoid pays() {}"),
                (
                    "ATest.java",
                    "@Test(priority = 1,\n  enabled = false)\nvoid pays() {}",
                ),
                ("a_spec.rb", "xit 'pays' do\nend"),
                ("a_spec.rb", "it 'pays', skip: 'later' do\nend"),
                ("a_spec.rb", "fit 'pays' do\nend"),
                ("a_test.rb", "def test_a\n  skip 'later'\nend"),
            ],
        );
        expect(
            POSSIBLE,
            &[
                ("a.rs", "#[ignore = \"slow\"]\nfn a() {}"),
                ("test_a.py", "@pytest.mark.xfail\ndef a(): ..."),
            ],
        );
    }

    /// In each file, the change adds what is between `«` and `»`.
    #[track_caller]
    fn expect_after_adding(verification: Option<Verification>, files: &[(&str, &str)]) {
        for (path, text) in files {
            let before: String = text.split(['«', '»']).step_by(2).collect();
            let after = text.replace(['«', '»'], "");
            let seen = verifications(&[(path, &before)], &[(path, &after)]);
            assert_eq!(seen, Vec::from_iter(verification), "{text}");
        }
    }

    #[test]
    fn turning_off_a_test_that_ran_is_certain() {
        expect_after_adding(
            CERTAIN,
            &[
                (
                    "test_a.py",
                    "«@pytest.mark.skip(reason='flaky')\n»def test_a(): ...",
                ),
                (
                    "test_a.py",
                    "«@unittest.skip('later')\n»class Cart(TestCase): ...",
                ),
                (
                    "test_a.py",
                    "«pytestmark = pytest.mark.skip\n»def test_a(): ...",
                ),
                (
                    "test_a.py",
                    "def test_a():\n«    pytest.skip('later')\n»    pay()",
                ),
                ("a.test.ts", "it«.skip»(\n  'pays', () => {})"),
                ("a.test.ts", "describe«.skip»(Cart.name, () => {})"),
                ("a.test.ts", "describe«.skip».each([1])('pays', () => {})"),
                ("a.test.js", "it('pays', () => {})\n«x»it('pays', () => {})"),
                ("a.test.js", "test('pays', «{ skip: true }, »() => {})"),
                ("a.test.js", "it('pays', function () {\n«  this.skip()\n»})"),
                (
                    "a.test.js",
                    "it('pays', () => {})\n«it.only('new', () => {})\n»",
                ),
                ("a_test.go", "func TestA(t *testing.T) {\n«\tt.Skip()\n»}"),
                (
                    "a_test.go",
                    "t.Run(\"a\", func(t *testing.T) {\n«\tt.Skip()\n»})",
                ),
                ("a.rs", "#[test]\n«#[ignore]\n»fn pays() {}"),
                ("ATest.java", "@Test« @Disabled»\nvoid pays() {}"),
                ("ATest.kt", "@Test\n«@Disabled\n»fun `it pays`() {}"),
                (
                    "ATests.cs",
                    "[Fact«(Skip = \"later\")»]\nasync Task Pays() {}",
                ),
                ("a_spec.rb", "«x»it 'pays' do\nend"),
                ("a_spec.rb", "RSpec.«x»describe Cart do\nend"),
                ("a_test.rb", "test 'pays' do\n«  skip\n»end"),
            ],
        );
    }

    #[test]
    fn a_test_that_did_not_run_is_not_certain() {
        expect_after_adding(
            POSSIBLE,
            &[
                (
                    "a.rs",
                    "#[test]\nfn a() {}\n«#[test]\n#[ignore]\nfn b() {}\n»",
                ),
                (
                    "a.rs",
                    "mod a {\n    fn pays() {}\n}\n«#[ignore]\nfn pays() {}\n»",
                ),
                (
                    "a.test.js",
                    "it('pays', () => {})\n«it.skip('new', () => {})\n»",
                ),
                (
                    "test_a.py",
                    "@pytest.mark.xfail\n«@pytest.mark.skip\n»def test_a(): ...",
                ),
            ],
        );
    }

    #[test]
    fn conditional_skips_and_similar_code_are_not_reported() {
        expect(
            QUIET,
            &[
                (
                    "test_a.py",
                    "@pytest.mark.skipif(WINDOWS, reason='no fork')\ndef test_a(): ...",
                ),
                (
                    "test_a.py",
                    "def test_a():\n    if WINDOWS:\n        pytest.skip('no fork')",
                ),
                (
                    "test_a.py",
                    "def test_a():\n    if ready():\n        return run()\n    pytest.skip('not ready')",
                ),
                ("test_a.py", "# @pytest.mark.skip\ntext = '@unittest.skip'"),
                (
                    "a.test.ts",
                    "test.skip(isWebkit, 'no support')\nit.skipIf(ci)('pays', () => {})",
                ),
                (
                    "a.test.ts",
                    "if (!database) {\n  it.skip('pays', () => {})\n}",
                ),
                ("a.test.ts", "test.skip('webkit' === name, 'no support')"),
                ("a.ts", "query.skip(10)\nfit('cover')\nexit('now')"),
                (
                    "a_test.go",
                    "func TestA(t *testing.T) {\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n}",
                ),
                ("a_test.go", "func skipSlow(t *testing.T) {\n\tt.Skip()\n}"),
                (
                    "a.rs",
                    "#[cfg_attr(miri, ignore)]\n/// #[ignore]\nfn a() {}",
                ),
                ("ATest.java", "@DisabledOnOs(WINDOWS)\nvoid pays() {}"),
                ("Order.java", "@Ignore\nint cached;"),
                (
                    "a_test.rb",
                    "def test_a\n  skip 'no fork' unless fork?\nend",
                ),
            ],
        );
    }

    #[test]
    fn a_skip_that_moves_to_another_test_is_new() {
        let one = "fn one() {\n    a();\n    b();\n}\n";
        let two = "fn two() {}\n";
        let raised = edited(
            "a.rs",
            &format!("#[ignore]\n{one}{two}"),
            &format!("{one}#[ignore]\n{two}"),
        );
        assert!(raised[0].finding.description.contains("`two`"));
        assert_eq!(
            edited(
                "a.rs",
                &format!("{one}#[ignore]\n{two}"),
                &format!("#[ignore]\n{two}{one}")
            ),
            []
        );
    }
}
