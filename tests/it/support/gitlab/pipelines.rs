//! Pipelines, their jobs and commit statuses. They follow the rules in GitLab's source code.
//!
//! The rules are those of `Ci::CreateCommitStatusService`, `GenericCommitStatus`, `Ci::PipelinePolicy`,
//! `Ci::PipelinesForMergeRequestFinder` and `Gitlab::Ci::Status::Composite`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{super::*, PROJECT_ID, bad_request, not_found, views};

const MAX_STATUS_CHARS: usize = 255;
pub const HOLD_JOB: &str = "fs-review-hold";

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub id: u64,
    pub project: u64,
    pub sha: String,
    pub reference: String,
    pub source: &'static str,
    /// `failed` after invalid YAML, and `skipped` after `[skip ci]`.
    pub status_without_jobs: &'static str,
    pub created: Time,
}

#[derive(Clone, Debug)]
pub struct CiJob {
    pub id: u64,
    pub pipeline: u64,
    pub name: String,
    pub status: &'static str,
    pub allow_failure: bool,
    /// The user who started it.
    pub user: String,
    pub updated: Time,
}

/// Returns the pipelines that a test or a status created, and one for each push unless `manual_pipelines` is set.
fn all(world: &World) -> Vec<Pipeline> {
    let mut pipelines = world.gitlab.pipelines.clone();
    for pull in world.pulls.values() {
        let pushes = pull.versions.chunk_by(|one, next| one.head == next.head);
        let pushes = pushes.filter(|_| !world.gitlab.manual_pipelines);
        pipelines.extend(pushes.map(|versions| Pipeline {
            id: versions[0].id,
            project: PROJECT_ID,
            sha: versions[0].head.clone(),
            reference: world.pull_ref(pull.number, "head"),
            source: "merge_request_event",
            status_without_jobs: "created",
            created: versions[0].created,
        }));
    }
    pipelines.sort_by_key(|pipeline| std::cmp::Reverse(pipeline.id));
    pipelines
}

/// Returns the merge request pipelines, followed by those of the source branch. Each group is ordered newest first.
pub fn of_pull(world: &World, pull: &Pull) -> Vec<Pipeline> {
    let source_project = PROJECT_ID + u64::from(pull.fork);
    let mut pipelines = all(world);
    pipelines.retain(|pipeline| match pipeline.source {
        "merge_request_event" => pipeline.reference == world.pull_ref(pull.number, "head"),
        _ => pipeline.project == source_project && pipeline.reference == pull.branch(),
    });
    pipelines.sort_by_key(|pipeline| pipeline.source != "merge_request_event");
    pipelines
}

pub fn head(world: &World, pull: &Pull) -> Option<Pipeline> {
    of_pull(world, pull)
        .into_iter()
        .find(|pipeline| pipeline.sha == pull.head())
}

pub fn list(world: &World, request: &Request) -> Response {
    let since = request
        .param("updated_after")
        .map(|time| time.parse::<Time>().unwrap());
    let listed = all(world)
        .into_iter()
        .filter(|pipeline| pipeline.project == PROJECT_ID)
        .filter(|pipeline| since.is_none_or(|since| updated(world, pipeline) >= since));
    world.page(request, listed.map(|pipeline| view(world, &pipeline)))
}

pub fn view(world: &World, pipeline: &Pipeline) -> Value {
    json!({
        "id": pipeline.id, "project_id": pipeline.project, "sha": pipeline.sha, "ref": pipeline.reference,
        "source": pipeline.source, "status": status(world, pipeline),
        "created_at": pipeline.created, "updated_at": updated(world, pipeline),
    })
}

fn updated(world: &World, pipeline: &Pipeline) -> Time {
    let jobs = world.gitlab.jobs.iter();
    let jobs = jobs.filter(|job| job.pipeline == pipeline.id);
    let statuses = world.statuses.iter();
    let statuses = statuses.filter(|status| status.pipeline == Some(pipeline.id));
    jobs.map(|job| job.updated)
        .chain(statuses.map(|status| status.created))
        .fold(pipeline.created, Time::max)
}

/// Returns the newest job of each name. A pipeline that a push created also has the running job `review`, and the
/// checks.
fn jobs(world: &World, pipeline: &Pipeline) -> Vec<Value> {
    let row = |id: u64, name: &str, status: &str, allow_failure: bool, user: &str| {
        json!({
            "id": id, "sha": pipeline.sha, "name": name, "description": null, "target_url": null, "status": status,
            "allow_failure": allow_failure, "pipeline_id": pipeline.id, "author": views::user(user),
        })
    };
    let mut rows = Vec::new();
    if !world.gitlab.pipelines.iter().any(|it| it.id == pipeline.id) {
        rows.push(row(views::JOB_ID, "review", "running", false, AUTHOR));
        for check in world.checks.iter().filter(|it| it.commit == pipeline.sha) {
            let status = match check.passed {
                None => "running",
                Some(true) => "success",
                Some(false) => "failed",
            };
            rows.push(row(check.id, &check.name, status, false, AUTHOR));
        }
    }
    let mut names = BTreeSet::new();
    for job in world.gitlab.jobs.iter().rev() {
        if job.pipeline == pipeline.id && names.insert(&job.name) {
            let name = &job.name;
            let user = &job.user;
            rows.push(row(job.id, name, job.status, job.allow_failure, user));
        }
    }
    rows
}

