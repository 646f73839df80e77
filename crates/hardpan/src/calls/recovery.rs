//! Concluding the calls whose hardpan was killed.
//!
//! A call has a record from before its intent until its outcome is written and its stage is gone. While
//! it has one, no command opens that stage. Whoever finds a record with no owner drops the stage, and
//! writes the outcome. The journal says which that is: an adoption is finished or rolled back first.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use hardpan_host::Host;
use hardpan_protocol::receipts::Kind;
use hardpan_stage::Stage;
use hardpan_state::{OpenCall, OwnedCall};

use super::receipt;
use super::report::MOST_NAMED;
use crate::gate::Witness;
use crate::receipts::{Intent, Receipt};
use crate::stages::remove_if_free;
use crate::text::some_of;
use crate::{Error, Workspace};

/// How long the sandbox of a killed call is given to die, and so to let go of its stage.
const TIME_TO_DIE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

impl Workspace {
    /// Whether a call in this workspace has been left without its hardpan.
    pub(crate) fn has_abandoned_calls(&self) -> Result<bool, Error> {
        Ok(!self.abandoned_calls()?.is_empty())
    }

    /// Concludes each such call. The caller holds the journals' lock, and no decision is half done.
    /// `stayed` are the paths that a rollback has just had to leave at their new version.
    pub(crate) fn conclude_abandoned_calls(&self, stayed: &[PathBuf]) -> Result<(), Error> {
        for (call, owned) in self.abandoned_calls()? {
            if let Some((intent, has_outcome)) = self.call_with_stage(&call.stage)?
                && !has_outcome
            {
                let intent = Intent::in_log(Kind::Call, intent.number);
                let failure = self.failure_of_killed(&call, stayed)?;
                // The outcome is true without the hash, and a state that cannot be read has none.
                let state = call.state.as_deref().and_then(|path| Witness::of(path).ok());
                self.write_outcome(&intent, Ok(receipt::recovered(failure, state.as_ref())));
            }
            if self.drop_stage_when_free(&call.stage)? {
                owned.close()?;
            }
        }
        Ok(())
    }

    /// Makes sure that no killed call has left `state` half changed. The caller holds the lock on it.
    pub(super) fn recover_state(&self, state: &Path) -> Result<(), Error> {
        let overlaps = |other: &Path| other.starts_with(state) || state.starts_with(other);
        for call in self.state.open_calls()? {
            // With that lock taken, such a call has no owner.
            if call.state.as_deref().is_some_and(overlaps) {
                drop(self.other_workspace(&call.workspace).lock_journals()?);
            }
        }
        Ok(())
    }

    fn abandoned_calls(&self) -> Result<Vec<(OpenCall, OwnedCall)>, Error> {
        let mut abandoned = Vec::new();
        for call in self.state.open_calls()? {
            if call.workspace == self.path()
                && let Some(owned) = call.take_over()?
            {
                abandoned.push((call, owned));
            }
        }
        Ok(abandoned)
    }

    /// Says what has become of a killed call's change, unless all of that is live.
    fn failure_of_killed(
        &self,
        call: &OpenCall,
        stayed: &[PathBuf],
    ) -> Result<Option<String>, Error> {
        if self.journals().has_adoption_from(&call.stage)? {
            return Ok(None);
        }
        let is_own = |path: &&PathBuf| call.state.as_ref().is_some_and(|own| path.starts_with(own));
        let shown = |path: &PathBuf| self.shorten(path).display().to_string();
        let kept: Vec<String> = stayed.iter().filter(is_own).map(shown).collect();
        if kept.is_empty() {
            return Ok(Some("hardpan was killed before it had adopted anything".to_owned()));
        }
        let named = some_of(MOST_NAMED, kept.into_iter());
        Ok(Some(format!(
            "hardpan was killed in the adoption. That was taken back, except in what had been \
             edited or opened since: {named}"
        )))
    }

    /// Finds the intent of the call that had this `stage`, and says whether the log has its outcome.
    pub(crate) fn call_with_stage(&self, stage: &str) -> Result<Option<(Receipt, bool)>, Error> {
        if !Stage::is_named_for_run(stage) {
            return Ok(None);
        }
        let mut found: Option<(Receipt, bool)> = None;
        // A damaged line is nobody's intent.
        let _damaged_lines = self.receipts().each(|receipt| {
            if receipt.fields["kind"] == "call" && receipt.fields["stage"] == stage {
                found = Some((receipt, false));
            } else if let Some((intent, has_outcome)) = &mut found {
                *has_outcome |= receipt.fields["of"] == intent.number;
            }
        })?;
        Ok(found)
    }

    /// Removes a stage. Returns `false` if a process still has it.
    fn drop_stage_when_free(&self, stage: &str) -> Result<bool, Error> {
        let start = Instant::now();
        while !remove_if_free(&self.own_state.stages().join(stage))? {
            if start.elapsed() > TIME_TO_DIE {
                return Ok(false);
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(true)
    }

    /// The workspace at `path`, for the same user.
    fn other_workspace(&self, path: &Path) -> Self {
        let host = Host { folder: path.to_owned(), ..Host::clone(&self.host) };
        // Its folder may be gone by now. Its journals can be recovered all the same.
        let found = hardpan_sources::Workspace::find(&host).ok().filter(|found| found.path == path);
        let bare = hardpan_sources::Workspace { path: path.to_owned(), repository: None };
        let mut other = Self::new(host, found.unwrap_or(bare), self.state.clone());
        other.listener = Arc::clone(&self.listener);
        other
    }
}
