//! `hardpan diff`: shows what is staged, as a patch.

use std::path::PathBuf;

use clap::Args;
use hardpan::Error;
use hardpan::protocol::review::{Diff, PatchedChange};

use super::flags::{Format, StageName};
use crate::render::{self, Colour, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Only the changes at or below these. Naming an ignored tree shows what is in it
    paths: Vec<PathBuf>,
    /// Show only how many lines each file gains and loses
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Do not use $PAGER
    #[arg(long)]
    no_pager: bool,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let review = workspace.review(&arguments.stage.name)?;
    let changes = review.changes(&arguments.paths)?;

    if arguments.format.json {
        let converter = workspace.json();
        let patched = changes.iter().map(|change| PatchedChange {
            change: converter.reviewed_change(&review, change),
            patch: render::patch_text(&review, change, &paths),
        });
        let diff = Diff { stage: arguments.stage.name.clone(), changes: patched.collect() };
        return json::print(&diff);
    }

    let is_paged = !arguments.no_pager && !changes.is_empty();
    let mut out =
        if is_paged { Output::paged(&arguments.colour) } else { Output::plain(&arguments.colour) };
    if arguments.stat {
        render::stat(&mut out, &review, &changes, &paths);
        return out.finish();
    }
    for change in &changes {
        if out.is_closed() {
            break;
        }
        render::patch(&mut out, &review, change, &paths);
    }
    out.finish()
}
