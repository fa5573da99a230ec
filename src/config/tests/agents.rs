use rstest::rstest;

use super::*;
use crate::change::FileChange;

fn ids<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> String {
    agents
        .into_iter()
        .map(|agent| agent.id.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

fn file(path: &str) -> FileChange {
    FileChange {
        path: path.into(),
        ..FileChange::default()
    }
}

#[test]
fn every_built_in_file_is_valid() {
    let agents = Agent::builtins();
    assert_eq!(
        ids(&agents),
        "correctness security intent style docs contracts database frontend styles structure"
    );
    assert_eq!(
        ids(agents.iter().filter(|agent| !agent.may_block)),
        "style docs structure"
    );
    assert!(
        agents
            .iter()
            .chain([&Agent::general()])
            .all(|agent| agent.prompt.contains("Do not report"))
    );
    assert!(Skill::issue_labels().description.contains("labels"));
}

#[rstest]
#[case("app/migrations/0002.py", "contracts database")]
#[case("web/Cart.tsx", "contracts frontend")]
#[case("web/useCart.ts", "contracts frontend")]
#[case("web/cart.scss", "styles")]
#[case("README.md", "")]
fn built_in_agents_match_their_file_types(#[case] path: &str, #[case] expected: &str) {
    let agents = Agent::builtins();
    assert_eq!(
        ids(agents
            .iter()
            .filter(|agent| !agent.file_types.is_empty() && agent.matches(&file(path)))),
        expected
    );
}

#[tokio::test]
async fn a_team_adds_an_agent() {
    let text = "---\nname: Payments\ndescription: Money\nfile_types: pay/, *.{sql,go}\nprovider: openrouter\nmodel: lab/big\n\
                prompts:\n  lab/big: Bare\n  other/small: Full\n---\nMain\n\n---\nMore";
    let rules = rules(&[
        (".fs-review/agents/pay.md", text),
        (".fs-review/agents/README.md", "Ours"),
    ])
    .await;
    let agent = rules.agents.last().unwrap();
    assert_eq!(
        (&*agent.id, agent.model.as_deref(), agent.builtin),
        ("pay", Some("openrouter/lab/big"), false)
    );
    assert_eq!(
        ["openrouter/lab/big", "other/small", "a/b"].map(|model| agent.prompt_for(model)),
        ["Bare", "Full", "Main\n\n---\nMore"]
    );
    assert!(agent.matches(&file("db/a.sql")) && !agent.matches(&file("a.py")));
    assert!(agent.matches(&FileChange {
        renamed_from: Some("pay/a.py".into()),
        ..file("a.py")
    }));
}

#[tokio::test]
async fn a_team_overrides_single_fields_and_limits_the_list() {
    let rules = rules(&[
        (SETTINGS_FILE, "agents: [bugs, security, docs]"),
        (".fs-review/agents/bugs.md", "---\nmay_block: false\n---\n"),
        (".fs-review/agents/docs.md", "---\nenabled: false\n---"),
    ])
    .await;
    assert_eq!(ids(&rules.agents), "correctness security");
    assert_eq!(rules.all_agents().count(), 10);
    let file = Some(".fs-review/agents/bugs.md".into());
    assert_eq!(
        rules.agents[0],
        Agent {
            may_block: false,
            file,
            ..Agent::builtins().remove(0)
        }
    );
}

#[rstest]
#[case(
    "security",
    "\n---\nname: A\nmay_blok: true\n---",
    ":4: unknown key `may_blok`"
)]
#[case(
    "security",
    "---\nfile_types:\n  - go\n  - '[a'\n---",
    ":4: bad pattern"
)]
#[case("security", "---\nmodel: large\n---", ":2: not a model's full name")]
#[case(
    "security",
    "---\nbase_url: https://model.example.test\n---",
    ":2: only the operator"
)]
#[case("security", "---\nenabled: false", "never ends")]
#[case("securty", "---\nenabled: false\n---", "did you mean `security`?")]
#[case("pay", "---\ndescription: Money\n---", "needs a prompt")]
#[case("My Agent", "Prompt", "cannot be an agent's id")]
#[tokio::test]
async fn an_invalid_agent_file_is_explained(
    #[case] id: &str,
    #[case] text: &str,
    #[case] expected: &str,
) {
    let error = error(&[(&format!("{AGENTS_FOLDER}/{id}.md"), text)]).await;
    assert!(error.contains(expected), "{error}");
}

