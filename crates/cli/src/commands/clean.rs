//! `hardpan clean`: frees old journals and checkpoints, abandoned stages and kept homes.

use clap::Args;
use hardpan::Error;
use hardpan::stages::Cleaned;

use super::flags::Format;
use crate::render::{Output, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Also free the sandbox's caches, labelled checkpoints and the last undo record. Nothing can be undone then
    #[arg(long)]
    all: bool,
    /// Also free the stages that hardpan named `run-…`, with their changes, whatever their age
    #[arg(long)]
    stages: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("freeing space");
    let (workspace, paths) = super::workspace()?;
    let of_runs =
        if arguments.stages { workspace.clean_stages_of_runs()? } else { Cleaned::default() };
    let mut cleaned = workspace.clean(arguments.all)?;
    cleaned.workspaces.extend(of_runs.workspaces);

    if arguments.format.json {
        cleaned.stages = [of_runs.stages, cleaned.stages].concat();
        return json::print(&cleaned);
    }

    let journals = counted(cleaned.journals, "journal");
    let stages = counted(cleaned.stages.len(), "abandoned stage");
    let homes = counted(cleaned.homes, "kept home");
    let mut lines = vec![format!("freed {journals}, {stages} and {homes}")];
    if cleaned.checkpoints > 0 {
        lines.push(format!("  and {}", counted(cleaned.checkpoints, "checkpoint")));
    }
    if arguments.stages {
        lines.push(format!("  and {} that runs had left", counted(of_runs.stages.len(), "stage")));
    }
    for stage in &cleaned.stages {
        lines.push(format!("  stage {stage} had not changed for 30 days"));
    }
    for gone in &cleaned.workspaces {
        let gone = paths.show(gone);
        lines.push(format!("  {gone} no longer exists, so all that was kept for it is freed"));
    }
    for gone in &cleaned.waiting {
        let gone = paths.show(gone);
        lines.push(format!(
            "  {gone} no longer exists, but has staged changes; move it back to review them"
        ));
    }
    Output::print(lines)
}
