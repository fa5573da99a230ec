use itertools::Itertools;
use rstest::rstest;

use super::*;
use crate::{change::FileChange, digest::digest, git::testing::TestRepo};

const RULE: &str = ".cursor/rules/a.mdc";
const INSTRUCTIONS: &str = ".github/instructions/a.instructions.md";

fn change_of(path: &str) -> Change {
    let file = FileChange {
        path: path.to_owned(),
        ..FileChange::default()
    };
    Change {
        files: vec![file],
        ..Change::default()
    }
}

/// The guidance for a prompt about the changed file, and the problems.
fn read(tree: &Tree, conventions: Option<&str>, changed: &str) -> (Vec<Guidance>, String) {
    let change = change_of(changed);
    let guides = load(Some(tree), conventions, &change).unwrap();
    let files = change.files.iter().collect_vec();
    let problems = guides.problems(&files).into_iter();
    (
        guides.applying_to(&files),
        problems.map(|it| it.problem).join("\n"),
    )
}

fn with_front_matter(front: &str) -> String {
    format!("---\n{front}\n---\nBe exact.\n")
}

#[rstest]
#[case(RULE, "globs: *.ts", "a.ts", "web/a.ts")]
#[case(
    RULE,
    "description:\nglobs: **/*.ts\nalwaysApply: false",
    "w/a.ts",
    "a.py"
)]
#[case(RULE, "globs: *.py, web/**/*.ts # both", "web/ui/a.ts", "api/a.ts")]
#[case(RULE, "globs: \"*.py,*.ts\"", "a.ts", "a.rs")]
#[case(RULE, "globs:**/*.{ts,tsx},*.py", "web/a.tsx", "web/a.js")]
#[case(RULE, "globs: {api,web}/**", "web/a.ts", "lib/a.ts")]
#[case(RULE, "globs: [\"*.py\", '**/*.{ts,js}']", "web/a.js", "a.rs")]
#[case(RULE, "globs: [*.py, *.ts]", "a.ts", "a.rs")]
#[case(RULE, "globs: [\n  \"*.py\",\n  \"*.ts\",\n]", "a.ts", "a.rs")]
#[case(RULE, "globs:\n  - \"*.py\"\n  # And:\n  - **/*.ts", "w/a.ts", "a.rs")]
#[case(RULE, "globs:\n- *.py\n- *.ts\ndescription: Use: this", "a.ts", "a.rs")]
#[case(
    RULE,
    "description: >\n  globs: *.rs\nglobs: >-\n  *.ts",
    "a.ts",
    "a.rs"
)]
#[case(RULE, "globs: **/*.ts, !**/*.test.ts", "a.ts", "a.test.ts")]
#[case(RULE, "globs: app/[id]/*.ts", "app/[id]/a.ts", "app/a.ts")]
#[case(".cursor/rules/web/a.md", "globs: api/**", "api/a.ts", "web/a.ts")]
#[case(
    "web/.cursor/rules/a.mdc",
    "globs: *.py\nalwaysApply: true",
    "web/a.ts",
    "a.py"
)]
#[case("web/.cursor/rules/a.mdc", "globs: ui/**", "web/ui/a.ts", "ui/a.ts")]
#[case(
    "web/.cursor/rules/a.mdc",
    "globs: web/ui/**",
    "web/ui/a.ts",
    "web/a.ts"
)]
#[case(
    "web/.cursor/rules/a.mdc",
    "description: Forms",
    "web/a.ts",
    "webs/a.ts"
)]
#[case(INSTRUCTIONS, "applyTo: \"**/*.ts,**/*.tsx\"", "web/a.tsx", "a.py")]
#[case(
    INSTRUCTIONS,
    "applyTo: src/*.py\nexcludeAgent: cloud-agent",
    "src/a.py",
    "src/b/a.py"
)]
#[case(
    ".github/instructions/b/a.instructions.md",
    "applyTo: '*.py'",
    "a.py",
    "b/a.py"
)]
fn a_rule_applies_to_the_files_that_it_names(
    #[case] path: &str,
    #[case] front: &str,
    #[case] hit: &str,
    #[case] miss: &str,
) {
    let repo = TestRepo::new();
    let tree = repo.commit(&[(path, &with_front_matter(front))]);
    let (shown, problems) = read(&tree, None, hit);
    assert_eq!(problems, "");
    assert_eq!(shown[0].text, "Be exact.");
    assert_eq!(read(&tree, None, miss).0, []);
}

