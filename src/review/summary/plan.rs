//! Decides whether a review asks for a summary, or keeps the earlier one. Pure.

use super::places::within_change;
use crate::{
    record::{ChangeSummary, Mode},
    review::{
        ReviewRequest,
        agents::{AgentPlan, SMALL_CHANGE_LINES},
    },
};

#[derive(Default)]
pub struct SummaryPlan {
    /// Whether to ask a model for a new summary.
    pub asks: bool,
    /// The earlier summary, if it still describes the change. It is used unless a new one is written.
    pub kept: Option<ChangeSummary>,
}

impl SummaryPlan {
    /// Makes the plan. `pushed_lines` is the number of lines that changed since the last review, if that is known.
    pub fn new(
        request: &ReviewRequest,
        agent_plan: &AgentPlan,
        pushed_lines: Option<usize>,
    ) -> Self {
        let target = request.target;
        let source = target.selection.source(&target.change);
        let lines: usize = source.iter().map(|file| file.changed_lines()).sum();
        let is_wanted = request.may_summarise
            && target.rules.settings.summary
            && !matches!(request.mode, Mode::Gate | Mode::Checks)
            && lines > SMALL_CHANGE_LINES;
        if !is_wanted {
            return Self::default();
        }
        let last = request.last_review();
        let has_same_edits = last.is_some_and(|last| last.edits == target.edits());
        let is_almost_unchanged = has_same_edits
            || agent_plan.is_small_push()
            || pushed_lines.is_some_and(|lines| lines <= SMALL_CHANGE_LINES);
        let kept = last
            .and_then(|last| last.summary.clone())
            .filter(|_| is_almost_unchanged)
            .map(|summary| within_change(summary, &target.change));
        let asks = match request.reusable_review() {
            None => true,
            Some(_) if kept.is_some() || agent_plan.is_small_push() => false,
            Some(last) => !has_same_edits || !last.is_complete(),
        };
        Self { asks, kept }
    }
}
