//! `hardpan run`: runs a command in the sandbox, and says what it did.

use std::ffi::OsString;
use std::io::{IsTerminal, Write, stderr};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hardpan::run::{Destination, End, Report, Run, StagingMethod};
use hardpan::{DEFAULT_STAGE, Error, ErrorKind};

use super::flags::EnvelopeFlags;
use super::report_file::ReportFile;
use crate::render::{self, Paths, json};

// The command's own exit code passes through, so hardpan's are ones that few commands use.
/// The exit code when the command has run, and then hardpan has failed.
const FAILED_AFTERWARDS: u8 = 123;
/// The exit code when hardpan has refused to start the command.
pub(crate) const REFUSED: u8 = 125;
/// The exit code when the program cannot be executed, as in a shell.
const NOT_EXECUTABLE: u8 = 126;
/// The exit code when the program does not exist, as in a shell.
const NOT_FOUND: u8 = 127;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    envelope: EnvelopeFlags,
    /// Use this stage [default: default]
    #[arg(long, group = "destination")]
    name: Option<String>,
    /// Start from the live files, and drop every write at exit
    #[arg(long, group = "destination")]
    rm: bool,
    /// Start from the live files, and at exit adopt all that is not held
    #[arg(long, group = "destination")]
    adopt: bool,
    /// How to stage writes
    #[arg(long, value_name = "WAY", default_value = "auto")]
    staging: Staging,
    /// Afterwards, list what the command tried and was not given, with the flag that would give it
    #[arg(long)]
    explain: bool,
    /// Write the outcome, census and denials to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print that JSON on stderr, in place of the summary
    #[arg(long)]
    json: bool,
    /// The command and its arguments [default: $SHELL]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Staging {
    /// By overlay wherever that works
    Auto,
    /// By overlay, which costs nothing up front
    Overlay,
    /// By reflink or copy, which works on any tree
    Copy,
}

impl Arguments {
    fn wants_report(&self) -> bool {
        self.report.is_some() || self.json
    }

    fn into_run(self) -> Run {
        let destination = if self.rm {
            Destination::Dropped { census: self.wants_report() }
        } else if self.adopt {
            Destination::Adopted
        } else {
            Destination::Stage(self.name.unwrap_or_else(|| DEFAULT_STAGE.to_owned()))
        };

        let mut run = Run::new(self.command);
        run.destination = destination;
        run.flags = self.envelope.into();
        run.explains = self.explain;
        run.way = match self.staging {
            Staging::Auto => None,
            Staging::Overlay => Some(StagingMethod::Overlay),
            Staging::Copy => Some(StagingMethod::Copy),
        };
        run
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let report_file = ReportFile::create(arguments.report.clone())?;
    let wants_report = arguments.wants_report();
    let prints_report = arguments.json;
    let run = arguments.into_run();

    let result = run_in_current_workspace(&run);

    if wants_report {
        let text = match &result {
            Ok((report, _)) => json::text(report),
            Err(error) => json::text(&hardpan::json::run_failure(error, exit_code_for(error))),
        };
        if let Err(unwritten) = report_file.write(|| text.clone()) {
            render::error(&unwritten);
            return Ok(match &result {
                Ok(_) => FAILED_AFTERWARDS,
                Err(error) => exit_code_for(error),
            });
        }
        if prints_report {
            // If stderr is closed, the exit code is all that is left to report with.
            let _ = stderr().write_all(text.as_bytes());
            return Ok(match &result {
                Ok((report, _)) => report.exit_code(),
                Err(error) => exit_code_for(error),
            });
        }
    }

    let (report, paths) = result?;
    render::summary(&report, &paths);
    if run.explains {
        render::hints(&report.hints);
    } else if matches!(report.end, End::Exited(1..128)) && stderr().is_terminal() {
        render::say("to see what the envelope denied: hardpan run --explain");
    }
    Ok(report.into_exit_code())
}

/// Returns the run's report, and how to write the paths in it.
fn run_in_current_workspace(run: &Run) -> Result<(Report, Paths), Error> {
    let (workspace, paths) = super::workspace()?;
    let report = workspace.run(run)?;
    Ok((report, paths))
}

/// Returns the exit code for an error of a command that passes another's exit code through.
pub(crate) fn exit_code_for(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::AfterTheCommand => FAILED_AFTERWARDS,
        ErrorKind::NotExecutable => NOT_EXECUTABLE,
        ErrorKind::NotFound => NOT_FOUND,
        _ => REFUSED,
    }
}