#[rstest]
#[case(RULE, "description:\nglobs: []\nalwaysApply: false")]
#[case(INSTRUCTIONS, "applyTo: '**'\nexcludeAgent: \"code-review\"")]
#[case(
    INSTRUCTIONS,
    "applyTo: '**'\nexcludeAgent: [cloud-agent, code-review]"
)]
#[case(".github/instructions/notes.md", "applyTo: '**'")]
#[case(".cursor/rules/README.md", "title: Our rules")]
#[case("my.cursor/rules/a.mdc", "alwaysApply: true")]
#[case("web/.cursor/rules/a.mdc", "globs: {broken")]
#[case("web/.cursor/BUGBOT.md", "")]
fn a_file_that_is_not_for_this_review_is_left_out_without_a_problem(
    #[case] path: &str,
    #[case] front: &str,
) {
    let repo = TestRepo::new();
    let tree = repo.commit(&[(path, &with_front_matter(front))]);
    assert_eq!(read(&tree, None, "a.ts"), (vec![], String::new()));
}

#[rstest]
#[case(RULE, "---\nglobs: **\nBe exact.", "never ends")]
#[case(".cursor/rules/a.md", "Be exact.", "no front matter")]
#[case(RULE, &with_front_matter("alwaysApply: maybe"), "`maybe`")]
#[case(RULE, &with_front_matter("globs: src/{a,b"), "bad pattern `src/{a,b`")]
#[case(RULE, &with_front_matter("globs: **/*.(ts|js)"), "`{a,b}`")]
#[case(RULE, &with_front_matter("globs: !*.py"), "matches no file")]
#[case(RULE, &with_front_matter("globs: *.ts"), "write `**/*.ts`")]
#[case(INSTRUCTIONS, &with_front_matter("description: Forms"), "`applyTo`")]
fn a_note_says_why_a_file_is_not_used(#[case] path: &str, #[case] text: &str, #[case] cause: &str) {
    let repo = TestRepo::new();
    let (shown, problems) = read(&repo.commit(&[(path, text)]), None, "src/a.ts");
    assert_eq!(shown, []);
    assert!(
        problems.contains(path) && problems.contains(cause),
        "{problems}"
    );
}

#[test]
fn the_conventions_file_applies_everywhere_whatever_its_front_matter_says() {
    let repo = TestRepo::new();
    let tree = repo.commit(&[(RULE, &with_front_matter("globs: *.ts"))]);
    for changed in ["a.ts", "api/a.py"] {
        let (shown, _) = read(&tree, Some(RULE), changed);
        let scopes = shown.iter().map(|it| &it.scope).collect_vec();
        assert_eq!(scopes, ["Applies to every file."]);
    }
}

#[test]
fn symlinks_are_followed_and_their_targets_count_as_rules() {
    let repo = TestRepo::new();
    repo.link(".cursor/rules", "../ai");
    repo.link(".cursor/BUGBOT.md", "../gone.md");
    repo.link(".github/copilot-instructions.md", "../AGENTS.md");
    let rule = with_front_matter("alwaysApply: true");
    let tree = repo.commit(&[("ai/a.mdc", &rule), ("AGENTS.md", "Be brief.")]);

    let (shown, problems) = read(&tree, None, "a.ts");
    let paths = shown.iter().map(|it| &it.path).collect_vec();
    assert_eq!(paths, ["AGENTS.md", "ai/a.mdc"]);
    assert!(problems.contains("BUGBOT.md is not used: it is a symlink"));
    let (_, files) = digest_and_files(Some(&tree), None, &change_of("a.ts"));
    assert!(files.contains(&"ai".to_owned()));
}

