//! `hardpan fork`: copies a stage.

use clap::Args;
use hardpan::Error;
use hardpan::history::Omission;

use super::flags::{At, Format, StageName};
use crate::render::{self, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The name of the new stage
    new: String,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("copying the stage");
    let (workspace, paths) = super::workspace()?;
    let forked =
        workspace.fork(&arguments.stage.name, &arguments.new, arguments.at.checkpoint())?;
    if arguments.format.json {
        json::print(&forked)?;
    } else {
        let new = &forked.stage;
        let mut lines =
            vec![format!("forked {} as {new} (to use it: hardpan run --name {new})", forked.from)];
        lines.extend(render::history::left_out("it lacks", &forked.left_out, &paths));
        Output::print(lines)?;
    }
    let is_whole = forked.left_out.iter().all(|(_, why)| *why == Omission::Ignored);
    Ok(if is_whole { 0 } else { super::FAILED })
}
