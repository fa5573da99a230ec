//! The data that the stages of one review share, and the methods through which they all call a model.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, stream};
use itertools::Itertools;
use minijinja::context;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    batch::{Batch, Piece, pack, pieces},
    blocking,
    builder::{Audience, PromptBuilder},
    log::Log,
    templates::render,
    tools::{ToolScope, Tools},
};
use crate::{
    change::FileChange,
    context::Context,
    findings::Finding,
    git::Tree,
    model::{Ask, Models},
    record::{Gap, GapKind},
    review::{ReviewRequest, code::ReviewedCode, gather::Gathered},
};

/// If a model rejects a diff smaller than this as too long, the rest of the batch is not tried.
const GIVE_UP_BYTES: usize = 1000;

/// What a stage needs to call a model. A review without a model has no session.
pub struct Session<'a> {
    pub models: &'a Models,
    pub code: Arc<ReviewedCode>,
    pub context: Arc<Context>,
    pub prompts: PromptBuilder<'a>,
    /// The changed files that are source code.
    pub source: Vec<&'a FileChange>,
    /// For each path, a description of the lines that are new since the last review.
    pub new_lines: BTreeMap<String, String>,
    pub other_repos: &'a [(String, Tree)],
    pub log: Log<'a>,
}

/// A model call that failed.
#[derive(Clone)]
pub struct Failure {
    pub gap: Gap,
    /// Whether the prompt was too long for the model. A shorter one may succeed.
    pub is_too_long: bool,
}

/// A batch, and the model's answer about it or the failure.
pub type Answered<T> = (Batch, Result<T, Failure>);

impl From<Gap> for Failure {
    fn from(gap: Gap) -> Self {
        Self {
            gap,
            is_too_long: false,
        }
    }
}

impl Failure {
    /// Returns the first line of the message, which says what went wrong.
    pub fn cause(&self) -> &str {
        self.gap.message.lines().next().unwrap_or_default()
    }
}

impl<'a> Session<'a> {
    /// Creates a session whose prompts show the whole change. `known` holds the findings of earlier reviews.
    pub fn new(
        request: &ReviewRequest<'a>,
        gathered: &'a Gathered,
        models: &'a Models,
        code: Arc<ReviewedCode>,
        known: &'a [Finding],
    ) -> Self {
        let target = request.target;
        Self {
            models,
            code,
            context: gathered.context.clone(),
            prompts: PromptBuilder {
                change: &target.change,
                context: &gathered.context,
                rules: &target.rules,
                mode: request.mode,
                known,
                push: None,
            },
            source: target.selection.source(&target.change),
            new_lines: BTreeMap::new(),
            other_repos: &gathered.other_repos,
            log: Log::new(request.progress),
        }
    }

