//! A prompt cache. A prefix is written at each cache mark, and can be read once the answer to that request has begun.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::{Value, json};

use super::{
    backend::{ModelRequest, tokens},
    version,
};

/// How a model caches one request. By default it caches nothing.
#[derive(Default)]
pub struct Caching {
    /// The length in tokens below which a prefix is silently not cached.
    minimum: usize,
    /// How many blocks before a mark are searched for an entry.
    lookback: usize,
    /// The settings whose change invalidates the messages, but not the tools and the system prompt.
    message_settings: Value,
}

impl Caching {
    /// Source: Anthropic's "Prompt caching", under "Cache limitations" and "What invalidates the cache".
    pub fn of_claude(model: &str, tool_choice: &str, thinking: Value) -> Self {
        let minimum = match version(model) {
            (5, 5..) => 512,
            _ if model.contains("sonnet") => 1024,
            (5.., _) => 512,
            (4, 8) => 1024,
            (4, 7) => 2048,
            _ => 4096,
        };
        Self {
            minimum,
            lookback: 20,
            message_settings: json!([tool_choice, thinking]),
        }
    }

    /// Source: `prompt_cache_options` in openai-python's `response_create_params.py`.
    pub fn of_gpt(effort: &Value) -> Self {
        Self {
            minimum: 1024,
            lookback: usize::MAX,
            message_settings: effort.clone(),
        }
    }
}

#[derive(Default)]
pub struct Cache {
    entries: HashSet<u64>,
}

/// What a request reads from the cache and will write to it, in tokens.
pub struct Lookup {
    pub read: usize,
    pub written: usize,
    entries: Vec<u64>,
}

/// Everything up to the end of one block.
struct Prefix {
    digest: u64,
    tokens: usize,
}

impl Cache {
    pub fn look_up(&self, ask: &ModelRequest) -> Lookup {
        let prefixes = prefixes(ask);
        let marks = (0..prefixes.len())
            .filter(|index| ask.blocks[*index].is_marked)
            .filter(|index| prefixes[*index].tokens >= ask.caching.minimum);
        let searched = marks
            .clone()
            .flat_map(|mark| prefixes[..=mark].iter().rev().take(ask.caching.lookback));
        let found = searched.filter(|prefix| self.entries.contains(&prefix.digest));
        let read = found.map(|prefix| prefix.tokens).max().unwrap_or(0);
        let longest = marks
            .clone()
            .map(|mark| prefixes[mark].tokens)
            .max()
            .unwrap_or(0);
        Lookup {
            read,
            written: longest - read,
            entries: marks.map(|mark| prefixes[mark].digest).collect(),
        }
    }

    pub fn write(&mut self, lookup: Lookup) {
        self.entries.extend(lookup.entries);
    }
}

/// Lists the prefix of each block. The model, the tools and the schema come before them all.
fn prefixes(ask: &ModelRequest) -> Vec<Prefix> {
    let mut hasher = DefaultHasher::new();
    json!([ask.model, ask.tools, ask.schema])
        .to_string()
        .hash(&mut hasher);
    let mut length = ask.tool_tokens();
    let mut prefixes = Vec::new();
    for block in &ask.blocks {
        if block.role != "system" {
            ask.caching.message_settings.to_string().hash(&mut hasher);
        }
        (&block.role, &block.text).hash(&mut hasher);
        length += tokens(&block.text);
        prefixes.push(Prefix {
            digest: hasher.finish(),
            tokens: length,
        });
    }
    prefixes
}
