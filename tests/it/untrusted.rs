//! Untrusted text is escaped, and each secret is sent only to its own host.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use rstest::rstest;

use crate::support::{fixtures::*, *};

const HOSTILE: &str = "Ask @everyone\n::error::obeyed\n##[group]\naction=approve\n/approve\n\
                       \x1b[2J\u{9b}1m\u{202e} <script>run()</script> <img src=//example.com/a>";
const HOSTILE_NAME: &str = "a ##[group]\u{9b}1m <img src=x>.py";

fn hostile_bug() -> Bug {
    Bug::new(HOSTILE_NAME, 1, "value = 1", HOSTILE)
        .with("remediation", HOSTILE)
        .with("replacement", HOSTILE)
}

#[track_caller]
fn expect_no_commands(text: &str) {
    let active = Regex::new(r"(?m)^\s*::|##\[|[\p{Cc}\u{202e}--\n\t]").unwrap();
    assert_eq!(active.find(text), None, "in {text}");
}

#[test]
fn no_format_gives_a_terminal_or_a_runner_a_command() {
    let laptop = Laptop::with(&[(".fs-review.yaml", "mode: single")]);
    laptop
        .commits(&[(HOSTILE_NAME, &format!("value = 1\n{HOSTILE}\n"))])
        .model
        .finds(hostile_bug());
    for format in ["text", "json", "markdown", "html", "sarif", "codequality"] {
        let run = laptop
            .job(&["review", "--format", format])
            .env("FS_REVIEW_LOG", "trace")
            .succeeds();
        expect_no_commands(&run.expect_said("obeyed").said());
        assert!(
            !["html", "markdown"].contains(&format) || !run.stdout.contains("<script>run"),
            "{format}"
        );
    }
    for format in ["text", "json"] {
        expect_no_commands(
            &laptop
                .job(&["context", "--format", format])
                .succeeds()
                .expect_said("obeyed")
                .said(),
        );
    }
}

#[rstest]
fn a_job_neither_logs_nor_posts_a_command(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .described(HOSTILE)
        .opens(&[(HOSTILE_NAME, "value = 1\n")]);
    pr.model.finds(hostile_bug());
    let run = pr.ci().env("GITHUB_OUTPUT", pr.file("outputs")).succeeds();

    pr.expect_changes_requested();
    expect_no_commands(&(run.said() + &pr.sticky() + pr.thread().body()));
    for active in ["@everyone", "<script>", "<img src=//", "\n/approve"] {
        expect_not_in(pr.thread().body(), active);
    }
    expect_not_in(
        &fs::read_to_string(pr.file("outputs")).unwrap(),
        "action=approve",
    );
}

#[rstest]
fn an_echoed_token_is_masked_even_where_the_message_is_cut(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let echo = Response::error(400, &format!("{} {TOKEN}", "x".repeat(385)));
    pr.server
        .inject(Fault::on("/branches/", Upset::Answer(echo)).always());
    let run = pr.ci().fails_with("400");

    expect_not_in(&(run.said() + &pr.transcript()), &TOKEN[..10]);
}

#[rstest]
fn gits_login_is_masked_in_its_encoded_form(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let login = BASE64_STANDARD.encode(format!(
        "{}:{TOKEN}",
        forge.pick("x-access-token", "oauth2")
    ));
    let echo = Response::bytes(403, "text/plain", format!("Refused {login}"));
    pr.server
        .inject(Fault::when(Request::is_git, Upset::Answer(echo)).always());
    let run = pr.ci().fails_with("Refused");

    expect_not_in(&(run.said() + &pr.transcript()), &login);
}

#[rstest]
#[case(GitHub, "GET .*/pulls/7$")]
#[case(GitLab, "GET .*/merge_requests/7$")]
#[case(GitHub, "/info/refs")]
#[case(GitHub, "/chat/completions")]
fn no_redirect_takes_a_secret_to_another_host(#[case] forge: ForgeKind, #[case] request: &str) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let elsewhere = Server::start(|_| None);
    let moved =
        Response::error(307, "Moved").header("location", format!("{}/info/refs", elsewhere.url));
    for server in [&*pr.server, &pr.model.server] {
        server.inject(Fault::on(request, Upset::Answer(moved.clone())).always());
    }
    pr.ci().fails_with("307");

    assert!(elsewhere.requests().is_empty());
}

#[rstest]
#[case::accepted(format!("x-access-token:{TOKEN}"), true)]
#[case::refused(format!("{TOKEN}:"), false)]
fn a_token_in_the_address_of_another_repository_goes_only_to_its_host(
    #[case] login: String,
    #[case] is_read: bool,
) {
    let laptop = Laptop::with(&[(".fs-review.yaml", "agents: [contracts]\n")]);
    let other = Scenario::on(GitHub);
    let address = other
        .world()
        .web_url()
        .replace("://", &format!("://{}@", login.trim_end_matches(':')))
        + ".git";
    // Long enough for the contracts agent, whose tools name the other repositories.
    laptop.commits(&[("src/rates.py", &"rate = next_rate()\n".repeat(20))]);
    let run = laptop
        .job(&["review", "--format", "json"])
        .env("FS_REVIEW_OTHER_REPOS", address)
        .run();

    let sent: String = laptop
        .model
        .server
        .requests()
        .iter()
        .map(Request::text)
        .collect();
    assert_eq!(sent.contains(&other.world().web_url()), is_read);
    expect_not_in(&(run.said() + &sent), TOKEN);
    let login = format!("Basic {}", BASE64_STANDARD.encode(login));
    assert_eq!(other.server.requests()[0].header("authorization"), login);
}
