//! `hardpan export`: writes the workspace out with a stage's changes.

use std::path::PathBuf;

use clap::Args;
use hardpan::Error;

use super::flags::{At, Format, StageName};
use crate::render::{self, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Where to write the copy: a folder that is new or empty
    folder: PathBuf,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("exporting");
    let (workspace, paths) = super::workspace()?;
    let exported =
        workspace.export(&arguments.stage.name, &arguments.folder, arguments.at.checkpoint())?;
    if arguments.format.json {
        json::print(&exported)?;
    } else {
        Output::print(render::history::exported(&exported, &paths))?;
    }
    Ok(if exported.unread.is_empty() { 0 } else { super::FAILED })
}
