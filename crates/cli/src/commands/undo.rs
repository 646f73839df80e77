//! `hardpan undo`: takes back an adoption, a discard or a restore.

use clap::Args;
use hardpan::{DEFAULT_STAGE, Error};

use super::flags::Format;
use crate::render::{self, Output, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Its number in `hardpan log` [default: the project's latest]
    number: Option<u64>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("undoing");
    let (workspace, paths) = super::workspace()?;
    let undone = match arguments.number {
        Some(number) => workspace.undo_decision(number)?,
        None => workspace.undo()?,
    };

    let exit_code = if undone.kept.is_empty() { 0 } else { super::FAILED };

    if arguments.format.json {
        json::print(&undone)?;
        return Ok(exit_code);
    }

    let decision = undone.noun();
    let changes = counted(undone.changes, "change");
    let stage = if undone.stage == DEFAULT_STAGE {
        "the stage".to_owned()
    } else {
        format!("stage {}", undone.stage)
    };
    let mut lines = vec![match &undone.branch {
        Some(branch) => format!("undid the {decision}; the branch {branch} is gone again"),
        None => format!("undid the {decision}; {changes} back in {stage}"),
    }];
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
