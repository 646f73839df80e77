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

    let exit_code = if undone.kept.is_empty() { 0 } else { super::FAILED };

    if arguments.format.json {
        json::print(&undone)?;
        return Ok(exit_code);
    }

    let decision = decision_noun(undone.action);
    let changes = counted(undone.changes, "change");
    let stage = if undone.stage == DEFAULT_STAGE {
        "the stage".to_owned()
    } else {
        format!("stage {}", undone.stage)
    };
    let mut lines = vec![format!("undid the {decision}; {changes} back in {stage}")];
    lines.extend(undone.call.as_ref().map(render::receipts::undone_call));
    lines.extend(render::left_beside(&undone.left, &paths));
    for path in &undone.kept {
        lines.push(format!(
            "  {} keeps the run's change, since later work builds on it",
            paths.show(path)
        ));
    }
    if undone.kept.iter().any(|path| path.ends_with(".git")) {
        lines.push(
            "  the files of its commits are taken back all the same, which `git diff` shows"
                .to_owned(),
        );
    }
    if undone.has_stopped_sync {
        lines.push("  the run goes on, and adopts nothing more".to_owned());
    }
    Output::print(lines)?;
    Ok(exit_code)
}
