//! Decides which journals, stages and kept homes are no longer needed, and frees them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hardpan_stage::{Listing, Stage};
use hardpan_state::children;

use super::removal::{remove_half_removed, remove_home, remove_if_free, remove_locked};
use crate::error::Error;
use crate::json::Converter;
use crate::notice::Notice;
use crate::workspace::Workspace;

/// How many private homes a workspace keeps.
const MOST_KEPT_HOMES: usize = 100;
/// How many stages runs can leave behind before hardpan points them out.
const MOST_UNNOTICED_STAGES: usize = 100;
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What [`Workspace::clean`] freed. It serialises as `hardpan clean --json` prints it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Cleaned {
    /// How many journals were freed.
    pub journals: usize,
    /// How many checkpoints were freed.
    pub checkpoints: usize,
    /// The names of the freed stages, without the empty ones that [`Workspace::clean`] frees.
    pub stages: Vec<String>,
    /// How many private homes were freed.
    pub homes: usize,
    /// The workspaces that no longer exist, of which everything was freed.
    pub workspaces: Vec<PathBuf>,
    /// The workspaces that no longer exist, of which nothing was freed because they have changes staged.
    pub waiting: Vec<PathBuf>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Frees all journals but the last, each checkpoint that has no label and is not its stage's last,
    /// the private homes that were kept, the stages that are empty or
    /// have not changed for 30 days, and everything of workspaces that no longer exist and have no
    /// changes staged.
    ///
    /// With `everything`, it also frees the last journal, all checkpoints and the cache layer. It never frees the backup of an
    /// unfenced leg that has yet to be restored, nor for a week what a restore after a kill has displaced.
    pub fn clean(&self, everything: bool) -> Result<Cleaned, Error> {
        let _journals = self.lock_journals()?;
        let mut cleaned = Cleaned { json: self.json(), ..Cleaned::default() };

        let journals_to_keep = if everything { 0 } else { 1 };
        self.timeline().keep_numbers()?;
        cleaned.journals = self.journals().prune(journals_to_keep)?;
        cleaned.stages = self.remove_empty_and_abandoned_stages()?;
        cleaned.checkpoints = self.timeline().clean(everything)?;
        for home in children(&self.own_state.homes())? {
            let is_removed = remove_home(&home);
            cleaned.homes += usize::from(is_removed);
        }

        self.remove_dead_throwaways()?;
        for parent in [
            self.own_state.folder(),
            &self.own_state.stages(),
            &self.own_state.throwaways(),
            &self.state.unfenced_legs(),
        ] {
            remove_half_removed(parent)?;
        }
        if everything {
            remove_if_free(&self.own_state.cache())?;
        }

        self.clean_gone_workspaces(&mut cleaned, Stage::may_have_changes)?;
        Ok(cleaned)
    }

    /// Frees the stages that hardpan named for runs, with their changes, unless one is in use. Also frees
    /// everything of workspaces that no longer exist, and whose stages have not changed for 30 days.
    pub fn clean_stages_of_runs(&self) -> Result<Cleaned, Error> {
        let _journals = self.lock_journals()?;
        let mut cleaned = Cleaned { json: self.json(), ..Cleaned::default() };

        for name in self.names_of_run_stages()? {
            let is_removed = remove_if_free(&self.own_state.stages().join(&name))?;
            if is_removed {
                cleaned.stages.push(name);
            }
        }

        self.clean_gone_workspaces(&mut cleaned, has_recent_changes)?;
        Ok(cleaned)
    }

    /// Returns the names of the removed stages that had changes.
    fn remove_empty_and_abandoned_stages(&self) -> Result<Vec<String>, Error> {
        let mut abandoned = Vec::new();
        for name in self.own_state.stage_names()? {
            let folder = self.own_state.stages().join(&name);
            let Some(_lock) = self.try_stage_lock(&folder)? else { continue };

            // Opening takes in a killed run's writes, which makes the stage new again. If there is no
            // room for that, its age says nothing about those writes.
            let opened = self.open_locked_stage(&folder, Listing::NONE)?;
            if opened.lack_of_space.is_some() {
                continue;
            }

            if opened.stage.is_empty() {
                remove_locked(&folder)?;
            } else if is_abandoned(&folder) {
                remove_locked(&folder)?;
                abandoned.push(name);
            }
        }
        Ok(abandoned)
    }

    /// Frees what is kept for each workspace that no longer exists. It may only have been moved, so
    /// nothing is freed if one of its stages `is_wanted`.
    fn clean_gone_workspaces(
        &self,
        cleaned: &mut Cleaned,
        is_wanted: fn(&Path) -> bool,
    ) -> Result<(), Error> {
        for other in self.state.workspaces()? {
            if !is_gone(other.workspace()) {
                continue;
            }
            let has_wanted_stage = match other.stage_names() {
                Ok(names) => names.iter().any(|name| is_wanted(&other.stages().join(name))),
                // Stages that cannot be listed may hold changes.
                Err(_) => true,
            };

            if has_wanted_stage {
                cleaned.waiting.push(other.workspace().to_owned());
            } else {
                remove_locked(other.folder())?;
                cleaned.workspaces.push(other.workspace().to_owned());
            }
        }
        Ok(())
    }

    /// Removes the folders of `--rm` runs whose hardpan was killed.
    pub(crate) fn remove_dead_throwaways(&self) -> Result<(), Error> {
        for folder in children(&self.own_state.throwaways())? {
            remove_if_free(&folder)?;
        }
        Ok(())
    }

    /// Frees the oldest private homes. A stage with changes is never freed unasked, so where those pile
    /// up, this only says so.
    pub(crate) fn remove_oldest_leftovers(&self) -> Result<(), Error> {
        // Their names sort by time.
        let homes = children(&self.own_state.homes())?;
        let excess = homes.len().saturating_sub(MOST_KEPT_HOMES);
        for home in &homes[..excess] {
            remove_home(home);
        }

        let names = self.names_of_run_stages()?;
        let mut stages: Vec<_> =
            names.iter().map(|name| self.own_state.stages().join(name)).collect();
        stages.retain(|stage| Stage::last_changed(stage).is_some());

        if stages.len() > MOST_UNNOTICED_STAGES || stages.iter().any(|stage| is_abandoned(stage)) {
            // One that cannot be read is for `status --all` to report, and no reason to fail a run.
            let bytes = stages.iter().map(|stage| Stage::size(stage).unwrap_or(0)).sum();
            self.notify(Notice::StagesPileUp { count: stages.len(), bytes });
        }
        Ok(())
    }

    /// Lists the stages that hardpan named itself, for runs that could not use the user's.
    fn names_of_run_stages(&self) -> Result<Vec<String>, Error> {
        let mut names = self.own_state.stage_names()?;
        names.retain(|name| Stage::is_named_for_run(name));
        Ok(names)
    }
}

/// Whether a stage has not changed for 30 days. One of unknown age, or from the future, is kept.
fn is_abandoned(stage: &Path) -> bool {
    let Some(changed) = Stage::last_changed(stage) else { return false };
    changed.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
}

fn has_recent_changes(stage: &Path) -> bool {
    Stage::has_unfinished_work(stage) || (Stage::may_have_changes(stage) && !is_abandoned(stage))
}

/// Whether a workspace is known to be gone. A missing parent could be a disk that is not mounted.
fn is_gone(workspace: &Path) -> bool {
    matches!(workspace.try_exists(), Ok(false)) && workspace.parent().is_some_and(Path::exists)
}
