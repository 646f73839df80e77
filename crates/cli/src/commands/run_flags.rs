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
    /// How to keep writes apart from your real files
    #[arg(long, value_name = "WAY", default_value = "auto")]
    staging: Staging,
    /// Apply changes to your real files as they are made, except held ones such as git hooks
    #[arg(long)]
    sync: bool,
    /// Work on a copy of the project, so that your later edits do not show
    #[arg(long)]
    frozen: bool,
    /// Let `hardpan call` and `hardpan mcp` in the sandbox use hardpan.toml's tools
    #[arg(long)]
    tools: bool,
    /// Have a connection to an unlisted host wait for `hardpan allow`, for 60s or this long
    #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "60s", value_parser = parse_duration)]
    ask: Option<Duration>,
    /// Afterwards, list what the command was denied, and the flags that would allow it
    #[arg(long)]
    explain: bool,
    /// Write a JSON report to this file: the outcome, the paths written, and the denials
    #[arg(long, value_name = "FILE")]
    pub(super) report: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Staging {
    /// Use an overlay where that works, and else a copy
    Auto,
    /// Mount an overlay, which starts at once
    Overlay,
    /// Copy the files, which works on any file system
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
