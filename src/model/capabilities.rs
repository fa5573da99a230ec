//! The features of each provider and model.
//!
//! Requests are built from `Capabilities::of`, adjusted by the quirks learned from rejected requests.

use std::collections::BTreeSet;

use super::{ModelId, Provider, family::Family};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub api: Api,
    pub schemas: Schemas,
    pub has_tools: bool,
    pub caching: Caching,
    pub result_mark: ResultMark,
    pub effort: EffortField,
    /// The name of the answer's length limit in chat completions.
    pub limit_field: &'static str,
    /// The highest length limit that the model accepts.
    pub longest_answer: u32,
    /// Whether reasoning is sent back with tool calls in chat completions.
    pub echoes_reasoning: bool,
    pub truncation_check: TruncationCheck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Anthropic's Messages, also on Bedrock and Vertex.
    Messages,
    /// OpenAI's chat completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Gemini's `generateContent`.
    Gemini,
    /// Ollama's `/api/chat`.
    Ollama,
}

/// When the provider is asked to enforce the answer's schema. Otherwise the schema is written in the prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Schemas {
    Never,
    /// Only in requests without tools. With both, the server rejects the request or the model cannot call a tool.
    WithoutTools,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// The server caches by itself, or not at all.
    Automatic,
    /// `prompt_cache_key` routes requests with the same prefix to the same cache.
    Key,
    /// The key, and a `prompt_cache_breakpoint` at the end of the shared prefix.
    Breakpoint,
    /// Only what ends in a `cache_control` mark is cached. A change of `tool_choice` discards the cached messages.
    Marks,
}

/// Where a gateway expects the cache mark of a tool result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultMark {
    /// On its text, as OpenRouter does.
    Text,
    /// On the message, as LiteLLM does. It would forward a mark on the text to a position that Claude may reject.
    Message,
}

/// How the server's token count is used to detect a truncated prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TruncationCheck {
    /// The provider refuses a prompt that is too long.
    Off,
    /// Only the clearest signs count, since gateways differ in what they count.
    Lenient,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// The provider's default address.
    Default,
    /// A base URL from the operator. It may lead to a gateway or a local server.
    Custom,
}

/// How the reasoning effort is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EffortField {
    Absent,
    Level,
    /// As a number of tokens to think for.
    Tokens,
}

/// A difference from the expected capabilities, learned from a server's response.
///
/// It applies to one model until the review ends. Quirks are applied in the order of the variants, so a later one wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    NoTools,
    /// The schema with this digest was rejected.
    NoSchema(String),
    NoSchemaWithTools,
    NoEffort,
    NoCacheFields,
    NoMarkOnResultText,
    NoReasoningEcho,
    MaxCompletionTokens,
    /// A higher length limit was refused.
    AnswerLimit(u32),
    NeedsResponses,
    /// The server is Ollama, whose own API can set the window.
    IsOllama,
    /// A proxy passes on chat completions, but not Responses or Ollama's own API.
    OnlyChat,
}

pub type Quirks = BTreeSet<Quirk>;

