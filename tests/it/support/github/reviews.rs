//! Submits and dismisses native reviews. GitHub rejects the whole review if one of its comments is invalid.

use serde_json::Value;

use super::{super::*, failure, invalid, not_found, views};

pub fn submit(world: &mut World, number: u64, fields: &Value) -> Result<Response, &'static str> {
    let pull = &world.pulls[&number];
    let reviewer = GitHub.reviewer();
    let body = text(&fields["body"]);
    let comments = fields["comments"].as_array().cloned().unwrap_or_default();
    let verdict = match text(&fields["event"]) {
        "APPROVE" if pull.author == reviewer => {
            return Err("Can not approve your own pull request");
        }
        "APPROVE" if !world.permits.approve => {
            return Err("GitHub Actions is not permitted to approve pull requests.");
        }
        "APPROVE" => Verdict::Approved,
        "REQUEST_CHANGES" if pull.author == reviewer => {
            return Err("Can not request changes on your own pull request");
        }
        "REQUEST_CHANGES" | "COMMENT" if body.is_empty() => {
            return Err("A body is required for this event");
        }
        "REQUEST_CHANGES" => Verdict::ChangesRequested,
        "COMMENT" => Verdict::Commented,
        _ => {
            world.violations.push("a review was left pending".into());
            return Err("No event");
        }
    };
    let commit = fields["commit_id"].as_str().unwrap_or(pull.head());
    let version = pull
        .versions
        .iter()
        .rfind(|version| version.head == commit)
        .ok_or("The commit is not part of it")?
        .clone();
    let places = comments
        .iter()
        .map(|comment| place(world, &version, comment))
        .collect::<Result<Vec<_>, _>>()?;
    let review = world.add_review(number, reviewer, verdict, &version.head, body);
    for (comment, place) in comments.iter().zip(places) {
        world.start_thread(number, reviewer, text(&comment["body"]), Some(place));
    }
    Ok(Response::ok(views::review(
        world,
        &world.pulls[&number],
        &review,
    )))
}

fn place(world: &World, version: &Version, comment: &Value) -> Result<Place, &'static str> {
    let path = text(&comment["path"]);
    let diff = world
        .diff(version, path)
        .ok_or("Path could not be resolved")?;
    let find = |line: &str, side: &str| {
        let wanted = comment[line].as_u64().ok_or("A line is required")?;
        let on_side = |shown: &DiffLine| {
            if comment[side] == "LEFT" {
                shown.old
            } else {
                shown.new
            }
        };
        diff.lines
            .iter()
            .position(|shown| on_side(shown) == Some(wanted))
            .ok_or("Line could not be resolved")
    };
    let last = find("line", "side")?;
    if !comment["start_line"].is_null() {
        let first = find("start_line", "start_side")?;
        if first >= last || diff.lines[first].hunk != diff.lines[last].hunk {
            return Err("Start line must precede the end line, in the same hunk");
        }
    }
    if text(&comment["body"]).chars().count() > super::MAX_COMMENT_CHARS {
        return Err("Body is too long (maximum is 65536 characters)");
    }
    Ok(Place {
        path: path.into(),
        old_path: diff.old_path.clone(),
        start_line: comment["start_line"].as_u64(),
        line: diff.lines[last].new,
        old_line: diff.lines[last].old,
        commit: version.head.clone(),
    })
}

pub fn dismiss(world: &mut World, number: u64, id: u64, fields: &Value) -> Response {
    if !world.permits.dismiss {
        return failure(
            403,
            "Branch protections do not permit dismissing this review",
        );
    }
    let Some(review) = world
        .touch(number)
        .reviews
        .iter_mut()
        .find(|review| review.id == id)
    else {
        return not_found();
    };
    if text(&fields["message"]).is_empty() {
        return invalid("A message is required");
    }
    if matches!(review.verdict, Verdict::Commented | Verdict::Dismissed) {
        return invalid(&format!(
            "Can not dismiss a {} pull request review",
            views::state(review.verdict).to_lowercase()
        ));
    }
    review.verdict = Verdict::Dismissed;
    let review = review.clone();
    Response::ok(views::review(world, &world.pulls[&number], &review))
}
