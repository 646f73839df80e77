//! `hardpan gate`, which tests a program against its live paths without touching them.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use hardpan::Error;
use hardpan::calls::cancel_on_signals;
use hardpan::gate::{Gate, Legs};

use super::flags::{EnvelopeFlags, Format};
use super::report_file::ReportFile;
use crate::render::{self, Colour, Output, json};

const MOST_JOBS: NonZero<usize> = NonZero::new(256).expect("it is not zero");

#[derive(Args)]
pub(crate) struct Arguments {
    /// The file that lists the tests. Naming it approves what it grants [default: the nearest gate.toml]
    #[arg(conflicts_with = "command")]
    file: Option<PathBuf>,
    /// Protect this real file or folder: writes to it go to a throwaway copy
    #[arg(long, value_name = "PATH")]
    protect: Vec<PathBuf>,
    /// Test this program, in place of the file's `subject`
    #[arg(long, value_name = "FILE")]
    subject: Option<PathBuf>,
    /// Run this many legs at once
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZero<usize>,
    /// Run each leg this often, and report whether its outputs agree
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<usize>,
    /// Run only the legs whose name has this text in it
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Split the legs into N shares, and run only share I
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(NonZero<usize>, NonZero<usize>)>,
    /// Keep what a failed leg wrote, as a stage to inspect
    #[arg(long)]
    keep: bool,
    /// List the real files that each leg looked for and was not given
    #[arg(long)]
    explain: bool,
    /// Write the report to this file too, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report to this file too, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
    /// A test command to run, in place of a gate.toml
    #[arg(last = true, requires = "protect")]
    command: Vec<OsString>,
}

/// Parses `I/N`.
fn parse_shard(text: &str) -> Result<(NonZero<usize>, NonZero<usize>), &'static str> {
    if let Some((index, count)) = text.split_once('/')
        && let Ok(index) = index.parse()
        && let Ok(count) = count.parse()
        && index <= count
    {
        return Ok((index, count));
    }
    Err("write two numbers such as 2/3, of which the first is from 1 to the second")
}

impl Arguments {
    fn legs(&self) -> Legs {
        if let Some(file) = &self.file {
            return Legs::File(file.clone());
        }
        if self.command.is_empty() {
            return Legs::Nearest;
        }

        // JSON needs stdout to itself, and repeats are compared by what they print.
        let inherits = !self.format.json && self.repeat.get() == 1;
        Legs::Runner { command: self.command.clone(), inherits }
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    cancel_on_signals()?;
    let (workspace, paths) = super::workspace()?;

    let mut gate = Gate::new(arguments.legs());
    gate.protect = arguments.protect;
    gate.subject = arguments.subject;
    gate.flags = arguments.envelope.into();
    gate.jobs = arguments.jobs.min(MOST_JOBS);
    gate.repeat = arguments.repeat;
    gate.filter = arguments.filter;
    gate.shard = arguments.shard;
    gate.keep = arguments.keep;
    gate.explains = arguments.explain;

    if arguments.junit.is_some() && arguments.junit == arguments.report {
        return Err(Error::refused(
            "`--junit` and `--report` name the same file",
            "give each its own file",
        ));
    }
    let create = |path: Option<PathBuf>| {
        if let Some(path) = &path {
            workspace.check_gate_report_path(&gate, path)?;
        }
        ReportFile::create(path)
    };
    // Each is emptied even if the other is refused, or it would keep an earlier gate's verdict.
    let [junit_file, json_file] = [arguments.junit, arguments.report].map(create);
    let junit_file = junit_file?;
    let json_file = json_file?;

    let progress = arguments.format.counted_progress("running the tests");
    let report = workspace.gate(&gate)?;
    drop(progress);

    junit_file.write(|| render::gate::junit(&report, &paths))?;
    json_file.write(|| json::text(&report))?;
    if !report.refusals.is_empty() {
        for refusal in &report.refusals {
            render::say(format!("gate refused: {refusal}"));
        }
    } else if arguments.format.json {
        json::print(&report)?;
    } else {
        render::gate::text(Output::plain(&arguments.colour), &report, &paths)?;
    }
    Ok(report.exit_code())
}
