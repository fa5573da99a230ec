//! Runs the test command with a minimal environment, and keeps the end of its output.

use std::{
    collections::VecDeque,
    ffi::OsString,
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, time::timeout};

use super::orphans::Orphans;
use crate::scratch::Scratch;

const BYTES_KEPT: usize = 256 << 10;
/// How long to wait for the remaining output. Outside Linux, an orphan may keep the pipe open forever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub struct TestPlan {
    /// The command, which is passed to `sh -c`.
    pub command: String,
    pub authors: Vec<String>,
    /// Zero means no limit.
    pub timeout: Duration,
    /// `PATH` and the locale.
    pub inherited: Vec<(OsString, OsString)>,
}

pub struct Ran {
    pub outcome: Outcome,
    pub output: String,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Exited(ExitStatus),
    TimedOut,
}

/// Every process that the command started. Dropping it kills them, also when the job is cancelled.
struct ProcessTree {
    group: Option<Pid>,
    orphans: Orphans,
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            // This fails if they have all exited already.
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.orphans.stop(self.group);
    }
}

pub async fn run(plan: &TestPlan, folder: &Path) -> io::Result<Ran> {
    let home = Scratch::new()?;
    let (reader, writer) = io::pipe()?;
    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let orphans = Orphans::watch();
    let mut child = Command::new("sh")
        .args(["-c", &plan.command])
        .current_dir(folder)
        .env_clear()
        .envs(plan.inherited.iter().cloned())
        .envs([("CI", "true"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .env("HOME", home.path())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let processes = ProcessTree {
        group: child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)),
        orphans,
    };

    let mut tail = OutputTail::default();
    let limit = if plan.timeout.is_zero() {
        Duration::MAX
    } else {
        plan.timeout
    };
    let outcome = tokio::select! {
        status = timeout(limit, child.wait()) => status.ok().transpose()?.map_or(Outcome::TimedOut, Outcome::Exited),
        // A command may close its output and go on working.
        never = async { tail.read(&mut reader).await; std::future::pending().await } => never,
    };
    drop(processes);
    let _ = timeout(DRAIN_TIMEOUT, tail.read(&mut reader)).await;
    Ok(Ran {
        outcome,
        output: tail.into_text(),
    })
}

#[derive(Default)]
struct OutputTail {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl OutputTail {
    async fn read(&mut self, reader: &mut pipe::Receiver) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(size @ 1..) = reader.read(&mut chunk).await {
            self.bytes.extend(&chunk[..size]);
            let excess = self.bytes.len().saturating_sub(BYTES_KEPT);
            self.is_cut |= excess > 0;
            self.bytes.drain(..excess);
        }
    }

    /// Returns the text. If the start was cut, the first word is dropped, because half a secret would not be masked.
    fn into_text(mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        text.trim_start_matches(|letter: char| self.is_cut && !letter.is_whitespace())
            .to_owned()
    }
}
