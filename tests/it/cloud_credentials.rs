//! Reviews through Bedrock, Azure and Vertex with short-lived credentials.

use std::fs;

use chrono::{NaiveDateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rstest::rstest;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{fixtures::*, *};

const REGION: &str = "eu-west-1";
const CLAUDE: &str = "bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0";

// No value looks like a secret, so only its variable can be the reason that it is masked.
const KEY_ID: &str = "ASIA-id-of-the-job";
const SECRET_KEY: &str = "plain/words+that-sign";
const SESSION: &str = "plain/words+of-the-session==";
const ENTRA: &str = "plain-words-from-entra";
const GOOGLE: &str = "plain-words-from-google";

const SECRETS: [(&str, &str); 5] = [
    ("AWS_ACCESS_KEY_ID", KEY_ID),
    ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
    ("AWS_SESSION_TOKEN", SESSION),
    ("AZURE_OPENAI_AD_TOKEN", ENTRA),
    ("GOOGLE_OAUTH_ACCESS_TOKEN", GOOGLE),
];

/// Escapes every byte but the unreserved characters, as `UriEncode` in AWS's specification does.
fn uri_encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.update(text.as_bytes());
    mac.finalize().into_bytes().to_vec()
}

fn canonical_request(request: &Request, signed_headers: &str) -> String {
    // Every service but S3 escapes the path a second time.
    let path = request.path.split('/').map(uri_encode).join("/");
    let query = request
        .query
        .iter()
        .map(|(name, value)| (uri_encode(name), uri_encode(value)))
        .sorted()
        .map(|(name, value)| format!("{name}={value}"))
        .join("&");
    let headers = signed_headers
        .split(';')
        .sorted()
        .map(|name| format!("{name}:{}\n", request.header(name).trim()))
        .join("");
    let body = hex::encode(Sha256::digest(&request.body));
    let method = &request.method;
    format!("{method}\n{path}\n{query}\n{headers}\n{signed_headers}\n{body}")
}

/// Checks a Signature Version 4. It follows AWS's specification, and shares no code with the signer.
fn verify_signature(request: &Request, session: &str) -> Result<(), String> {
    if request.header("x-amz-security-token") != session {
        return Err("The security token included in the request is invalid.".into());
    }
    let time = request.header("x-amz-date");
    let signed_at =
        NaiveDateTime::parse_from_str(time, "%Y%m%dT%H%M%SZ").map_err(|_| "No date.")?;
    if (Utc::now() - signed_at.and_utc()).num_minutes().abs() >= 5 {
        return Err("Signature expired.".into());
    }
    let authorization = request.header("authorization");
    let signed_headers = authorization
        .split(", ")
        .find_map(|part| part.strip_prefix("SignedHeaders="))
        .ok_or("No signed headers.")?;
    let is_unsigned = |name: &str| !signed_headers.split(';').contains(&name);
    let mut names = request.headers.keys().map(|name| name.as_str());
    if names.any(|name| (name == "host" || name.starts_with("x-amz-")) && is_unsigned(name)) {
        return Err("A required header is not signed.".into());
    }

    let canonical = canonical_request(request, signed_headers);
    let scope = format!("{}/{REGION}/bedrock/aws4_request", &time[..8]);
    let digest = hex::encode(Sha256::digest(&canonical));
    let string_to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}");
    let first_key = format!("AWS4{SECRET_KEY}").into_bytes();
    let key = scope
        .split('/')
        .fold(first_key, |key, part| hmac(&key, part));
    let signature = hex::encode(hmac(&key, &string_to_sign));
    let key_id = if session.is_empty() { "user" } else { KEY_ID };
    let expected = format!(
        "AWS4-HMAC-SHA256 Credential={key_id}/{scope}, SignedHeaders={signed_headers}, Signature={signature}"
    );
    if authorization == expected {
        return Ok(());
    }
    // AWS repeats the canonical request, and the session token with it.
    Err(format!("The signature does not match: '{canonical}'"))
}

/// Answers that nothing was found, in the format of the request.
fn no_findings(request: &Request) -> Response {
    let body = request.fields();
    if request.path.ends_with("/chat/completions") {
        let answer = filled(
            Value::Null,
            &body["response_format"]["json_schema"]["schema"],
        );
        let message = json!({ "role": "assistant", "content": answer.to_string() });
        return Response::ok(json!({
            "model": body["model"], "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }],
        }));
    }
    let answer = filled(Value::Null, &body["output_config"]["format"]["schema"]);
    Response::ok(json!({
        "content": [{ "type": "text", "text": answer.to_string() }], "stop_reason": "end_turn",
    }))
}

