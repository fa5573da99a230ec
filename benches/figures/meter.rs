//! Measures the time and memory of a command, including its child processes.
//!
//! A child process inherits its parent's peak memory, and the benchmark uses a lot. So the benchmark starts a new,
//! small process of itself with `FLAG`, and that process starts the command.

use std::{
    env, fmt, fs,
    process::{Command, Stdio},
    time::Instant,
};

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use wait4::Wait4;

use crate::support::{Job, Run};

pub const FLAG: &str = "--meter";
/// The memory limit for every run.
const MEMORY_LIMIT: u64 = 512 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub wall_ms: f64,
    pub cpu_ms: f64,
    /// The peak memory of the largest process.
    pub peak_mib: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{:.0} ms, {:.0} ms of CPU, {:.0} MiB",
            self.wall_ms, self.cpu_ms, self.peak_mib
        )
    }
}

/// Returns the minimum of each figure over several runs, since other work on the machine can only increase them.
pub fn best_of(runs: usize, run: impl FnMut() -> Cost) -> Cost {
    let least = |one: Cost, other: Cost| Cost {
        wall_ms: one.wall_ms.min(other.wall_ms),
        cpu_ms: one.cpu_ms.min(other.cpu_ms),
        peak_mib: one.peak_mib.min(other.peak_mib),
    };
    std::iter::repeat_with(run)
        .take(runs)
        .reduce(least)
        .unwrap()
}

/// Runs and measures a job. It must exit with `code`.
pub fn job(job: Job, code: i32) -> (Cost, Run) {
    let home = TempDir::new().unwrap();
    command(&job.command(home.path()), code)
}

pub fn command(command: &Command, code: i32) -> (Cost, Run) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut meter = Command::new(env::current_exe().unwrap());
    meter
        .arg(FLAG)
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    meter.env_clear().envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let output = meter
        .current_dir(command.get_current_dir().unwrap())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (cost, ended) = serde_json::from_slice(&fs::read(report.path()).unwrap()).unwrap();
    let run = Run {
        code: ended,
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    };
    assert_eq!(run.code, Some(code), "{}", run.stderr);
    (cost, run)
}

/// Runs in the process that is started with `FLAG`. `arguments` are a file for the result, and the command to measure.
pub fn run_and_report(arguments: &[String]) {
    let [report, program, args @ ..] = arguments else {
        panic!("{FLAG} takes a file and a command")
    };
    // Limit the data segment. A limit on address space would also count memory that allocators only reserve.
    setrlimit(
        Resource::Data,
        Rlimit {
            current: Some(MEMORY_LIMIT),
            maximum: Some(MEMORY_LIMIT),
        },
    )
    .unwrap();
    let started = Instant::now();
    let used = Command::new(program)
        .args(args)
        .spawn()
        .and_then(Wait4::wait4)
        .unwrap();
    let cost = Cost {
        wall_ms: started.elapsed().as_secs_f64() * 1000.0,
        cpu_ms: (used.rusage.utime + used.rusage.stime).as_secs_f64() * 1000.0,
        peak_mib: used.rusage.maxrss as f64 / f64::from(1 << 20),
    };
    fs::write(
        report,
        serde_json::to_vec(&(cost, used.status.code())).unwrap(),
    )
    .unwrap();
}
