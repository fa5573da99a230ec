//! Shows that the agents are working: a spinner on a terminal, and lines in a log.

use std::{
    io::{self, IsTerminal},
    sync::OnceLock,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish};

use crate::{render::inert, review::Progress};

/// Returns a function that shows progress. The spinner is cleared when the function is dropped.
pub fn reporter() -> impl Fn(Progress) + Sync {
    let spinner = OnceLock::new();
    move |Progress { done, total, doing }| {
        let message = format!("[{done}/{total}] {}", inert::terminal(&doing));
        if !io::stderr().is_terminal() {
            return tracing::info!("{message}");
        }
        let spinner = spinner
            .get_or_init(|| ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
        spinner.enable_steady_tick(Duration::from_millis(100));
        spinner.set_message(message);
    }
}
