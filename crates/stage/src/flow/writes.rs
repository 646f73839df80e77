//! Notes the base of each path as soon as the run writes it.
//!
//! The user's next save destroys the version that the run's edit was made from. Without a copy of that,
//! the two edits could not be merged.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use hardpan_host::LARGE_FILE;

use super::staged::Staged;
use super::watches::Side;
use super::{Cause, Flow, Reach, Setback, Tried};
use crate::baseline::{Given, Standing};
use crate::error::Result;
use crate::files::{Digest, FileStat, is_named_as_index, is_too_deep};
use crate::git::{StartingCommits, StoredId};
use crate::manifest::Base;
use crate::overlay;
use crate::run::LARGEST_DIGESTED;
use crate::text::{LARGEST_TEXT, is_text};

/// A live file or symlink that has been read.
pub(super) struct LiveVersion {
    pub(super) base: Base,
    /// Its content, unless it is too large to be merged.
    pub(super) content: Option<Vec<u8>>,
}

impl Flow<'_> {
    /// Looks at each staged path that is due.
    pub(super) fn note_writes(&mut self) -> Result<()> {
        let written = std::mem::take(&mut self.written);
        let mut last_folder = None;
        for path in written.paths() {
            if !last_folder.is_some_and(|folder| path.starts_with(folder)) || !self.tree.has(path) {
                self.forget_folders();
                let is_folder = self.note_writes_in(path)?;
                last_folder = is_folder.then_some(path).or(last_folder);
            }
        }
        self.note_commits()
    }

    /// Notes which live commit the run had when it wrote each file whose base is still the live version.
    /// If it falls behind in that file later, it has missed only the commits after that one.
    fn note_commits(&mut self) -> Result<()> {
        let commits = StartingCommits::new(&self.start().starting_refs, self.start().time);
        let with_commit = |path: &Path| {
            let mut given = self.running.state.baseline().paths.get(path)?.clone();
            let base = given.base.stat.filter(|base| !base.is_folder())?;
            if given.base.conflict.is_some() || self.live.stat_if_visible(path) != Some(base) {
                return None;
            }
            given.base.commit = Some(StoredId(commits.of_path(path, &self.ignored)?));
            Some((path.to_owned(), given))
        };

        let files = self.step.written.iter().filter(|path| self.repository_of(path).is_none());
        let noted = Vec::from_iter(files.filter_map(|path| with_commit(path)));
        for (path, given) in noted {
            self.give(&path, given)?;
        }
        Ok(())
    }

    /// Notes the run's writes at and in `path`, and watches its folders. Returns whether it is a folder.
    fn note_writes_in(&mut self, path: &Path) -> Result<bool> {
        let staged = self.tree.stat_if_visible(path);
        let is_folder = staged.is_some_and(|stat| stat.is_folder());
        let is_root = self.roots.contains(path);
        let is_tree = is_folder || self.live.has_folder(path);
        let is_wanted = self.run.reach(path) == Reach::Staged && self.is_flowed(path, is_tree);
        if !(is_root || is_wanted) || self.run.has_ended() {
            return Ok(is_folder);
        }
        if !is_root {
            match self.note_write(path) {
                Ok(()) => {}
                Err(Setback::Fatal(error)) => return Err(error),
                // Then the base is found as it would be without the flow, which is only more wary.
                Err(Setback::Busy | Setback::Io(_)) => {}
            }
        }

        if is_folder && !is_too_deep(path) {
            self.watch_staged(path);
            // A folder that the run has removed or locked meanwhile gives a further event.
            let mut children = BTreeSet::from_iter(self.tree.children(path).unwrap_or_default());
            // Here a deletion leaves no whiteout, and shows only as a live path that has no staged one.
            if !self.has_overlay() || overlay::is_opaque(&self.tree, path) {
                children.extend(self.live.children(path).unwrap_or_default());
            }
            for child in children {
                self.note_writes_in(&child)?;
            }
        }
        Ok(is_folder)
    }

    pub(super) fn watch_staged(&mut self, folder: &Path) {
        self.watches.add(Side::Tree, &self.tree, folder);
        if self.has_overlay() && self.tree.has_folder(folder) {
            self.watches.add(Side::Overlay, &self.view, folder);
        }
    }

    fn note_write(&mut self, path: &Path) -> Tried {
        // A ref that is put back as it was given can still free the way for others.
        if let Some(folder) = self.repository_of(path) {
            self.add_due_repository(folder, None);
        }
        self.keep_base(path, self.due.contains(path))?;

        let given = self.given(path);
        let staged = self.staged(path)?;
        if given.as_ref().is_some_and(|given| given.standing == Standing::Behind) {
            // The two sides may no longer clash.
            self.add_due(path, Cause::Found);
        } else if let Some(cause) = self.waiting.remove(path) {
            self.add_due(path, cause);
        }
        if let Some(folder) = path.parent()
            && self.given(folder).is_some_and(|given| given.standing == Standing::Behind)
        {
            // The folder may have stayed only for this.
            self.add_due(folder, Cause::Found);
        }
        let is_ignored = || self.ignored.top(path, staged.is_folder()).is_some();
        if !self.is_untouched(path, given.as_ref(), staged)? && !is_ignored() {
            self.step.written.push(path.to_owned());
        }
        Ok(())
    }

    /// If the run has written `path`, makes sure that the baseline has what it was made from.
    /// `has_live_news` says whether the live path may have changed since the run last saw it.
    pub(super) fn keep_base(&mut self, path: &Path, has_live_news: bool) -> Tried {
        let staged = self.staged(path)?;
        let given = self.given(path);
        if staged == Staged::Lower
            || given.as_ref().is_some_and(|given| given.is_untouched(staged.stat()))
        {
            return Ok(());
        }
        if given.is_none() && staged == Staged::Absent && self.is_in_folder_not_given(path)? {
            return Ok(());
        }

        let live = self.live.stat(path)?;
        let is_unchanged = |live: &FileStat| live.changed <= self.start().time;
        let shown = match (&given, live) {
            (Some(given), _) => given.base.stat,
            (None, Some(live)) if live.is_folder() || is_unchanged(&live) => Some(live),
            // Such a folder only leads to what has been written in it, and its live one has gone since.
            (None, _) if staged.is_folder() && self.began_as_live(path) => return Ok(()),
            (None, None) if staged == Staged::Absent => return Ok(()),
            (None, None) if !has_live_news && !self.schedule.has_scanned => None,
            (None, Some(_) | None) => return self.keep_uncertain_base(path, staged),
        };

        match shown {
            None if given.is_some() => Ok(()),
            None => Ok(self.give(path, Given::of(None))?),
            Some(folder) if folder.is_folder() => self.keep_bases_in(path, folder, given, staged),
            Some(_) if given.as_ref().is_some_and(has_content) => Ok(()),
            Some(_) if shown == live => self.keep_live_version(path, shown, given),
            Some(_) if self.running.state.baseline().paths.contains(path) => Ok(()),
            Some(_) if self.is_untouched(path, given.as_ref(), staged)? => Ok(()),
            Some(_) => self.keep_uncertain_base(path, staged),
        }
    }

    /// Whether `path` is in a live folder that has yet to flow in, and that what the run has there covers.
    /// The run lacks `path` then, but has not deleted it.
    fn is_in_folder_not_given(&self, path: &Path) -> io::Result<bool> {
        for folder in path.ancestors().skip(1) {
            let record = self.running.state.baseline().paths.get(folder);
            if record.is_some_and(|given| !given.is_folder()) {
                return Ok(!self.staged(folder)?.is_folder());
            }
        }
        Ok(false)
    }

    /// Whether a staged folder was made for a live one, by the overlay or for an earlier run.
    fn began_as_live(&self, folder: &Path) -> bool {
        overlay::was_copied_up(&self.tree, folder)
            || self.running.stage.manifest.entries.contains(folder)
    }

    /// Records the `live` file as the base, which it is known to be.
    fn keep_live_version(
        &mut self,
        path: &Path,
        live: Option<FileStat>,
        given: Option<Given>,
    ) -> Tried {
        let Some(live) = live else { return Ok(()) };
        // Ignored trees are large, and are not merged.
        let is_in_tree =
            path.parent().is_some_and(|folder| self.ignored.top(folder, true).is_some());
        let base =
            if is_in_tree { Given::of(Some(live)).base } else { self.read_live(path, live)?.base };
        Ok(self.give(path, Given { base, ..given.unwrap_or_default() })?)
    }

    /// Records a base where the live side has moved before the flow could keep it. Git may still have it.
    fn keep_uncertain_base(&mut self, path: &Path, staged: Staged) -> Tried {
        let running = &self.running;
        let found = running.state.find_base(&running.stage, &self.tree, path, staged.stat());
        // The run may have removed the path again by now.
        let Ok(base) = found else { return Err(Setback::Busy) };
        Ok(self.give(path, Given::based_on(base))?)
    }

    /// If the run has removed or replaced the live `folder`, records what was in it.
    fn keep_bases_in(
        &mut self,
        path: &Path,
        folder: FileStat,
        given: Option<Given>,
        staged: Staged,
    ) -> Tried {
        let is_covered = !staged.is_folder() || overlay::is_opaque(&self.tree, path);
        let is_complete = given.as_ref().is_some_and(|given| given.is_complete);
        // A copy has its snapshot, and an earlier run's deletions are all in the manifest.
        let was_deleted_earlier = self.running.stage.manifest.hides_folder(path);
        if !is_covered
            || is_complete
            || was_deleted_earlier
            || !self.has_overlay()
            || is_too_deep(path)
        {
            return Ok(());
        }

        for child in self.live.children(path)? {
            self.keep_base(&child, self.due.contains(&child))?;
        }
        let given = given.unwrap_or_else(|| Given::of(Some(folder)));
        Ok(self.give(path, Given { is_complete: true, ..given })?)
    }

    /// Reads the `live` file or symlink at `path`, and keeps its content as a base.
    pub(super) fn read_live(&mut self, path: &Path, live: FileStat) -> Tried<LiveVersion> {
        let most = if is_named_as_index(path) { LARGE_FILE } else { LARGEST_TEXT };
        let content = self.live.read(path, most)?;
        let digest = match &content {
            Some(content) => Some(Digest::of_bytes(path, content)),
            None if live.size <= LARGEST_DIGESTED => Some(Digest::of(&self.live, path, &live)?),
            None => None,
        };
        if self.live.stat(path)? != Some(live) {
            return Err(Setback::Busy);
        }

        if let (Some(digest), Some(content)) = (digest, &content)
            && live.is_file()
            && (is_text(content) || is_named_as_index(path))
        {
            self.running.stage.save_base(digest, content)?;
            self.bytes_of_bases += live.size;
        }
        Ok(LiveVersion { base: Base { stat: Some(live), digest, ..Base::default() }, content })
    }
}

/// Whether all has been done that can be, to keep the content of a given version.
fn has_content(given: &Given) -> bool {
    given.base.digest.is_some()
        || given.base.conflict.is_some()
        || given.standing != Standing::Current
}
