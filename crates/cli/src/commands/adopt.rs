//! `hardpan adopt`: makes staged changes live.

use std::path::PathBuf;

use clap::Args;
use hardpan::Error;
use hardpan::decide::{Adopt, Deciding};
use hardpan::review::{Change, Level};

use super::flags::{At, Format, StageName};
use super::questions;
use crate::render::{self, Colour, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Adopt only these files or folders. A held change needs its own path
    paths: Vec<PathBuf>,
    /// Ask about each file, or each hunk of it
    #[arg(short, long, conflicts_with_all = ["json", "at", "branch"])]
    patch: bool,
    /// Also adopt what git ignores, such as node_modules
    #[arg(long)]
    ignored: bool,
    /// In a conflict, replace your version with the staged one
    #[arg(long)]
    force: bool,
    /// Commit the changes to this new git branch, after any staged commits. Your files stay as they are
    #[arg(long, value_name = "NAME", conflicts_with_all = ["force", "ignored"])]
    branch: Option<String>,
    /// The message for the commit that `--branch` makes
    #[arg(short, long, requires = "branch")]
    message: Option<String>,
    /// Only say what would be done
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let mut progress = arguments.format.progress("adopting");
    let (workspace, paths) = super::workspace()?;
    let stage = &arguments.stage.name;
    let mut request = Adopt::default();
    request.paths = arguments.paths;
    request.ignored = arguments.ignored;
    request.force = arguments.force;
    request.branch = arguments.branch;
    request.message = arguments.message;
    request.dry_run = arguments.dry_run;

    let mut deciding = match arguments.at.checkpoint() {
        Some(checkpoint) => workspace.decide_at(stage, checkpoint)?,
        None => workspace.decide_to_adopt(stage, &request)?,
    };
    let is_denied = names_only_denied_changes(&deciding, &request.paths)?;
    if arguments.patch {
        deciding = deciding.with_ignored(&request)?;
        let changes = deciding.adoptable(&request)?;
        // The questions need the terminal.
        drop(progress);
        let answers = deciding
            .ask(|review| questions::ask("Adopt", review, changes, &arguments.colour, &paths))?;
        request.except = answers.except;
        request.hunks = answers.hunks;
        progress = arguments.format.progress("adopting");
    }

    let adoption = deciding.adopt(&request)?;
    drop(progress);

    if arguments.format.json {
        json::print(&workspace.json().adoption(&adoption))?;
    } else {
        let mut out = Output::plain(&arguments.colour);
        let lines = if request.dry_run {
            render::planned_adoption(&adoption, stage, &paths)
        } else {
            render::adoption(&adoption, stage, &paths)
        };
        for line in lines {
            out.line(line);
        }
        out.finish()?;
    }

    if !adoption.conflicts.is_empty() {
        Ok(super::FAILED)
    } else if is_denied {
        Ok(super::DENIED)
    } else {
        Ok(0)
    }
}

/// Whether the user named some changes, and a rule denies every one of them.
fn names_only_denied_changes(deciding: &Deciding, named: &[PathBuf]) -> Result<bool, Error> {
    if named.is_empty() {
        return Ok(false);
    }
    let changes = deciding.review().changes(named)?;
    let is_denied =
        |change: &Change| change.mark.as_ref().is_some_and(|mark| mark.level == Level::Denied);
    Ok(!changes.is_empty() && changes.iter().all(is_denied))
}
