//! Each provider accepts our schemas, and a refusal disables only the refused feature.

use std::collections::BTreeSet;

use super::*;

/// A change to a sensitive path, which triage always sees.
const LOGIN: (&str, &str) = ("src/auth/login.py", "tries = 3\n");
const ISSUE: &str = "## Acceptance criteria\n- A page holds `size` items";

fn answers_doctor(model: &Model) {
    model.script(|call| {
        let word = call.tool_results().pop();
        let reply = word.map_or(Reply::Tool("get_word", json!({})), |word| {
            Reply::Json(json!({ "word": word }))
        });
        call.asks_for("word").then_some(reply)
    });
}

/// Runs every stage and mode that asks a model something.
fn ask_everything(provider: &Provider) {
    provider.model.finds(off_by_one());
    provider
        .model
        .finds(leak_on_the_same_line().with("category", "data-leak"));
    answers_doctor(&provider.model);
    let pr = Scenario::on(GitHub)
        .with_settings("labels: true")
        .with_issue(12, ISSUE)
        .described("Fixes #12")
        .opens(&[(PAGE, PAGE_BUGGY), LOGIN]);
    pr.world().labels.insert("paging".into());
    pr.ci().envs(provider.env()).run();
    let laptop = shop_with("mode: triage");
    provider.review(&laptop).run();
    laptop.job(&["doctor"]).envs(provider.env()).succeeds();
}

#[rstest]
#[case::claude(Anthropic, "anthropic/claude-sonnet-5", Subset::Claude, Subset::Claude)]
#[case::chat(Azure, "azure/gpt-4.1", Subset::OpenAi, Subset::OpenAi)]
#[case::responses(OpenAi, "openai/gpt-5.6-terra", Subset::OpenAi, Subset::OpenAi)]
#[case::gemini(Gemini, "gemini/gemini-3-pro", Subset::Gemini, Subset::Gemini)]
#[case::ollama(Ollama, "ollama/qwen3", Subset::OpenAi, Subset::OllamaTool)]
fn every_schema_fits_the_providers_subset(
    #[case] service: Service,
    #[case] id: &str,
    #[case] answers: Subset,
    #[case] tools: Subset,
) {
    let provider = Provider::serving(service, id);
    ask_everything(&provider);

    let mut faults = BTreeSet::from_iter(provider.refused());
    faults.retain(|refusal| !refusal.contains("use /v1/responses"));
    let answered = provider.answered();
    for Answered {
        call, had_schema, ..
    } in &answered
    {
        let is_in_prompt = service == Ollama && call.has_tools();
        if !had_schema && !is_in_prompt {
            faults.insert(format!("{:?} was not held to its schema", call.stage));
        }
        faults.extend(
            answers
                .check(call.schema())
                .err()
                .map(|why| format!("{:?}: {why}", call.stage)),
        );
        for tool in call.request["tools"].as_array().unwrap() {
            let tool = &tool["function"];
            faults.extend(
                tools
                    .check(&tool["parameters"])
                    .err()
                    .map(|why| format!("{}: {why}", tool["name"])),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    let was_asked = |wanted: &dyn Fn(&Call) -> bool| answered.iter().any(|it| wanted(&it.call));
    for property in [
        "agents", "hunks", "findings", "same_as", "criteria", "labels", "word",
    ] {
        assert!(
            was_asked(&|call| call.asks_for(property)),
            "no schema had {property}"
        );
    }
    assert!(was_asked(
        &|call| call.asks_for("verdict") && !call.asks_for("same_as")
    ));
}

#[rstest]
#[case(Subset::Claude, json!({ "type": ["string", "null"], "enum": ["low", null] }))]
#[case(Subset::Claude, json!({ "type": "integer", "minimum": 0 }))]
#[case(Subset::Claude, json!({ "type": "string", "anyOf": [{ "type": "string" }] }))]
#[case(Subset::OpenAi, json!({ "type": "integer", "format": "uint32" }))]
#[case(Subset::OpenAi, json!({ "type": "object", "properties": {} }))]
#[case(Subset::Gemini, json!({ "const": "low" }))]
#[case(Subset::OllamaTool, json!({ "type": "string", "pattern": "^a" }))]
fn a_subset_refuses_what_its_provider_does(#[case] subset: Subset, #[case] field: Value) {
    let with = |field| {
        json!({
            "type": "object", "properties": { "field": field },
            "required": ["field"], "additionalProperties": false,
        })
    };

    assert_eq!(subset.check(&with(json!({ "type": "string" }))), Ok(()));
    assert!(subset.check(&with(field)).is_err());
}

fn stages_without_schema(provider: &Provider, model: &str) -> Vec<Stage> {
    let mut answered = provider.answered();
    answered.retain(|it| it.call.model() == model && !it.had_schema);
    let mut stages: Vec<_> = answered.iter().map(|it| it.call.stage).collect();
    stages.dedup();
    stages
}

#[rstest]
#[case(Anthropic, "anthropic/claude-sonnet-5")]
#[case(OpenRouter, "openai-compatible/anthropic/claude-sonnet-5")]
fn only_the_refused_schema_is_dropped_and_the_review_says_so(
    #[case] service: Service,
    #[case] id: &str,
) {
    let provider = Provider::serving(service, id).with(|setup| setup.too_complex = Some("agents"));
    provider.model.finds(off_by_one());
    let laptop = shop();
    // Without tools, nothing else is a reason to leave a schema out.
    let result = expect_bug_found(
        provider
            .review(laptop.commits(&[LOGIN]))
            .env("FS_REVIEW_TOOL_TURNS", 0),
    );

    assert_eq!(provider.refused().len(), 1);
    assert_eq!(
        stages_without_schema(&provider, id.split_once('/').unwrap().1),
        [Stage::Triage]
    );
    expect_in(&notes_about(&result, id).concat(), "schema");
}

#[test]
fn what_one_model_refuses_is_still_asked_of_another() {
    let provider = Provider::start(Vertex).with(|setup| {
        setup.forbids_structured_outputs = true;
        setup.models.push("claude-opus-5".into());
    });
    provider.model.finds(off_by_one());
    let laptop = shop_with("verification: {model: vertex/claude-opus-5}");
    let result = expect_bug_found(
        provider
            .review(&laptop)
            .env("FS_REVIEW_ALLOWED_MODELS", "vertex/claude-opus-5"),
    );

    assert_eq!(
        provider.model.calls_at(Stage::Verification)[0].model(),
        "claude-opus-5"
    );
    assert_eq!(stages_without_schema(&provider, "claude-opus-5"), []);
    assert_eq!(notes_about(&result, "claude-opus-5"), [""; 0]);
}

#[rstest]
#[case::vertex_by_default(Vertex, "vertex/claude-sonnet-5", None)]
#[case::bedrock(Bedrock, "bedrock/us.anthropic.claude-opus-5", Some("claude-opus-4-7"))]
#[case::an_older_claude(
    Anthropic,
    "anthropic/claude-sonnet-5",
    Some("claude-sonnet-4-20250514")
)]
#[case::an_older_gpt(Azure, "azure/reviewer", Some("gpt-4-turbo"))]
#[case::only_beside_tools(Gemini, "gemini/gemini-3-house", Some("gemini-2.5-pro"))]
#[case::only_beside_tools_in_chat_form(
    GeminiCompatible,
    "openai-compatible/gemini-3-house",
    Some("gemini-2.5-pro")
)]
fn when_schemas_are_refused_the_tools_stay_and_doctor_says_so(
    #[case] service: Service,
    #[case] id: &str,
    #[case] alias_of: Option<&'static str>,
) {
    let provider = Provider::serving(service, id).with(|setup| {
        setup.forbids_structured_outputs = true;
        setup.alias_of = alias_of;
    });
    let result = expect_whole_review(&provider);
    expect_in(&notes_about(&result, id).concat(), "schema");

    provider.model.recovers();
    answers_doctor(&provider.model);
    let doctor = shop()
        .job(&["doctor"])
        .envs(provider.env())
        .succeeds()
        .said();
    assert!(
        doctor
            .lines()
            .any(|line| line.contains(id) && line.contains("schema")),
        "{doctor}"
    );
}

