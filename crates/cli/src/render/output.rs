//! Standard output, with colour and a pager where they fit.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Child, Command, Stdio};

use anstyle::Style;
use clap::{Args, ColorChoice};
use hardpan::Error;

use super::escape::escaped;
use super::progress;
use super::style::PLAIN;

// The `--color` flag. A doc comment would replace the help of each command that has it.
#[derive(Args, Default)]
pub(crate) struct Colour {
    /// When to use colour
    #[arg(long = "color", alias = "colour", value_name = "WHEN", default_value = "auto")]
    when: ColorChoice,
}

/// A buffered stream that escapes the text written to it.
///
/// It keeps the first failure to write until [`Self::finish`], so rendering needs no error handling.
pub(crate) struct Output<W: Write = Box<dyn Write>> {
    sink: BufWriter<W>,
    pager: Option<Child>,
    failure: Option<io::Error>,
    has_colour: bool,
    /// Whether a person reads this output, so that a patch in it need not apply.
    pub(super) is_for_person: bool,
    /// Whether this output goes into JSON, which has no way to write other bytes.
    pub(super) is_utf8_only: bool,
}

/// Standard output, which ends the progress line first. Rendering can be the long part of the work, so
/// that lasts until the buffer is first written out.
struct StdoutAfterProgress;

impl Write for StdoutAfterProgress {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        progress::end();
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        progress::end();
        io::stdout().flush()
    }
}

impl Output {
    /// Writes straight to stdout.
    pub(crate) fn plain(colour: &Colour) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let has_colour = match colour.when {
            ColorChoice::Auto => is_terminal && environment_allows_colour(),
            ColorChoice::Always => true,
            ColorChoice::Never => false,
        };

        let mut output = Self::to(Box::new(StdoutAfterProgress));
        output.has_colour = has_colour;
        output.is_for_person = is_terminal || has_colour;
        output
    }

    /// Writes through a pager if stdout is a terminal, and otherwise straight to stdout. `chosen` gives
    /// the user's pager, if they have named one.
    pub(crate) fn paged(colour: &Colour, chosen: impl FnOnce() -> Option<OsString>) -> Self {
        let mut output = Self::plain(colour);
        if io::stdout().is_terminal()
            && let Some(mut pager) = start_pager(chosen())
        {
            let input = pager.stdin.take().expect("the pager's input is a pipe");
            output.sink = BufWriter::new(Box::new(input));
            output.pager = Some(pager);
        }
        output
    }

    /// Prints these lines, escaped, and returns exit code 0.
    pub(crate) fn print(lines: impl IntoIterator<Item = String>) -> Result<u8, Error> {
        let mut output = Self::plain(&Colour::default());
        for line in lines {
            output.line(line);
        }
        output.finish()
    }
}

impl<W: Write> Output<W> {
    /// Writes to `sink`, for a program and without colour.
    pub(super) fn to(sink: W) -> Self {
        Self {
            sink: BufWriter::new(sink),
            pager: None,
            failure: None,
            has_colour: false,
            is_for_person: false,
            is_utf8_only: false,
        }
    }

    /// Writes bytes as they are. The caller has to know that they cannot act on a terminal.
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.sink.write_all(bytes).err();
        }
    }

    /// Writes text in a style, escaped.
    pub(super) fn styled(&mut self, style: Style, text: impl AsRef<[u8]>) {
        let style = if self.has_colour { style } else { PLAIN };
        self.raw(format!("{style}{}{style:#}", escaped(text.as_ref())).as_bytes());
    }

    /// Writes a line in a style, escaped.
    pub(super) fn styled_line(&mut self, style: Style, text: impl AsRef<[u8]>) {
        self.styled(style, text);
        self.raw(b"\n");
    }

    /// Writes a line, escaped.
    pub(crate) fn line(&mut self, text: impl AsRef<[u8]>) {
        self.styled_line(PLAIN, text);
    }

    /// Whether a write has failed, so that there is no point in rendering more.
    pub(crate) fn is_closed(&self) -> bool {
        self.failure.is_some()
    }

    /// Flushes the output, waits for the pager, and returns exit code 0.
    pub(crate) fn finish(mut self) -> Result<u8, Error> {
        let flushed = self.sink.flush();
        let failure = self.failure.or(flushed.err());
        // The pager reads until its pipe is closed.
        drop(self.sink);

        if let Some(pager) = self.pager {
            wait_for_pager(pager)?;
        }
        match failure {
            None => Ok(0),
            // The reader has seen enough, as `head` does.
            Some(failure) if failure.kind() == io::ErrorKind::BrokenPipe => Ok(0),
            Some(failure) => {
                let message = format!("cannot write the output: {failure}");
                Err(Error::refused(message, "check the file or pipe that stdout is redirected to"))
            }
        }
    }
}

fn environment_allows_colour() -> bool {
    let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
    !is_refused && !is_dumb
}

/// Starts the `chosen` pager, or else `less`. An empty one means none.
fn start_pager(chosen: Option<OsString>) -> Option<Child> {
    let mut command = match chosen {
        Some(pager) if pager.is_empty() => return None,
        Some(pager) => {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(pager);
            shell
        }
        None => Command::new("less"),
    };
    // These are git's defaults: quit if one screen is enough, pass colours on, and leave the text there.
    command.env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
    // From now on the terminal is the pager's.
    progress::end();
    // Where `less` is not installed, the output goes straight to the terminal.
    command.stdin(Stdio::piped()).spawn().ok()
}

/// Fails only if the pager never started, since then the user has seen nothing.
fn wait_for_pager(mut pager: Child) -> Result<(), Error> {
    let status = pager.wait();
    // These are the shell's codes for a program that cannot be executed or found.
    if status.is_ok_and(|status| matches!(status.code(), Some(126 | 127))) {
        let hint = "correct GIT_PAGER, git's core.pager or PAGER, or use `--no-pager`";
        return Err(Error::refused("the pager did not start", hint));
    }
    Ok(())
}
