//! What every stage of one review works with, and the one way in which they ask a model.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures::{StreamExt, stream};
use itertools::Itertools;
use minijinja::context;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    batch::{Batch, Piece, pack, pieces},
    blocking,
    builder::{Audience, PromptBuilder},
    templates::render,
    tools::Tools,
};
use crate::{
    change::FileChange,
    context::Context,
    git::Tree,
    model::{Ask, Models, lock},
    record::{Gap, GapKind, Stage},
    review::code::ReviewedCode,
};

/// A model that has no room for a diff this small has none for any other.
const HOPELESS_CHARS: usize = 1000;

pub struct Session<'a> {
    pub models: &'a Models,
    pub code: Arc<ReviewedCode>,
    pub context: Arc<Context>,
    pub prompts: PromptBuilder<'a>,
    pub source: &'a [&'a FileChange],
    /// By path, a description of the lines that are new since the last review.
    pub new_lines: BTreeMap<String, String>,
    pub other_repos: &'a [(String, Tree)],
    pub log: Log<'a>,
}

/// Counts model calls. The total grows as each stage starts.
#[derive(Clone, Debug)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
    pub doing: String,
}

pub struct Log<'a> {
    progress: &'a (dyn Fn(Progress) + Sync),
    started: AtomicUsize,
    done: AtomicUsize,
    notes: Mutex<BTreeSet<String>>,
    /// The merged pull requests whose dismissals were in a prompt.
    dismissals_from: Mutex<BTreeSet<u64>>,
}

#[derive(Clone)]
pub struct Failure {
    pub gap: Gap,
    pub overflow: bool,
}

/// A batch, and what a model made of it.
pub type Answered<T> = (Batch, Result<T, Failure>);

impl From<Gap> for Failure {
    fn from(gap: Gap) -> Self {
        Self {
            gap,
            overflow: false,
        }
    }
}

impl Failure {
    /// What went wrong, without the advice.
    pub fn cause(&self) -> &str {
        self.gap.message.lines().next().unwrap_or_default()
    }
}

impl<'a> Log<'a> {
    pub fn new(progress: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self {
            progress,
            started: AtomicUsize::new(0),
            done: AtomicUsize::new(0),
            notes: Mutex::default(),
            dismissals_from: Mutex::default(),
        }
    }

    pub fn note(&self, note: String) {
        lock(&self.notes).insert(note);
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = lock(&self.notes).iter().cloned().collect_vec();
        let pulls = lock(&self.dismissals_from);
        if !pulls.is_empty() {
            let plural = if pulls.len() == 1 { "" } else { "s" };
            notes.push(format!(
                "The model was shown what teammates dismissed in merged pull request{plural} {}.",
                pulls.iter().join(", ")
            ));
        }
        notes
    }

    fn count(&self, counter: &AtomicUsize, ask: &Ask) {
        counter.fetch_add(1, Relaxed);
        let doing = match ask.stage {
            Stage::Agent => format!("reading: {}", ask.name),
            Stage::Verification => "verifying findings".to_owned(),
            stage => stage.to_string(),
        };
        (self.progress)(Progress {
            done: self.done.load(Relaxed),
            total: self.started.load(Relaxed),
            doing,
        });
    }
}

impl Session<'_> {
    /// Asks a model, in the language of the settings.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(&self, ask: Ask<'_>) -> Result<T, Failure> {
        let system = &self.with_language(ask.system)?;
        let ask = Ask { system, ..ask };
        self.log.count(&self.log.started, &ask);
        let answer = self.models.ask(ask).await;
        self.log.count(&self.log.done, &ask);
        answer.map_err(|error| Failure {
            gap: error.gap(),
            overflow: error.is_overflow(),
        })
    }

    fn with_language(&self, system: &str) -> Result<String, Gap> {
        let Some(language) = &self.prompts.rules.settings.language else {
            return Ok(system.to_owned());
        };
        let request = render("language.md", context! { language => language.trim() })?;
        Ok(format!("{system}\n\n{request}"))
    }

    pub fn tools(&self, may_leave: bool) -> Option<Tools> {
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
            may_leave,
        })
    }

    pub async fn pieces(&self, files: &[&FileChange]) -> Vec<Piece> {
        let (change, context) = (self.code.change.clone(), self.context.clone());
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

    pub fn shared(&self, audience: Audience, batch: &Batch) -> Result<String, Gap> {
        let diff = if audience == Audience::Scorer {
            batch.numbered_text()
        } else {
            batch.text()
        };
        let shared = self
            .prompts
            .shared(audience, &batch.paths(), &diff, batch.limit)?;
        if shared.rules_cut && audience == Audience::Agent {
            self.log.note(
                "Some of the repository's rules, guidance and skills did not fit beside the diff."
                    .to_owned(),
            );
        }
        lock(&self.log.dismissals_from).extend(shared.dismissals_from);
        Ok(shared.text)
    }

    /// A question holds its prompt from its start, so no more are started than the model takes at once.
    pub async fn few_at_once<T>(&self, questions: Vec<impl Future<Output = T>>) -> Vec<T> {
        let numbered = questions
            .into_iter()
            .enumerate()
            .map(|(at, question)| async move { (at, question.await) });
        let answers: Vec<_> = stream::iter(numbered)
            .buffer_unordered(self.models.concurrency())
            .collect()
            .await;
        answers
            .into_iter()
            .sorted_by_key(|(at, _)| *at)
            .map(|(_, answer)| answer)
            .collect()
    }

    /// Asks about every piece, in batches that fit the model. Each piece comes back once, answered or failed.
    pub async fn in_batches<T, Asking: Future<Output = Result<T, Failure>>>(
        &self,
        pieces: Vec<Piece>,
        ask: impl Fn(Batch) -> Asking,
    ) -> Vec<Answered<T>> {
        let packed = pack(pieces, self.models.batch_chars());
        let answered = self
            .few_at_once(
                packed
                    .batches
                    .into_iter()
                    .map(|batch| halving(batch, &ask))
                    .collect(),
            )
            .await;
        let too_long = packed.too_long.into_iter().map(|piece| {
            let message = format!(
                "{} has a line too long for the model to read\nhelp: ignore the file, or use a model with a larger window",
                piece.path
            );
            (Batch { pieces: vec![piece], limit: 0 }, Err(Gap::new(GapKind::Limit, message).into()))
        });
        answered.into_iter().flatten().chain(too_long).collect()
    }
}

/// Halves are asked about in turn, so that a model which refuses everything is found out in a few calls.
async fn halving<T, Asking: Future<Output = Result<T, Failure>>>(
    batch: Batch,
    ask: &impl Fn(Batch) -> Asking,
) -> Vec<Answered<T>> {
    let (mut waiting, mut answered) = (vec![batch], Vec::new());
    while let Some(batch) = waiting.pop() {
        let answer = ask(batch.clone()).await;
        if let Some(failure) = answer.as_ref().err().filter(|failure| failure.overflow) {
            if let Some([first, second]) = batch.halves() {
                waiting.extend([second, first]);
                continue;
            }
            if batch.size() < HOPELESS_CHARS {
                answered.extend(waiting.drain(..).map(|batch| (batch, Err(failure.clone()))));
            }
        }
        answered.push((batch, answer));
    }
    answered
}
