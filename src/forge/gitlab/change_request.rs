//! Writes and parses change requests as notes with markers. Only assigned reviewers can use GitLab's own change
//! requests.

use crate::{
    forge::{Comment, NativeReview, NativeVerdict, ReviewDraft},
    git::Oid,
};

/// Starts fullsend's fix agent.
const HAND_OFF: &str = "<!-- fullsend:changes-requested -->";
const OLD_HAND_OFF: &str = "<!-- fullsend:request-changes -->";
const DISMISSED: &str = "<!-- fullsend:dismissed -->";
const COMMIT_OPEN: &str = "<!-- fs-review:change-request ";
const COMMIT_CLOSE: &str = " -->";

pub fn note(review: &ReviewDraft) -> String {
    let opening = if review.hand_off { HAND_OFF } else { "" };
    compose(opening, &review.body, Some(&review.commit))
}

pub fn dismissed_note(review: &NativeReview, why: &str) -> String {
    let text = format!(
        "{}\n\n_Dismissed: {why}_",
        review.body.as_deref().unwrap_or_default()
    );
    compose(DISMISSED, &text, review.commit.as_ref())
}

fn compose(opening: &str, text: &str, commit: Option<&Oid>) -> String {
    let closing = commit
        .map(|commit| format!("{COMMIT_OPEN}{commit}{COMMIT_CLOSE}"))
        .unwrap_or_default();
    [opening, text.replace(HAND_OFF, "").trim(), &closing]
        .join("\n\n")
        .trim()
        .to_owned()
}

/// Parses a note of ours as a change request. `None` if it is not one.
pub fn read(comment: &Comment) -> Option<NativeReview> {
    let body = comment.body.trim();
    let opening = [HAND_OFF, OLD_HAND_OFF, DISMISSED]
        .into_iter()
        .find(|marker| body.starts_with(marker));
    let rest = opening
        .and_then(|marker| body.strip_prefix(marker))
        .unwrap_or(body);
    let closing = rest
        .strip_suffix(COMMIT_CLOSE)
        .and_then(|rest| rest.rsplit_once(COMMIT_OPEN));
    let (text, commit) = closing
        .and_then(|(text, commit)| Some((text, commit.parse::<Oid>().ok()?)))
        .unzip();
    (opening.is_some() || commit.is_some()).then(|| NativeReview {
        id: comment.id,
        author: comment.author.clone(),
        verdict: NativeVerdict::RequestChanges,
        is_official: false,
        withdrawn: opening == Some(DISMISSED),
        commit,
        body: Some(text.unwrap_or(rest).trim().to_owned()),
        submitted: Some(comment.created),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(hand_off: bool) -> ReviewDraft {
        let commit = "a".repeat(40).parse().unwrap();
        let body = "See the review.".to_owned();
        ReviewDraft {
            commit,
            verdict: NativeVerdict::RequestChanges,
            body,
            hand_off,
            keep_body: false,
            comments: Vec::new(),
        }
    }

    fn read_back(body: String) -> Option<NativeReview> {
        read(&Comment {
            body,
            ..Comment::default()
        })
    }

    #[test]
    fn a_change_request_reads_back_as_written_and_has_the_hand_off_marker_only_if_asked() {
        for draft in [draft(true), draft(false)] {
            assert_eq!(note(&draft).starts_with(HAND_OFF), draft.hand_off);
            let review = read_back(note(&draft)).unwrap();
            assert_eq!(
                (review.body, review.commit, review.withdrawn),
                (Some(draft.body), Some(draft.commit), false)
            );
        }
    }

    #[test]
    fn a_dismissed_change_request_has_no_hand_off_marker() {
        for body in [note(&draft(true)), format!("{OLD_HAND_OFF}\n\nOld")] {
            let dismissed = dismissed_note(&read_back(body).unwrap(), "Superseded");
            assert!(!dismissed.contains(HAND_OFF) && !dismissed.contains(OLD_HAND_OFF));
            assert!(read_back(dismissed).unwrap().withdrawn);
        }
    }

    #[test]
    fn a_note_that_only_quotes_a_marker_is_not_a_change_request() {
        assert_eq!(
            read_back(format!("About {HAND_OFF} and {COMMIT_OPEN}this -->")),
            None
        );
    }
}
