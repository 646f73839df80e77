//! `hardpan mcp`: serves the envelope's tools to an MCP client, or guards an existing server.

use std::ffi::OsString;
use std::io::{Write, stderr, stdin, stdout};

use clap::Args;
use hardpan::calls::{TerminationDelay, cancel_on_signals};
use hardpan::run::{Destination, End, Run, require_outside_a_run};
use hardpan::{Error, ErrorKind};
use hardpan_serve::mcp;

use super::flags::EnvelopeFlags;
use super::server_name::stage_for;
use crate::render;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The stage in which the server's writes wait [default: mcp- and the server's name]
    #[arg(long, value_name = "STAGE", requires = "server")]
    name: Option<String>,
    /// Also offer `run_script`, with which an agent calls several tools from one script
    #[arg(long, conflicts_with = "server")]
    scripts: bool,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    /// The command of an existing server, to run in a sandbox
    #[arg(last = true)]
    server: Vec<OsString>,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let flags = arguments.envelope.into();
    if arguments.server.is_empty() {
        if arguments.scripts {
            require_outside_a_run()?;
        }
        let guard = super::guard(&flags, "mcp")?;
        mcp::serve(&guard, arguments.scripts, stdin(), stdout())?;
        return Ok(0);
    }

    let (workspace, paths) = super::workspace()?;
    let claimed;
    let stage = match arguments.name {
        Some(name) => name,
        None => {
            let wanted = stage_for(&arguments.server);
            claimed = workspace.claim_server_stage(&wanted, &arguments.server)?;
            claimed.name.clone()
        }
    };
    let mut server = Run::new(arguments.server);
    server.pipes = super::pipes::named_in(&server.command);
    server.flags = flags;
    server.destination = Destination::Stage(stage);

    // Clients end a server with SIGTERM. Its open calls get their answers and outcomes first.
    cancel_on_signals()?;
    let _delay = TerminationDelay::begin();
    let report = mcp::gateway(&workspace, server, stdin(), stdout(), print_server_error)
        .map_err(with_hint_for_server)?;
    render::summary(&report, &paths);
    if report.end == End::Halted {
        return Ok(3);
    }
    Ok(if report.exit_code() == 0 { 0 } else { 1 })
}

/// The usual hint for a stage that is in use names flags that only `run` has.
fn with_hint_for_server(error: Error) -> Error {
    if error.kind() != ErrorKind::Busy {
        return error;
    }
    let hint = "give each copy of the server a stage of its own, with `--name NAME`";
    Error::refused(error.to_string(), hint)
}

fn print_server_error(line: &[u8]) {
    // If stderr cannot be written, there is nowhere left to say so.
    let _ = writeln!(stderr(), "{}", render::escaped(line));
}
