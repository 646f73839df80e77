//! `hardpan status`: lists a stage's changes, or the workspace's stages.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use hardpan::protocol::stages::Stages;
use hardpan::review::{Change, Side};
use hardpan::run::EnvelopeNotes;
use hardpan::stages::StageSummary;
use hardpan::{DEFAULT_STAGE, Error, Workspace};
use indicatif::HumanBytes;

use super::flags::{At, Format, StageName};
use crate::render::{self, Colour, Output, Paths, ago, json, say, some_of, staged_counts};

#[derive(Args)]
pub(crate) struct Arguments {
    /// List only these files or folders. Name a folder that is shown as one line to see what is in it
    paths: Vec<PathBuf>,
    /// List the project's stages instead
    #[arg(long, conflicts_with_all = ["paths", "name", "held", "at"])]
    all: bool,
    /// List only the changes that are marked `!`
    #[arg(long)]
    held: bool,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let _progress = arguments.format.progress("reading the stage");
    let (workspace, paths) = super::workspace()?;
    if arguments.all {
        list_stages(&workspace, arguments)
    } else {
        list_changes(&workspace, arguments, &paths)
    }
}

fn list_changes(workspace: &Workspace, arguments: &Arguments, paths: &Paths) -> Result<u8, Error> {
    let name = &arguments.stage.name;
    let side = Side { stage: name, checkpoint: arguments.at.checkpoint() };
    let review = match workspace.review_paths(None, side, &arguments.paths) {
        Ok(review) => review,
        Err(error) => {
            // A mistake in the envelope stops the review, but not a run that is going.
            if !arguments.format.json {
                say_envelope_notes(&workspace.envelope_notes(name));
            }
            return Err(error);
        }
    };
    let mut changes = review.changes(&arguments.paths)?;
    if arguments.held {
        changes.retain(Change::is_withheld);
    }

    if arguments.format.json {
        return json::print(&workspace.json().status(&review, &changes));
    }

    let changes = review.fold_new_folders(changes, &arguments.paths);
    let mut out = Output::plain(&arguments.colour);
    render::listing(&mut out, &review, &changes, paths);
    out.finish()?;

    for note in review.flow_notes() {
        say(render::flow_note(note, paths));
    }
    say_envelope_notes(&review.envelope_notes());
    render::hosts(&review.hosts(), name);
    if review.is_running() {
        say("a run is still writing to this stage");
    } else if changes.is_empty() && stdout().is_terminal() {
        let nothing = if arguments.held { "nothing is held" } else { "nothing is staged" };
        say(if name == DEFAULT_STAGE { nothing.to_owned() } else { format!("{nothing} there") });
    }
    let others = review.other_stages();
    if !others.is_empty() {
        say(format!(
            "other stages have work: {} (to list them: hardpan status --all)",
            some_of(others.into_iter())
        ));
    }
    Ok(0)
}

fn say_envelope_notes(notes: &EnvelopeNotes) {
    for problem in &notes.problems {
        say(problem);
    }
    for pending in &notes.needs_restart {
        say(format!("the run needs a restart: {}", pending.message));
    }
}

fn list_stages(workspace: &Workspace, arguments: &Arguments) -> Result<u8, Error> {
    let stages = workspace.stages()?;

    if arguments.format.json {
        return json::print(&Stages { stages: stages.iter().map(Into::into).collect() });
    }

    let mut out = Output::plain(&arguments.colour);
    let width = stages.iter().map(|stage| stage.name.len()).max().unwrap_or(0);
    for stage in &stages {
        let counts = staged_counts(&stage.changes);
        let size = HumanBytes(stage.bytes);
        out.line(format!("{:width$}   {counts}; {size}; {}", stage.name, last_activity(stage)));
    }
    out.finish()
}

/// Says when a stage last changed, such as "3 hours ago".
fn last_activity(stage: &StageSummary) -> String {
    if stage.is_running {
        return "a run is going".to_owned();
    }
    let now = SystemTime::now();
    ago(stage.changed.unwrap_or(now), now)
}
