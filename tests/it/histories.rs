//! Random histories of one pull request. After each step, what the forge shows is compared with what the test knows.
//!
//! A seed is one history: even seeds are on GitHub, odd ones on GitLab, and every third has `approve: low-risk`. To run
//! other seeds, on a faster binary:
//!
//! ```sh
//! FS_REVIEW_SEEDS=0..2000 FS_REVIEW_BINARY=target/release/fs-review cargo test --test it histories -- --nocapture
//! ```

mod code;
mod oracle;

use std::{
    fmt::Write,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    thread,
};

use fastrand::Rng;

use self::{
    code::{Code, Defect, Form},
    oracle::Oracle,
};
use crate::support::*;

const USUAL_SEEDS: Range<u64> = 0..12;
/// Seeds that have found a fault.
const REGRESSIONS: [u64; 6] = [50, 67, 130, 157, 361, 1850];
const STEPS: usize = 4;
const THREADS: usize = 2;
/// About the number of writes that one job makes.
const WRITES: usize = 9;
const READS: usize = 14;

#[test]
fn the_verdict_is_right_after_every_step() {
    let seeds: Vec<u64> = match std::env::var("FS_REVIEW_SEEDS") {
        Ok(range) => {
            let (from, to) = range.split_once("..").expect("FS_REVIEW_SEEDS is FROM..TO");
            (from.parse().unwrap()..to.parse().unwrap()).collect()
        }
        Err(_) => USUAL_SEEDS.chain(REGRESSIONS).collect(),
    };
    assert!(!seeds.is_empty());
    let seeds = Mutex::new(seeds.into_iter());
    let next_seed = || seeds.lock().unwrap().next();
    let failures = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let failure = play(seed).err().map(|why| (seed, why));
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });

    let mut failures = failures.into_inner().unwrap();
    failures.sort();
    let lines: Vec<_> = failures
        .iter()
        .map(|(seed, why)| format!("seed {seed}: {why}"))
        .collect();
    assert!(
        lines.is_empty(),
        "{} failed:\n{}",
        lines.len(),
        lines.join("\n")
    );
}

/// Plays one history. On a failure, prints the full message and returns its first line.
fn play(seed: u64) -> Result<(), String> {
    let mut history = History::new(seed);
    let Err(panic) = catch_unwind(AssertUnwindSafe(|| history.play())) else {
        return Ok(());
    };
    let why = (panic.downcast_ref::<String>().map(String::as_str))
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or_default();
    let transcript = catch_unwind(AssertUnwindSafe(|| history.pr.transcript())).unwrap_or_default();
    eprintln!(
        "\n##### Seed {seed} on {:?}: {why}\n{}\n{transcript}",
        history.pr.forge, history.log
    );
    Err(why.lines().next().unwrap_or_default().into())
}

/// What a person does.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    PushOtherFile,
    PushOtherLine,
    Plant(Defect),
    Fix(Defect),
    Revert,
    Rebase,
    Retarget,
    ChangeRules,
    AskForReview,
    DismissById(Defect),
    DismissInThread(Defect),
    Override,
    Approve,
    Rerun,
}

