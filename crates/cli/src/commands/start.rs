//! `hardpan start`: begins a run with no command, in the background.

use std::io::{Write, stdout};
use std::time::Duration;

use clap::Args;
use hardpan::Error;
use hardpan::run::{Destination, Report, Run, Started, Starter, detach};
use hardpan::text::name_flag;

use super::flags::{Format, StageName, parse_duration};
use super::report_file::ReportFile;
use super::run::{REFUSED, exit_code_for, report_text};
use super::run_flags::RunFlags;
use crate::render::{self, json};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    shared: RunFlags,
    /// End the sandbox once no command has been running in it for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let prints_json = arguments.format.json;
    // Until the run is ready, the process in the background prints on this one's streams.
    detach(|starter| match serve(arguments, starter) {
        Ok(report) => report.exit_code(),
        Err(error) => {
            if prints_json {
                print(&report_text(Err::<&Report, _>(&error)));
            } else {
                render::error(&error);
            }
            exit_code_for(&error)
        }
    })
}

/// The life of the process in the background.
fn serve(arguments: Arguments, starter: &Starter) -> Result<Report, Error> {
    let report_file = ReportFile::create(arguments.shared.report.clone())?;
    let mut run = arguments.shared.into_run(Vec::new(), Destination::Stage(arguments.stage.name));
    run.idle_timeout = arguments.idle_timeout;

    let result = serve_in_current_workspace(&run, starter, &arguments.format);
    report_file.write(|| report_text(result.as_ref()))?;
    result
}

fn serve_in_current_workspace(
    run: &Run,
    starter: &Starter,
    format: &Format,
) -> Result<Report, Error> {
    let _progress = format.counted_progress("updating the stage");
    let (workspace, _paths) = super::workspace_for(run)?;
    workspace.serve(run, |started| {
        announce(started, format);
        // Whoever interrupts `start` expects no run. This one has had no command, so it has nothing to lose.
        if starter.release().is_err() {
            std::process::exit(REFUSED.into());
        }
    })
}

fn announce(started: &Started, format: &Format) {
    if format.json {
        print(&json::text(started));
        return;
    }
    let flag = name_flag(&started.stage);
    render::say(format!(
        "the run is ready. Join it: hardpan exec{flag}. End it: hardpan stop{flag}"
    ));
}

fn print(text: &str) {
    // If stdout is closed, the exit code is all that is left to report with.
    let _ = stdout().write_all(text.as_bytes());
}
