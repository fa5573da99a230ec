//! Fits a review into a comment's size limit.

use itertools::Itertools;

use crate::policy::Report;

/// How much is shown. Less than everything only where a comment would not fit.
#[derive(Clone, Copy)]
pub struct Room {
    /// Findings, and also criteria.
    pub items: usize,
    /// For each description and remediation.
    pub chars: usize,
    pub detail: Detail,
}

/// What a finding shows besides its description.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    Bare,
    TitleAndLinks,
    /// Also its scenario and evidence.
    Full,
}

impl Room {
    pub const UNLIMITED: Self = Self::for_all(usize::MAX, Detail::Full);
    const SMALLEST: Self = Self::for_all(100, Detail::Bare);
    /// From the most room to the least.
    const STEPS: [Self; 6] = [
        Self::UNLIMITED,
        Self::for_all(usize::MAX, Detail::TitleAndLinks),
        Self::for_all(2000, Detail::TitleAndLinks),
        Self::for_all(600, Detail::TitleAndLinks),
        Self::for_all(250, Detail::Bare),
        Self::SMALLEST,
    ];

    const fn for_all(chars: usize, detail: Detail) -> Self {
        Self {
            items: usize::MAX,
            chars,
            detail,
        }
    }
}

/// Renders a report within a size. It drops "Why", then shortens descriptions, and then only counts some findings.
pub fn fitted(report: &Report, max_bytes: usize, render: impl Fn(Room) -> String) -> String {
    let render = |room| render(room).trim_end().to_owned();
    let mut whole = Room::STEPS.into_iter().map(render);
    whole
        .find(|text| text.len() <= max_bytes)
        .unwrap_or_else(|| {
            let only = |items| {
                render(Room {
                    items,
                    ..Room::SMALLEST
                })
            };
            let counts =
                (1..=report.verdict.shown.len().max(report.review.criteria.len())).collect_vec();
            let items = counts.partition_point(|items| only(*items).len() <= max_bytes);
            cut(only(items), max_bytes)
        })
}

/// Cuts between lines, and before a folded block, so that nothing is left open.
fn cut(text: String, max_bytes: usize) -> String {
    const NOTICE: &str = "\n\nThe rest did not fit in this comment.";
    if text.len() <= max_bytes {
        return text;
    }
    let Some(room) = max_bytes.checked_sub(NOTICE.len()) else {
        return String::new();
    };
    let kept = text[..text.floor_char_boundary(room)]
        .rsplit_once('\n')
        .map_or("", |(kept, _)| kept);
    let kept = kept.split("\n<details>").next().unwrap_or_default();
    format!("{}{NOTICE}", kept.trim_end())
}
