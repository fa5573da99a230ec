//! Patches as tools write them and people save them.

use std::fs;

use rstest::rstest;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{fixtures::*, *};

const SWALLOWS: &str = "try:\n    charge()\nexcept Exception:\n    pass\n";

/// Where the patch is reviewed.
#[derive(Clone, Copy)]
enum Place {
    Applied,
    NotApplied,
    NoRepository,
}

fn review(laptop: &Laptop, place: Place, patch: &[u8]) -> Value {
    let elsewhere = TempDir::new().unwrap();
    let (folder, branch) = match place {
        Place::Applied => (laptop.path(), "feature"),
        Place::NotApplied => (laptop.path(), "main"),
        Place::NoRepository => (elsewhere.path(), "feature"),
    };
    laptop.git(&["switch", "--quiet", branch]);
    let job = Job::new(folder, &["review", "--patch", "-", "--format", "json"]);
    job.stdin(patch).succeeds().json()
}

fn output(laptop: &Laptop, command: &str) -> Vec<u8> {
    git_with_input(laptop.path(), &command.split(' ').collect::<Vec<_>>(), b"")
}

fn files(result: &Value) -> Vec<(&str, &str)> {
    let coverage = &result["coverage"];
    each(coverage, "path")
        .into_iter()
        .zip(each(coverage, "change"))
        .collect()
}

fn places(result: &Value) -> Vec<String> {
    let findings = result["findings"].as_array().unwrap().iter();
    findings
        .map(|it| format!("{}:{}", text(&it["file"]), it["line"]))
        .collect()
}

/// Adds, edits, renames, deletes and reverts. It leaves a swallowed error on line 33 of `billing.py`.
fn series() -> Laptop {
    let kept = numbered("kept", 30);
    let laptop = Laptop::with(&[
        ("kept.py", &kept),
        ("gone.py", "gone = 1\n"),
        ("old.py", &numbered("old", 30)),
    ]);
    let pay = numbered("value", 10) + SWALLOWS;
    laptop.commits(&[
        ("pay.py", &pay),
        ("draft.py", SWALLOWS),
        ("kept.py", &(kept.clone() + SWALLOWS)),
    ]);
    laptop.commits(&[
        ("pay.py", &(numbered("above", 20) + &pay)),
        ("gone.py", "gone = 2\n"),
    ]);
    laptop.git(&["mv", "pay.py", "billing.py"]);
    laptop.git(&["mv", "old.py", "new.py"]);
    laptop.git(&["rm", "--quiet", "draft.py", "gone.py"]);
    laptop.commits(&[("kept.py", &kept)]);
    laptop.commits(&[("new.py", &numbered("old", 31))]);
    laptop
}

#[rstest]
fn a_series_is_reviewed_as_its_net_change(
    #[values(
        "format-patch --stdout main",
        "log --patch main..",
        "log --patch --reverse main..",
        "log --patch --oneline main..",
        "log --patch --format= --reverse --no-prefix main..",
        "log --patch --color=always --stat --unified=0 main.."
    )]
    command: &str,
) {
    let laptop = series();
    let patch = output(&laptop, command);
    for (place, how) in [
        (Place::Applied, "already contains the patch"),
        (Place::NotApplied, "before and after"),
        (Place::NoRepository, "without a repository"),
    ] {
        let result = review(&laptop, place, &patch);

        assert_eq!(
            files(&result),
            [
                ("billing.py", "added"),
                ("gone.py", "deleted"),
                ("new.py", "renamed")
            ]
        );
        assert_eq!(places(&result), ["billing.py:33"]);
        expect_in(text(&result["notes"][0]), how);
    }
}

#[rstest]
fn a_commit_and_its_revert_are_no_change(
    #[values(Place::Applied, Place::NoRepository)] place: Place,
) {
    let laptop = Laptop::new();
    laptop
        .commits(&[(PAGE, SWALLOWS), ("new.py", SWALLOWS)])
        .git(&["revert", "--no-edit", "HEAD"]);

    assert_eq!(
        files(&review(
            &laptop,
            place,
            &output(&laptop, "format-patch --stdout main")
        )),
        []
    );
}

#[test]
fn a_patch_that_turns_a_file_into_a_link_applies() {
    let laptop = Laptop::new();
    let page = laptop.path().join(PAGE);
    fs::remove_file(&page).unwrap();
    std::os::unix::fs::symlink("greet.py", page).unwrap();
    laptop
        .commits(UNRELATED)
        .commits(&[("src/greet.py", SWALLOWS)]);
    let result = review(
        &laptop,
        Place::Applied,
        &output(&laptop, "log --patch main.."),
    );

    assert_eq!(
        files(&result),
        [("src/greet.py", "added"), (PAGE, "modified")]
    );
    expect_in(text(&result["notes"][0]), "already contains the patch");
}

