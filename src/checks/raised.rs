//! Turns a check's hits into findings.

use super::{
    check::{Check, Hit, Identity},
    exemption::{self, Exemption},
    source::Source,
};
use crate::{
    digest::short_digest,
    findings::{self, Finding},
    record::{Label, Verification},
    redact,
};

/// One check's findings in one file beyond this number are reported together, as one finding.
pub const MAX_PER_FILE: usize = 20;
const MAX_QUOTED_LINES: usize = 8;

/// A check's finding, with the comment that exempts it, if any.
#[derive(Clone, Debug, PartialEq)]
pub struct Raised {
    pub finding: Finding,
    pub exemption: Option<Exemption>,
}

impl Check {
    /// Makes a finding of the hit, and looks for its exemption.
    pub(super) fn raise(&self, path: &str, source: &Source, hit: &Hit) -> Raised {
        let rows = source.rows_of(&hit.span);
        let quoted = rows.start..rows.end.min(rows.start + MAX_QUOTED_LINES);
        let mut finding = Finding {
            severity: hit.form.severity,
            label: Label::Issue,
            category: self.category.to_string(),
            file: path.to_owned(),
            line: Some(source.rows[quoted.start].number),
            end_line: (quoted.len() > 1).then(|| source.rows[quoted.end - 1].number),
            quote: source.masked(quoted).join("\n"),
            title: hit.form.title.to_owned(),
            description: redact::mask(&hit.description()).into_owned(),
            remediation: Some(hit.form.remediation.to_owned()),
            actionable: true,
            found_by: vec![findings::Source::Check(self.category.to_string())],
            verification: if hit.form.is_certain {
                Verification::Certain
            } else {
                Verification::Unverified
            },
            ..Finding::default()
        };
        finding.tracking.claim.clone_from(&hit.claim);
        Raised {
            finding,
            exemption: exemption::find(source, rows, self.category),
        }
    }
}

/// Combines the hits beyond `MAX_PER_FILE` into one finding. Exempted findings do not count toward the limit.
///
/// The description includes a digest of those hits, so a dismissal does not apply to a hit that is added later.
pub fn capped(hits: Vec<(Raised, Identity)>) -> Vec<Raised> {
    let (exempted, mut open): (Vec<_>, Vec<_>) = hits
        .into_iter()
        .partition(|(raised, _)| raised.exemption.is_some());
    let rest = open.get(MAX_PER_FILE..).unwrap_or_default();
    let more = rest.len().saturating_sub(1);
    let digest = short_digest(rest.iter().map(|(_, (_, code))| code));
    open.truncate(MAX_PER_FILE + 1);
    if let Some((last, _)) = open.last_mut().filter(|_| more > 0) {
        last.finding.description +=
            &format!(" This finding also stands for {more} more in this file (set {digest}).");
    }
    open.into_iter()
        .chain(exempted)
        .map(|(raised, _)| raised)
        .collect()
}
