//! Finds the processes that left the command's group, as a daemon does. Only Linux has the means.

use std::{collections::HashSet, fs, thread, time::Duration};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// Each round stops one generation. The limit is for a process that we may not signal.
const MAX_ROUNDS: usize = 500;
const PAUSE: Duration = Duration::from_millis(10);

pub struct Strays {
    /// Our children from before the command.
    own: HashSet<Pid>,
}

struct Child {
    id: Pid,
    has_ended: bool,
}

impl Strays {
    /// From now on, an orphan of the command becomes our child.
    pub fn watch() -> Self {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{DumpableBehavior, set_child_subreaper, set_dumpable_behavior};
            // The second keeps our own environment, with the token, from being read in /proc by anyone but root.
            let set = set_child_subreaper(Some(getpid()))
                .and(set_dumpable_behavior(DumpableBehavior::NotDumpable));
            if let Err(error) = set {
                tracing::warn!("cannot keep track of what the command starts: {error}");
            }
        }
        Self {
            own: children().map(|child| child.id).collect(),
        }
    }

    /// The `shell` is the runtime's to wait for.
    pub fn stop(&self, shell: Option<Pid>) {
        for _ in 0..MAX_ROUNDS {
            let is_done = |child: &Child| {
                self.own.contains(&child.id) || Some(child.id) == shell && child.has_ended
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
            // The name before the state and the parent is in brackets, and may hold anything.
            let stat = String::from_utf8_lossy(&stat);
            let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
            let (state, parent) = (fields.next()?, Pid::from_raw(fields.next()?.parse().ok()?)?);
            (parent == us).then_some(Child {
                id,
                has_ended: state == "Z",
            })
        })
}
