//! `hardpan rebase`: replays the stage's commits on the live branch.

use clap::Args;
use hardpan::Error;
use hardpan::rebase::{Outcome, Rebase};
use hardpan::text::{name_flag, some_of};

use super::flags::{Format, StageName};
use crate::render::{Output, Paths, counted, json};

/// How many of the files in conflict the first line names.
const MOST_NAMED: usize = 5;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let rebase = workspace.rebase(&arguments.stage.name)?;

    if arguments.format.json {
        json::print(&rebase)?;
    } else {
        let mut lines = vec![headline(&rebase, &paths)];
        for step in &rebase.steps {
            lines.push(format!("  # {}", step.purpose));
            lines.push(format!("  {}", step.command));
        }
        Output::print(lines)?;
    }

    let has_stopped = !matches!(rebase.outcome, Outcome::Rebased | Outcome::NotNeeded);
    Ok(if has_stopped { super::FAILED } else { 0 })
}

fn headline(rebase: &Rebase, paths: &Paths) -> String {
    let branch = rebase.branch.as_deref().unwrap_or_default();
    let files = some_of(MOST_NAMED, rebase.conflicts.iter().map(|path| paths.show(path)));
    let cause = match rebase.outcome {
        Outcome::NotNeeded => {
            return "nothing to rebase: no branch has moved on both sides".to_owned();
        }
        Outcome::Rebased => {
            let commits = counted(rebase.commits, "commit");
            let flag = name_flag(&rebase.stage);
            return format!("rebased {commits} onto the live {branch}. Adopt: hardpan adopt{flag}");
        }
        Outcome::Conflict => {
            format!("the staged commits conflict with the live {branch} in {files}")
        }
        Outcome::UncommittedConflict => {
            format!("uncommitted changes to {files} conflict with the live {branch}")
        }
        Outcome::HasMerges => "a merge among the staged commits cannot be replayed".to_owned(),
        _ => format!("the second working tree is not finished on top of the live {branch}"),
    };
    format!("{cause}. The stage is as it was. To resolve that in the stage:")
}
