//! Runs the test command with a bare environment, and keeps the end of what it prints.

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

use super::strays::Strays;
use crate::scratch::Scratch;

const BYTES_KEPT: usize = 256 << 10;
/// Where strays cannot be found, one may hold the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct TestPlan {
    /// For `sh -c`.
    pub command: String,
    pub authors: Vec<String>,
    /// Zero means no limit.
    pub timeout: Duration,
    /// `PATH` and the locale.
    pub inherited: Vec<(OsString, OsString)>,
}

pub struct Ran {
    pub ending: Ending,
    pub output: String,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
}

/// Everything that the command started. Dropping it stops them, so a cancelled job leaves none either.
struct Family {
    group: Option<Pid>,
    strays: Strays,
}

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            // It fails when they have all ended by themselves.
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.strays.stop(self.group);
    }
}

pub async fn run(plan: &TestPlan, folder: &Path) -> io::Result<Ran> {
    let (home, (reader, writer)) = (Scratch::new()?, io::pipe()?);
    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let strays = Strays::watch();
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
    let family = Family {
        group: child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)),
        strays,
    };

    let mut end = End::default();
    let limit = if plan.timeout.is_zero() {
        Duration::MAX
    } else {
        plan.timeout
    };
    let ending = tokio::select! {
        status = timeout(limit, child.wait()) => status.ok().transpose()?.map_or(Ending::TimedOut, Ending::Exited),
        // A command may close its output and go on working.
        never = async { end.read(&mut reader).await; std::future::pending().await } => never,
    };
    drop(family);
    let _ = timeout(LAST_WORDS, end.read(&mut reader)).await;
    Ok(Ran {
        ending,
        output: end.into_text(),
    })
}

#[derive(Default)]
struct End {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl End {
    async fn read(&mut self, reader: &mut pipe::Receiver) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(size @ 1..) = reader.read(&mut chunk).await {
            self.bytes.extend(&chunk[..size]);
            let excess = self.bytes.len().saturating_sub(BYTES_KEPT);
            self.is_cut |= excess > 0;
            self.bytes.drain(..excess);
        }
    }

    /// Without the word that was cut, since half a secret would not be masked.
    fn into_text(mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        text.trim_start_matches(|letter: char| self.is_cut && !letter.is_whitespace())
            .to_owned()
    }
}
