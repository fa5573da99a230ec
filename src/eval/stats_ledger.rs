//! Activity from ledger files.

use std::collections::HashSet;

use bstr::ByteSlice;
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::stats::{Activity, Fate, Reviewed};
use crate::store::ledger::{LEDGER_VERSION, LedgerEntry};

/// `ledgers` are names and contents. A line that several of them hold counts once.
pub fn activity(ledgers: &[(String, Vec<u8>)], since: DateTime<Utc>) -> Activity {
    let mut activity = Activity {
        has_costs: true,
        ..Activity::default()
    };
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for (name, content) in ledgers {
        for (line, number) in content.lines().zip(1_u64..) {
            // Ledgers that were joined with `cat` have their byte-order marks in the middle.
            let line = line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(line)
                .trim_ascii();
            match (!line.is_empty()).then(|| entry(line)) {
                Some(Ok(entry)) if entry.at >= since && seen.insert(line) => entries.push(entry),
                Some(Err(problem)) => activity
                    .left_out
                    .push(format!("{name}, line {number}: {problem}")),
                Some(Ok(_)) | None => {}
            }
        }
    }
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
    let LedgerEntry {
        at,
        action,
        push_to_status_seconds,
        ..
    } = entry;
    let called_no_model = entry.tokens.input_tokens == 0 && entry.tokens.output_tokens == 0;
    let cost_usd = entry.cost_usd.or(called_no_model.then_some(0.0));
    activity.reviews.push(Reviewed {
        at,
        action,
        cost_usd,
        push_to_status_seconds,
    });
    activity
        .scores
        .extend(entry.agents.into_iter().map(|score| (at, score)));

    let pull = format!(
        "{}#{}",
        entry.repo.unwrap_or_default(),
        entry.pr_number.unwrap_or_default()
    );
    for (ids, fate) in [
        (entry.fixed, Fate::Fixed),
        (entry.open, Fate::Open),
        (entry.dismissed, Fate::Dismissed),
    ] {
        activity
            .fates
            .extend(ids.into_iter().map(|id| ((pull.clone(), id), fate)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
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

    fn read(content: &str) -> Activity {
        activity(
            &[("ledger".into(), content.into())],
            DateTime::from_timestamp(10, 0).unwrap(),
        )
    }

    #[test]
    fn old_and_repeated_lines_do_not_count_however_the_file_was_saved() {
        let [old, first, second] = [9, 10, 11].map(|second| line(second, &Review::default()));
        let activity = read(&format!(
            "\u{feff}{old}\r\n\r\n{first}\r\n\u{feff}{first}\n{second}"
        ));
        assert_eq!((activity.reviews.len(), activity.left_out.len()), (2, 0));
    }

    #[test]
    fn each_bad_line_is_named() {
        let good = line(10, &Review::default());
        let negative = good.replace("\"cost_usd\":null", "\"cost_usd\":-1");
        let activity = read(&format!(
            "{}\n\n{{}}\n{{\"version\":2}}\n{negative}\n{good}",
            &good[..40]
        ));
        let expected = [
            "ledger, line 1: it is not one JSON value in UTF-8",
            "ledger, line 3: missing field `version`",
            "ledger, line 4: a newer fs-review wrote it (format 2)",
            "ledger, line 5: its cost is negative",
        ];
        assert_eq!(
            (activity.reviews.len(), activity.left_out),
            (1, expected.map(String::from).to_vec())
        );
    }

    #[test]
    fn a_finding_counts_once_with_its_latest_fate() {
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
        assert_eq!(
            read(&format!("{fixed}\n{open}"))
                .fates
                .into_values()
                .collect::<Vec<_>>(),
            [Fate::Fixed]
        );
    }
}
