//! `hardpan log`: lists checkpoints and decisions.

use std::io::{IsTerminal, stdout};

use clap::Args;
use hardpan::Error;

use super::flags::{Format, StageName};
use crate::render::{self, Colour, Output, json, say};

#[derive(Args)]
pub(crate) struct Arguments {
    /// List the entries of all of the project's stages
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// List only this many of the newest
    #[arg(short = 'n', long, value_name = "COUNT")]
    max_count: Option<usize>,
    /// Do not use a pager
    #[arg(long)]
    no_pager: bool,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let stage = &arguments.stage.name;
    let mut log = if arguments.all { workspace.log_of_all()? } else { workspace.log(stage)? };
    if log.entries.is_empty() && !arguments.format.json && stdout().is_terminal() {
        say("there is no checkpoint or decision yet");
    }
    log.entries.truncate(arguments.max_count.unwrap_or(usize::MAX));
    if arguments.format.json {
        return json::print(&log);
    }

    let is_paged = !arguments.no_pager && !log.entries.is_empty();
    let mut out = if is_paged {
        Output::paged(&arguments.colour, || workspace.pager("log"))
    } else {
        Output::plain(&arguments.colour)
    };
    let own_stage = Some(stage.as_str()).filter(|_| !arguments.all);
    render::history::log(&mut out, &log.entries, own_stage, &paths);
    out.finish()
}
