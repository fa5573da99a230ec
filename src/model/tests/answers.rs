//! Schemas, repairs, corrections, tool turns and recordings.

use rstest::rstest;

use super::*;

fn read(text: &str) -> Result<Report, String> {
    Shape::of::<Report>()
        .unwrap()
        .read(text)
        .map(|answer| serde_json::from_value(answer).unwrap())
}

#[test]
fn the_schema_that_is_sent_is_strict_and_plain() {
    let schema = &Shape::of::<Report>().unwrap().strict;
    let weight =
        json!({ "type": "string", "enum": ["very-high", "low"], "description": "low: Can wait." });
    let found = json!({
        "type": "object",
        "properties": {
            "line": { "type": "integer" },
            "weight": weight,
            "earlier": { "anyOf": [weight, { "type": "null" }] },
            "fix": { "type": ["string", "null"] },
        },
        "required": ["line", "weight", "earlier", "fix"],
        "additionalProperties": false,
    });
    assert_eq!(schema["properties"]["findings"]["items"], found);
    assert_eq!(schema["required"], json!(["summary", "findings"]));
}

#[rstest]
#[case::junk_after(
    r#"{"findings": [{"line": 3, "weight": "very-high"}]}<|im_end|> {"findings": []}"#
)]
#[case::fenced(
    "See `if x { y }`:\n```json\n{\"findings\": [{\"line\": 3, \"weight\": \"very-high\"}]}\n```"
)]
#[case::thinking(
    r#"<think>{"findings": []}?</think>{"findings": [{"line": 3, "weight": "very-high"}]}"#
)]
#[case::other_thinking(
    r#"[THINK]{"findings": []}?[/THINK]{"findings": [{"line": 3, "weight": "very-high"}]}"#
)]
#[case::thinking_opened_for_it(
    "So {\"findings\": []}?</think>\n[{\"line\": 3, \"weight\": \"very-high\"}]"
)]
#[case::quoted_tag(
    r#"Here: {"summary": "</think>[]", "findings": [{"line": 3, "weight": "very-high"}]}"#
)]
#[case::bare_list(r#"[{"line": 3, "weight": "very-high"}]"#)]
#[case::commas(r#"{"findings": [{"line": 3, "weight": "very-high",}, ], }"#)]
#[case::spelling(
    r#"{"summary": null, "findings": [{"line": "3", "weight": "Very High", "other": 1}]}"#
)]
#[case::line_break(
    "{\"summary\": \"a ,}\nb\", \"findings\": [{\"line\": 3, \"weight\": \"very-high\"}]}"
)]
#[case::list_as_text(r#"{"findings": "[{\"line\": 3, \"weight\": \"very-high\"}]"}"#)]
#[case::item_as_text(r#"{"findings": ["{\"line\": 3, \"weight\": \"very-high\"}"]}"#)]
#[case::all_as_text(r#""{\"findings\": [{\"line\": 3, \"weight\": \"very-high\"}]}""#)]
#[case::item_for_list(r#"{"findings": {"line": "3-5", "weight": "VeryHigh"}}"#)]
#[case::bare_item(r#"One: {"line": "L3", "weight": "very_high."}"#)]
#[case::list_after_prose("Found:\n```json\n[{\"line\": [3, 4], \"weight\": \"very\"}]\n```")]
#[case::answer_in_list(r#"[{"findings": [{"line": 3.0, "weight": "very-high"}]}]"#)]
#[case::wrapped(r#"{"result": {"Findings": [{"Line": "line 3", "Weight": "very-high"}]}}"#)]
#[case::other_name(r#"{"summary": "", "issues": [{"line": 3, "weight": "very-high"}]}"#)]
#[case::python(
    "{'summary': 'a \"b\" \\'c', 'findings': [{'line': 3, 'weight': 'very-high', 'fix': None}]}"
)]
#[case::javascript("{findings: [ // it's one }\n{line: 3, weight: \"very-high\"}]}")]
#[case::backslashes(
    r#"{"summary": "\d+ in C:\users", "findings": [{"line": 3, "weight": "very-high"}]}"#
)]
fn an_unambiguous_format_error_is_repaired(#[case] text: &str) {
    assert_eq!(
        read(text).unwrap().findings,
        [Found {
            line: 3,
            weight: Weight::VeryHigh,
            earlier: None,
            fix: None
        }]
    );
}