impl Capabilities {
    /// Returns the expected capabilities of a model.
    pub fn of(id: &ModelId, address: Address) -> Self {
        use Family::{Claude, Gemini, Gpt, Other};
        use Provider::{Anthropic, Azure, Bedrock, Compatible, Ollama, OpenAi, Vertex};

        let provider = id.provider;
        let family = match provider {
            Ollama => Other,
            _ => Family::of(&id.name),
        };
        let api = match (provider, family) {
            (Anthropic | Bedrock | Vertex, _) => Api::Messages,
            (Provider::Gemini, _) => Api::Gemini,
            (Ollama, _) => Api::Ollama,
            // Recent GPT models take tools only through Responses, which gateways often lack.
            (OpenAi, _) if address == Address::Default => Api::Responses,
            (Azure, Gpt(version)) if version >= (5, 4) => Api::Responses,
            (OpenAi | Azure | Compatible, _) => Api::Chat,
        };
        let schemas = match (api, family) {
            (_, Claude(version)) if version < (4, 5) => Schemas::Never,
            // A gateway may enforce the schema with a forced tool call, which prevents calls to our tools.
            (Api::Chat, Claude(_)) => Schemas::WithoutTools,
            (_, Gemini(version)) if version < (3, 0) => Schemas::WithoutTools,
            (Api::Ollama, _) => Schemas::WithoutTools,
            (Api::Chat, Other) if provider != Azure => Schemas::WithoutTools,
            _ => Schemas::Always,
        };
        let caching = match (api, family) {
            (Api::Messages, _) | (Api::Chat, Claude(_)) => Caching::Marks,
            (Api::Chat | Api::Responses, Gpt(version)) if version >= (5, 6) => Caching::Breakpoint,
            (Api::Chat | Api::Responses, Gpt(_)) => Caching::Key,
            _ if provider == Azure || provider == OpenAi && address == Address::Default => {
                Caching::Key
            }
            _ => Caching::Automatic,
        };
        // OpenRouter's model names start with the vendor.
        let result_mark = match id.name.starts_with("anthropic/") {
            true => ResultMark::Text,
            false => ResultMark::Message,
        };
        let effort = match (api, family) {
            (_, Claude(version)) if version < (3, 7) => EffortField::Absent,
            (_, Gpt(version)) if version < (5, 0) => EffortField::Absent,
            (_, Gemini(version)) if version < (2, 5) => EffortField::Absent,
            (Api::Messages, Claude(version)) if version < (4, 6) => EffortField::Tokens,
            (Api::Gemini, Gemini(version)) if version < (3, 0) => EffortField::Tokens,
            _ => EffortField::Level,
        };
        let limit_field = match (provider, family) {
            (OpenAi | Azure, _) => "max_completion_tokens",
            (_, Gpt(version)) if version >= (5, 0) => "max_completion_tokens",
            _ => "max_tokens",
        };
        let truncation_check = match (provider, family) {
            (Ollama, _) => TruncationCheck::Full,
            (Anthropic | OpenAi | Compatible, _) if address == Address::Default => {
                TruncationCheck::Off
            }
            (Anthropic | OpenAi | Compatible, Other) => TruncationCheck::Full,
            // A local model may be served under a hosted one's name.
            (Anthropic | OpenAi | Compatible, _) => TruncationCheck::Lenient,
            (Provider::Gemini | Azure | Bedrock | Vertex, _) => TruncationCheck::Off,
        };
        let longest_answer = match family {
            Claude(version) if version < (3, 7) => 8192,
            Claude(version) if version < (4, 5) => 32_000,
            Gemini(version) if version < (2, 5) => 8192,
            _ => u32::MAX,
        };
        Self {
            api,
            schemas,
            has_tools: true,
            caching,
            result_mark,
            effort,
            limit_field,
            longest_answer,
            echoes_reasoning: true,
            truncation_check,
        }
    }

    /// Applies the learned quirks, for a question whose schema has this digest.
    pub fn with(mut self, quirks: &Quirks, schema: &str) -> Self {
        for quirk in quirks {
            match quirk {
                Quirk::NoTools => self.has_tools = false,
                Quirk::NoSchema(refused) if refused == schema => self.schemas = Schemas::Never,
                Quirk::NoSchemaWithTools => self.schemas = self.schemas.min(Schemas::WithoutTools),
                Quirk::NoEffort => self.effort = EffortField::Absent,
                Quirk::NoCacheFields => self.caching = Caching::Automatic,
                Quirk::NoMarkOnResultText => self.result_mark = ResultMark::Message,
                Quirk::NoReasoningEcho => self.echoes_reasoning = false,
                Quirk::MaxCompletionTokens => self.limit_field = "max_completion_tokens",
                Quirk::AnswerLimit(tokens) => {
                    self.longest_answer = self.longest_answer.min(*tokens)
                }
                Quirk::NeedsResponses => self.api = Api::Responses,
                Quirk::IsOllama => {
                    self.api = Api::Ollama;
                    self.schemas = self.schemas.min(Schemas::WithoutTools);
                    self.truncation_check = TruncationCheck::Full;
                }
                Quirk::OnlyChat => self.api = Api::Chat,
                Quirk::NoSchema(_) => {}
            }
        }
        self
    }
}
