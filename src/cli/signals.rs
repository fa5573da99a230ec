//! Handles Ctrl-C and SIGTERM.

use std::{io, thread};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::scratch;

/// Runs `work`. On a signal, the process removes its temporary folders and then ends by that signal, so that a shell
/// script around it stops too.
pub fn with_cleanup<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let handle = signals.handle();
    // Use a separate thread, because `work` may be blocked on its input or on git.
    let watcher = thread::Builder::new().spawn(move || {
        // Ctrl-C also reaches git, whose failure can end `work` before this thread wakes.
        let received = signals
            .forever()
            .next()
            .or_else(|| signals.pending().next());
        if let Some(signal) = received {
            scratch::remove_all_then(|| drop(emulate_default_handler(signal)));
        }
    })?;
    let outcome = work();
    handle.close();
    let _ = watcher.join();
    Ok(outcome)
}

/// Returns a future that completes when the runner cancels the job. GitHub sends SIGINT first.
pub fn cancellation() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
