//! Results go to standard output, and progress and logs to standard error.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    path::Path,
};

use anstyle::{AnsiColor, Style};
use tracing::Level;
use tracing_subscriber::{
    EnvFilter,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

use super::{Result, files, variable};
use crate::{record::Gap, render::inert};

const ERROR: Style = AnsiColor::Red.on_default().bold();

/// The formats of a command that has only these two.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

/// The formats of a report from `stats` or `eval`.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    Html,
}

/// Returns the format from `--format`, or else from the extension of the output file, or else the default.
pub fn choose_format<Format: clap::ValueEnum + Default>(
    flag: Option<Format>,
    file: Option<&Path>,
) -> Format {
    let from_extension = || {
        let name = match file?.extension()?.to_str()? {
            "md" => "markdown",
            other => other,
        };
        Format::from_str(name, true).ok()
    };
    flag.or_else(from_extension).unwrap_or_default()
}

/// Prints text on standard output. Colour is kept only on a terminal.
pub fn print(text: &str) -> Result<()> {
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    check_write(write!(anstream::stdout(), "{text}{ending}"))
}

/// Prints a patch byte for byte, except on a terminal, where control characters are made harmless.
pub fn print_patch(patch: &str) -> Result<()> {
    let mut out = io::stdout();
    let shown = out.is_terminal().then(|| inert::terminal(patch));
    check_write(out.write_all(shown.as_deref().unwrap_or(patch).as_bytes()))
}

/// Reports a failed write. A closed pipe, as after `| head`, is not an error.
fn check_write(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the result: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes text to `file`, or prints it if there is none. If the write fails, the text is printed so that it is not lost.
pub fn deliver(text: &str, file: Option<&Path>) -> Result<()> {
    let Some(file) = file else { return print(text) };
    files::write(file, &anstream::adapter::strip_str(text).to_string())
        .or_else(|error| print(text).and(Err(error.into())))
}

pub fn error(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{ERROR}error{ERROR:#}: {}",
        inert::terminal(message)
    );
}

/// Prints why a review is incomplete on standard error, since the review itself may have gone to a file.
pub fn gaps(gaps: &[Gap]) {
    for gap in gaps {
        error(&format!("the review is incomplete: {}", gap.message));
    }
}

pub fn start_logging() {
    // Log only our own messages, because a library's may contain request headers.
    let level = variable("FS_REVIEW_LOG")
        .and_then(|level| level.parse().ok())
        .unwrap_or(Level::INFO);
    let filter = EnvFilter::new(format!("fs_review={level}"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .event_format(InertLine)
        .init();
}

/// Formats a log line safely. A message may quote a server or a file name, and CI runs commands that it finds in a log.
struct InertLine;

impl<S, N> FormatEvent<S, N> for InertLine
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        let prefix = if *event.metadata().level() <= Level::WARN {
            "warning: "
        } else {
            ""
        };
        writeln!(line, "{prefix}{}", inert::terminal(&message))
    }
}
