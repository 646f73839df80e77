//! `hardpan checkpoint`: records a stage as it is now.

use clap::Args;
use hardpan::Error;
use hardpan::history::Omission;
use hardpan::text::{name_flag, shell_quoted};

use super::flags::{Format, StageName};
use crate::render::{self, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A name for the checkpoint. One that has a name is kept until `hardpan clean --all`
    label: Option<String>,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("taking a checkpoint");
    let (workspace, paths) = super::workspace()?;
    let stage = &arguments.stage.name;
    let taken = workspace.checkpoint(stage, arguments.label.as_deref())?;
    let is_whole = taken.left_out.iter().all(|(_, why)| *why != Omission::MidWrite);

    if arguments.format.json {
        json::print(&taken)?;
    } else {
        let number = taken.record.number;
        // A label with a leading dash would be taken for a flag.
        let name = arguments
            .label
            .as_deref()
            .filter(|label| !label.starts_with('-'))
            .map_or(number.to_string(), shell_quoted);
        let flag = name_flag(stage);
        let mut lines =
            vec![format!("took checkpoint {number} (to go back: hardpan restore{flag} {name})")];
        lines.extend(render::history::left_out("it lacks", &taken.left_out, &paths));
        Output::print(lines)?;
    }
    Ok(if is_whole { 0 } else { super::FAILED })
}