#[rstest]
#[case("", "no JSON")]
#[case("Looks good: [] found.", "no JSON")]
#[case("[ ] The query is not escaped", "no JSON")]
#[case(
    r#"Not {"findings": []}, but {"findings": [{"line": 3, "weight": "very-high"}]}"#,
    "two answers"
)]
#[case("{}", "none of the schema's")]
#[case(r#"<think>so far {"findings": []}"#, "no JSON")]
#[case(r#"{"findings": [{"line": 3, "fix": {"findings": []}"#, "broken JSON")]
#[case(r#"{"findings": "The loop ends early."}"#, "answer/findings")]
#[case(r#"{"findings": "[{\"line\": 3"}"#, "answer/findings")]
#[case(r#"{"findings": {}}"#, "answer/findings")]
#[case(r#"{"issues": []}"#, "such as `findings`")]
#[case(r#"Found: [{"line": 3, "weight": "low"},"#, "broken JSON")]
#[case(r#"{"line": 3, "weight": "low"} {"findings": []}"#, "two answers")]
#[case(
    r#"{"findings": [{"line": 3, "weight": "grave"}]}"#,
    "findings/0/weight"
)]
#[case(
    r#"{"findings": [{"line": -1, "weight": "low"}]}"#,
    "answer/findings/0/line"
)]
#[case(
    r#"{"findings": [{"line": 99999999999, "weight": "low"}]}"#,
    "99999999999"
)]
fn an_ambiguous_or_incomplete_answer_is_rejected(#[case] text: &str, #[case] problem: &str) {
    let error = read(text).unwrap_err();
    assert!(error.contains(problem), "{error}");
}

