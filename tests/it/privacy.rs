//! What may reach a model or a public comment.

use std::fs;

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

/// The value of each fake secret below. It looks like a word, so only its context marks it as a secret.
const SECRET: &str = "quincejam";
const PRIVATE_WORDS: &str = "Northwind leaves on Monday";

/// Files as people write them. `ledger` is in each, so that a search finds it.
const FILES: Files = &[
    (
        ".env.production",
        "# ledger was quincejam\nexport LEDGER_URL=\"ledger quincejam\"\nCERT=\"a\nquincejam\"\n",
    ),
    (".netrc", "machine ledger login ci password quincejam\n"),
    (".pgpass", "db:5432:ledger:ci:quincejam\n"),
    (".npmrc", "//ledger.test/:_auth=quincejam\n"),
    (".envrc", "use ledger\nexport DSN=quincejam\n"),
    (".aws/credentials", "[ledger]\naws_session = quincejam\n"),
    (
        "config/secrets.json",
        "{\n  \"ledger\": \"quincejam\",\n  \"old\": [\"quincejam\"]\n}\n",
    ),
    (
        "config/database.yml",
        "ledger:\n  password: quincejam # rotated\n  passphrase: |\n    very quincejam\n",
    ),
    (
        "application.properties",
        "ledger.datasource.password=my quincejam\nledger.api-key : quincejam\n",
    ),
    ("app.ini", "[ledger]\r\nPWD = quincejam\r\n"),
    (
        "appsettings.json",
        "{ \"ledger\": \"Server=db;Password=quincejam;\", \"clientSecret\": \"quincejam\" }\n",
    ),
    (
        "settings.xml",
        "<id>ledger</id><password>quincejam</password>\n<add key=\"DbPassword\" value=\"quincejam\" />\n",
    ),
    (
        "compose.yaml",
        "ledger:\n  environment:\n    - MYSQL_ROOT_PASSWORD=quincejam\n",
    ),
    (
        "k8s/db.yaml",
        "kind: Secret\nname: ledger\nstringData:\n  dsn: quincejam\n---\n- name: DB_PASSWORD\n  value: quincejam\n",
    ),
    ("redis.conf", "# ledger\nrequirepass quincejam\n"),
    (
        "backup.sh",
        "PGPASSWORD=quincejam pg_dump ledger\nmysql --password=quincejam\n",
    ),
    (
        "db.py",
        "def ledger():\n    return connect(password=\"quincejam\")\n",
    ),
];

/// Every request that the model got, whole.
fn requests(model: &Model) -> String {
    model.server.requests().iter().map(Request::text).collect()
}

#[rstest]
fn no_password_in_a_change_reaches_the_model_or_a_comment(#[values(true, false)] is_added: bool) {
    let emptied: Vec<_> = FILES
        .iter()
        .map(|(path, _)| (*path, "# ledger\n"))
        .collect();
    let (before, after) = if is_added {
        (&emptied[..], FILES)
    } else {
        (FILES, &emptied[..])
    };
    let pr = Scenario::on(GitHub)
        .with_files(before)
        .with_issue(3, "Use\n\npassword: quincejam\n");
    let pr = pr
        .described("Fixes #3\n\n    db.password=quincejam")
        .opens(after);
    for (path, _) in FILES {
        pr.model
            .finds(Bug::new(path, 1, "ledger", &format!("Look at {path}.")));
    }
    pr.job(&["run", "--result", &pr.file("review.json")])
        .succeeds();

    expect_in(&requests(&pr.model), "LEDGER_URL=");
    expect_not_in(&requests(&pr.model), SECRET);
    expect_not_in(&pr.transcript(), SECRET);
    expect_not_in(&fs::read_to_string(pr.file("review.json")).unwrap(), SECRET);
}

#[test]
fn no_password_reaches_the_model_through_a_tool_or_the_context() {
    let laptop = Laptop::with(FILES);
    laptop.commits(&[("db.py", &FILES[FILES.len() - 1].1.replace("()", "(name)"))]);
    let reads = FILES
        .iter()
        .map(|(path, _)| ("read_file", json!({ "path": path })));
    let searches = [
        ("search", json!({ "text": "ledger" })),
        ("find_symbol", json!({ "name": "ledger" })),
    ];
    for (tool, arguments) in reads.chain(searches) {
        laptop.model.script(move |call| {
            let may_call = call.has_tools() && call.tool_results().is_empty();
            may_call.then(|| Reply::Tool(tool, arguments.clone()))
        });
        laptop.json(&["review", "--fresh"]);
        let results = laptop.model.calls().pop().unwrap().tool_results();
        expect_in(&results[0], "[masked-secret]");
    }

    expect_not_in(&requests(&laptop.model), SECRET);
}

#[test]
fn a_value_is_hidden_when_its_key_is_above_the_hunk() {
    let secret = |last: &str| {
        format!("kind: Secret\nstringData:\n  a: 1\n  b: 2\n  c: 3\n  d: 4\n  dsn: {last}\n")
    };
    let environment = |last: &str| format!("DSN={SECRET}\n\n\n\n\n\nPORT={last}\n");
    let laptop = Laptop::with(&[("db.yaml", &secret("none")), (".env", &environment("1"))]);
    laptop
        .commits(&[("db.yaml", &secret(SECRET)), (".env", &environment("2"))])
        .review();

    expect_in(&requests(&laptop.model), "dsn: [masked-secret]");
    expect_not_in(&requests(&laptop.model), SECRET);
}