/// Starts a fake Bedrock that accepts only signed requests. An empty `session` means a user's long-lived key.
fn bedrock(session: &'static str) -> Server {
    Server::start(move |request| {
        Some(match verify_signature(request, session) {
            Ok(()) => no_findings(request),
            Err(message) => Response::error(403, &message),
        })
    })
}

/// Starts a provider that takes only this bearer token.
fn taking_token(token: &'static str) -> Server {
    Server::start(move |request| {
        let is_known = request.header("authorization") == format!("Bearer {token}");
        Some(if is_known && !request.headers.contains_key("api-key") {
            no_findings(request)
        } else {
            Response::error(401, "Unauthorized")
        })
    })
}

fn cloud_of(model: &str) -> Server {
    match model.split('/').next() {
        Some("bedrock") => bedrock(SESSION),
        Some("azure") => taking_token(ENTRA),
        _ => taking_token(GOOGLE),
    }
}

/// Points a job at a fake cloud, and gives it the credentials of all three.
fn through<'a>(job: Job<'a>, model: &str, cloud: &Server) -> Job<'a> {
    job.without_model().envs(SECRETS).envs([
        ("FS_REVIEW_MODEL", model),
        ("FS_REVIEW_BASE_URL", &cloud.url),
        ("AWS_REGION", REGION),
        ("GOOGLE_CLOUD_PROJECT", "shop"),
    ])
}

fn with_change() -> Laptop {
    let laptop = Laptop::new();
    laptop.commits(CLEAN);
    laptop
}

fn review<'a>(laptop: &'a Laptop, model: &str, cloud: &Server) -> Job<'a> {
    through(laptop.job(&["review"]), model, cloud)
}

/// Returns the headers and bodies of every request that a server got.
fn received(server: &Server) -> String {
    let requests = server.requests();
    assert!(!requests.is_empty());
    requests
        .iter()
        .map(|request| format!("{:?}\n{}", request.headers, request.text()))
        .join("\n")
}

#[rstest]
#[case::colon("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "")]
#[case::arn(
    "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ""
)]
#[case::gateway("anthropic.claude-sonnet-5", "/my gateway/?team=b%20c&a=1")]
fn bedrock_accepts_the_signature(#[case] name: &str, #[case] base_path: &str) {
    let laptop = with_change();
    let cloud = bedrock(SESSION);
    review(&laptop, &format!("bedrock/{name}"), &cloud)
        .env("FS_REVIEW_BASE_URL", format!("{}{base_path}", cloud.url))
        .succeeds();

    let path = &cloud.requests()[0].path;
    let segment = path.rsplit('/').nth(1).unwrap();
    assert_eq!(percent_decode_str(segment).decode_utf8_lossy(), name);
}

#[test]
fn a_users_access_key_signs_without_a_session_token() {
    let laptop = with_change();
    let cloud = bedrock("");
    review(&laptop, CLAUDE, &cloud)
        .envs([("AWS_ACCESS_KEY_ID", "user"), ("AWS_SESSION_TOKEN", "")])
        .succeeds();
    expect_not_in(&received(&cloud), "x-amz-security-token");
}

#[test]
fn a_retried_request_is_signed() {
    let laptop = with_change();
    let cloud = bedrock(SESSION);
    cloud.inject(Fault::on("invoke", Upset::status(503)).times(2));
    review(&laptop, CLAUDE, &cloud).succeeds();
}

#[rstest]
#[case("AWS_SECRET_ACCESS_KEY", "another-secret-key")]
#[case("FS_REVIEW_BEDROCK_REGION", "us-east-1")]
fn a_refused_signature_fails_and_shows_no_secret(#[case] variable: &str, #[case] value: &str) {
    let laptop = with_change();
    let cloud = bedrock(SESSION);
    let run = review(&laptop, CLAUDE, &cloud)
        .env(variable, value)
        .env("FS_REVIEW_LOG", "trace")
        .quiet()
        .fails_with("The signature does not match");
    for (_, secret) in SECRETS {
        expect_not_in(&run.said(), secret);
    }
}

#[rstest]
fn a_bedrock_api_key_wins_over_an_access_key(
    #[values("AWS_BEARER_TOKEN_BEDROCK", "FS_REVIEW_API_KEY")] variable: &str,
) {
    let laptop = with_change();
    let cloud = taking_token("the-api-key");
    review(&laptop, CLAUDE, &cloud)
        .env(variable, "the-api-key")
        .without("AWS_REGION")
        .succeeds();
    expect_not_in(&received(&cloud), "x-amz-");
}

