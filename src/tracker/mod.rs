//! The issues that a pull request links, on its forge, in Linear or in Jira, and their acceptance criteria.

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct LinkedIssue {
    /// `#12` or `ENG-12`.
    pub reference: String,
    /// Linked with `Closes`, `Fixes` or `Resolves`, not with `Refs` or `Part of`.
    pub closes: bool,
    pub title: String,
    pub body: String,
    pub criteria: Vec<String>,
    /// It comes from a tracker that those who can read the pull request may have no access to.
    pub private: bool,
}
