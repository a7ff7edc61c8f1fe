//! How errors and output reach the user.

use std::fmt::{self, Display};
use std::io::{self, Write};

use miette::{IntoDiagnostic, MietteHandlerOpts, Report, ReportHandler, Result, WrapErr};

/// An error and its causes, as one line.
pub fn causes(error: &Report) -> String {
    error.chain().map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An error, its causes and its help, as one line.
pub fn one_line(error: &Report) -> String {
    match error.help() {
        Some(help) => format!("{}; {help}", causes(error)),
        None => causes(error),
    }
}

/// Prints a line. A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.into_diagnostic().wrap_err("cannot write to standard output"),
    }
}

/// Shows an error on standard error, with the text that it points at.
pub fn failure(error: &Report) {
    // Unwrapped, so that paths and commands can be copied.
    let handler = MietteHandlerOpts::new().wrap_lines(false).force_graphical(true).build();
    let text = fmt::from_fn(|f| handler.debug(error.as_ref(), f));
    let _ = writeln!(io::stderr(), "error: {}", text.to_string().trim());
}
