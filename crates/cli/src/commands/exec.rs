//! `hardpan exec`: starts a command in the run that has a stage.

use std::env;
use std::ffi::OsString;
use std::io::{Write, stderr};

use clap::Args;
use hardpan::run::{End, Exec, ExecReport, require_outside_a_run};
use hardpan::{DEFAULT_STAGE, Error, Workspace};

use super::flags::StageName;
use super::pipes;
use super::run::{exit_code_for, report_text};
use crate::render::say;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    stage: StageName,
    /// Print the outcome on stderr, as JSON
    #[arg(long)]
    json: bool,
    /// The command and its arguments [default: the sandbox's $SHELL]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    /// The arguments of `hardpan exec -- COMMAND`.
    pub(crate) fn without_flags(command: Vec<OsString>) -> Self {
        Self { stage: StageName { name: DEFAULT_STAGE.to_owned() }, json: false, command }
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    // `git commit -a` and `git commit PATH` name a lock file to their hooks.
    if env::var_os("GIT_INDEX_FILE")
        .is_some_and(|index| index.as_encoded_bytes().ends_with(b".lock"))
    {
        say(
            "`exec` does not see the index that git is committing; in a git hook, use `hardpan run`",
        );
    }
    let mut exec = Exec::new(arguments.command);
    exec.pipes = pipes::named_in(&exec.command);
    exec.stage = arguments.stage.name;
    let result = require_outside_a_run().and_then(|()| Workspace::current()?.exec(&exec));

    if arguments.json {
        // If stderr is closed, the exit code is all that is left to report with.
        let _ = stderr().write_all(report_text(result.as_ref()).as_bytes());
        return Ok(result.as_ref().map_or_else(exit_code_for, ExecReport::exit_code));
    }

    let report = result?;
    match report.end {
        End::Exited(_) | End::Signalled(_) => {}
        End::TimedOut => say("stopped the command: its run reached its time limit"),
        End::Limited(resource) => {
            say(format!("stopped the command: its run reached its limit on {}", resource.name()))
        }
        End::Halted => say(
            "stopped the command: the kill switch was thrown (to allow work again: hardpan resume)",
        ),
        _ => say("stopped the command: its run has ended"),
    }
    Ok(report.exit_code())
}
