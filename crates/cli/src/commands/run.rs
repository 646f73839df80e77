//! `hardpan run`.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hardpan::{DEFAULT_STAGE, Destination, End, Error, ErrorKind, Run, StagingMethod};

pub(super) use super::flags::{EnvelopeFlags, FloorFlag};
use crate::render::{self, json};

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

pub(crate) fn exit_code_for(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::AfterTheCommand => 123,
        ErrorKind::NotExecutable => 126,
        ErrorKind::NotFound => 127,
        _ => 125,
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let wants_json = arguments.report.is_some() || arguments.json;
    let report_file = super::ReportFile::create(arguments.report)?;
    let mut run = Run::new(arguments.command);
    (run.flags, run.explains) = (arguments.envelope.into(), arguments.explain);
    run.destination = match arguments.name {
        _ if arguments.rm => Destination::Dropped { census: wants_json },
        _ if arguments.adopt => Destination::Adopted,
        name => Destination::Stage(name.unwrap_or_else(|| DEFAULT_STAGE.to_owned())),
    };
    run.way = match arguments.staging {
        Staging::Auto => None,
        Staging::Overlay => Some(StagingMethod::Overlay),
        Staging::Copy => Some(StagingMethod::Copy),
    };
    let result =
        super::workspace().and_then(|(workspace, paths)| Ok((workspace.run(&run)?, paths)));
    if wants_json {
        let report = match &result {
            Ok((report, paths)) => json::report(report, paths),
            Err(error) => json::refusal(error, exit_code_for(error)),
        };
        let text = json::text(&report);
        if let Err(error) = report_file.write(|| text.clone()) {
            render::error(&error);
            return Ok(result.map_or_else(|error| exit_code_for(&error), |_| 123));
        }
        if arguments.json {
            let _ = std::io::stderr().write_all(text.as_bytes());
            return Ok(
                result.map_or_else(|error| exit_code_for(&error), |(report, _)| report.exit_code())
            );
        }
    }
    let (report, paths) = result?;
    render::summary(&report, &paths);
    if arguments.explain {
        render::hints(&report.hints);
    } else if matches!(report.end, End::Exited(1..128)) && std::io::stderr().is_terminal() {
        render::say("to see what the envelope denied: hardpan run --explain");
    }
    Ok(report.into_exit_code())
}
