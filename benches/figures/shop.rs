//! A generated Python project, and pull requests of any size on it.

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use tempfile::TempDir;

use crate::{
    meter::{self, Cost},
    support::{
        Bug, Checkout, Edits, Entry, ForgeKind, Model, Origin, Page, Scenario, Stage, edits, git,
    },
};

/// The number of files and the number of hunks in a change.
pub type Size = (usize, usize);
pub const MEDIUM: Size = (24, 45);
pub const LARGE: Size = (300, 600);

/// A call that every change breaks. It is in a file that no change edits.
pub const BROKEN_CALL: &str = "postage_for(parcel.weight, parcel.zone)";

const FUNCTIONS: usize = 8;
/// Where the edit of a module's first function starts.
const FIRST_EDITED_LINE: u32 = 13;
const FINDINGS: usize = 3;

pub struct Change {
    pub before: Edits,
    pub after: Edits,
}

pub fn file(path: impl Into<String>, text: impl Into<String>) -> (String, Entry) {
    (path.into(), Entry::File(text.into().into_bytes()))
}

/// Returns the code of one function. Each edit adds a unique name, which shows which hunks a prompt contains.
pub fn function(module: usize, number: usize, is_edited: bool) -> String {
    let share = format!("share_{module}_{number}");
    let charge = match is_edited {
        false => "charged += weight * tariff".to_owned(),
        true => format!(
            "{share} = weight * tariff / len(parcel.recipients)
        if parcel.is_insured:
            {share} += parcel.premium
        charged += {share}"
        ),
    };
    format!(
        r#"def charge_route_{module}_{number}(parcels, tariff, ceiling={module}{number}):
    """Add up what the parcels on this route cost to send."""
    charged = 0
    for parcel in parcels:
        if parcel.returned:
            continue
        weight = parcel.count * parcel.grams_each
        {charge}
    if charged > ceiling:
        audit.info("over the ceiling: %s", charged)
        return ceiling
    return round(charged, 2)


"#
    )
}

pub fn module(module: usize, edited: &[usize]) -> (String, Entry) {
    let functions: String = (0..FUNCTIONS)
        .map(|number| function(module, number, edited.contains(&number)))
        .collect();
    file(
        path_of(module),
        format!("import logging\n\naudit = logging.getLogger(__name__)\n\n\n{functions}"),
    )
}

fn path_of(module: usize) -> String {
    format!("shop/region_{}/routes_{module}.py", module % 50)
}

/// Returns the functions that are edited in a module. One hunk changes a signature, and the others are spread evenly
/// over the modules.
fn edited_in(module: usize, (files, hunks): Size) -> Vec<usize> {
    (module..hunks)
        .step_by(files - 1)
        .enumerate()
        .map(|(turn, _)| 2 * turn)
        .collect()
}

impl Change {
    pub fn of(size: Size) -> Self {
        let user = format!(
            "from shop.postage import postage_for\n\n\ndef label(parcel):\n    return {BROKEN_CALL}\n"
        );
        let postage = "def postage_for(weight, zone):\n    return weight * zone\n";
        let mut before = edits(&[("shop/postage.py", postage), ("shop/labels.py", &user)]);
        let postage = "def postage_for(weight, zone, duty):\n    share_0_0 = weight * zone\n    return share_0_0 + duty\n";
        let mut after = edits(&[("shop/postage.py", postage)]);
        before.extend((1..size.0).map(|index| module(index, &[])));
        after.extend((1..size.0).map(|index| module(index, &edited_in(index, size))));
        Self { before, after }
    }

    pub fn on(&self, forge: ForgeKind) -> Scenario {
        let pull = Scenario::on(forge);
        pull.branch_gains_edits("main", &self.before);
        pull.opens_edits(&self.after)
    }
}

pub fn pull_request(forge: ForgeKind, size: Size) -> Scenario {
    let pull = Change::of(size).on(forge);
    plant_bugs(&pull.model);
    pull
}

/// Makes every agent find the same three bugs, which verification confirms.
pub fn plant_bugs(model: &Model) {
    for index in 1..=FINDINGS {
        let quote = format!("        share_{index}_0 = weight * tariff / len(parcel.recipients)");
        let description = format!("On route {index}, a parcel without recipients divides by zero.");
        model.finds(Bug::new(
            &path_of(index),
            FIRST_EDITED_LINE,
            &quote,
            &description,
        ));
    }
}

/// Returns edits that add one more hunk to a file with an open finding.
pub fn next_push(size: Size) -> Edits {
    Edits::from([module(
        1,
        &[edited_in(1, size), vec![FUNCTIONS - 1]].concat(),
    )])
}

pub fn write(folder: &Path, edits: Edits) {
    for (path, entry) in edits {
        let Entry::File(text) = entry else { continue };
        fs::write(folder.join(path), text).unwrap();
    }
}

/// Runs the whole CI job in a shallow checkout.
pub fn run(pull: &Scenario) -> Cost {
    meter::job(pull.job_in(Checkout::Head, &["run"]), 0).0
}

/// Runs a review, and checks that its findings are posted.
pub fn review(pull: &Scenario) -> Cost {
    let cost = run(pull);
    assert_eq!(pull.threads().len(), FINDINGS);
    pull.expect_changes_requested();
    cost
}

pub fn hunks_read(pull: &Scenario) -> usize {
    let mark = Regex::new("share_[0-9]+_[0-9]").unwrap();
    let calls = pull.model.calls_at(Stage::Agent);
    calls
        .iter()
        .flat_map(|call| mark.find_iter(&call.prompt).map(|found| found.as_str()))
        .collect::<BTreeSet<_>>()
        .len()
}

/// Creates a clone with a commit for `before`, followed by one for `after` if that is given.
pub fn checkout(before: Edits, after: Option<Edits>) -> TempDir {
    let mut origin = Origin::new();
    let folder = TempDir::new().unwrap();
    let base = origin.commit("refs/heads/main", &[], "Start", &before);
    if let Some(after) = after {
        origin.commit("refs/heads/main", &[&base], "Change", &after);
    }
    git(
        folder.path(),
        &[
            "clone",
            "--quiet",
            "--template=",
            origin.path().to_str().unwrap(),
            ".",
        ],
    );
    folder
}
