//! The words that link an issue. Each service has its own, besides those that count everywhere.

use std::sync::LazyLock;

use itertools::Itertools as _;
use regex::Regex;

use crate::text::pattern;

/// Where an issue is kept.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Service {
    GitHub,
    GitLab,
    Linear,
    Jira,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Closes,
    Refers,
    /// The issue's key in the title or in the branch name does not count as a link.
    Unlinks,
}

/// Words with one meaning, and the services that support them.
pub struct Keywords {
    /// The words, separated by commas.
    words: &'static str,
    meaning: Meaning,
    services: &'static [Service],
}

const EVERYWHERE: &[Service] = &[
    Service::GitHub,
    Service::GitLab,
    Service::Linear,
    Service::Jira,
];

static KEYWORDS: [Keywords; 6] = [
    Keywords {
        words: "close,closes,closed,fix,fixes,fixed,resolve,resolves,resolved",
        meaning: Meaning::Closes,
        services: EVERYWHERE,
    },
    Keywords {
        words: "closing,fixing,resolving,implement,implements,implemented,implementing",
        meaning: Meaning::Closes,
        services: &[Service::GitLab, Service::Linear],
    },
    Keywords {
        words: "complete,completes,completed,completing,linear issue",
        meaning: Meaning::Closes,
        services: &[Service::Linear],
    },
    Keywords {
        words: "ref,refs,part of",
        meaning: Meaning::Refers,
        services: EVERYWHERE,
    },
    Keywords {
        words: "references,contributes to,toward,towards,relates to,related to",
        meaning: Meaning::Refers,
        services: &[Service::Linear],
    },
    Keywords {
        words: "skip,ignore",
        meaning: Meaning::Unlinks,
        services: &[Service::Linear, Service::Jira],
    },
];

/// Matches any keyword. It has one capture group for each row of `KEYWORDS`.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    let groups = KEYWORDS
        .iter()
        .map(|row| format!("({})", row.words.replace(',', "|").replace(' ', "[ -]+")))
        .join("|");
    pattern(&format!(
        r"(?i)\b(?:{groups})\b(?: +issues?\b)?[ \t]*:?[ \t]*"
    ))
});

/// The first keyword in `text`, with the text before it and after it.
pub fn split(text: &str) -> Option<(&str, &'static Keywords, &str)> {
    let found = KEYWORD.captures(text)?;
    let row = found.iter().skip(1).position(|group| group.is_some())?;
    let whole = found.get_match();
    Some((
        &text[..whole.start()],
        KEYWORDS.get(row)?,
        &text[whole.end()..],
    ))
}

impl Keywords {
    /// What the words mean for an issue in `service`, in a pull request on `forge`.
    pub fn meaning(&self, service: Service, forge: Service) -> Option<Meaning> {
        // GitLab closes an outside tracker's issues with its own words.
        let is_known = self.services.contains(&service) || self.services.contains(&forge);
        is_known.then_some(self.meaning)
    }
}