fn jobs_and_statuses(world: &World, pipeline: &Pipeline) -> Vec<Value> {
    let mut names = BTreeSet::new();
    let statuses = world.statuses.iter().rev();
    let statuses = statuses.filter(|it| it.pipeline == Some(pipeline.id) && names.insert(&it.name));
    let mut rows = jobs(world, pipeline);
    rows.extend(statuses.map(views::status));
    rows
}

pub fn status(world: &World, pipeline: &Pipeline) -> &'static str {
    let rows = jobs_and_statuses(world, pipeline);
    let states: BTreeSet<&str> = rows
        .iter()
        .map(|row| match text(&row["status"]) {
            "failed" | "canceled" if row["allow_failure"] == true => "success",
            "manual" if row["allow_failure"] == true => "skipped",
            state => state,
        })
        .collect();
    let only = |allowed: &[&str]| states.iter().all(|state| allowed.contains(state));
    match () {
        () if states.is_empty() => pipeline.status_without_jobs,
        () if only(&["skipped"]) => "skipped",
        () if only(&["success", "skipped"]) => "success",
        () if only(&["canceled", "success", "skipped"]) => "canceled",
        () if only(&["pending", "skipped"]) => "pending",
        () if states.contains("running") || states.contains("pending") => "running",
        () if states.contains("manual") => "manual",
        () => "failed",
    }
}

pub fn list_jobs(world: &World, request: &Request, id: u64) -> Response {
    match all(world).iter().find(|pipeline| pipeline.id == id) {
        Some(pipeline) => world.page(request, jobs(world, pipeline)),
        None => not_found("Pipeline"),
    }
}

pub fn list_statuses(world: &World, request: &Request, commit: &str) -> Response {
    let wanted = request.param("pipeline_id").map(|id| id.parse().unwrap());
    let rows = all(world)
        .into_iter()
        .filter(|pipeline| pipeline.project == PROJECT_ID && pipeline.sha == commit)
        .filter(|pipeline| wanted.is_none_or(|id: u64| id == pipeline.id))
        .flat_map(|pipeline| jobs_and_statuses(world, &pipeline));
    world.page(request, rows)
}

/// Sets a commit status. GitLab treats a status as a job: an unfinished one changes its state, and a finished one is
/// followed by a new one.
pub fn set_status(world: &mut World, commit: &str, fields: &Value) -> Response {
    let state = text(&fields["state"]);
    let description = text(&fields["description"]);
    let name = fields["name"].as_str().unwrap_or("default");
    let states = [
        "pending", "running", "success", "failed", "canceled", "skipped",
    ];
    if !states.contains(&state) {
        return bad_request("state does not have a valid value");
    }
    if description.chars().count() > MAX_STATUS_CHARS
        || text(&fields["target_url"]).len() > MAX_STATUS_CHARS
    {
        return bad_request("is too long (maximum is 255 characters)");
    }
    let pipeline = match find_or_create(world, commit, fields) {
        Ok(pipeline) => pipeline,
        Err(refusal) => return refusal,
    };
    if !may_update(world, &pipeline) {
        return Response::error(403, "403 Forbidden");
    }
    if jobs(world, &pipeline).iter().any(|job| job["name"] == name) {
        return Response::json(
            400,
            json!({ "message": { "name": ["has already been taken"] } }),
        );
    }
    let same_job = |status: &&Status| status.name == name && status.pipeline == Some(pipeline.id);
    let before = world.statuses.iter().rfind(same_job);
    let before = before.map_or("", |status| &status.state);
    if matches!(
        (before, state),
        ("pending" | "running", "pending") | ("running", "running")
    ) {
        let event = if state == "pending" { "enqueue" } else { "run" };
        return bad_request(&format!(
            "Cannot transition status via :{event} from :{before}"
        ));
    }
    let status = Status {
        id: world.new_id(),
        commit: commit.into(),
        name: name.into(),
        state: state.into(),
        description: description.into(),
        url: fields["target_url"].clone(),
        pipeline: Some(pipeline.id),
        created: world.now(),
    };
    Response::json(201, views::status(world.statuses.push_mut(status)))
}

