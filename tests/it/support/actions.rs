//! Actions of people and other CI jobs on a pull request. Most of them set the event that the next job gets.

use serde_json::json;

use super::*;

impl Scenario {
    pub fn author_pushes(&self, files: Files) {
        self.author_pushes_edits(&edits(files));
    }

    pub fn author_pushes_edits(&self, edits: &Edits) {
        self.pushes_onto(&self.head(), edits);
    }

    /// Force-pushes the same edits as one new commit on the target's tip. `files` replace the files with the same
    /// paths.
    pub fn author_rebases(&self, files: Files) {
        let pull = self.pull();
        let tip = self.world().origin.tip(&pull.target).unwrap();
        self.pushes_onto(&tip, &pull.edits.into_iter().chain(edits(files)).collect());
        self.approvals_move_to_head();
    }

    /// Merges the target into the branch, as the button "Update branch" does.
    pub fn author_updates_branch(&self) {
        let before = self.pull();
        let mut world = self.world();
        let tip = world.origin.tip(&before.target).unwrap();
        let origin = world.origin.path();
        let tree = git(origin, &["merge-tree", "--write-tree", before.head(), &tip]);
        let parents = ["-p", before.head(), "-p", &tip];
        let merge = git(
            origin,
            &[&["commit-tree", "-m", "Merge", &tree][..], &parents].concat(),
        );
        world.set_head(self.number, merge);
        drop(world);
        self.was_pushed(&before);
        self.approvals_move_to_head();
    }

    /// After a rebase or a merge of the target, GitHub reports earlier approvals as given for the new head.
    fn approvals_move_to_head(&self) {
        let head = self.head();
        let mut world = self.world();
        for review in &mut world.pulls.get_mut(&self.number).unwrap().reviews {
            if self.forge == GitHub && review.verdict == Verdict::Approved {
                review.commit.clone_from(&head);
            }
        }
    }

    /// Makes GitHub's API return the pull request's current state for the next `reads` requests, even if it changes.
    pub fn api_lags(&self, reads: usize) {
        let pull = self.pull();
        let stale = Response::ok(github::pull_view(&self.world(), &pull));
        let route = format!("GET .*/pulls/{}$", self.number);
        self.server
            .inject(Fault::on(&route, Upset::Answer(stale)).times(reads));
    }

    /// Gives a GitHub job's token these `permissions` and no others.
    pub fn token_has(&self, permissions: &serde_json::Value) {
        let permits = &mut self.world().permits;
        permits.resolve = permissions["contents"] == "write";
        permits.scopes = permissions.clone();
    }

    fn pushes_onto(&self, parent: &str, edits: &Edits) {
        let before = self.pull();
        self.world()
            .push(self.number, parent, "A later commit of the change", edits);
        self.was_pushed(&before);
    }

    fn was_pushed(&self, before: &Pull) {
        self.world()
            .system_note(self.number, &before.author, "added 1 commit");
        self.set_event(
            &before.author,
            Event::Pull(
                "synchronize",
                json!({ "before": before.head(), "after": self.head() }),
            ),
        );
    }

    /// Adds a commit to a branch, without starting a job. A branch that does not exist yet starts from `main`.
    pub fn branch_gains(&self, branch: &str, files: Files) {
        self.branch_gains_edits(branch, &edits(files));
    }

    pub fn branch_gains_edits(&self, branch: &str, edits: &Edits) {
        let origin = &mut self.world().origin;
        let parent = origin.tip(branch).or(origin.tip("main")).unwrap();
        origin.commit(
            &format!("refs/heads/{branch}"),
            &[&parent],
            "Other work",
            edits,
        );
    }

    pub fn author_retargets(&self, branch: &str) {
        let pull = self.pull();
        let mut world = self.world();
        let changed = world.touch(self.number);
        changed.target = branch.into();
        changed.retargeted = Some(changed.updated);
        world.add_version(self.number, pull.head().into());
        let note = format!("changed target branch from `{}` to `{branch}`", pull.target);
        world.system_note(self.number, &pull.author, &note);
        let base =
            json!({ "ref": { "from": pull.target }, "sha": { "from": pull.version().target_tip } });
        self.set_event(
            &pull.author,
            Event::Pull("edited", json!({ "changes": { "base": base } })),
        );
    }

    /// Opens another pull request with the same head, from a branch of its own into `target`, which must exist.
    pub fn with_same_head(&self, number: u64, target: &str) -> Scenario {
        let first = self.pull();
        let second = self.another(number);
        let mut world = self.world();
        let pull = world.touch(number);
        pull.created = pull.updated;
        pull.target = target.into();
        pull.edits = first.edits.clone();
        world.set_head(number, first.head().into());
        second
    }

    pub fn author_describes(&self, description: &str) {
        let pull = self.pull();
        self.world().touch(self.number).description = description.into();
        self.world()
            .system_note(self.number, &pull.author, "changed the description");
        self.set_event(
            &pull.author,
            Event::Pull(
                "edited",
                json!({ "changes": { "body": { "from": pull.description } } }),
            ),
        );
    }

