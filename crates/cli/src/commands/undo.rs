//! `hardpan undo`: takes back the last adoption or discard.

use clap::Args;
use hardpan::text::decision_noun;
use hardpan::{DEFAULT_STAGE, Error};

use super::flags::Format;
use crate::render::{self, Output, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let undone = workspace.undo()?;

    if arguments.format.json {
        return json::print(&undone);
    }

    let decision = decision_noun(undone.action);
    let changes = counted(undone.changes, "change");
    let stage = if undone.stage == DEFAULT_STAGE {
        "the stage".to_owned()
    } else {
        format!("stage {}", undone.stage)
    };
    let mut lines = vec![format!("undid the {decision}; {changes} back in {stage}")];
    lines.extend(render::left_beside(&undone.left, &paths));
    Output::print(lines)
}
