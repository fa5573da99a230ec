//! Records and plays back answers. Each question has one file, named after its digest.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ModelError, ModelId, budget::Meter, error::detail, question::Question};
use crate::{record::Call, save, text};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    /// Null if the prompt was too long. That is recorded so that playback splits the prompt in the same way.
    answer: Option<Value>,
    calls: Vec<Call>,
}

fn file(folder: &Path, model: &ModelId, question: &Question<'_>) -> PathBuf {
    folder.join(format!(
        "{}-{}.json",
        question.stage,
        question.digest(&model.to_string())
    ))
}

pub fn record(
    folder: &Path,
    model: &ModelId,
    question: &Question<'_>,
    outcome: &Result<Value, ModelError>,
) -> Result<(), ModelError> {
    if outcome.as_ref().is_err_and(|error| !error.is_overflow()) {
        return Ok(());
    }
    let entry = Entry {
        version: VERSION,
        answer: outcome.as_ref().ok().cloned(),
        calls: question.calls(),
    };
    let file = file(folder, model, question);
    save::as_json(&file, &entry).map_err(|error| {
        unusable(
            &file,
            &error.to_string(),
            "name a folder that can be written",
        )
    })
}

pub fn play(
    folder: &Path,
    model: &ModelId,
    question: &Question<'_>,
    meter: &Meter,
) -> Result<Value, ModelError> {
    let file = file(folder, model, question);
    let stale = |why: &str| {
        unusable(
            &file,
            why,
            "record again: a changed prompt, model or change needs new answers",
        )
    };
    let bytes = fs::read(&file).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => stale("this question was never recorded"),
        _ => stale(&error.to_string()),
    })?;
    let entry: Entry =
        serde_json::from_str(&text::decode(&bytes)).map_err(|error| stale(&error.to_string()))?;
    if entry.version != VERSION {
        return Err(stale(&format!(
            "it has version {}, not {VERSION}",
            entry.version
        )));
    }
    meter.replay(entry.calls);
    let answer = entry.answer.ok_or_else(|| ModelError::Overflow {
        model: model.to_string(),
        detail: "as recorded".into(),
    })?;
    question
        .shape
        .read(&answer.to_string())
        .map_err(|problem| stale(&problem))
}

fn unusable(file: &Path, why: &str, help: &'static str) -> ModelError {
    ModelError::Recording {
        file: file.display().to_string(),
        detail: detail(why),
        help,
    }
}
