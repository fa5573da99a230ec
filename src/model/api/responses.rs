//! OpenAI's Responses API, also on Azure. Nothing is stored at the provider.

use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use super::{
    Post, Target,
    chat::{cache_key, opening},
    parts::{
        arguments, correction, items, join_path, message, of_type, openai_usage, system_message,
        text, tools,
    },
};
use crate::model::{
    capabilities::EffortField,
    exchange::{Reply, Request, Stop, ToolCall, Turn},
};

pub fn post(target: &Target<'_>, request: &Request<'_>) -> Post {
    let (base, model) =
        without_deployment(target.base).unwrap_or((target.base.clone(), &target.id.name));
    let format = request.schema.map(|schema| {
        json!({ "format": { "type": "json_schema", "name": request.stage, "strict": true, "schema": schema } })
    });
    let tools = tools(request, |tool| {
        json!({
            "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters,
            "strict": false,
        })
    });
    let reasons = target.capabilities.effort != EffortField::Absent;
    let body = json!({
        "model": model,
        "store": false,
        "include": reasons.then_some(["reasoning.encrypted_content"]),
        "input": input(target, request),
        "max_output_tokens": target.answer_tokens,
        "tools": tools,
        "tool_choice": request.forbids_tools().then_some("none"),
        "text": format,
        "reasoning": target.effort_as(EffortField::Level).map(|effort| json!({ "effort": effort })),
        "prompt_cache_key": cache_key(target, request),
    });
    Post {
        url: join_path(&base, &["responses"]),
        headers: &[],
        body,
    }
}

/// Splits an Azure deployment URL into the root of the `v1` API and the deployment's name.
///
/// Azure does not serve Responses under a deployment, or in the older API versions that such a URL often has.
fn without_deployment(base: &Url) -> Option<(Url, &str)> {
    let (root, name) = base.path().split_once("/openai/deployments/")?;
    let mut url = base.clone();
    url.set_path(&format!("{root}/openai/v1"));
    url.set_query(None);
    Some((url, name.trim_end_matches('/')))
}

fn input(target: &Target<'_>, request: &Request<'_>) -> Vec<Value> {
    let mut input = Vec::from_iter(system_message(request));
    input.push(message("user", opening(target, request, "input_text")));
    for turn in request.turns {
        match turn {
            Turn::Tools {
                model_output,
                results,
            } => {
                input.extend(items(model_output).cloned());
                input.extend(results.iter().map(
                    |result| json!({ "type": "function_call_output", "call_id": result.id, "output": result.text }),
                ));
            }
            Turn::Correction {
                model_output,
                request,
            } => input.extend(correction(model_output, request)),
        }
    }
    input
}

pub fn reply(body: &Value) -> Option<Reply> {
    let output = body.get("output").filter(|output| output.is_array())?;
    let refusal = of_type(output, "message")
        .find_map(|message| of_type(&message["content"], "refusal").next());
    let stop = match (
        refusal,
        text(&body["status"]),
        text(&body["incomplete_details"]["reason"]),
    ) {
        (Some(refusal), ..) => Stop::Refusal(text(&refusal["refusal"]).into()),
        (None, "" | "completed", _) => Stop::Finished,
        (None, "incomplete", "" | "max_output_tokens") => Stop::Length,
        (None, "incomplete", reason) | (None, reason, _) => Stop::Refusal(reason.into()),
    };
    let tool_calls = of_type(output, "function_call").map(|call| ToolCall {
        id: text(&call["call_id"]).into(),
        name: text(&call["name"]).into(),
        arguments: arguments(&call["arguments"]),
    });
    let usage = &body["usage"];
    Some(Reply {
        model_output: output.clone(),
        text: answer(output),
        tool_calls: tool_calls.collect(),
        stop,
        counts: Some(openai_usage(
            &usage["input_tokens"],
            &usage["input_tokens_details"],
            &usage["output_tokens"],
        )),
        ..Reply::default()
    })
}

/// Returns the text of the final answer. Messages in other phases are commentary, even if they match the schema.
fn answer(output: &Value) -> String {
    let in_phase = |phase: Value| {
        let messages = of_type(output, "message").filter(move |message| message["phase"] == phase);
        messages.map(|message| {
            let parts = of_type(&message["content"], "output_text");
            parts.map(|part| text(&part["text"])).collect::<String>()
        })
    };
    match in_phase("final_answer".into()).dedup().at_most_one() {
        Ok(Some(answer)) => answer,
        Ok(None) => in_phase(Value::Null).last().unwrap_or_default(),
        // Conflicting answers count as no answer, so the model is asked again.
        Err(_) => String::new(),
    }
}
