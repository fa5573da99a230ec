//! A set of byte ranges.

use std::ops::Range;

use itertools::Itertools;

pub struct Spans(Vec<Range<usize>>);

impl Spans {
    pub fn contains(&self, offset: usize) -> bool {
        let next = self
            .0
            .get(self.0.partition_point(|span| span.end <= offset));
        next.is_some_and(|span| span.contains(&offset))
    }
}

impl FromIterator<Range<usize>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(spans: I) -> Self {
        let sorted = spans.into_iter().sorted_by_key(|span| span.start);
        let joined = sorted.coalesce(|first, next| {
            if next.start <= first.end {
                Ok(first.start..first.end.max(next.end))
            } else {
                Err((first, next))
            }
        });
        Self(joined.collect())
    }
}
