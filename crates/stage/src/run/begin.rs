//! Turns a stage's tree into what a run is to see.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::copy::copy_live_files;
use super::start::Start;
use super::state::RunState;
use crate::access_lists::{default_list, set_default_list};
use crate::baseline::{FlowLock, Given};
use crate::error::{At, Error, Result};
use crate::files::{Tree, open_live, remove_all};
use crate::git::{self, StartingRefs};
use crate::manifest::Entry;
use crate::overlay;
use crate::path_map::is_below;
use crate::record::{self, Durability};
use crate::stage::{RUNNING, Stage, TREE, UNSWEPT};
use crate::staging_method::StagingMethod;
use crate::unlisted::Listing;

impl Stage {
    /// Makes the tree ready for the floor. Until [`Self::end_run`], nothing else may use the stage.
    ///
    /// `covered` are the paths on which something else will be mounted. A copy leaves their content out.
    pub fn begin_run(&mut self, start: &mut Start, covered: &[&Path]) -> Result<()> {
        if let Some(root) = start.roots.paths().find(|root| self.manifest.hides_folder(root)) {
            return Err(Error::RootGone(root.to_owned()));
        }
        self.read_git_state(start, covered)?;

        // A file to mount on may have to be made in a tree.
        self.list(Listing::Named(&start.mount_points))?;
        self.list_immovable(&start.roots, start.method == StagingMethod::Overlay)?;
        // Other commands compare the run's writes with the stored manifest.
        if self.has_listed_more && !self.is_empty() {
            self.save_keeping_age()?;
        }

        // The start is stored as `unswept` for now. After a kill, a half-prepared tree is swept back to
        // the manifest. A scan would take each file that is not yet copied for a deletion.
        let marker = self.folder.join(UNSWEPT);
        record::save(&marker, start, Durability::Cached)?;

        // If this fails, an edit within one tick of the start goes unnoticed, as on an older kernel.
        let _ = advance_file_clock(&marker);

        self.prepare_tree(start, covered)?;
        if start.has_live_index {
            let lent = git::lend_index(&self.project, &self.tree()?, &open_live()?);
            lent.at("copy the index to", &self.folder)?;
        }
        if !self.is_empty() {
            let has_staged_refs = start.starting_refs.add_staged(self, &self.tree()?, start.method);
            if has_staged_refs {
                record::save(&marker, start, Durability::Cached)?;
            }
        }
        record::rename(&marker, &self.folder.join(RUNNING), Durability::Cached)?;

        // Only now would a kill leave the record that gets the bits cleared again.
        self.set_skip_worktree(start, true)?;
        self.note_skipping_index(start)?;
        self.make_mount_points(start)?;
        self.move_to_lower_layer(&start.roots)
    }

    /// Makes the files that have to be mounted on, and records that they are no writes of the run's.
    fn make_mount_points(&self, start: &Start) -> Result<()> {
        for path in start.mount_points.iter().filter(|path| start.roots.covers(path)) {
            let tree = self.tree()?;
            let live = open_live()?;
            let is_in_deleted =
                path.parent().is_some_and(|folder| self.manifest.hides_folder(folder));
            if live.has(path) || tree.has(path) || is_in_deleted {
                continue;
            }
            tree.make_parents(path, &live).at("make a place for", path)?;
            tree.create(path).at("make a place for", path)?;
            FlowLock::create(&self.folder)?;
            let given = Given { copy: tree.stat_if_visible(path), ..Given::of(None) };
            RunState::load(self, start)?.give(path, given)?;
        }
        Ok(())
    }

    /// Records that an index which was copied only to skip files is no write of the run's. The user's git
    /// may replace the live one before the flow has looked at either.
    fn note_skipping_index(&self, start: &Start) -> Result<()> {
        let Some(repository) = &self.project.repository else { return Ok(()) };
        if start.skipped.is_empty() || self.has_own_index() {
            return Ok(());
        }
        let index = repository.git_folder.join("index");
        let live = open_live()?.stat_if_visible(&index).filter(|live| live.changed <= start.time);
        let (Some(live), Some(copy)) = (live, self.tree()?.stat_if_visible(&index)) else {
            return Ok(());
        };
        FlowLock::create(&self.folder)?;
        RunState::load(self, start)?
            .give(&index, Given { copy: Some(copy), ..Given::of(Some(live)) })
    }

