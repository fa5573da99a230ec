//! Reads the activity from ledger files.

use std::collections::HashSet;

use bstr::ByteSlice;
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::activity::{Activity, PullId, Replied, Reviewed};
use crate::store::{
    FindingRecord, RecordedStatus,
    ledger::{EntryKind, LEDGER_VERSION, LedgerEntry},
};

/// Reads ledgers, each given as its name and content. A line that is in several of them counts once.
///
/// Local reviews from before `since` are left out here, because they belong to no pull request.
pub fn activity(ledgers: &[(String, Vec<u8>)], since: DateTime<Utc>) -> Activity {
    let mut activity = Activity {
        has_costs: true,
        ..Activity::default()
    };
    let mut entries = Vec::new();
    let mut seen = HashSet::new();
    for (name, content) in ledgers {
        for (line, number) in content.lines().zip(1_u64..) {
            // Ledgers that were joined with `cat` have their byte-order marks in the middle.
            let line = line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(line)
                .trim_ascii();
            match (!line.is_empty()).then(|| entry(line)) {
                Some(Ok(entry)) if seen.insert(line) => entries.push(entry),
                Some(Err(problem)) => activity
                    .left_out
                    .push(format!("{name}, line {number}: {problem}")),
                Some(Ok(_)) | None => {}
            }
        }
    }
    entries.retain(|entry| entry.pr_number.is_some() || entry.at >= since);
    entries.sort_by_key(|entry| entry.at);
    entries
        .into_iter()
        .for_each(|entry| add(&mut activity, entry));
    activity
}

fn entry(line: &[u8]) -> Result<LedgerEntry, String> {
    let value: Value =
        serde_json::from_slice(line).map_err(|_| "it is not one JSON value in UTF-8")?;
    if let Some(version) = value["version"]
        .as_u64()
        .filter(|version| *version > LEDGER_VERSION.into())
    {
        return Err(format!("a newer fs-review wrote it (format {version})"));
    }
    let entry: LedgerEntry = serde_json::from_value(value).map_err(|error| error.to_string())?;
    if entry.cost_usd.is_some_and(|cost| cost < 0.0) {
        Err("its cost is negative".to_owned())
    } else {
        Ok(entry)
    }
}

fn add(activity: &mut Activity, entry: LedgerEntry) {
    let id = PullId {
        repo: entry.repo.clone(),
        pr_number: entry.pr_number,
    };
    let pull = activity.pulls.entry(id).or_default();
    let at = entry.at;
    let called_no_model = entry.tokens.input_tokens == 0 && entry.tokens.output_tokens == 0;
    let cost_usd = entry.cost_usd.or(called_no_model.then_some(0.0));
    match entry.kind {
        EntryKind::Review => pull.reviews.push(Reviewed {
            at,
            action: entry.action,
            cost_usd,
            push_to_status_seconds: entry.push_to_status_seconds,
        }),
        EntryKind::Update => {
            pull.updated = Some(at);
            pull.replies.push(Replied { at, cost_usd });
        }
    }
    if entry.findings.is_empty() {
        pull.add_findings(from_ids(&entry));
    }
    pull.add_findings(entry.findings);
    pull.scores.extend(entry.agents);
    pull.overrides.extend(entry.overrides);
}

/// The findings of a line from release 0.1.0, which has only their ids.
fn from_ids(entry: &LedgerEntry) -> impl Iterator<Item = FindingRecord> {
    let lists = [
        (&entry.fixed, RecordedStatus::Fixed),
        (&entry.open, RecordedStatus::Open),
        (&entry.dismissed, RecordedStatus::Dismissed),
    ];
    lists.into_iter().flat_map(|(ids, status)| {
        ids.iter().map(move |id| FindingRecord {
            id: id.clone(),
            status,
            ..FindingRecord::default()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        eval::stats::Stats,
        record::{Call, Usage},
        render::testing::{finding, report},
        store::result_v1::Review,
    };

    fn line(second: i64, review: &Review) -> String {
        serde_json::to_string(&LedgerEntry::of(
            &report(review.clone()),
            DateTime::from_timestamp(second, 0).unwrap(),
            None,
        ))
        .unwrap()
    }

    fn read(content: &str) -> Stats {
        let since = DateTime::from_timestamp(10, 0).unwrap();
        let mut activity = activity(&[("ledger".into(), content.into())], since);
        activity.keep_since(since);
        Stats::of(activity, None)
    }

    #[test]
    fn old_and_repeated_lines_are_ignored_despite_crlf_and_byte_order_marks() {
        let [old, first, second] = [9, 10, 11].map(|second| line(second, &Review::default()));
        let stats = read(&format!(
            "\u{feff}{old}\r\n\r\n{first}\r\n\u{feff}{first}\n{second}"
        ));
        assert_eq!((stats.reviews, stats.left_out.len()), (2, 0));
    }

    #[test]
    fn each_bad_line_is_named() {
        let good = line(10, &Review::default());
        let negative = good.replace("\"cost_usd\":null", "\"cost_usd\":-1");
        let stats = read(&format!(
            "{}\n\n{{}}\n{{\"version\":3}}\n{negative}\n{good}",
            &good[..40]
        ));
        let expected = [
            "ledger, line 1: it is not one JSON value in UTF-8",
            "ledger, line 3: missing field `version`",
            "ledger, line 4: a newer fs-review wrote it (format 3)",
            "ledger, line 5: its cost is negative",
        ];
        assert_eq!(
            (stats.reviews, stats.left_out),
            (1, expected.map(String::from).to_vec())
        );
    }

    #[test]
    fn a_finding_counts_once_with_its_latest_status() {
        let findings = vec![(&finding()).into()];
        let fixed = line(
            12,
            &Review {
                fixed: findings.clone(),
                ..Review::default()
            },
        );
        let open = line(
            11,
            &Review {
                findings,
                ..Review::default()
            },
        );
        let counts = read(&format!("{fixed}\n{open}")).findings;
        assert_eq!((counts.total, counts.fixed), (1, 1));
    }

    #[test]
    fn replies_add_to_the_cost_but_not_to_the_number_of_reviews() {
        let update = |cost_usd| {
            let mut usage = Usage {
                cost_usd,
                calls: vec![Call::default()],
                ..Usage::default()
            };
            usage.tokens.input_tokens = 900;
            let entry = LedgerEntry::update(&report(Review::default()), Utc::now(), &usage);
            serde_json::to_string(&entry).unwrap()
        };
        let stats = read(&[Some(0.25), None].map(update).join("\n"));
        let cost = stats.cost.unwrap();
        assert_eq!((stats.reviews, cost.unpriced_replies), (0, 1));
        assert_eq!([cost.total_usd, cost.replies_usd], [0.25, 0.25]);
    }
}