#[test]
fn null_is_an_empty_list_and_every_bare_item_counts() {
    assert_eq!(read(r#"{"findings": null}"#).unwrap().findings, []);
    let item = r#"{"line": 3, "weight": "low"}"#;
    assert_eq!(read(&format!("{item}\n{item}")).unwrap().findings.len(), 2);
}

#[test]
fn a_truncated_answer_is_always_rejected() {
    let whole = r#"{"summary": "é \" {\"findings\": []}", "findings": [{"line": 3, "weight": "low", "fix": "}]}"}]}"#;
    assert!(read(whole).is_ok());
    assert!(
        whole
            .char_indices()
            .all(|(end, _)| read(&whole[..end]).is_err())
    );
}

#[test]
fn random_syntax_is_parsed_or_rejected_with_a_reason() {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        ",",
        ":",
        "é",
        "\n",
        "\"findings\"",
        "</think>",
        "```",
        "'",
        "//",
        "u",
        "1",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let text: String = (0..random.usize(..16))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        assert!(
            read(&text).map_or_else(
                |problem| !problem.is_empty(),
                |report| report.findings.is_empty()
            ),
            "{text}"
        );
    }
    assert!(read(&format!("{{\"findings\": {}", "[".repeat(100_000))).is_err());
}

#[tokio::test]
async fn a_malformed_answer_goes_back_with_its_errors_twice_at_most() {
    let server = Server::replying(vec![says(r#"{"findings": [{"line": 3}]}"#)]).await;
    assert!(matches!(
        ask(&server.models()).await,
        Err(ModelError::Malformed { .. })
    ));
    let seen = server.seen();
    assert_eq!(seen.len(), 3);
    assert!(
        seen[1].body["messages"][3]["content"]
            .as_str()
            .unwrap()
            .contains("\"weight\" is a required property")
    );
}

#[tokio::test]
async fn arguments_that_are_not_json_are_corrected() {
    let server = Server::replying(vec![calls_tool("{path"), says(CLEAN)]).await;
    let models = server.models();
    assert_eq!(ask(&models).await.unwrap().findings, []);
    let messages = &server.seen()[1].body["messages"];
    assert_eq!(messages[2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(
        messages[3]["content"],
        "Not run: the arguments are not JSON."
    );
}

#[tokio::test]
async fn a_model_that_never_stops_calling_tools_fails() {
    let server = Server::replying(vec![calls_tool(r#"{"path": "a.rs"}"#)]).await;
    let error = ask(&server.models()).await.unwrap_err();
    assert!(
        error.to_string().contains("went on calling tools"),
        "{error}"
    );
    assert_eq!(server.seen().len(), 8 + 3);
}

#[tokio::test]
async fn tool_results_stop_before_the_window_is_full() {
    let server = Server::replying(vec![calls_tool(r#"{"path": "huge"}"#), says(CLEAN)]).await;
    ask(&models(&server.settings("openai/gpt-4.1")))
        .await
        .unwrap();
    let last = &server.seen()[1].body;
    assert!(last.to_string().len() < 130_000);
    assert_eq!(last["tool_choice"], "none");
}

#[tokio::test]
async fn the_key_is_in_no_prompt_and_no_answer() {
    let echo = json!({ "summary": KEY, "findings": [] }).to_string();
    let server = Server::replying(vec![
        calls_tool(r#"{"path": ".env"}"#),
        says(KEY),
        says(&echo),
    ])
    .await;
    let report: Report = server
        .models()
        .ask(Ask {
            system: KEY,
            shared: KEY,
            task: KEY,
            ..ASK
        })
        .await
        .unwrap();
    assert!(!report.summary.contains(KEY));
    assert!(
        server
            .seen()
            .iter()
            .all(|seen| !seen.body.to_string().contains(KEY))
    );
}

#[tokio::test]
async fn a_requested_model_is_used_only_if_the_operator_allows_it() {
    let server = Server::replying(vec![says(CLEAN)]).await;
    let allowed = vec!["openai-compatible/large".parse().unwrap()];
    let models = models(&ModelSettings {
        allowed,
        ..server.settings("openai-compatible/small")
    });
    for requested in ["openai-compatible/large", "openai-compatible/largest"] {
        models
            .ask::<Report>(Ask {
                model: Some(requested),
                ..ASK
            })
            .await
            .unwrap();
    }
    assert_eq!(
        server
            .seen()
            .iter()
            .map(|seen| seen.body["model"].clone())
            .collect::<Vec<_>>(),
        ["large", "small"]
    );
    assert!(
        models
            .notes()
            .iter()
            .any(|note| note.contains("does not allow the model openai-compatible/largest"))
    );
}

#[tokio::test]
async fn a_recording_plays_back_without_a_key_or_a_server() {
    let server = Server::replying(vec![says(
        r#"{"findings": [{"line": 3, "weight": "low"}]}"#,
    )])
    .await;
    let folder = tempfile::tempdir().unwrap();
    let recording = Some(Recording::Record(folder.path().join("answers")));
    let live = models(&ModelSettings {
        recording,
        ..server.settings("openai/scripted")
    });
    let answer = ask(&live).await.unwrap();

    let recording = Some(Recording::Play(folder.path().join("answers")));
    let played = models(&ModelSettings {
        recording,
        ..ModelSettings::new("openai/scripted".parse().unwrap())
    });
    assert_eq!(ask(&played).await.unwrap(), answer);
    assert_eq!(played.usage().tokens, live.usage().tokens);
    assert!(played.notes()[0].contains("played back"));
    let changed = played
        .ask::<Report>(Ask {
            task: "Find more bugs.",
            ..ASK
        })
        .await;
    assert!(changed.unwrap_err().to_string().contains("never recorded"));
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn the_probe_says_whether_a_tool_was_used() {
    let answer = says(r#"{"word": "lantern"}"#);
    let server = Server::replying(vec![calls_tool("{}"), answer]).await;
    assert!(server.models().probe(None).await.unwrap());
    assert!(!server.models().probe(None).await.unwrap());
}