#[test]
fn vertex_gets_schemas_where_the_project_allows_it() {
    let provider = Provider::start(Vertex);
    let result = expect_whole_review(&provider);

    assert_eq!(stages_without_schema(&provider, "claude-sonnet-5"), []);
    assert_eq!(notes_about(&result, "claude-sonnet-5"), [""; 0]);
}

#[rstest]
#[case(Groq, "openai-compatible/llama-3.3-70b-versatile")]
#[case(Groq, "openai/openai/gpt-oss-120b")]
#[case(DeepSeek, "openai-compatible/deepseek-reasoner")]
#[case(Vllm, "openai/Qwen/Qwen3-32B")]
fn an_open_model_keeps_its_tools_and_answers_triage(#[case] service: Service, #[case] id: &str) {
    let provider = Provider::serving(service, id);
    needs_a_tool_to_find_the_bug(&provider.model);
    expect_bug_found(provider.review(shop().commits(&[LOGIN])));

    assert_eq!(provider.model.calls_at(Stage::Triage).len(), 1);
}

#[rstest]
fn a_model_without_tools_gets_the_schema_and_the_review_says_so(
    #[values(Ollama, LlamaCpp, Vllm)] service: Service,
) {
    let provider = Provider::start(service).with(|setup| setup.lacks_tools = true);
    provider.model.finds(off_by_one());
    let result = expect_bug_found(provider.review(&shop()));

    assert!(provider.answered().iter().all(|it| it.had_schema));
    expect_in(
        &notes_about(&result, provider.model.calls()[0].model()).concat(),
        "tools",
    );
}

#[test]
fn one_failed_tool_call_does_not_disable_tools() {
    let provider = Provider::start(Groq);
    // Source: groq/groq-typescript#28, with the wording for arguments that do not fit.
    let message = "tool call validation failed: parameters for tool read_file did not match schema";
    let error = json!({ "error": { "message": message, "type": "invalid_request_error", "code": "tool_use_failed" } });
    provider
        .model
        .server
        .inject(Fault::on("POST", Upset::Answer(Response::json(400, error))));
    needs_a_tool_to_find_the_bug(&provider.model);

    expect_bug_found(provider.review(&shop_with_one_reader()));
}
