//! A pull request on a fake forge: what people do to it, and the CI jobs that follow.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use tempfile::TempDir;

use super::{fixtures::BASE, *};

/// The event that starts a job. A GitHub job gets its payload, and a GitLab job gets only the merge request.
#[derive(Clone, Debug)]
pub enum Event {
    /// The action, and more fields for the payload.
    Pull(&'static str, serde_json::Value),
    Comment(u64),
    Review(&'static str, u64),
    /// The queue's commit and branch.
    MergeGroup(String, String),
}

#[derive(Clone, Copy, Debug)]
pub enum Checkout {
    None,
    /// A shallow checkout of the head, as CI makes.
    Head,
    /// A shallow checkout of the head's merge into the target.
    MergeCommit,
    /// A shallow checkout of the default branch.
    Main,
}

struct Shared {
    world: Arc<Mutex<World>>,
    running: Running,
    folder: TempDir,
}

/// A pull request on a fake forge. Clones share its state, so that a fault's callback can act on it.
#[derive(Clone)]
pub struct Scenario {
    pub forge: ForgeKind,
    pub number: u64,
    pub server: Arc<Server>,
    pub model: Arc<Model>,
    event: Arc<Mutex<(Event, String)>>,
    shared: Arc<Shared>,
}

impl Scenario {
    /// Creates a repository with the base files on `main`, and `AUTHOR`'s pull request 7, which is not yet opened.
    pub fn on(forge: ForgeKind) -> Self {
        let world = Arc::new(Mutex::new(World::new(forge)));
        let running = Running::default();
        let served = world.clone();
        let server = Server::watching(running.clone(), move |request| {
            super::forge::answer(&served, request)
        });
        if forge == GitHub {
            server.start_recording();
        }
        world.lock().unwrap().url = server.url.clone();
        world
            .lock()
            .unwrap()
            .origin
            .commit("refs/heads/main", &[], "Start", &edits(BASE));
        let model = Arc::new(Model::start(running.clone()));
        let shared = Arc::new(Shared {
            world,
            running,
            folder: TempDir::new().unwrap(),
        });
        Self {
            forge,
            number: 0,
            server: Arc::new(server),
            model,
            event: opening(),
            shared,
        }
        .another(7)
    }

    /// Creates another pull request in the same repository, not yet opened.
    pub fn another(&self, number: u64) -> Self {
        let pull = Pull {
            number,
            title: "Tidy the paging code".into(),
            description: "Names the start of a page.".into(),
            author: AUTHOR.into(),
            target: "main".into(),
            ..Pull::default()
        };
        self.world().pulls.insert(number, pull);
        Self {
            number,
            event: opening(),
            ..self.clone()
        }
    }

    /// Locks the forge's state, for anything that has no method here. Do not hold the lock while a job runs.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.shared.world.lock().unwrap()
    }

    pub fn head(&self) -> String {
        self.pull().head().into()
    }

    /// Returns a path for a file that is kept between jobs.
    pub fn file(&self, name: &str) -> String {
        self.shared.folder.path().join(name).display().to_string()
    }

    /// Makes the forge GitHub Enterprise Server, or a GitLab under a URL prefix with the project in a subgroup.
    pub fn self_hosted(self) -> Self {
        let mut world = self.world();
        world.self_hosted = true;
        if self.forge == GitLab {
            world.url += "/gitlab";
            world.project = "acme/web/shop".into();
        }
        drop(world);
        self
    }

    pub fn with_files(self, files: Files) -> Self {
        self.branch_gains("main", files);
        self
    }

    pub fn with_settings(self, yaml: &str) -> Self {
        self.with_files(&[(".fs-review.yaml", yaml)])
    }

    pub fn with_issue(self, number: u64, body: &str) -> Self {
        self.world()
            .issues
            .insert(number, ("Paging".into(), body.into()));
        self
    }

    /// Changes the pull request before it is opened.
    pub fn with(self, change: impl FnOnce(&mut Pull)) -> Self {
        change(self.world().pulls.get_mut(&self.number).unwrap());
        self
    }

    pub fn by(self, author: &str) -> Self {
        self.with(|pull| pull.author = author.into())
    }

    pub fn described(self, description: &str) -> Self {
        self.with(|pull| pull.description = description.into())
    }

    pub fn draft(self) -> Self {
        self.with(|pull| pull.draft = true)
    }

    pub fn forked(self) -> Self {
        self.with(|pull| pull.fork = true)
    }

    pub fn opens(self, files: Files) -> Self {
        self.opens_edits(&edits(files))
    }

    pub fn opens_edits(self, edits: &Edits) -> Self {
        let mut world = self.world();
        let pull = world.touch(self.number);
        pull.created = pull.updated;
        let target = pull.target.clone();
        let tip = world.origin.tip(&target).unwrap();
        world.push(self.number, &tip, "First commit of the change", edits);
        drop(world);
        self
    }

    /// Opens `BUGGY` and `PRICE_BUGGY`, whose bugs the model finds.
    pub fn opens_with_two_bugs(self) -> Self {
        use fixtures::*;
        self.model.finds(off_by_one());
        self.model.finds(wrong_discount());
        self.opens(&[(PAGE, PAGE_BUGGY), (PRICE, PRICE_BUGGY)])
    }

    /// Opens `BUGGY`. The model asks a question about it, so it needs a person's review.
    pub fn opens_with_question(self) -> Self {
        self.model
            .finds(fixtures::off_by_one().with("label", "question"));
        self.opens(fixtures::BUGGY)
    }

    pub(super) fn set_event(&self, by: &str, event: Event) {
        *self.event.lock().unwrap() = (event, by.into());
    }

    /// Returns a clone whose jobs keep getting the current event, even after later events.
    pub fn at_this_event(&self) -> Self {
        let event = self.event.lock().unwrap().clone();
        Self {
            event: Arc::new(Mutex::new(event)),
            ..self.clone()
        }
    }

    /// Deletes the sticky comment. This starts no job.
    #[track_caller]
    pub fn summary_is_deleted(&self) {
        let id = self.sticky_thread().id;
        self.world().delete_comment(id);
    }

    /// Prepares `fs-review poll` in a scheduled pipeline, which has no merge request variables.
    pub fn scheduled_poll(&self, options: &[&str]) -> Job<'_> {
        self.job(&[&["poll"], options].concat())
            .env("CI_PIPELINE_SOURCE", "schedule")
            .env("CI_JOB_IMAGE", "reviewer:1")
            .without("CI_MERGE_REQUEST_IID")
            .without("CI_MERGE_REQUEST_PROJECT_ID")
            .without("CI_MERGE_REQUEST_PROJECT_PATH")
    }

