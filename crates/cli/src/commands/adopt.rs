//! `hardpan adopt`: makes staged changes live.

use std::path::PathBuf;

use clap::Args;
use hardpan::Error;
use hardpan::decide::{Adopt, Deciding};
use hardpan::review::{Change, Level};

use super::adopt_patch;
use super::flags::{Format, StageName};
use crate::render::{self, Colour, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Only the changes at or below these. A held change needs its own path
    paths: Vec<PathBuf>,
    /// Ask about each file, or each hunk of it
    #[arg(short, long, conflicts_with = "json")]
    patch: bool,
    /// Take ignored trees too
    #[arg(long)]
    ignored: bool,
    /// In a conflict, take the staged version
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let mut deciding = workspace.decide(&arguments.stage.name)?;

    let mut request = Adopt::default();
    request.paths = arguments.paths;
    request.ignored = arguments.ignored;
    request.force = arguments.force;
    let is_denied = names_only_denied_changes(&deciding, &request.paths)?;
    if arguments.patch {
        deciding = deciding.with_ignored(&request)?;
        adopt_patch::ask(&deciding, &mut request, &arguments.colour, &paths)?;
    }

    let adoption = deciding.adopt(&request)?;

    if arguments.format.json {
        json::print(&workspace.json().adoption(&adoption))?;
    } else {
        let mut out = Output::plain(&arguments.colour);
        for line in render::adoption(&adoption, &arguments.stage.name, &paths) {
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
