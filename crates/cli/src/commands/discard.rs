//! `hardpan discard`: drops staged changes.

use std::path::PathBuf;

use clap::Args;
use hardpan::Error;
use hardpan::decide::Discard;
use hardpan::protocol::review::Discarded;
use hardpan::review::{Change, ChangeKind};
use hardpan::text::normalized;

use super::flags::{Format, StageName};
use super::questions;
use crate::render::{Colour, Output, Paths, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Discard only these files or folders. With none, the sandbox's caches are emptied too
    paths: Vec<PathBuf>,
    /// Ask about each file, or each hunk of it
    #[arg(short, long, conflicts_with = "json")]
    patch: bool,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let mut progress = arguments.format.progress("discarding");
    let (workspace, paths) = super::workspace()?;
    let mut deciding = workspace.decide_to_discard(&arguments.stage.name, &arguments.paths)?;
    let mut request = Discard::default();
    request.paths.clone_from(&arguments.paths);
    if arguments.patch {
        let changes = deciding.review().changes(&request.paths)?;
        // The questions need the terminal.
        drop(progress);
        let answers = deciding
            .ask(|review| questions::ask("Discard", review, changes, &arguments.colour, &paths))?;
        request.except = answers.except;
        request.hunks = answers.hunks;
        progress = arguments.format.progress("discarding");
    }
    let discarded = deciding.discard_some(&request)?;
    drop(progress);

    if arguments.format.json {
        return json::print(&Discarded { discarded: workspace.json().changes(&discarded) });
    }

    let mut lines = vec![match discarded.len() {
        0 if !request.except.is_empty() => "discarded nothing".to_owned(),
        0 => "nothing is staged".to_owned(),
        count => format!("discarded {} (undo: hardpan undo)", counted(count, "change")),
    }];
    if !arguments.paths.is_empty() {
        let absolute = |path| normalized(&workspace.folder().join(path));
        let named: Vec<_> = arguments.paths.iter().map(absolute).collect();
        lines.extend(beyond_the_named(&discarded, &named, &paths));
    }
    Output::print(lines)
}

/// Returns a line for each discarded change that the user did not name, and that had to go too.
fn beyond_the_named(discarded: &[Change], named: &[PathBuf], paths: &Paths) -> Vec<String> {
    let mut lines = Vec::new();

    for change in discarded {
        let is_above = |path: &PathBuf| path.starts_with(&change.path) && *path != change.path;
        if matches!(change.what, ChangeKind::Modified { .. }) && named.iter().any(is_above) {
            let folder = paths.show(&change.path);
            lines.push(format!("  that includes what had replaced the folder {folder}"));
        }
    }

    for change in discarded {
        let overlaps =
            |path: &PathBuf| change.path.starts_with(path) || path.starts_with(&change.path);
        // A rename may have been named by its old path.
        let is_rename = matches!(change.what, ChangeKind::Renamed { .. });
        if !is_rename && !named.iter().any(overlaps) {
            let path = paths.show(&change.path);
            lines.push(format!("  that includes {path}, which belongs with it"));
        }
    }
    lines
}