#[test]
fn an_applied_patch_is_detected_even_if_it_would_apply_again() {
    let lines = "step()\n".repeat(8);
    let laptop = Laptop::with(&[("a.py", &lines)]);
    laptop.commits(&[("a.py", &format!("{lines}{SWALLOWS}{lines}"))]);
    let result = review(
        &laptop,
        Place::Applied,
        &output(&laptop, "diff --unified=0 main"),
    );

    expect_in(text(&result["notes"][0]), "already contains the patch");
    assert_eq!(places(&result), ["a.py:11"]);
}

#[test]
fn a_patch_that_powershell_saved_applies() {
    let laptop = series();
    let patch = String::from_utf8(output(&laptop, "diff main")).unwrap();
    let saved = format!("\u{feff}{}", patch.replace('\n', "\r\n"));
    let bytes: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let result = review(&laptop, Place::NotApplied, &bytes);

    assert_eq!(places(&result), ["billing.py:33"]);
    expect_in(text(&result["notes"][0]), "before and after");
}

#[rstest]
fn a_binary_file_does_not_stop_the_rest_from_applying(
    #[values("diff main", "diff --binary main")] command: &str,
) {
    let laptop = Laptop::new();
    fs::write(laptop.path().join("logo.png"), b"\x89PNG\0\0").unwrap();
    laptop.commits(&[("caf\u{e9} \"1\".py", SWALLOWS)]);
    let result = review(&laptop, Place::NotApplied, &output(&laptop, command));

    assert_eq!(
        files(&result),
        [("caf\u{e9} \"1\".py", "added"), ("logo.png", "added")]
    );
    expect_in(text(&result["notes"][0]), "before and after");
}

#[rstest]
fn every_path_of_a_subversion_diff_is_accounted_for(
    #[values(Place::NotApplied, Place::NoRepository)] place: Place,
) {
    let index = |path: &str| format!("Index: {path}\n{}\n", "=".repeat(67));
    let sides = |path: &str, old: &str| {
        format!(
            "{}--- {path}\t({old})\n+++ {path}\t(working copy)\n",
            index(path)
        )
    };
    let property = |path: &str, name: &str| {
        format!(
            "\nProperty changes on: {path}\n{}\nAdded: {name}\n## -0,0 +1 ##\n+x\n",
            "_".repeat(67)
        )
    };
    let patch = [
        index("moved.py"),
        index("logo.png"),
        "Cannot display: file marked as a binary type.\nsvn:mime-type = image/png\n".into(),
        property("logo.png", "svn:mime-type"),
        sides(PAGE, "revision 1"),
        property(PAGE, "svn:executable"),
        sides("src/pay.py", "nonexistent"),
        "@@ -0,0 +1,4 @@\n+try:\n+    charge()\n+except Exception:\n+    pass\n".into(),
        property("src/pay.py", "svn:eol-style"),
        sides(".", "revision 1"),
        property(".", "svn:ignore"),
    ];
    let result = review(&Laptop::new(), place, patch.concat().as_bytes());

    assert_eq!(
        each(&result["coverage"], "path"),
        [".", "logo.png", "moved.py", PAGE, "src/pay.py"]
    );
    assert_eq!(result["coverage"][4]["change"], "added");
    assert_eq!(places(&result), ["src/pay.py:3"]);
}

#[test]
fn patches_that_contradict_each_other_are_refused() {
    let edit = |new: &str| format!("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-one\n+{new}\n");

    Laptop::new()
        .job(&["review", "--patch", "-"])
        .stdin(edit("two") + &edit("three"))
        .fails_with("a.py");
}

#[rstest]
fn a_secret_that_a_later_patch_removes_is_still_reported(
    #[values(Place::Applied, Place::NoRepository)] place: Place,
) {
    let laptop = Laptop::new();
    let leak = format!("TOKEN = \"{}\"\n", leaked_token());
    let review = || {
        review(
            &laptop,
            place,
            &output(&laptop, "format-patch --stdout main"),
        )
    };
    laptop
        .commits(&[("deploy.py", &leak)])
        .commits(&[("deploy.py", &format!("import os\n{leak}"))]);
    assert_eq!(places(&review()), ["deploy.py:2"]);

    laptop.commits(&[("deploy.py", "import os\n")]);
    let result = review();
    assert_eq!(result["action"], "comment");
    expect_in(text(&result["findings"][0]["description"]), "revoke it");
    expect_not_in(&result.to_string(), &leaked_token());
}
