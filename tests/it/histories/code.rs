//! The code of a history's commits, and a scripted model that reports its defects correctly.

use serde_json::json;

use crate::support::{
    fixtures::{BUGGY_LINE, PAGE, PAGE_BUGGY, PRICE, numbered},
    *,
};

const TOTAL: &str = "src/total.py";
const REPORT: &str = "src/report.py";
const RETRY: &str = "src/retry.py";
const TOTAL_BEFORE: &str = "def total(rows):\n    return sum(rows)\n";
const CALL_OF_TOTAL: &str = "    return str(total(rows))";

/// What `main` holds besides the usual files.
pub const BASE: Files = &[
    (TOTAL, TOTAL_BEFORE),
    (
        REPORT,
        "from total import total\n\n\ndef report(rows):\n    return str(total(rows))\n",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    SliceStart,
    /// On the same line as `SliceStart`.
    SliceEnd,
    /// In a new file.
    Discount,
    /// Outside the diff: a changed function breaks its caller.
    Caller,
    /// It does not block, but needs a person.
    Question,
}

impl Defect {
    pub const ALL: [Self; 5] = [
        Self::SliceStart,
        Self::SliceEnd,
        Self::Discount,
        Self::Caller,
        Self::Question,
    ];

    pub fn description(self) -> &'static str {
        match self {
            Self::SliceStart => "Readers never see row zero.",
            Self::SliceEnd => "The last item of every page is skipped.",
            Self::Discount => "Shoppers pay only the discount.",
            Self::Caller => "This call lacks an argument that src/total.py now requires.",
            Self::Question => "Is it intended to retry forever?",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Untouched,
    Buggy,
    Fixed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code {
    forms: [Form; Defect::ALL.len()],
    /// Harmless lines in the file of the two slice bugs.
    pub other_lines: usize,
    pub other_files: usize,
}

impl Code {
    pub fn set(&mut self, defect: Defect, form: Form) {
        self.forms[defect as usize] = form;
    }

    pub fn has(&self, defect: Defect) -> bool {
        self.forms[defect as usize] == Form::Buggy
    }

    pub fn defects(&self) -> Vec<Defect> {
        Defect::ALL
            .into_iter()
            .filter(|defect| self.has(*defect))
            .collect()
    }

    /// The changed line that has the defect or its fix, if the change has one.
    pub fn line(&self, defect: Defect) -> Option<String> {
        let pick = |defect, buggy, sound| if self.has(defect) { buggy } else { sound };
        Some(match defect {
            Defect::SliceStart | Defect::SliceEnd => format!(
                "    return items[{} : {}]",
                pick(Defect::SliceStart, "start + 1", "start"),
                pick(Defect::SliceEnd, "start + size - 1", "start + size"),
            ),
            _ if self.forms[defect as usize] == Form::Untouched => return None,
            Defect::Discount => pick(
                defect,
                "    return price * rate",
                "    return price * (1 - rate)",
            )
            .into(),
            Defect::Caller => {
                pick(defect, "def total(rows, tax):", "def total(rows, tax=0):").into()
            }
            Defect::Question => pick(defect, "RETRIES = None", "RETRIES = 3").into(),
        })
    }

    /// Every file that any commit of a history changes.
    pub fn edits(&self) -> Edits {
        let page = PAGE_BUGGY.replace(BUGGY_LINE, &self.line(Defect::SliceEnd).unwrap());
        let total = self
            .line(Defect::Caller)
            .map_or(TOTAL_BEFORE.into(), |line| {
                format!("{line}\n    return sum(rows) + tax\n")
            });
        let files = [
            (PAGE, Some(page + &numbered("LIMIT", self.other_lines))),
            (TOTAL, Some(total)),
            (
                PRICE,
                self.line(Defect::Discount)
                    .map(|line| format!("def discounted(price, rate):\n{line}\n")),
            ),
            (RETRY, self.line(Defect::Question).map(|line| line + "\n")),
            (
                "src/other.py",
                (self.other_files > 0).then(|| numbered("OTHER", self.other_files)),
            ),
        ];
        let entry =
            |text: Option<String>| text.map_or(Entry::Deleted, |text| Entry::File(text.into()));
        files
            .into_iter()
            .map(|(path, text)| (path.into(), entry(text)))
            .collect()
    }

    fn bug(&self, defect: Defect) -> Option<Bug> {
        let line = self.line(defect).filter(|_| self.has(defect))?;
        let at = |file, number, quote| Bug::new(file, number, quote, defect.description());
        Some(match defect {
            Defect::SliceStart | Defect::SliceEnd => at(PAGE, 6, &line),
            Defect::Discount => at(PRICE, 2, &line),
            Defect::Caller => at(REPORT, 5, CALL_OF_TOTAL),
            Defect::Question => at(RETRY, 1, &line)
                .with("label", "question")
                .with("severity", "medium"),
        })
    }
}

/// Agents report the defects whose lines they are shown, and verification confirms those that the commit has.
///
/// If the head has moved since the job began, the prompt tells which of the two commits it reviews.
pub fn answer(call: &Call, at_start: &Code, head: &Code, missed: Option<Defect>) -> Option<Reply> {
    let before_claim = call.prompt.split("# The claim").next().unwrap();
    let shown = ["# The diff", "# The code as it stands now"]
        .iter()
        .find_map(|heading| before_claim.split_once(heading))
        .map_or("", |(_, shown)| shown);
    // The diff of a push has the lines of the commit before it too, as removed ones.
    let shows = |code: &Code, defect| {
        let mut present = shown.lines().filter(|it| !it.trim_start().starts_with('-'));
        code.line(defect)
            .is_some_and(|line| present.any(|it| it.contains(line.trim())))
    };
    let reviewed = |defect| {
        let is_head = shows(head, defect) || head.line(defect).is_none();
        if is_head && !shows(at_start, defect) {
            head
        } else {
            at_start
        }
    };
    let mut defects = Defect::ALL.into_iter();
    let answer = match call.stage {
        Stage::Agent => {
            let seen = defects
                .filter(|defect| Some(*defect) != missed && shows(reviewed(*defect), *defect));
            let bugs: Vec<_> = seen
                .filter_map(|defect| reviewed(defect).bug(defect))
                .collect();
            json!({ "findings": bugs.iter().map(Bug::fields).collect::<Vec<_>>() })
        }
        Stage::Verification => defects
            .find(|defect| call.claim().contains(defect.description()))
            .and_then(|defect| reviewed(defect).bug(defect))
            .map_or(json!({ "verdict": "rejected" }), |bug| bug.confirmation()),
        _ => return None,
    };
    Some(Reply::Json(answer))
}
