//! `hardpan stop`: ends the run that has a stage, and keeps the stage.

use clap::Args;
use hardpan::Error;
use hardpan::text::name_flag;

use super::flags::{Format, StageName};
use crate::render::{self, Output, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("stopping the sandbox");
    let (workspace, paths) = super::workspace_as_it_is()?;
    let stopped = workspace.stop(&arguments.stage.name)?;
    if arguments.format.json {
        return json::print(&stopped);
    }

    render::detected_changes(&stopped.detected, &paths);
    let flag = name_flag(&stopped.stage);
    let mut line = "stopped the run".to_owned();
    if stopped.adopted > 0 {
        let adopted = counted(stopped.adopted, "change");
        line += &format!(", which adopted {adopted} (undo: hardpan undo)");
    }
    line += &match stopped.changes {
        0 => ". Nothing is staged".to_owned(),
        count => format!(". {} staged. Review: hardpan diff{flag}", counted(count, "change")),
    };
    Output::print([line])
}
