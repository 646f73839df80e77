//! `hardpan restore`: takes a stage back to a checkpoint.

use std::path::PathBuf;

use clap::Args;
use hardpan::Error;

use super::flags::{Format, StageName};
use crate::render::{self, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A number from `hardpan log`, or a label
    checkpoint: String,
    /// Restore only these files or folders
    paths: Vec<PathBuf>,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("restoring");
    let (workspace, paths) = super::workspace()?;
    let restored =
        workspace.restore(&arguments.stage.name, &arguments.checkpoint, &arguments.paths)?;
    if arguments.format.json {
        json::print(&restored)?;
    } else {
        Output::print(render::history::restored(&restored, &paths))?;
    }
    let is_whole = restored.skipped.is_empty() && restored.still_adopted.is_empty();
    Ok(if is_whole { 0 } else { super::FAILED })
}
