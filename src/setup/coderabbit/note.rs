//! The notes that tell the user about a conversion.

use std::collections::BTreeMap;

/// The keys, patterns or logins that each note is about.
pub type Notes = BTreeMap<Note, Vec<String>>;

/// Why something was left out, or how its meaning changed. Notes are shown in this order, with omissions first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    UnsupportedFilter,
    UnsupportedRule,
    EmptyFilter,
    WiderExclusion,
    ExcludesAll,
    IncludesCancelDefaults,
    IncludesWouldSkipMore,
    Malformed,
    /// Keys of this section. The top level has the empty name.
    OtherKeys(String),
    IncludesSelectPullRequests,
    WiderPattern,
    OnlyAtTop,
    LoginMatchesBot,
    LostCharacters,
    LetterCase,
}

impl Note {
    /// Whether it is about something that was left out.
    pub fn is_omission(&self) -> bool {
        *self < Self::IncludesSelectPullRequests
    }
}
