//! Reads, adds and removes labels. Gitea identifies them by id, and several can have the same name.

use serde_json::json;

use super::{Gitea, wire::Label};
use crate::forge::{ForgeError, Pull, Result, transport::optional};

impl Gitea {
    /// The repository's labels, then its organisation's if the token may read those.
    pub(super) async fn known_labels(&self) -> Result<Vec<Label>> {
        let action = "list the labels";
        let of_owner = format!("/orgs/{}/labels", self.owner());
        let (own, shared) = tokio::join!(
            self.api.all_pages::<Label>(action, "labels"),
            self.api.all_pages(action, &of_owner)
        );
        let mut labels = own?;
        labels.extend(optional(shared)?.into_iter().flatten());
        Ok(labels)
    }

    async fn labels_on(&self, pull: &Pull) -> Result<Vec<Label>> {
        let path = format!("issues/{}/labels", pull.number);
        self.api.unpaged("read the labels", &path).await
    }

    pub(super) async fn put_label_on(
        &self,
        pull: &Pull,
        name: &str,
        colour: Option<&str>,
    ) -> Result<()> {
        let action = format!("add the label `{name}`");
        let refused = |why: &str| {
            ForgeError::Refused(format!(
                "cannot {action}: {why}\nhelp: add it by hand if it applies"
            ))
        };
        let known = self.known_labels().await?.into_iter();
        let named = known.filter(|label| label.name.eq_ignore_ascii_case(name));
        let label = match (named.min_by_key(|label| label.id), colour) {
            (Some(label), _) => label,
            (None, Some(colour)) => {
                let new = json!({ "name": name, "color": colour });
                self.api.post(&action, "labels", new).await?.json(&action)?
            }
            (None, None) => return Err(refused("the repository has no such label")),
        };
        if let Some(scope) = exclusive_scope(&label) {
            let present = self.labels_on(pull).await?;
            let is_replaced = |it: &Label| it.id != label.id && exclusive_scope(it) == Some(scope);
            if present.iter().any(is_replaced) {
                return Err(refused("it would replace another label of its scope"));
            }
        }
        let path = format!("issues/{}/labels", pull.number);
        let added = json!({ "labels": [label.id] });
        self.api.post(&action, &path, added).await.map(drop)
    }

    pub(super) async fn take_label_off(&self, pull: &Pull, name: &str) -> Result<()> {
        let action = format!("remove the label `{name}`");
        for label in self.labels_on(pull).await? {
            if label.name.eq_ignore_ascii_case(name) {
                let path = format!("issues/{}/labels/{}", pull.number, label.id);
                self.api.delete(&action, &path).await?;
            }
        }
        Ok(())
    }
}

/// The scope of an exclusive label: `kind` for `kind/bug`.
fn exclusive_scope(label: &Label) -> Option<&str> {
    let (scope, _) = label.name.rsplit_once('/')?;
    label.exclusive.then_some(scope)
}