    /// Runs `fs-review run` for the last event. It must exit with 0.
    #[track_caller]
    pub fn ci_runs(&self) -> Run {
        self.ci().succeeds()
    }

    /// Like `ci_runs`, but returns the job's `review.json`.
    #[track_caller]
    pub fn ci_result(&self) -> serde_json::Value {
        let file = self.file("result-of-ci.json");
        self.job(&["run", "--result", &file]).succeeds();
        read_json(file)
    }

    pub fn ci(&self) -> Job<'_> {
        self.job(&["run"])
    }

    /// Prepares a command in a CI job for the last event, with the token and the model but no checkout.
    pub fn job(&self, args: &[&str]) -> Job<'_> {
        self.job_in(Checkout::None, args)
    }

    pub fn job_in(&self, checkout: Checkout, args: &[&str]) -> Job<'_> {
        let workspace = self.check_out(checkout);
        let event = self.event.lock().unwrap().clone();
        let world = self.world();
        let env = match self.forge {
            ForgeKind::GitHub => github::job_env(
                &world,
                self.number,
                &event,
                &workspace,
                self.shared.folder.path(),
            ),
            ForgeKind::GitLab => gitlab::job_env(&world, self.number, &event.1, &workspace),
        };
        let job = Job::new(&workspace, args).envs(env).model(&self.model);
        job.with_hooks(self.shared.running.clone(), || self.expect_valid_requests())
    }

    /// Prepares a command on a developer's machine, in an empty folder, with the model but no token.
    pub fn outside_ci(&self, args: &[&str]) -> Job<'_> {
        let job = Job::new(&self.check_out(Checkout::None), args).model(&self.model);
        job.with_hooks(self.shared.running.clone(), || self.expect_valid_requests())
    }

    /// Creates the author's clone, on the pull request's branch.
    pub fn cloned(&self) -> PathBuf {
        let folder = self.check_out(Checkout::Head);
        let source = format!("file://{}", self.world().origin.path().display());
        git(
            &folder,
            &["fetch", "--quiet", "--unshallow", &source, &self.head()],
        );
        git(
            &folder,
            &["switch", "--quiet", "--create", &self.pull().branch()],
        );
        folder
    }

    /// Prepares a command in a clone from `cloned`, with a token for the forge but no model.
    pub fn in_clone(&self, folder: &Path, args: &[&str]) -> Job<'_> {
        let for_the_forge = [
            "GITHUB_SERVER_URL",
            "GITHUB_API_URL",
            "GITHUB_TOKEN",
            "CI_SERVER_URL",
            "GITLAB_TOKEN",
        ];
        self.job(args).only(&for_the_forge).in_folder(folder)
    }

    fn expect_valid_requests(&self) {
        assert_eq!(
            self.server.unknown_routes(),
            [""; 0],
            "the fake forge has no such route"
        );
        let violations = self.world().violations.clone();
        assert_eq!(violations, [""; 0]);
    }

    fn check_out(&self, checkout: Checkout) -> PathBuf {
        let workspace = TempDir::new_in(self.shared.folder.path()).unwrap().keep();
        let mut world = self.world();
        let reference = match checkout {
            Checkout::None => return workspace,
            Checkout::Main => "refs/heads/main".into(),
            Checkout::Head => world.pull_ref(self.number, "head"),
            Checkout::MergeCommit => {
                let pull = world.pulls[&self.number].clone();
                let merge = world.pull_ref(self.number, "merge");
                let tip = world.origin.tip(&pull.target).unwrap();
                let origin = world.origin.path();
                let tree = git(origin, &["merge-tree", "--write-tree", &tip, pull.head()]);
                let commit = git(
                    origin,
                    &[
                        "commit-tree",
                        "-m",
                        "Merge",
                        "-p",
                        &tip,
                        "-p",
                        pull.head(),
                        &tree,
                    ],
                );
                world.origin.set_ref(&merge, &commit);
                merge
            }
        };
        let source = format!("file://{}", world.origin.path().display());
        git(&workspace, &["init", "--quiet", "--template="]);
        git(
            &workspace,
            &[
                "remote",
                "add",
                "origin",
                &format!("{}.git", world.web_url()),
            ],
        );
        git(
            &workspace,
            &["fetch", "--quiet", "--depth=1", &source, &reference],
        );
        git(&workspace, &["checkout", "--quiet", "FETCH_HEAD"]);
        workspace
    }
}

fn opening() -> Arc<Mutex<(Event, String)>> {
    Arc::new(Mutex::new((
        Event::Pull("opened", serde_json::json!({})),
        AUTHOR.into(),
    )))
}
