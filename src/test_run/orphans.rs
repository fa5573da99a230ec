//! Stops the processes that left the test command's process group, as a daemon does. This works only on Linux.

use std::{collections::HashSet, fs, thread, time::Duration};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// Each round kills one generation of processes. The limit ends the loop if we are not allowed to signal one.
const MAX_ROUNDS: usize = 500;
const PAUSE: Duration = Duration::from_millis(10);

pub struct Orphans {
    /// The children that we had before the command started.
    existing: HashSet<Pid>,
}

struct Child {
    id: Pid,
    has_ended: bool,
}

impl Orphans {
    /// Makes this process the parent of every orphan that the command leaves.
    pub fn watch() -> Self {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{DumpableBehavior, set_child_subreaper, set_dumpable_behavior};
            // `NotDumpable` stops everyone except root from reading our environment, with its token, in /proc.
            let set = set_child_subreaper(Some(getpid()))
                .and(set_dumpable_behavior(DumpableBehavior::NotDumpable));
            if let Err(error) = set {
                tracing::warn!("cannot keep track of what the command starts: {error}");
            }
        }
        Self {
            existing: children().map(|child| child.id).collect(),
        }
    }

    /// Kills every new child. It does not reap `shell`, because tokio does that.
    pub fn stop(&self, shell: Option<Pid>) {
        for _ in 0..MAX_ROUNDS {
            let is_done = |child: &Child| {
                self.existing.contains(&child.id) || Some(child.id) == shell && child.has_ended
            };
            let left: Vec<Pid> = children()
                .filter(|child| !is_done(child))
                .map(|child| child.id)
                .collect();
            if left.is_empty() {
                return;
            }
            for id in left {
                let _ = kill_process(id, Signal::KILL);
                if Some(id) != shell {
                    let _ = waitpid(Some(id), WaitOptions::NOHANG);
                }
            }
            thread::sleep(PAUSE);
        }
        tracing::warn!("a process that the command started could not be stopped");
    }
}

fn children() -> impl Iterator<Item = Child> {
    let us = getpid();
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(move |entry| {
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = fs::read(entry.path().join("stat")).ok()?;
            // The state and the parent follow the process name, which is in parentheses and may contain any character.
            let stat = String::from_utf8_lossy(&stat);
            let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
            let state = fields.next()?;
            let parent = Pid::from_raw(fields.next()?.parse().ok()?)?;
            (parent == us).then_some(Child {
                id,
                has_ended: state == "Z",
            })
        })
}
