//! The flags that `run` and `start` share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use hardpan::run::{Destination, Run, StagingMethod, Tools};

use super::flags::{EnvelopeFlags, parse_duration};
use super::pipes;

// This is a plain comment, because clap would put a doc comment in place of each command's help.
#[derive(Args)]
pub(super) struct RunFlags {
    #[command(flatten)]
    envelope: EnvelopeFlags,
    /// How to stage writes
    #[arg(long, value_name = "WAY", default_value = "auto")]
    staging: Staging,
    /// Adopt the run's changes as it goes, all that are not held
    #[arg(long)]
    sync: bool,
    /// Keep live edits out, by copying the files at the start
    #[arg(long)]
    frozen: bool,
    /// Let `hardpan call` and `hardpan mcp` inside the run reach the envelope's tools outside
    #[arg(long)]
    tools: bool,
    /// Let a connection to an unlisted host wait for `hardpan allow`, for 60s or this long
    #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "60s", value_parser = parse_duration)]
    ask: Option<Duration>,
    /// Afterwards, list what the command tried and was not given, with the flag that would give it
    #[arg(long)]
    explain: bool,
    /// Write the outcome, census and denials to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub(super) report: Option<PathBuf>,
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

impl RunFlags {
    pub(super) fn into_run(self, command: Vec<OsString>, destination: Destination) -> Run {
        let mut run = Run::new(command);
        run.pipes = pipes::named_in(&run.command);
        run.destination = match destination {
            Destination::Stage(name) if self.sync => Destination::Synced(name),
            other => other,
        };
        run.is_frozen = self.frozen;
        run.tools = self.tools.then(Tools::of_this_program);
        run.flags = self.envelope.into();
        run.ask = self.ask;
        run.explains = self.explain;
        run.way = match self.staging {
            Staging::Auto => None,
            Staging::Overlay => Some(StagingMethod::Overlay),
            Staging::Copy => Some(StagingMethod::Copy),
        };
        run
    }
}