#[rstest]
#[case(CLAUDE, &[KEY_ID, SESSION])]
#[case("azure/our-deployment", &[ENTRA])]
#[case("vertex/claude-sonnet-5", &[GOOGLE])]
fn a_ci_job_sends_each_cloud_only_its_own_credentials(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] model: &str,
    #[case] own: &[&str],
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let cloud = cloud_of(model);
    through(pr.ci(), model, &cloud)
        .env("AZURE_OPENAI_API_KEY", "a-key-that-loses-to-the-token")
        .succeeds();

    pr.expect_headline("Approved");
    for (variable, secret) in SECRETS {
        let is_sent = received(&cloud).contains(secret);
        assert_eq!(is_sent, own.contains(&secret), "{variable}");
        expect_not_in(&received(&pr.server), secret);
    }
}

#[test]
fn credentials_that_are_not_used_are_masked_too() {
    let laptop = Laptop::new();
    let lines = SECRETS.map(|(_, secret)| format!("print({secret:?})\n"));
    laptop.commits(&[("src/show.py", &lines.concat())]);
    laptop.job(&["review"]).envs(SECRETS).succeeds();

    let received = received(&laptop.model.server);
    expect_in(&received, "[masked-secret]");
    for (_, secret) in SECRETS {
        expect_not_in(&received, secret);
    }
}

#[test]
fn the_projects_tests_get_no_credentials() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    let file = pr.file("environment");
    let command = format!("env >{file}");
    let arguments = ["tests", "--authors", "Author", "--command", &command];
    pr.job_in(Checkout::Main, &arguments)
        .envs(SECRETS)
        .succeeds();

    let environment = fs::read_to_string(file).unwrap();
    for (_, secret) in SECRETS {
        expect_not_in(&environment, secret);
    }
}

#[rstest]
#[case(CLAUDE, "AWS_ACCESS_KEY_ID", "")]
#[case(CLAUDE, "AWS_SECRET_ACCESS_KEY", "")]
#[case(CLAUDE, "AWS_SESSION_TOKEN", "")]
#[case(CLAUDE, "AWS_SESSION_TOKEN", "first-half\nsecond-half")]
#[case(CLAUDE, "AWS_REGION", "")]
#[case("azure/gpt-5.5", "AZURE_OPENAI_AD_TOKEN", "Bearer abc")]
#[case("vertex/claude-sonnet-5", "GOOGLE_OAUTH_ACCESS_TOKEN", "")]
fn a_credentials_mistake_is_reported_before_any_request(
    #[case] model: &str,
    #[case] variable: &str,
    #[case] value: &str,
) {
    let laptop = with_change();
    let cloud = cloud_of(model);
    review(&laptop, model, &cloud)
        .env(variable, value)
        .fails_with(variable);
    assert!(cloud.requests().is_empty());
}

#[test]
fn white_space_around_a_value_is_dropped() {
    let laptop = with_change();
    let cloud = bedrock(SESSION);
    review(&laptop, CLAUDE, &cloud)
        .envs(SECRETS.map(|(name, secret)| (name, format!(" {secret}\r\n"))))
        .succeeds();
}

#[test]
fn a_mistake_in_another_providers_variables_is_ignored() {
    with_change()
        .job(&["review"])
        .envs([SECRETS[0], ("AZURE_OPENAI_AD_TOKEN", "Bearer abc")])
        .succeeds();
}

#[test]
fn no_profile_or_credentials_service_is_asked() {
    let laptop = with_change();
    let cloud = bedrock(SESSION);
    let profile = format!(
        "[default]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET_KEY}\naws_session_token={SESSION}\n"
    );
    laptop.writes(&[(".git/profile", &profile)]);
    review(&laptop, CLAUDE, &cloud)
        .envs(SECRETS.map(|(name, _)| (name, "")))
        .env("AWS_SHARED_CREDENTIALS_FILE", ".git/profile")
        .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &cloud.url)
        .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &cloud.url)
        .fails_with("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    assert!(cloud.requests().is_empty());
}

/// The example workflows skip the login there, because GitHub gives a fork's job no OIDC token.
#[rstest]
fn a_forks_job_without_a_login_says_that_nothing_was_reviewed(
    #[values(CLAUDE, "azure/our-deployment", "vertex/claude-sonnet-5")] model: &str,
) {
    let pr = Scenario::on(GitHub).forked().opens(CLEAN);
    let cloud = cloud_of(model);
    through(pr.ci(), model, &cloud)
        .envs(SECRETS.map(|(name, _)| (name, "")))
        .token(READ_ONLY_TOKEN)
        .succeeds()
        .expect_said("nothing was reviewed");
    pr.expect_nothing_happened();
}

#[test]
fn the_merge_queue_needs_no_login() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    let group = pr.is_queued_behind(&[]);
    let cloud = bedrock(SESSION);
    through(pr.ci(), CLAUDE, &cloud)
        .envs(SECRETS.map(|(name, _)| (name, "")))
        .succeeds();
    assert_eq!(pr.status_of(&group, "fs-review").unwrap().state, "success");
}
