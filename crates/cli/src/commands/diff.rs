//! `hardpan diff`: shows what is staged, as a patch.

use std::path::PathBuf;

use clap::Args;
use hardpan::protocol::review::{Diff, PatchedChange};
use hardpan::review::{DiffStyle, Review, Side};
use hardpan::{Error, Workspace};

use super::flags::{At, Format, StageName};
use crate::render::{self, Colour, Output, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Show only these files or folders. Name an ignored folder to see what is in it
    paths: Vec<PathBuf>,
    /// Show only how many lines each file gains and loses
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Show only the names of the changed files
    #[arg(long, conflicts_with_all = ["json", "stat"])]
    name_only: bool,
    /// Show only their names, each after a letter such as A, M or D
    #[arg(long, conflicts_with_all = ["json", "stat", "name_only"])]
    name_status: bool,
    /// Show this many unchanged lines around each change
    #[arg(short = 'U', long, value_name = "LINES", default_value_t = DiffStyle::default().context)]
    unified: usize,
    /// Ignore changes to white space
    #[arg(short = 'w', long)]
    ignore_all_space: bool,
    /// Show what has changed since this checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    from: Option<String>,
    /// Compare with this other stage, as the old side
    #[arg(long, value_name = "STAGE")]
    against: Option<String>,
    #[command(flatten)]
    at: At,
    /// Do not use a pager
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
    let _progress = arguments.format.progress("comparing the files");
    let (workspace, paths) = super::workspace()?;
    let mut review = open_review(&workspace, arguments)?;
    let mut style = DiffStyle::default();
    style.context = arguments.unified;
    style.ignores_space = arguments.ignore_all_space;
    style.packs_lines = true;
    review.set_style(style);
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

    let is_comparison = arguments.against.is_some() || arguments.from.is_some();
    if is_comparison && changes.is_empty() && !arguments.paths.is_empty() {
        render::say("no difference there; files that git ignores are not compared");
    }

    let is_paged = !arguments.no_pager && !changes.is_empty();
    let mut out = if is_paged {
        Output::paged(&arguments.colour, || workspace.pager("diff"))
    } else {
        Output::plain(&arguments.colour)
    };
    if arguments.stat {
        render::stat(&mut out, &review, &changes, &paths);
        return out.finish();
    }
    if arguments.name_only || arguments.name_status {
        render::names(&mut out, &changes, arguments.name_status, &paths);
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

fn open_review<'a>(workspace: &'a Workspace, arguments: &Arguments) -> Result<Review<'a>, Error> {
    let stage = &arguments.stage.name;
    let checkpoint = arguments.at.checkpoint();
    let old = Side::old(stage, arguments.against.as_deref(), arguments.from.as_deref());
    workspace.review_paths(old, Side { stage, checkpoint }, &arguments.paths)
}