    pub fn author_marks_ready(&self) {
        let author = self.pull().author;
        self.world().touch(self.number).draft = false;
        self.world().system_note(
            self.number,
            &author,
            "marked this merge request as **ready**",
        );
        self.set_event(&author, Event::Pull("ready_for_review", json!({})));
    }

    /// Closes the pull request. This starts no job, so the next job is a late one for an earlier event.
    pub fn is_closed_by(&self, person: &str) {
        self.world().touch(self.number).closed = true;
        self.world().system_note(self.number, person, "closed");
    }

    /// Merges the pull request with a merge commit, so that the target contains its head.
    pub fn is_merged(&self) {
        let pull = self.pull();
        let mut world = self.world();
        let tip = world.origin.tip(&pull.target).unwrap();
        world.origin.commit(
            &format!("refs/heads/{}", pull.target),
            &[&tip, pull.head()],
            "Merge",
            &pull.edits,
        );
        let pull = world.touch(self.number);
        pull.closed = true;
        pull.merged = true;
    }

    pub fn is_reopened_by(&self, person: &str) {
        self.world().touch(self.number).closed = false;
        self.world().system_note(self.number, person, "reopened");
        self.set_event(person, Event::Pull("reopened", json!({})));
    }

    pub fn is_labelled(&self, person: &str, label: &str) {
        self.world().set_label(self.number, person, label, true);
        self.set_event(
            person,
            Event::Pull("labeled", json!({ "label": { "name": label } })),
        );
    }

    /// Removes a label. This starts no job.
    pub fn is_unlabelled(&self, person: &str, label: &str) {
        assert!(self.world().set_label(self.number, person, label, false));
    }

    /// Posts a general comment, and returns its id.
    pub fn says(&self, person: &str, body: &str) -> u64 {
        let id = self
            .world()
            .start_thread(self.number, person, body, None)
            .id;
        self.set_event(person, Event::Comment(id));
        id
    }

    /// Makes the next job the one that this comment started, although there have been later events.
    pub fn late_job_is_for(&self, comment: u64) {
        let author = self.world().find_comment(comment).unwrap().2.author.clone();
        self.set_event(&author, Event::Comment(comment));
    }

    pub fn replies(&self, person: &str, thread: &Thread, body: &str) -> u64 {
        let id = self.world().reply(self.number, thread.id, person, body);
        self.set_event(person, Event::Comment(id));
        id
    }

    /// Resolves a thread. This starts no job.
    pub fn resolves(&self, person: &str, thread: &Thread) {
        self.world().thread_mut(thread.id).unwrap().resolved_by = Some(person.into());
    }

    pub fn is_approved_by(&self, person: &str) {
        let head = self.head();
        let review = self
            .world()
            .add_review(self.number, person, Verdict::Approved, &head, "");
        self.set_event(person, Event::Review("submitted", review.id));
    }

    pub fn is_unapproved_by(&self, person: &str) {
        assert!(self.world().unapprove(self.number, person));
        let review = self
            .pull()
            .reviews
            .into_iter()
            .rfind(|review| review.author == person)
            .unwrap();
        self.set_event(person, Event::Review("dismissed", review.id));
    }

    /// Edits the sticky comment directly, as someone who tampers with it would.
    pub fn sticky_is_rewritten(&self, rewrite: impl FnOnce(&str) -> String) {
        let sticky = self.sticky_thread();
        let body = rewrite(sticky.body());
        assert_ne!(body, sticky.body());
        self.world().edit_comment(sticky.id, &body);
    }

    /// Sets the result of another CI job on the head. `None` means that it is still running.
    pub fn check_is(&self, name: &str, passed: Option<bool>) {
        let commit = self.head();
        let mut world = self.world();
        let check = Check {
            id: world.new_id(),
            commit,
            name: name.into(),
            passed,
        };
        world
            .checks
            .retain(|other| (&other.commit, &other.name) != (&check.commit, &check.name));
        world.checks.push(check);
    }

    /// Joins GitHub's merge queue behind `ahead`, which are squashed in order. Returns the merge group's commit.
    pub fn is_queued_behind(&self, ahead: &[&Scenario]) -> String {
        let mut tip = self.world().origin.tip("main").unwrap();
        let mut branch = String::new();
        for pull in ahead.iter().chain([&self]).map(|queued| queued.pull()) {
            branch = format!("refs/heads/gh-readonly-queue/main/pr-{}-{tip}", pull.number);
            let message = format!("{} (#{})", pull.title, pull.number);
            tip = self
                .world()
                .origin
                .commit(&branch, &[&tip], &message, &pull.edits);
        }
        self.set_event(MAINTAINER, Event::MergeGroup(tip.clone(), branch));
        tip
    }
}