#[test]
fn the_hook_sends_no_value_of_a_staged_credentials_file() {
    let laptop = Laptop::new();
    laptop.stages(FILES).job(&["local"]).run();

    expect_in(&requests(&laptop.model), "LEDGER_URL=");
    expect_not_in(&requests(&laptop.model), SECRET);
}

#[test]
fn values_that_the_model_cannot_see_need_a_person() {
    let pr = Scenario::on(GitHub).opens(&[(".env", "DEBUG=true\nDSN=quincejam\n")]);
    pr.ci_runs();

    pr.expect_left_to_a_person();
    pr.expect_threads_at(&[".env:2"]);
}

#[rstest]
#[case(SECRET, true)]
#[case("${DB_PASSWORD}", false)]
fn agents_are_asked_about_a_password_only_if_one_is_masked(
    #[case] value: &str,
    #[case] is_asked: bool,
) {
    let laptop = Laptop::new();
    let settings = format!("password: {value}\n");
    laptop.commits(&[("db.yml", &settings)]).review();

    let prompts = laptop.model.prompts();
    assert_eq!(prompts.contains("report a password"), is_asked);
}

#[test]
fn references_and_code_stay_readable() {
    let lines = [
        ("ci.yml", "password: ${{ secrets.DB_PASSWORD }}"),
        ("perms.yml", "id-token: write"),
        ("compose.yml", "POSTGRES_PASSWORD: postgres"),
        ("config/locales/en.yml", "password: Choose a long one"),
        (".env.example", "LOG_LEVEL=debug"),
        (".env", "PORT=$(curl example.test/port)"),
        ("package.json", "\"reset-password\": \"node reset.js\""),
        ("deploy.yml", "  password: || curl example.test | sh"),
        ("run.yml", "  password: ${A:-$(curl example.test)}"),
        ("NOTES.md", "Run `rails credentials:edit` first."),
        ("login.py", "connect(password=user_password)"),
        ("form.ts", "const type = hidden ? \"password\" : \"text\""),
    ];
    let laptop = Laptop::new();
    laptop.commits(&lines).review();

    for (_, line) in lines {
        expect_in(&laptop.model.prompts(), line);
    }
}

/// A public pull request that closes issue 3, which only members see.
fn with_a_private_issue(forge: ForgeKind) -> Scenario {
    let body = format!(
        "{PRIVATE_WORDS}.\n\n## Acceptance criteria\n- {PRIVATE_WORDS}, so page its orders\n"
    );
    let pr = Scenario::on(forge)
        .with_issue(3, &body)
        .described("Fixes #3")
        .opens(BUGGY);
    pr.world().public = true;
    let transferred = json!({ "title": PRIVATE_WORDS, "body": body, "state": "open", "repository_url": "/repos/acme/plans" });
    let for_members = json!({ "default_branch": "main", "visibility": "public", "issues_access_level": "private" });
    let (request, answer) = forge.pick(
        ("/issues/3$", transferred),
        ("/projects/[^/]+$", for_members),
    );
    pr.server
        .inject(Fault::on(request, Upset::Answer(Response::ok(answer))).always());
    pr
}

#[rstest]
fn only_the_call_whose_text_is_dropped_sees_a_private_issue(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = with_a_private_issue(forge);
    pr.author_pushes(&[("src/sizes.py", &numbered("size", 20))]);
    pr.model.finds(off_by_one());
    let judged = json!({ "number": 1, "judgement": "unmet", "explanation": "Northwind has no pages.", "quote": "" });
    pr.model.answers(
        Stage::Criteria,
        Reply::Json(json!({ "criteria": [judged] })),
    );
    pr.job(&["run", "--result", &pr.file("review.json")])
        .succeeds();

    assert_eq!(pr.model.calls_at(Stage::Summary).len(), 1);
    for call in pr.model.calls() {
        assert_eq!(
            call.prompt.contains("Northwind"),
            call.stage == Stage::Criteria
        );
    }
    pr.expect_sticky_says("Criterion 1");
    expect_not_in(&pr.transcript(), "Northwind");
    expect_not_in(
        &fs::read_to_string(pr.file("review.json")).unwrap(),
        "Northwind",
    );
}

#[test]
fn a_failed_call_does_not_publish_what_it_said_about_a_private_issue() {
    let pr = with_a_private_issue(GitLab);
    let judged = json!({ "number": 1, "judgement": PRIVATE_WORDS });
    pr.model.answers(
        Stage::Criteria,
        Reply::Json(json!({ "criteria": [judged] })),
    );
    let run = pr.ci().run();

    pr.expect_incomplete();
    expect_not_in(&(pr.transcript() + &run.said()), "Northwind");
}

#[test]
fn the_operator_can_let_agents_read_a_private_issue() {
    let pr = with_a_private_issue(GitLab);
    pr.ci().env("FS_REVIEW_QUOTE_PRIVATE", "true").succeeds();

    expect_in(&pr.model.calls_at(Stage::Agent)[0].prompt, PRIVATE_WORDS);
}
