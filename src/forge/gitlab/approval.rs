//! Gives and withdraws our approval, and distinguishes it from a manual approval by the token's owner.
//!
//! An approval has no text to put a marker in. So with a personal token, we add an emoji reaction (the mark) to the
//! merge request just before we approve. An approval without that reaction is the person's.

use chrono::{DateTime, TimeDelta, Utc};
use gitlab::api::projects::merge_requests::{
    ApproveMergeRequest, UnapproveMergeRequest,
    approval_state::MergeRequestApprovalState,
    approvals::MergeRequestApprovals,
    awards::{CreateMergeRequestAward, DeleteMergeRequestAward, MergeRequestAwards},
};
use http::StatusCode;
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
        let is_approval_note = |note: &&wire::Note| {
            note.system
                && note.body.as_deref() == Some("approved this merge request")
                && note
                    .author
                    .as_ref()
                    .is_some_and(|author| author.id == self.user.id)
        };
        let notes = discussions.iter().flat_map(|discussion| &discussion.notes);
        notes.filter(is_approval_note).map(|note| note.created_at)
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

    /// Leaves out a manual approval by the token's owner, so that it is not treated as ours.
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
        let response = approving.send_unchecked().await?;
        let status = response.status;
        let refusal = match approving.check(response).map(drop) {
            // GitLab answers 401 both to a second approval and to a user who may not approve.
            Err(_) if status == StatusCode::UNAUTHORIZED => {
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
        found(self.call("withdraw our approval", endpoint)?.send().await)?;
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

    /// Adds the mark. An older one is removed first, because the mark's time is compared with the approval's.
    async fn add_mark(&self, number: u64) -> Result<()> {
        self.remove_mark(number).await?;
        let award = CreateMergeRequestAward::builder()
            .project(self.id())
            .merge_request(number)
            .name(MARK)
            .build();
        // GitLab answers 404 if the reaction already exists.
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
    use crate::forge::{Job, testing::serve};

    #[tokio::test]
    async fn a_403_is_a_missing_permission_even_if_the_project_name_contains_401() {
        let server = serve(|path| match path {
            "/user" => (StatusCode::OK, json!({"id": 5, "bot": true})),
            _ if path.ends_with("/approvals") => (StatusCode::OK, json!({})),
            _ => (StatusCode::FORBIDDEN, json!({})),
        })
        .await;
        let gitlab = GitLab::new(server.site, "team-401/shop", Some(1), Job::default());
        let approved = gitlab.approve(7, &"a".repeat(40).parse().unwrap()).await;
        assert!(
            matches!(approved, Err(ForgeError::Denied(_))),
            "{approved:?}"
        );
    }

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
