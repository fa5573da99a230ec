//! Explains why a review is incomplete, and who can fix that.
//!
//! A [`Gap`] is stored and read by later jobs, and has only a kind and a message. Where the kind is not specific
//! enough, this module matches words in the message. If you reword one of those errors, update the words here.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    record::{Gap, GapKind, INVALID_SETTINGS},
    text::pattern,
};

/// The cause of a gap, and what to do about it.
pub struct Problem {
    /// The cause, as words that can follow "because".
    pub cause: String,
    pub remedy: Remedy,
}

/// The action that removes a problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// Try again later, because a service is down or was too slow.
    RetryLater,
    /// Fix the operator's configuration, such as the model or its key.
    FixSetup,
    /// Fix the repository's settings.
    FixSettings,
    /// Grant a new budget with `/fs-review`.
    NewBudget,
    /// Ask for a review past the daily limit.
    OneMoreReview,
    /// Split or ignore a file that is too large.
    SplitChange,
    /// Try again. The change itself may be the cause.
    Retry,
}

/// Words in the message of a `ModelError`, with the cause and the remedy that they indicate. The first match wins.
#[rustfmt::skip]
const MODEL_ERRORS: [(&str, &str, Remedy); 12] = [
    (" has no known price", "the model's price is not set", Remedy::FixSetup),
    (" refused the API key", "the model's API key was refused", Remedy::FixSetup),
    (" is out of credit", "the model's account is out of credit or quota", Remedy::FixSetup),
    (" until its rate limit ends", "the model is rate-limited", Remedy::RetryLater),
    (" is unavailable", "the model is unavailable", Remedy::RetryLater),
    (" did not answer within", "the model did not answer in time", Remedy::RetryLater),
    ("the prompt is too long for", "the model's context window is too small", Remedy::FixSetup),
    (" was cut off at its length limit", "the model's answer was cut off", Remedy::FixSetup),
    (" refused to answer", "the model refused to answer", Remedy::Retry),
    (" gave no usable answer", "the model gave no usable answer", Remedy::Retry),
    (" rejected the ", "the model rejected the request", Remedy::FixSetup),
    ("cannot reach ", "the model cannot be reached", Remedy::RetryLater),
];

impl Problem {
    pub fn of(gap: &Gap) -> Self {
        static DENIED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:answered|HTTP) 40[13]\b"));
        let message = message(gap);
        let error = first_line(message);
        let (cause, remedy) = match gap.kind {
            GapKind::Budget => (error, Remedy::NewBudget),
            GapKind::Time => ("time ran out", Remedy::RetryLater),
            GapKind::DailyLimit => (
                "the daily limit of reviews is reached",
                Remedy::OneMoreReview,
            ),
            GapKind::Context if DENIED.is_match(error) => {
                ("fs-review may not read a linked issue", Remedy::FixSetup)
            }
            GapKind::Context => (
                "something that the review needs could not be fetched",
                Remedy::RetryLater,
            ),
            GapKind::NoOutput => ("the review left no result", Remedy::RetryLater),
            GapKind::Stale => ("the pull request changed meanwhile", Remedy::Retry),
            _ if message.starts_with(INVALID_SETTINGS) => {
                ("the review settings are invalid", Remedy::FixSettings)
            }
            _ if let Some(problem) = Self::of_model(message) => return problem,
            GapKind::NoModel => ("no model is set up", Remedy::FixSetup),
            GapKind::Limit => ("part of the change is too large", Remedy::SplitChange),
            GapKind::Failure if error.contains("FS_REVIEW_") => (error, Remedy::FixSetup),
            GapKind::Failure => (error, Remedy::Retry),
        };
        Self {
            cause: cause.to_owned(),
            remedy,
        }
    }

    /// Recognises the message of a `ModelError`.
    fn of_model(message: &str) -> Option<Self> {
        static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bHTTP [45][0-9]{2}\b"));
        // The forge's errors use some of the same words, but their help does not mention a model or its variables.
        let (error, help) = message.split_once("\nhelp:")?;
        let names_model = [
            "model",
            "MODEL",
            "FS_REVIEW_BASE_URL",
            "quota",
            "_TOKENS",
            "_PRICES",
        ]
        .iter()
        .any(|word| help.contains(word));
        // The text after the colon comes from the server, so it is not matched.
        let own_words = error.split(": ").next().filter(|_| names_model)?;
        let (_, cause, remedy) = MODEL_ERRORS.iter().find(|it| own_words.contains(it.0))?;
        let status = STATUS.find(error).map(|it| format!(" ({})", it.as_str()));
        Some(Self {
            cause: format!("{cause}{}", status.unwrap_or_default()),
            remedy: *remedy,
        })
    }

    /// Returns a sentence that says that the change is not the cause, if that is known.
    pub fn not_the_change(&self) -> Option<&'static str> {
        (!matches!(self.remedy, Remedy::SplitChange | Remedy::Retry))
            .then_some("The change is not the cause.")
    }
}

/// Returns a gap's message without the prefix that names the failed step.
pub fn message(gap: &Gap) -> &str {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:Not everything was read by .*?|A finding could not be verified|The criteria could not be judged): ",
        )
    });
    &gap.message[STEP.find(&gap.message).map_or(0, |step| step.end())..]
}

/// Returns the first line, without its full stop.
pub fn first_line(text: &str) -> &str {
    let line = text.lines().next().unwrap_or_default();
    line.trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::ModelError::*;

    #[test]
    fn every_error_of_a_model_is_put_in_plain_words() {
        let model = || "acme/big".to_owned();
        let http = |status: u16| format!("HTTP {status} it is unavailable");
        #[rustfmt::skip]
        let errors = [
            Missing { model: model(), what: "known price", help: "set FS_REVIEW_PRICES".into() },
            Missing { model: model(), what: "API key", help: "set it".into() },
            Setting { variable: "FS_REVIEW_MODEL", detail: "no provider".into() },
            KeyRefused { model: model(), detail: http(401) },
            Quota { model: model(), detail: http(402) },
            RateLimited { model: model(), detail: http(429) },
            Unavailable { model: model(), detail: http(529) },
            Unreachable { model: model(), origin: "https://a.example".into(), detail: "refused".into() },
            Timeout { model: model(), limit: "60 s".into() },
            Rejected { model: model(), request: "request".into(), detail: http(400) },
            Overflow { model: model(), detail: "too long".into() },
            Truncated { model: model() },
            Declined { model: model(), detail: "no".into() },
            Malformed { model: model(), detail: "no JSON".into() },
            CostBudget,
            TimeBudget,
        ];
        let describe = |mut gap: Gap| {
            gap.message = format!("Not everything was read by a, b: {}", gap.message);
            let Problem { cause, remedy } = Problem::of(&gap);
            format!("{remedy:?}: {cause}")
        };
        insta::assert_snapshot!(errors.iter().map(|it| describe(it.gap())).join("\n"));
    }

    #[test]
    fn a_linked_issue_that_we_may_not_read_needs_a_maintainer() {
        let remedy = |status: u16| {
            let message = format!("cannot read ENG-401 from Linear: it answered {status}");
            Problem::of(&Gap::new(GapKind::Context, message)).remedy
        };
        assert_eq!(
            [403, 503].map(remedy),
            [Remedy::FixSetup, Remedy::RetryLater]
        );
    }

    #[test]
    fn a_forges_outage_is_not_blamed_on_the_model() {
        let message = "the forge is unavailable: HTTP 502\nhelp: run the job again";
        let problem = Problem::of(&Gap::new(GapKind::Failure, message));
        assert_eq!(problem.cause, "the forge is unavailable: HTTP 502");
    }
}