/// What goes wrong around the job that follows. A forge outage begins after the given number of requests.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    None,
    SummaryDeleted,
    ModelOutage,
    ReadOutage { after: usize },
    WriteOutage { after: usize },
    Overlap { held_at_write: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Run,
    Poll,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Agents {
    FindAll,
    Miss(Defect),
    Unavailable,
}

/// A job that is ready to start, with a model of its own.
struct Pending {
    pr: Scenario,
    command: Command,
    agents: Agents,
    model: Model,
}

impl Pending {
    fn run(&self) -> Run {
        let job = match self.command {
            Command::Run => self.pr.ci(),
            Command::Poll => self.pr.scheduled_poll(&[]),
        };
        job.model(&self.model)
            .env("FS_REVIEW_MAX_REVIEWS_PER_DAY", 0)
            .quiet()
            .run()
    }
}

struct History {
    pr: Scenario,
    random: Rng,
    /// The head's code, which the models of running jobs read too.
    code: Arc<Mutex<Code>>,
    /// What a revert goes back to.
    previous: Code,
    oracle: Oracle,
    log: String,
}

impl History {
    fn new(seed: u64) -> Self {
        let forge = if seed.is_multiple_of(2) {
            GitHub
        } else {
            GitLab
        };
        let mut pr = Scenario::on(forge).with_files(code::BASE);
        let mut oracle = Oracle::default();
        if seed.is_multiple_of(3) {
            pr = pr.with_settings("approve: low-risk");
            oracle.only_low_risk = true;
        }
        Self {
            pr,
            random: Rng::with_seed(seed),
            code: Arc::default(),
            previous: Code::default(),
            oracle,
            log: String::new(),
        }
    }

    fn play(&mut self) {
        self.open();
        for _ in 0..STEPS {
            self.step();
        }
    }

    fn code(&self) -> Code {
        self.code.lock().unwrap().clone()
    }

    fn open(&mut self) {
        let mut code = Code::default();
        for _ in 0..self.random.usize(..3) {
            code.set(self.random.choice(Defect::ALL).unwrap(), Form::Buggy);
        }
        let may_resolve = self.random.bool();
        self.pr.world().permits.resolve = may_resolve;
        writeln!(
            self.log,
            "Open with {:?}; may resolve threads: {may_resolve}",
            code.defects()
        )
        .unwrap();
        self.pr = self.pr.clone().opens_edits(&code.edits());
        *self.code.lock().unwrap() = code;
        let command = self.choose_command();
        let agents = self.choose_agents();
        self.finish(command, agents);
    }

    fn step(&mut self) {
        let trouble = self.choose_trouble();
        let action = self.choose_action();
        writeln!(self.log, "{action:?}; trouble: {trouble:?}").unwrap();
        self.apply(action);
        // A poll lists what was updated, and these update nothing.
        let is_unseen = matches!(action, Action::ChangeRules | Action::Rerun);
        let command = if is_unseen {
            Command::Run
        } else {
            self.choose_command()
        };
        let agents = self.choose_agents();
        match trouble {
            Trouble::None => {}
            Trouble::SummaryDeleted => self.pr.summary_is_deleted(),
            Trouble::ModelOutage => {
                self.run(command, Agents::Unavailable);
                self.oracle.expect_safe(&self.pr);
            }
            Trouble::ReadOutage { after } => {
                self.run_in_outage(command, agents, |it| !it.is_write() && !it.is_git(), after);
            }
            Trouble::WriteOutage { after } => {
                self.run_in_outage(command, agents, Request::is_write, after)
            }
            Trouble::Overlap { held_at_write } => {
                return self.overlap(command, agents, held_at_write);
            }
        }
        let agents = if trouble == Trouble::None {
            agents
        } else {
            self.choose_agents()
        };
        self.finish(command, agents);
    }

    fn run_in_outage(
        &mut self,
        command: Command,
        agents: Agents,
        fails: fn(&Request) -> bool,
        after: usize,
    ) {
        self.pr
            .server
            .inject(Fault::when(fails, Upset::status(503)).after(after).always());
        self.run(command, agents);
        self.pr.server.recovers();
    }

    fn overlap(&mut self, command: Command, agents: Agents, held_at_write: usize) {
        let first = self.prepare(command, agents);
        let server = self.pr.server.clone();
        let mut first_run = None;
        server.holds_at_write(
            held_at_write,
            || first_run = Some(first.run()),
            || {
                self.oracle.observe(&self.pr, &self.code());
                let action = if self.random.u8(..3) == 0 {
                    Action::AskForReview
                } else {
                    self.choose_action()
                };
                writeln!(self.log, "  meanwhile {action:?}").unwrap();
                self.apply(action);
                let agents = self.choose_agents();
                self.run(Command::Run, agents);
            },
        );
        self.record(&first, &first_run.unwrap());
        self.oracle.expect_safe(&self.pr);
        // A job whose commit was replaced may leave the rest to the next job, if it says so.
        if self.pr.headline() == "Out of date" {
            return self.finish(Command::Run, Agents::FindAll);
        }
        self.expect_rerun_writes_nothing(Command::Run);
    }

    /// Runs a job with no injected faults.
    fn finish(&mut self, command: Command, agents: Agents) {
        let run = self.run(command, agents);
        assert!(run.code == Some(0), "an undisturbed job failed");
        self.oracle.expect_safe(&self.pr);
        self.expect_rerun_writes_nothing(command);
    }

    fn expect_rerun_writes_nothing(&mut self, command: Command) {
        self.oracle.expect_exact(&self.pr, &self.code());
        self.pr.server.forget_requests();
        let rerun = self.prepare(command, Agents::FindAll);
        let run = rerun.run();
        let writes = self.pr.server.writes();
        // A poll always saves its watermark.
        let write = writes
            .iter()
            .map(Request::line)
            .find(|line| !line.contains("/variables"));
        let calls = rerun.model.calls().len();
        if run.code != Some(0) || write.is_some() || calls > 0 {
            self.record(&rerun, &run);
            panic!("a rerun was not idle: {calls} model calls, first write {write:?}");
        }
    }

    fn prepare(&self, command: Command, agents: Agents) -> Pending {
        let model = Model::start(Running::default());
        let at_start = self.code();
        let head = self.code.clone();
        model.script(move |call| match agents {
            Agents::Unavailable => Some(Reply::Status(503)),
            Agents::FindAll => code::answer(call, &at_start, &head.lock().unwrap(), None),
            Agents::Miss(defect) => {
                code::answer(call, &at_start, &head.lock().unwrap(), Some(defect))
            }
        });
        Pending {
            pr: self.pr.at_this_event(),
            command,
            agents,
            model,
        }
    }

    fn run(&mut self, command: Command, agents: Agents) -> Run {
        let job = self.prepare(command, agents);
        let run = job.run();
        self.record(&job, &run);
        run
    }

    fn record(&mut self, job: &Pending, run: &Run) {
        let Pending {
            command, agents, ..
        } = job;
        let calls = job.model.calls().len();
        let status = self.pr.status().map(|status| status.description);
        writeln!(
            self.log,
            "  {command:?}, {agents:?}: exit {:?}, {calls} model calls, status {status:?}",
            run.code
        )
        .unwrap();
        for line in run.stderr.lines() {
            writeln!(self.log, "    | {line}").unwrap();
        }
        self.oracle.observe(&self.pr, &self.code());
    }

    fn choose_command(&mut self) -> Command {
        if self.pr.forge == GitLab && self.random.bool() {
            Command::Poll
        } else {
            Command::Run
        }
    }

    fn choose_agents(&mut self) -> Agents {
        match self.random.choice(self.code().defects()) {
            Some(defect) if self.random.u8(..3) == 0 => Agents::Miss(defect),
            _ => Agents::FindAll,
        }
    }

    fn choose_trouble(&mut self) -> Trouble {
        match self.random.u8(..20) {
            0..=2 => Trouble::SummaryDeleted,
            3..=4 => Trouble::ModelOutage,
            5 => Trouble::ReadOutage {
                after: self.random.usize(..READS),
            },
            6..=7 => Trouble::WriteOutage {
                after: self.random.usize(..WRITES),
            },
            8..=11 => Trouble::Overlap {
                held_at_write: self.random.usize(..WRITES),
            },
            _ => Trouble::None,
        }
    }

    fn choose_action(&mut self) -> Action {
        let code = self.code();
        loop {
            let defect = self.random.choice(Defect::ALL).unwrap();
            let action = match self.random.u8(..36) {
                0 => Action::PushOtherFile,
                1..=2 => Action::PushOtherLine,
                3..=7 => Action::Plant(defect),
                8..=15 => Action::Fix(defect),
                16..=17 => Action::Revert,
                18 => Action::Rebase,
                19..=20 => Action::Retarget,
                21 => Action::ChangeRules,
                22 => Action::AskForReview,
                23..=27 => Action::DismissById(defect),
                28..=30 => Action::DismissInThread(defect),
                31..=32 => Action::Override,
                33..=34 => Action::Approve,
                _ => Action::Rerun,
            };
            let is_possible = match action {
                Action::Plant(defect) => !code.has(defect),
                Action::Fix(defect) => code.has(defect),
                Action::Revert => code != self.previous,
                Action::DismissById(defect) => {
                    code.has(defect) && oracle::listed_id(&self.pr, defect).is_some()
                }
                Action::DismissInThread(defect) => {
                    code.has(defect) && !oracle::open_threads(&self.pr, defect).is_empty()
                }
                _ => true,
            };
            if is_possible {
                return action;
            }
        }
    }

    /// Moves `release` to the tip of `main`, so that no diff holds the commits that `main` has gained.
    fn update_release_branch(&self) {
        let origin = &mut self.pr.world().origin;
        let tip = origin.tip("main").unwrap();
        origin.set_ref("refs/heads/release", &tip);
    }

    fn apply(&mut self, action: Action) {
        let pr = &self.pr;
        let mut code = self.code();
        let fresh_text = format!("Rule {}.\n", self.random.u32(..));
        match action {
            Action::PushOtherFile => code.other_files += 1,
            Action::PushOtherLine => code.other_lines += 1,
            Action::Plant(defect) => code.set(defect, Form::Buggy),
            Action::Fix(defect) => code.set(defect, Form::Fixed),
            Action::Revert => code = self.previous.clone(),
            Action::Rebase => {
                pr.branch_gains("main", &[("NOTES.txt", &fresh_text)]);
                self.update_release_branch();
                pr.author_rebases(&[]);
                self.oracle.change_moved();
            }
            Action::Retarget => {
                let target = if pr.pull().target == "main" {
                    "release"
                } else {
                    "main"
                };
                self.update_release_branch();
                pr.author_retargets(target);
                self.oracle.change_moved();
            }
            Action::ChangeRules => {
                pr.branch_gains("main", &[("AGENTS.md", &fresh_text)]);
                self.oracle.change_moved();
            }
            Action::AskForReview => {
                pr.says(MAINTAINER, "/fs-review");
            }
            Action::DismissById(defect) => {
                let id = oracle::listed_id(pr, defect).unwrap();
                pr.says(MAINTAINER, &format!("/fs-dismiss {id} intended"));
                self.oracle.dismissed(defect);
            }
            Action::DismissInThread(defect) => {
                pr.replies(
                    MAINTAINER,
                    &oracle::open_threads(pr, defect)[0],
                    "/fs-dismiss intended",
                );
                self.oracle.dismissed(defect);
            }
            Action::Override => {
                pr.says(MAINTAINER, "/fs-override a hotfix");
                self.oracle.overrides.given(pr);
            }
            Action::Approve => {
                pr.world().unapprove(pr.number, MAINTAINER);
                pr.is_approved_by(MAINTAINER);
                self.oracle.approvals.given(pr);
            }
            Action::Rerun => {}
        }
        if code != self.code() {
            self.previous = self.code();
            pr.author_pushes_edits(&code.edits());
            self.oracle.pushed(&self.previous, &code);
            *self.code.lock().unwrap() = code;
        }
    }
}