    /// Adds to `start` the live refs, and the files that its index has to skip.
    fn read_git_state(&self, start: &mut Start, covered: &[&Path]) -> Result<()> {
        let live = open_live()?;
        if start.is_kept {
            start.starting_refs = StartingRefs::take(self, &live, &start.roots, covered);
        }

        let Some(repository) = &self.project.repository else { return Ok(()) };
        let mut unseen = start.hidden.clone();
        if start.starting_refs.has(&repository.common_folder) {
            unseen.extend(self.paths_aside()?);
        }
        if !unseen.is_empty() {
            let skipped = git::to_skip(self, &live, &unseen);
            start.skipped = skipped.at("read the index of", &repository.worktree)?;
        }
        Ok(())
    }

    /// Sets or clears git's `skip-worktree` bit on the files that are hidden or set aside, in the run's index.
    pub(super) fn set_skip_worktree(&self, start: &Start, is_skipped: bool) -> Result<()> {
        if start.skipped.is_empty() {
            return Ok(());
        }
        let written = git::set_skipped(self, &self.tree()?, &start.skipped, is_skipped);
        written.at("write the index in", &self.folder)
    }

    fn prepare_tree(&self, start: &Start, covered: &[&Path]) -> Result<()> {
        let live = open_live()?;

        // An empty stage keeps the folders that lead to the workspace, and this run would see them.
        let is_above_workspace = |root| is_below(&self.project.workspace, root);
        if self.is_empty() && start.roots.paths().any(is_above_workspace) {
            remove_all(&self.folder.join(TREE)).at("tidy", &self.folder)?;
        }
        if start.method == StagingMethod::Overlay {
            self.copy_default_lists(start, &live)?;
        }

        // An empty upper layer is right as it is, and the floor makes it.
        if self.is_empty() && start.method == StagingMethod::Overlay {
            return git::copy_stacks(self, &start.starting_refs, &live);
        }

        let tree = self.tree()?;
        match start.method {
            StagingMethod::Overlay => self.add_whiteouts(start, &tree, &live)?,
            StagingMethod::Copy => copy_live_files(self, start, &tree, &live, covered)?,
        }
        git::copy_stacks(self, &start.starting_refs, &live)?;
        self.lock_paths(start, &tree)
    }

    /// Gives the top of each overlay its default access list. The kernel copies up those of other folders.
    fn copy_default_lists(&self, start: &Start, live: &Tree) -> Result<()> {
        for root in start.roots.paths() {
            if let Some(list) = default_list(root) {
                let tree = self.tree()?;
                tree.make_folders(root, live).at("copy", root)?;
                set_default_list(&tree, root, &list).at("copy the access list of", root)?;
            }
        }
        Ok(())
    }

    /// Marks the manifest's deletions for an overlay.
    fn add_whiteouts(&self, start: &Start, tree: &Tree, live: &Tree) -> Result<()> {
        let entries = &self.manifest.entries;
        for (path, entry) in entries.iter() {
            if entry.staged.is_some() || !start.roots.covers(path) {
                continue;
            }
            // A deleted folder needs one whiteout for all that is in it. One with no live folder
            // behind it would show up in listings.
            let parent = path.parent().and_then(|parent| entries.get(parent));
            if parent.is_some_and(Entry::is_staged_folder) && live.has(path) {
                overlay::make_whiteout(tree, path).at("mark as deleted", path)?;
            }
        }
        Ok(())
    }

    /// Gives the staged paths that shut out their owner their true modes, the deepest first.
    fn lock_paths(&self, start: &Start, tree: &Tree) -> Result<()> {
        for (path, entry) in self.manifest.entries.iter().rev() {
            if let Some(staged) = entry.staged
                && let Some(mode) = staged.locked_mode()
                && start.roots.covers(path)
            {
                tree.set_mode(path, mode).at("set the mode of the staged", path)?;
            }
        }
        Ok(())
    }
}

/// Makes every later edit of any file get a ctime after the present.
///
/// File times come from a clock that ticks every few milliseconds. From Linux 6.13 on, changing a file
/// whose time has been read moves that clock up to now.
fn advance_file_clock(own_file: &Path) -> io::Result<()> {
    let file = File::open(own_file)?;
    file.metadata()?;
    file.set_modified(SystemTime::now())
}