#[test]
fn a_missing_import_counts_as_a_rule_but_a_mention_does_not() {
    let repo = TestRepo::new();
    let tree = repo.commit(&[("AGENTS.md", "See @docs/style.md, or ask @billing.")]);

    let (_, files) = digest_and_files(Some(&tree), None, &change_of("a.ts"));
    assert_eq!(files, ["AGENTS.md", "docs/style.md"]);
}

#[test]
fn every_symlink_on_the_way_to_guidance_counts_as_a_rule() {
    let repo = TestRepo::new();
    repo.link("AGENTS.md", "current.md");
    repo.link("current.md", "v1.md");
    repo.link("shared", "docs");
    let tree = repo.commit(&[
        ("v1.md", "See @shared/style.md"),
        ("docs/style.md", "Be brief."),
    ]);

    let (_, files) = digest_and_files(Some(&tree), None, &change_of("a.ts"));
    for link in ["AGENTS.md", "current.md", "shared"] {
        assert!(files.contains(&link.to_owned()), "{link} in {files:?}");
    }
}

#[test]
fn the_digest_changes_with_a_rules_text_and_scope() {
    let repo = TestRepo::new();
    let after = |path: &str, text: &str| {
        digest_and_files(
            Some(&repo.commit(&[(path, text)])),
            None,
            &Change::default(),
        )
        .0
    };
    let rule = with_front_matter("globs: *.ts");
    let digests = [
        after("AGENTS.md", "Be brief."),
        after(".cursor/BUGBOT.md", "Be kind."),
        after(".github/copilot-instructions.md", "Be fair."),
        after(RULE, &rule),
        after(RULE, &rule.replace("*.ts", "*.py")),
        after(RULE, &rule.replace("exact", "quick")),
    ];
    assert_eq!(digests[0], digest(["", "AGENTS.md", "Be brief."]));
    assert!(digests.iter().all_unique());
    assert_eq!(after(RULE, &rule.replace('\n', "\r\n")), digests[3]);
}

#[rstest]
#[case(3, 30_000)]
#[case(150, 1000)]
fn rules_stay_within_the_budget_and_the_cut_is_reported(
    #[case] count: usize,
    #[case] bytes: usize,
) {
    let long = with_front_matter("alwaysApply: true") + &"word ".repeat(bytes / 5);
    let described = with_front_matter("description: Forms") + &"word ".repeat(200);
    let paths = (0..count)
        .map(|number| format!(".cursor/rules/r{number}.mdc"))
        .collect_vec();
    let mut files = paths.iter().map(|it| (&**it, &*long)).collect_vec();
    files.extend([(RULE, &*described), ("REVIEW.md", "Be brief.")]);
    let repo = TestRepo::new();

    let (shown, problems) = read(&repo.commit(&files), None, "a.ts");
    let size = |it: &Guidance| it.path.len() + it.scope.len() + it.text.len();
    assert!(shown.iter().map(size).sum::<usize>() < budget::BUDGET_BYTES + 1000);
    assert_eq!(shown[0].text, "Be brief.");
    assert!(shown.iter().all(|it| it.path != RULE));
    assert!(shown.last().unwrap().scope.contains("more not shown"));
    assert!(problems.contains("48 kB a prompt: .cursor/rules/r0.mdc"));
}

#[test]
fn random_front_matter_never_causes_a_panic() {
    let pieces = "---\n|\n|globs:|applyTo: |description: |  |- |\"|[|]|{|}|,|*|!|/|\\|é| #|\u{a0}";
    let pieces = pieces.split('|').collect_vec();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let front: String = (0..10)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        for tool in [kind::Tool::Cursor, kind::Tool::Copilot] {
            let _ = scope::parse(tool, &with_front_matter(&front));
        }
    }
}
