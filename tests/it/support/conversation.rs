//! The actions that every forge supports, so that one test can run on all of them.

use super::{Files, Page, Run, Scenario, Thread, fixtures};

/// A pull request on which people act and CI jobs run.
pub trait Conversation: Page + Sized {
    /// Creates an issue with this text, which the pull request's description will close.
    fn closing_an_issue(self, text: &str) -> Self;

    fn opens(self, files: Files) -> Self;

    /// Adds a commit to another branch. A branch that does not exist yet starts from `main`.
    fn branch_gains(&self, branch: &str, files: Files);

    fn author_pushes(&self, files: Files);

    /// Force-pushes the change as one new commit on the target's tip. `files` replace the files with the same paths.
    fn author_rebases(&self, files: Files);

    /// Posts a general comment, and returns its id.
    fn says(&self, person: &str, body: &str) -> u64;

    /// Replies in an inline thread, and returns the reply's id.
    fn replies(&self, person: &str, thread: &Thread, body: &str) -> u64;

    /// Runs only the job of the last event, and accepts any exit status.
    fn one_job_runs(&self) -> Run;

    /// Runs the job of the last event, and all jobs that it triggers. Each must exit with 0. Returns the first run.
    fn ci_runs(&self) -> Run;

    /// Like `ci_runs`, after a person asks for the job of the last event to be run again.
    fn ci_runs_again(&self) -> Run;

    /// Opens `BUGGY`, whose bug the model finds.
    fn opens_with_bug(self) -> Self {
        self.model().finds(fixtures::off_by_one());
        self.opens(fixtures::BUGGY)
    }

    /// Runs CI and clears the recorded calls and requests, so that a test can start from a reviewed pull request.
    #[track_caller]
    fn reviewed(self) -> Self {
        self.ci_runs();
        self.model().forget_calls();
        self.server().forget_requests();
        self
    }
}

impl Conversation for Scenario {
    fn closing_an_issue(self, text: &str) -> Self {
        self.with_issue(12, text).described("Closes #12")
    }

    fn opens(self, files: Files) -> Self {
        Scenario::opens(self, files)
    }

    fn branch_gains(&self, branch: &str, files: Files) {
        Scenario::branch_gains(self, branch, files);
    }

    fn author_pushes(&self, files: Files) {
        Scenario::author_pushes(self, files);
    }

    fn author_rebases(&self, files: Files) {
        Scenario::author_rebases(self, files);
    }

    fn says(&self, person: &str, body: &str) -> u64 {
        Scenario::says(self, person, body)
    }

    fn replies(&self, person: &str, thread: &Thread, body: &str) -> u64 {
        Scenario::replies(self, person, thread, body)
    }

    fn one_job_runs(&self) -> Run {
        self.ci().run()
    }

    #[track_caller]
    fn ci_runs(&self) -> Run {
        Scenario::ci_runs(self)
    }

    #[track_caller]
    fn ci_runs_again(&self) -> Run {
        Scenario::ci_runs(self)
    }
}