/// GitLab does not check that the commit is on the `ref` of a pipeline that it creates.
fn find_or_create(world: &mut World, commit: &str, fields: &Value) -> Result<Pipeline, Response> {
    let id = number(&fields["pipeline_id"]);
    let reference = fields["ref"].as_str();
    let found = all(world).into_iter().find(|pipeline| {
        (pipeline.project, pipeline.sha.as_str()) == (PROJECT_ID, commit)
            && id.is_none_or(|id| id == pipeline.id)
            && reference.is_none_or(|reference| reference == pipeline.reference)
    });
    match (found, id, reference) {
        (Some(pipeline), ..) => Ok(pipeline),
        (None, Some(_), _) => Err(not_found("Pipeline for pipeline_id, sha and ref")),
        (None, None, None) => Err(not_found("References for commit")),
        (None, None, Some(reference)) => {
            Ok(add(world, commit, reference.into(), "external").clone())
        }
    }
}

fn add<'a>(
    world: &'a mut World,
    commit: &str,
    reference: String,
    source: &'static str,
) -> &'a mut Pipeline {
    let pipeline = Pipeline {
        id: world.new_id(),
        project: PROJECT_ID,
        sha: commit.into(),
        reference,
        source,
        status_without_jobs: "created",
        created: world.now(),
    };
    world.gitlab.pipelines.push_mut(pipeline)
}

/// Returns whether the reviewer may update a pipeline. By default, only Maintainers may on a protected branch.
fn may_update(world: &World, pipeline: &Pipeline) -> bool {
    !world.protected_branches.contains(&pipeline.reference)
        || world.role(GitLab.reviewer()) == Role::Maintain
}

/// Plays or retries a job, and makes `user` the job's user.
pub fn start_job(world: &mut World, id: u64, verb: &str, user: &str) -> Response {
    let new_id = world.new_id();
    let now = world.now();
    let Some(job) = world.gitlab.jobs.iter_mut().find(|job| job.id == id) else {
        return not_found("Job");
    };
    let started = CiJob {
        status: "pending",
        user: user.into(),
        updated: now,
        ..job.clone()
    };
    let name = job.name.clone();
    match (verb, job.status) {
        ("play", "manual") => *job = started,
        ("play", _) => return bad_request("400 Bad request - Unplayable Job"),
        (_, "success" | "failed" | "canceled") => world.gitlab.jobs.push(CiJob {
            id: new_id,
            ..started
        }),
        _ => return Response::error(403, "403 Forbidden - Job is not retryable"),
    }
    if user == GitLab.reviewer() && name != HOLD_JOB {
        world.violations.push(format!("started the job {name}"));
    }
    Response::ok(json!({ "status": "pending" }))
}

impl Scenario {
    /// Stops pushes from creating pipelines, so that there are only those that the test starts.
    pub fn without_pipelines(self) -> Self {
        self.world().gitlab.manual_pipelines = true;
        self
    }

    /// Starts a merge request pipeline on the head. Each job is a name and a status. A `?` after the name allows the
    /// job to fail.
    pub fn pipeline_starts(&self, jobs: &[(&str, &'static str)]) {
        self.custom_pipeline_starts(jobs, |_| {});
    }

    pub fn custom_pipeline_starts(
        &self,
        jobs: &[(&str, &'static str)],
        change: impl FnOnce(&mut Pipeline),
    ) {
        let commit = self.head();
        let mut world = self.world();
        let reference = world.pull_ref(self.number, "head");
        let pipeline = add(&mut world, &commit, reference, "merge_request_event");
        change(pipeline);
        let pipeline = pipeline.id;
        for (name, status) in jobs {
            let job = CiJob {
                id: world.new_id(),
                pipeline,
                name: name.trim_end_matches('?').into(),
                status,
                allow_failure: name.ends_with('?'),
                user: AUTHOR.into(),
                updated: world.now(),
            };
            world.gitlab.jobs.push(job);
        }
    }

    pub fn plays_hold_job(&self, person: &str) {
        let mut world = self.world();
        let job = world.gitlab.jobs.iter().rfind(|job| job.name == HOLD_JOB);
        let id = job.unwrap().id;
        start_job(&mut world, id, "play", person);
    }

    /// Runs the hold jobs that were started. A hold job passes only if the reviewer started it.
    pub fn hold_jobs_run(&self) {
        let mut world = self.world();
        let now = world.now();
        for job in &mut world.gitlab.jobs {
            if job.name == HOLD_JOB && job.status == "pending" {
                let passes = job.user == GitLab.reviewer();
                job.status = if passes { "success" } else { "failed" };
                job.updated = now;
            }
        }
    }

    /// Returns the status of the head pipeline, which is all that "Pipelines must succeed" checks.
    pub fn head_pipeline(&self) -> Option<&'static str> {
        let world = self.world();
        let pipeline = head(&world, &world.pulls[&self.number])?;
        Some(status(&world, &pipeline))
    }
}
