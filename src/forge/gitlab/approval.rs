//! Gives and takes back our approval, and tells it from one that the token's owner gave by hand.
//!
//! An approval has no text to put a marker in. With a personal token, we therefore react to the merge request with an
//! emoji just before we approve, and an approval without that reaction is the person's.

use chrono::{DateTime, TimeDelta, Utc};
use gitlab::api::projects::merge_requests::{
    ApproveMergeRequest, UnapproveMergeRequest,
    approval_state::MergeRequestApprovalState,
    approvals::MergeRequestApprovals,
    awards::{CreateMergeRequestAward, DeleteMergeRequestAward, MergeRequestAwards},
};
use serde::Deserialize;

use super::{GitLab, wire};
use crate::{
    forge::{
        Account, ForgeError, Result,
        transport::{found, optional},
    },
    git::Oid,
};

const MARK: &str = "robot";
/// Our approval follows the reaction within this time, retries included.
const MARK_LIFETIME: TimeDelta = TimeDelta::minutes(5);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Approvals {
    pub approved_by: Vec<Approval>,
    /// Only the paid tiers have this.
    approvals_required: Option<u32>,
}

#[derive(Deserialize)]
pub struct Approval {
    pub user: wire::User,
    approved_at: Option<DateTime<Utc>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApprovalState {
    rules: Vec<ApprovalRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApprovalRule {
    approvals_required: u32,
    eligible_approvers: Vec<wire::User>,
}

impl ApprovalRule {
    /// Whether this account's approval, and no other, satisfies the rule.
    pub fn requires(&self, account: &Account) -> bool {
        self.approvals_required > 0
            && matches!(&self.eligible_approvers[..], [only] if Some(only.id) == account.id)
    }
}

impl Approval {
    pub fn is_by(&self, account: &Account) -> bool {
        Some(self.user.id) == account.id
    }

    pub fn time(&self, discussions: &[wire::Discussion]) -> Option<DateTime<Utc>> {
        self.approved_at
            .or_else(|| self.noted_times(discussions).max())
    }

    /// When the same person has approved, according to the system notes.
    fn noted_times(&self, discussions: &[wire::Discussion]) -> impl Iterator<Item = DateTime<Utc>> {
        let records_it = |note: &&wire::Note| {
            note.system
                && note.body.as_deref() == Some("approved this merge request")
                && note
                    .author
                    .as_ref()
                    .is_some_and(|author| author.id == self.user.id)
        };
        let notes = discussions.iter().flat_map(|discussion| &discussion.notes);
        notes.filter(records_it).map(|note| note.created_at)
    }

    /// Whether this is the person's first approval after `marked`, and came soon after.
    fn follows(&self, marked: DateTime<Utc>, discussions: &[wire::Discussion]) -> bool {
        let since_mark = self.noted_times(discussions).filter(|time| *time >= marked);
        let is_soon = |time| time >= marked && time - marked <= MARK_LIFETIME;
        since_mark.count() <= 1 && self.time(discussions).is_none_or(is_soon)
    }
}

impl GitLab {
    pub(super) async fn approvals(&self, number: u64) -> Result<Approvals> {
        let endpoint = MergeRequestApprovals::builder()
            .project(self.id())
            .merge_request(number)
            .build();
        let approvals = found(self.call("read the approvals", endpoint)?.json().await)?;
        Ok(approvals.unwrap_or_default())
    }

    /// Leaves out an approval that the token's owner gave by hand, so that nothing takes it for ours.
    pub(super) async fn without_owners_approval(
        &self,
        number: u64,
        mut approvals: Vec<Approval>,
        discussions: &[wire::Discussion],
    ) -> Result<Vec<Approval>> {
        let identity = self.identity().await?;
        if identity.bot || !approvals.iter().any(|it| it.is_by(identity)) {
            return Ok(approvals);
        }
        let marked = self.mark(number).await?.map(|mark| mark.created_at);
        approvals.retain(|it| {
            !it.is_by(identity) || marked.is_some_and(|marked| it.follows(marked, discussions))
        });
        Ok(approvals)
    }

    /// Whether an approval rule can be satisfied only by us. A rule that names a token's owner is meant for the person.
    pub(super) async fn is_required_approver(
        &self,
        number: u64,
        approvals: &Approvals,
    ) -> Result<bool> {
        let identity = self.identity().await?;
        if !identity.bot || approvals.approvals_required.unwrap_or(0) == 0 {
            return Ok(false);
        }
        let state = MergeRequestApprovalState::builder()
            .project(self.id())
            .merge_request(number)
            .build();
        let state = self.call("read the approval rules", state)?;
        let state: ApprovalState = optional(state.json().await)?.unwrap_or_default();
        Ok(state.rules.iter().any(|rule| rule.requires(identity)))
    }

    pub(super) async fn approve(&self, number: u64, commit: &Oid) -> Result<()> {
        let identity = self.identity().await?;
        if !identity.bot && !self.has_approved(number).await? {
            self.add_mark(number).await?;
        }
        let endpoint = ApproveMergeRequest::builder()
            .project(self.id())
            .merge_request(number)
            .sha(commit.as_str())
            .build();
        let approving = self.call("approve the merge request", endpoint)?;
        let refusal = match approving.send().await {
            // GitLab says the same to a second approval as to a user who may not approve.
            Err(ForgeError::Denied(why)) if why.contains("401") => {
                if !self.read_own_approvals(number).await?.is_empty() {
                    return Ok(());
                }
                if self.has_approved(number).await? {
                    return Err(ForgeError::Refused(format!(
                        "no approval was added, since the token's owner, {}, has approved by hand",
                        identity.login
                    )));
                }
                ForgeError::Refused(format!(
                    "cannot approve the merge request: GitLab does not let {} approve it\n\
                     help: the token's user must be an eligible approver, and not the author",
                    identity.login
                ))
            }
            Err(ForgeError::Refused(why)) => ForgeError::Refused(why),
            other => return other,
        };
        self.remove_mark(number).await?;
        Err(refusal)
    }

    pub(super) async fn unapprove(&self, number: u64) -> Result<()> {
        let endpoint = UnapproveMergeRequest::builder()
            .project(self.id())
            .merge_request(number)
            .build();
        found(self.call("take back our approval", endpoint)?.send().await)?;
        self.remove_mark(number).await
    }

    async fn has_approved(&self, number: u64) -> Result<bool> {
        let (identity, approvals) = tokio::try_join!(self.identity(), self.approvals(number))?;
        Ok(approvals.approved_by.iter().any(|it| it.is_by(identity)))
    }

    async fn mark(&self, number: u64) -> Result<Option<wire::Award>> {
        let identity = self.identity().await?;
        if identity.bot {
            return Ok(None);
        }
        let awards = MergeRequestAwards::builder()
            .project(self.id())
            .merge_request(number)
            .build();
        let awards: Vec<wire::Award> = self.call("read the reactions", awards)?.all().await?;
        Ok(awards
            .into_iter()
            .find(|award| award.name == MARK && Some(award.user.id) == identity.id))
    }

    /// Replaces an older one, since its time counts.
    async fn add_mark(&self, number: u64) -> Result<()> {
        self.remove_mark(number).await?;
        let award = CreateMergeRequestAward::builder()
            .project(self.id())
            .merge_request(number)
            .name(MARK)
            .build();
        // A second one is "not found".
        found(self.call("mark our approval", award)?.send().await).map(drop)
    }

    async fn remove_mark(&self, number: u64) -> Result<()> {
        let Some(mark) = self.mark(number).await? else {
            return Ok(());
        };
        let award = DeleteMergeRequestAward::builder()
            .project(self.id())
            .merge_request(number)
            .award(mark.id)
            .build();
        found(self.call("remove a reaction", award)?.send().await).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_a_system_note_dates_an_approval() {
        let approval: Approval = from_value(json!({"user": {"id": 5}})).unwrap();
        let dated_by = |system: bool| {
            let note = json!({"id": 1, "system": system, "body": "approved this merge request", "author": {"id": 5}});
            approval
                .time(&[from_value(json!({"id": "d", "notes": [note]})).unwrap()])
                .is_some()
        };
        assert!(dated_by(true));
        assert!(!dated_by(false));
    }

    #[test]
    fn an_approval_is_ours_only_shortly_after_the_mark() {
        let minute = |minute: i64| DateTime::from_timestamp(minute * 60, 0).unwrap();
        let follows = |approved: Option<i64>| {
            let approval = json!({"user": {"id": 5}, "approved_at": approved.map(minute)});
            from_value::<Approval>(approval)
                .unwrap()
                .follows(minute(10), &[])
        };
        assert!(follows(Some(10)) && follows(None));
        assert!(!follows(Some(9)) && !follows(Some(20)));
    }
}