    /// Returns the model that the settings name for triage. `None` selects the default.
    pub fn triage_model(&self) -> Option<&'a str> {
        self.prompts.rules.settings.triage.model.as_deref()
    }

    /// Returns the model that the settings name for verification. `None` selects the default.
    pub fn verification_model(&self) -> Option<&'a str> {
        self.prompts.rules.settings.verification.model.as_deref()
    }

    /// Calls a model, and asks it to answer in the language that the settings name.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(&self, ask: Ask<'_>) -> Result<T, Failure> {
        let system = &self.with_language(ask.system)?;
        let ask = Ask { system, ..ask };
        self.log.call_started(&ask);
        let answer = self.models.ask(ask).await;
        self.log.call_ended(&ask);
        answer.map_err(|error| Failure {
            gap: error.gap(),
            is_too_long: error.is_overflow(),
        })
    }

    fn with_language(&self, system: &str) -> Result<String, Gap> {
        let Some(language) = &self.prompts.rules.settings.language else {
            return Ok(system.to_owned());
        };
        let request = render("language.md", context! { language => language.trim() })?;
        Ok(format!("{system}\n\n{request}"))
    }

    /// Returns the tools for a call, or `None` if the review is blind or there is no repository.
    pub fn tools(&self, scope: ToolScope) -> Option<Tools> {
        let head = self
            .code
            .change
            .head
            .clone()
            .filter(|_| !self.prompts.is_blind())?;
        Some(Tools {
            head,
            base: self.code.change.base.clone(),
            other_repos: self.other_repos.to_vec(),
            scope,
        })
    }

    /// Returns the diff of these files, in pieces that each fit in a batch.
    pub async fn pieces(&self, files: &[&FileChange]) -> Vec<Piece> {
        let change = self.code.change.clone();
        let context = self.context.clone();
        let paths = files.iter().map(|file| file.path.clone()).collect_vec();
        let limit = self.models.batch_chars();
        blocking(move || {
            paths
                .iter()
                .filter_map(|path| change.file(path))
                .flat_map(|file| pieces(&context, file))
                .flat_map(|piece| piece.split_for(limit))
                .collect()
        })
        .await
    }

    /// Builds the shared part of the prompt for a batch, and notes if rules were left out.
    pub fn shared(&self, audience: Audience, batch: &Batch) -> Result<String, Gap> {
        let diff = if audience == Audience::Scoring {
            batch.numbered_text()
        } else {
            batch.text()
        };
        let shared = self
            .prompts
            .shared(audience, &batch.paths(), &diff, batch.limit)?;
        if shared.rules_truncated && audience == Audience::Agent {
            self.log.note(
                "Some of the repository's rules, guidance and skills did not fit beside the diff."
                    .to_owned(),
            );
        }
        self.log.note_dismissals_from(shared.dismissals_from);
        Ok(shared.text)
    }

    /// Runs model calls, at most as many at a time as the model allows. The results are in the order of `calls`.
    ///
    /// A call builds its prompt as soon as it starts, so starting all at once would use much more memory.
    pub async fn run_concurrently<T>(&self, calls: Vec<impl Future<Output = T>>) -> Vec<T> {
        let numbered = calls
            .into_iter()
            .enumerate()
            .map(|(index, call)| async move { (index, call.await) });
        let answers: Vec<_> = stream::iter(numbered)
            .buffer_unordered(self.models.concurrency())
            .collect()
            .await;
        answers
            .into_iter()
            .sorted_by_key(|(index, _)| *index)
            .map(|(_, answer)| answer)
            .collect()
    }

    /// Packs the pieces into batches and calls `ask` for each.
    ///
    /// Every line is in exactly one of the returned batches, with an answer or a failure.
    pub async fn in_batches<T, Call: Future<Output = Result<T, Failure>>>(
        &self,
        pieces: Vec<Piece>,
        ask: impl Fn(Batch) -> Call,
    ) -> Vec<Answered<T>> {
        let packed = pack(pieces, self.models.batch_chars());
        let calls = packed
            .batches
            .into_iter()
            .map(|batch| ask_with_splitting(batch, &ask));
        let answered = self.run_concurrently(calls.collect()).await;
        let too_long = packed.too_long.into_iter().map(line_too_long);
        answered.into_iter().flatten().chain(too_long).collect()
    }
}

/// Returns the failure for a line that fits in no batch.
fn line_too_long<T>(piece: Piece) -> Answered<T> {
    let message = format!(
        "{} has a line too long for the model to read\n\
         help: ignore the file, or use a model with a larger window",
        piece.path
    );
    let batch = Batch {
        pieces: vec![piece],
        limit: 0,
    };
    (batch, Err(Gap::new(GapKind::Limit, message).into()))
}

/// Calls `ask` for a batch. If the prompt is too long, it splits the batch in half and tries each half.
///
/// The halves are tried one after the other, so that a model that rejects everything costs only a few calls.
async fn ask_with_splitting<T, Call: Future<Output = Result<T, Failure>>>(
    batch: Batch,
    ask: &impl Fn(Batch) -> Call,
) -> Vec<Answered<T>> {
    let mut waiting = vec![batch];
    let mut answered = Vec::new();
    while let Some(batch) = waiting.pop() {
        let answer = ask(batch.clone()).await;
        if let Some(failure) = answer.as_ref().err().filter(|failure| failure.is_too_long) {
            if let Some([first, second]) = batch.halves() {
                waiting.extend([second, first]);
                continue;
            }
            if batch.size() < GIVE_UP_BYTES {
                answered.extend(waiting.drain(..).map(|batch| (batch, Err(failure.clone()))));
            }
        }
        answered.push((batch, answer));
    }
    answered
}