#[tokio::test]
async fn a_review_with_no_agent_is_an_error() {
    let files = [
        (SETTINGS_FILE, "agents: [docs]"),
        (".fs-review/agents/docs.md", "---\nenabled: false\n---"),
    ];
    assert!(
        error(&files)
            .await
            .contains("no agent is both enabled and allowed")
    );
}

#[tokio::test]
async fn skills_are_read_once_behind_links_and_never_from_outside_the_tree() {
    let repo = TestRepo::new();
    repo.link(".claude/skills", "../tools/skills");
    repo.link(".agents/skills/outside", "../../../elsewhere");
    let tree = repo.commit(&[
        (
            ".agents/skills/tax/SKILL.md",
            "---\ndescription: Use when: rates change\n---\nRound once.",
        ),
        ("tools/skills/tax/SKILL.md", "Hidden by the first."),
        (
            "tools/skills/units/SKILL.md",
            "---\nlicense: MIT\n---\nUse cents.",
        ),
        ("tools/skills/huge/SKILL.md", &"a".repeat(300_000)),
    ]);
    let rules = load(Some(&tree), &Overrides::default(), None)
        .await
        .unwrap();
    let skills: Vec<_> = rules
        .skills
        .iter()
        .map(|skill| [&*skill.name, &skill.description, &skill.body])
        .collect();
    assert_eq!(
        skills,
        [
            ["tax", "Use when: rates change", "Round once."],
            ["units", "", "Use cents."]
        ]
    );
    assert!(
        rules.is_protected("tools/skills/new/SKILL.md") && !rules.is_protected("tools/skillset.py")
    );
    assert_eq!(
        rules.warnings,
        ["the skill `huge` is not read: it is larger than 256 KiB"]
    );
}

#[tokio::test]
async fn a_built_in_skill_shadows_the_repositorys_unless_the_settings_name_it() {
    let own = (".agents/skills/issue-labels/SKILL.md", "Ours");
    let shadowed = rules(&[own]).await;
    assert_eq!(shadowed.label_skill, Skill::issue_labels());
    assert!(shadowed.skills.is_empty() && shadowed.warnings[0].contains("shadows"));

    let named = rules(&[
        own,
        (SETTINGS_FILE, "base: ci/org.yaml"),
        ("ci/org.yaml", "skills: [../.agents/skills/issue-labels/]"),
    ])
    .await;
    assert_eq!(named.label_skill.body, "Ours");
    assert!(named.skills.is_empty() && named.warnings.is_empty());
}

#[tokio::test]
async fn an_agent_that_is_written_out_reads_back_the_same() {
    let prompts = [("a/b".to_owned(), "Say \"no\":\n---\n# twice".to_owned())].into();
    let agent = Agent {
        id: "own".into(),
        file: Some(".fs-review/agents/own.md".into()),
        builtin: false,
        model: Some("a/b".into()),
        prompts,
        ..Agent::builtins().remove(6)
    };
    assert_eq!(
        rules(&[(".fs-review/agents/own.md", &as_file(&agent))])
            .await
            .agents
            .last(),
        Some(&agent)
    );
}

#[rstest]
#[tokio::test]
async fn a_scaffold_loads_and_does_not_change_the_active_agents(
    #[values("security", "payments")] id: &str,
) {
    let rules = rules(&[(&format!("{AGENTS_FOLDER}/{id}.md"), &scaffold(id))]).await;
    assert_eq!(
        rules.agents.iter().map(as_file).collect::<Vec<_>>(),
        Agent::builtins().iter().map(as_file).collect::<Vec<_>>()
    );
    assert!(
        rules
            .all_agents()
            .any(|agent| agent.id == id && agent.file.is_some())
    );
}
