//! Fits a review into a comment's size limit.

use itertools::Itertools;

use crate::policy::Report;

/// Limits on how much of a review is shown. They apply only if the whole review does not fit in a comment.
#[derive(Clone, Copy)]
pub struct SizeLimits {
    /// The limit on the number of findings, and separately of criteria.
    pub items: usize,
    /// The limit on characters in each description and remediation.
    pub chars: usize,
    pub detail: Detail,
}

/// What a finding shows besides its description.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    Bare,
    TitleAndLinks,
    /// The title, the links, the scenario and the evidence.
    Full,
}

impl SizeLimits {
    pub const UNLIMITED: Self = Self::all_items(usize::MAX, Detail::Full);
    const SMALLEST: Self = Self::all_items(100, Detail::Bare);
    /// The limits to try, from the largest to the smallest.
    const STEPS: [Self; 6] = [
        Self::UNLIMITED,
        Self::all_items(usize::MAX, Detail::TitleAndLinks),
        Self::all_items(2000, Detail::TitleAndLinks),
        Self::all_items(600, Detail::TitleAndLinks),
        Self::all_items(250, Detail::Bare),
        Self::SMALLEST,
    ];

    const fn all_items(chars: usize, detail: Detail) -> Self {
        Self {
            items: usize::MAX,
            chars,
            detail,
        }
    }
}

/// Renders a report in at most `max_bytes`.
///
/// Until it fits, this drops the "Why" blocks, then shortens descriptions, and then replaces findings with a count.
pub fn render_to_fit(
    report: &Report,
    max_bytes: usize,
    render: impl Fn(SizeLimits) -> String,
) -> String {
    let render = |limits| render(limits).trim_end().to_owned();
    let mut with_all_items = SizeLimits::STEPS.into_iter().map(render);
    with_all_items
        .find(|text| text.len() <= max_bytes)
        .unwrap_or_else(|| {
            let only = |items| {
                render(SizeLimits {
                    items,
                    ..SizeLimits::SMALLEST
                })
            };
            let counts =
                (1..=report.verdict.shown.len().max(report.review.criteria.len())).collect_vec();
            let items = counts.partition_point(|items| only(*items).len() <= max_bytes);
            cut(only(items), max_bytes)
        })
}

/// Cuts text to `max_bytes`, at the end of a line and before any folded block, so that no block is left open.
fn cut(text: String, max_bytes: usize) -> String {
    const NOTICE: &str = "\n\nThe rest did not fit in this comment.";
    if text.len() <= max_bytes {
        return text;
    }
    let Some(max_kept) = max_bytes.checked_sub(NOTICE.len()) else {
        return String::new();
    };
    let kept = text[..text.floor_char_boundary(max_kept)]
        .rsplit_once('\n')
        .map_or("", |(kept, _)| kept);
    let kept = kept.split("\n<details>").next().unwrap_or_default();
    format!("{}{NOTICE}", kept.trim_end())
}
