//! Builds the request for a native review. GitHub applies all of it or none.

use serde_json::{Value, json};

use crate::forge::{Anchor, NativeVerdict, ReviewDraft};

pub fn request(review: &ReviewDraft) -> Value {
    let event = match review.verdict {
        NativeVerdict::Approve => "APPROVE",
        NativeVerdict::RequestChanges => "REQUEST_CHANGES",
        NativeVerdict::Comment => "COMMENT",
    };
    let comments: Vec<Value> = review
        .comments
        .iter()
        .filter_map(|comment| Some(placed(comment.anchor.as_ref()?, &comment.body)))
        .collect();
    json!({ "commit_id": review.commit, "event": event, "body": review.body, "comments": comments })
}

fn placed(anchor: &Anchor, body: &str) -> Value {
    let side = if anchor.new_line.is_some() {
        "RIGHT"
    } else {
        "LEFT"
    };
    let line = anchor.new_line.or(anchor.old_line);
    let mut comment = json!({ "path": anchor.path, "body": body, "line": line, "side": side });
    // A range of one line is refused.
    if let Some(start) = anchor.start_line.filter(|start| Some(*start) < line) {
        comment["start_line"] = start.into();
        comment["start_side"] = side.into();
    }
    comment
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchor(old_line: Option<u32>, new_line: Option<u32>, start_line: Option<u32>) -> Anchor {
        Anchor {
            path: "new.rs".into(),
            old_path: "old.rs".into(),
            old_line,
            new_line,
            start_line,
        }
    }

    #[test]
    fn a_removed_line_is_on_the_left_and_a_single_line_has_no_start() {
        let expected = json!({"path": "new.rs", "body": "text", "line": 4, "side": "LEFT"});
        assert_eq!(placed(&anchor(Some(4), None, Some(4)), "text"), expected);
    }

    #[test]
    fn a_range_that_ends_in_context_is_on_the_right() {
        let expected = json!({"path": "new.rs", "body": "text", "line": 9, "side": "RIGHT", "start_line": 7, "start_side": "RIGHT"});
        assert_eq!(placed(&anchor(Some(4), Some(9), Some(7)), "text"), expected);
    }
}
