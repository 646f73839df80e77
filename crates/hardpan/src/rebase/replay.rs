//! A rebase from its plan to its outcome.

use hardpan_stage::{NoRebase, RebasePlan};

use super::script::Replayed;
use super::steps::Steps;
use super::{Outcome, Rebase};
use crate::error::Error;
use crate::text::name_flag;
use crate::workspace::Workspace;

impl Workspace {
    /// Replays a stage's commits on the live branch, so that adopting them is a fast-forward.
    ///
    /// The stage's index and files get the live commits' changes, and keep what is not committed. If a
    /// run has the stage, it goes on and sees the result. A conflict is an [`Outcome`], and no error.
    pub fn rebase(&self, stage: &str) -> Result<Rebase, Error> {
        let mut rebase = Rebase {
            stage: stage.to_owned(),
            outcome: Outcome::NotNeeded,
            branch: None,
            onto: None,
            commits: 0,
            conflicts: Vec::new(),
            steps: Vec::new(),
            json: self.json(),
        };
        let review = self.review(stage)?;
        let is_running = review.is_running();
        let Some(plan) = plan_or_refusal(review.inner.rebase_plan(), stage, is_running)? else {
            return Ok(rebase);
        };
        drop(review);

        let Replayed { outcome, commits, conflicts } =
            self.run_rebase_script(&plan, stage, is_running)?;
        rebase.outcome = outcome;
        rebase.commits = commits;
        rebase.conflicts = conflicts.iter().map(|name| self.path().join(name)).collect();
        rebase.steps = Steps::new(self, &plan, stage, is_running).after(outcome, &conflicts);
        rebase.branch = Some(plan.branch);
        rebase.onto = Some(plan.onto);
        Ok(rebase)
    }
}

/// Returns the plan, or `None` if there is nothing to rebase.
fn plan_or_refusal(
    planned: Result<RebasePlan, NoRebase>,
    stage: &str,
    is_running: bool,
) -> Result<Option<RebasePlan>, Error> {
    let flag = name_flag(stage);
    let (reason, hint) = match planned {
        Ok(plan) => return Ok(Some(plan)),
        Err(NoRebase::NotNeeded) => return Ok(None),
        Err(NoRebase::Unfinished(operation)) => {
            let verb = if is_running { "exec" } else { "run" };
            let hint = format!("`hardpan {verb}{flag} -- git status` says how to end it");
            (format!("the stage has an unfinished {operation}"), hint)
        }
        Err(NoRebase::Unreadable(reason)) => (reason, "try again once that has ended".to_owned()),
        Err(NoRebase::Unfit(reason)) => {
            let hint = format!(
                "`hardpan adopt{flag}` keeps both sides' commits, and says how to join them"
            );
            (reason, hint)
        }
    };
    Err(Error::refused(format!("cannot rebase: {reason}"), hint))
}
