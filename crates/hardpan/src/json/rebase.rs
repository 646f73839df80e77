//! The JSON of `hardpan rebase`.

use hardpan_protocol::rebase as published;

use crate::rebase::{Outcome, Rebase, Step};

serialize_as!(Rebase => published::Rebase);

impl From<&Rebase> for published::Rebase {
    fn from(rebase: &Rebase) -> Self {
        let step = |step: &Step| published::Step {
            purpose: step.purpose.clone(),
            command: step.command.clone(),
        };
        Self {
            stage: rebase.stage.clone(),
            outcome: outcome(rebase.outcome),
            branch: rebase.branch.clone(),
            onto: rebase.onto.clone(),
            commits: rebase.commits,
            conflicts: rebase.json.paths(&rebase.conflicts),
            steps: rebase.steps.iter().map(step).collect(),
        }
    }
}

fn outcome(outcome: Outcome) -> published::Outcome {
    match outcome {
        Outcome::Rebased => published::Outcome::Rebased,
        Outcome::NotNeeded => published::Outcome::NotNeeded,
        Outcome::Conflict => published::Outcome::Conflict,
        Outcome::UncommittedConflict => published::Outcome::UncommittedConflict,
        Outcome::HasMerges => published::Outcome::HasMerges,
        Outcome::Unresolved => published::Outcome::Unresolved,
    }
}
