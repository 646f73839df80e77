//! Brings the user's commits, branch switches and index into a run's repository.
//!
//! Objects and settings flow in like any file. The rest only makes sense together, so it waits until the
//! live git is at rest. Then the index goes first, the refs follow, and the logs come last.
//!
//! A ref that the run has moved keeps its value. And the run's `HEAD` and branch move only if its index
//! can come along, or its next commit would revert the user's. If it cannot, no ref flows in.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::has_git_shape;
use hardpan_host::LARGE_FILE;

use super::replace::{NewVersion, Source};
use super::staged::Staged;
use super::{Cause, Flow, Reach, Setback, Tried};
use crate::baseline::{Given, Standing};
use crate::clock;
use crate::error::Result;
use crate::files::{Digest, FileStat, Kind};
use crate::git::{self, RefFile, RefFlow, RepositoryRecord, Role};
use crate::manifest::Base;
use crate::path_map::PathSet;

/// While git holds one of these, it has yet to write what belongs with the refs that it has written.
const LOCKS: [&str; 4] =
    ["index.lock", "HEAD.lock", "packed-refs.lock", "reftable/tables.list.lock"];

/// A repository whose refs and indexes have just been brought in.
pub(super) struct Current {
    common_folder: PathBuf,
    refs: RefFlow,
    /// The indexes of its live working trees.
    indexes: PathSet,
}

impl Flow<'_> {
    /// The common folder of the live repository that `path` is in, if the run has a snapshot of its refs.
    /// Any other repository flows in file by file.
    pub(super) fn repository_of<'path>(&self, path: &'path Path) -> Option<&'path Path> {
        let folder = self.start().starting_refs.enclosing(path)?;
        (folder != path && git::is_git_directory(&self.live, folder)).then_some(folder)
    }

    pub(super) fn add_due_repository(&mut self, folder: &Path, path: Option<&Path>) {
        let mut paths = self.repositories.remove(folder).unwrap_or_default();
        paths.extend(path.map(|path| (path, ())));
        self.repositories.insert(folder, paths);
        self.due_repositories.insert(folder, ());
    }

    /// Notes the repository that the decided `path` is in, if the run had deleted that and is to have it again.
    pub(super) fn note_if_undeleted(&mut self, path: &Path) {
        let was_deleted = self.given(path).is_some_and(|given| given.base.stat.is_none());
        if let Some(folder) =
            self.repository_of(path).filter(|_| was_deleted && self.live.has(path))
        {
            self.undeleted_repositories.insert(folder, ());
            self.add_due_repository(folder, None);
        }
    }

    /// Whether `path` is one of git's files that is not to be brought in now. Most are noted for later.
    pub(super) fn waits_for_refs(
        &mut self,
        path: &Path,
        live: Option<FileStat>,
        is_folder: bool,
    ) -> bool {
        let Some(folder) = self.repository_of(path) else {
            // The run's git would take a lock of the user's for its own, and might find it when that is long gone.
            let is_in_git = path.ancestors().any(|folder| folder.ends_with(".git"));
            return live.is_some()
                && is_in_git
                && path.extension().is_some_and(|ending| ending == "lock");
        };
        let role = git::role(folder, path);
        if let Some(current) =
            self.current_repository.as_ref().filter(|current| current.common_folder == folder)
        {
            let is_brought_in =
                current.indexes.contains(path) || (!is_folder && current.refs.holds_refs(path));
            return is_brought_in || (is_short_lived(folder, path) && live.is_some());
        }

        let waits = match role {
            Role::Settings => return false,
            Role::Temporary if is_short_lived(folder, path) => {
                self.add_due_repository(folder, None);
                return live.is_some();
            }
            // The refs that the run has now may still lead to an object that is gone.
            Role::Object => live.is_none(),
            _ => true,
        };
        if waits {
            self.add_due_repository(folder, Some(path));
        }
        waits
    }

    /// Has the live object at `path` come in even if the run has deleted it, or its folder. The run's
    /// `git gc` does that, and it is no change.
    pub(super) fn make_way_for_object(&mut self, path: &Path) -> Tried {
        let Some(folder) = self.repository_of(path) else { return Ok(()) };
        if git::role(folder, path) != Role::Object || self.staged(path)? != Staged::Absent {
            return Ok(());
        }
        self.give(path, Given::of(None))?;
        if let Some(parent) =
            path.parent().filter(|parent| *parent != folder && !self.view.has_folder(parent))
        {
            self.bring_in(parent, Cause::Found)?;
        }
        Ok(())
    }

    /// Gives the run each live object that it lacks, and removes its own caches of what objects there are.
    /// It has deleted them, or is about to lose its own objects, among which may be a pack of the live ones.
    fn restore_live_objects(&mut self, folder: &Path) -> Tried {
        let objects = folder.join("objects");
        let mut missing = Vec::new();
        self.live.walk(&objects, &mut |path, _| {
            if git::role(folder, path) == Role::Object && self.staged(path)? == Staged::Absent {
                missing.push(path.to_owned());
            }
            Ok(())
        })?;
        for path in missing {
            self.bring_in(&path, Cause::Found)?;
        }

        let mut caches = Vec::new();
        self.tree.walk(&objects, &mut |path, stat| {
            let is_cache =
                git::role(folder, path) == Role::Temporary && !is_short_lived(folder, path);
            if is_cache
                && stat.is_file()
                && (!self.live.has(path) || path.starts_with(objects.join("info")))
            {
                caches.push(path.to_owned());
            }
            Ok(())
        })?;
        for path in caches {
            self.check_writable(&path)?;
            self.view.unlink(&path)?;
        }
        Ok(())
    }

    pub(super) fn bring_in_repositories(&mut self) -> Result<()> {
        for folder in std::mem::take(&mut self.due_repositories).paths() {
            let mut result = self.bring_in_repository(folder, false);
            if matches!(result, Err(Setback::Io(_))) {
                self.forget_names();
                result = self.bring_in_repository(folder, false);
            }
            match result {
                Ok(()) => self.note_mended(folder)?,
                // Whatever is in the way need not give an event when it goes.
                Err(Setback::Busy) => self.add_due_repository(folder, None),
                Err(Setback::Io(error)) => {
                    self.note(folder, format!("its refs cannot be brought in: {error}"))?
                }
                Err(Setback::Fatal(error)) => return Err(error),
            }
        }
        Ok(())
    }

    /// With `has_returned`, an undo has just recorded the run's changes, which it has yet to be shown.
    pub(super) fn bring_in_repository(&mut self, folder: &Path, has_returned: bool) -> Tried {
        self.forget_folders();
        let Some(refs) = RefFlow::read(self.start(), &self.tree, &self.live, folder)? else {
            return Ok(());
        };
        // Its refs must not come back without their objects.
        if !has_returned && self.is_deleted_by_run(folder) {
            return Ok(());
        }
        let is_undeleted =
            self.undeleted_repositories.contains(folder) && self.view.has_folder(folder);
        // Without `HEAD` the run has no repository, and so nothing of its own that could be recorded.
        let has_returned = has_returned || (is_undeleted && !self.view.has(&folder.join("HEAD")));
        if !has_returned {
            self.check_git_at_rest(folder, &refs)?;
            self.record_own_changes(folder, &refs)?;
        }
        let mut git = self.running.state.git(&self.running.stage);
        let checkouts = refs.checkouts(&git);
        let waiting = self.repositories.get(folder).cloned().unwrap_or_default();

        let is_discarded_object = |path| {
            git::role(folder, path) == Role::Object && self.is_decided(path) && !self.live.has(path)
        };
        if has_returned || is_undeleted || waiting.paths().any(is_discarded_object) {
            self.restore_live_objects(folder)?;
        }

        let mut followed = Vec::new();
        let mut indexes = PathSet::default();
        for checkout in &checkouts {
            let index = checkout.git_folder.join("index");
            // A restore can bring back commits that leave the index as the live one is.
            if has_returned && self.is_decided(&index) {
                self.bring_in_index(&index, false)?;
            }
            let has_followed =
                has_returned || self.bring_in_index(&index, checkout.has_run_moved)?;
            if !has_followed && checkout.would_move_run {
                return self.pin_refs(folder, &refs);
            }
            if has_followed && !checkout.has_run_moved {
                followed.push(checkout.git_folder.as_path());
            }
            indexes.insert(index, ());
        }

        if has_returned
            || !refs.is_up_to_date(&git)
            || waiting.paths().any(|path| self.is_decided(path))
        {
            let files = refs.files(&git, &self.tree)?;
            self.write_ref_files(folder, &files, &waiting, &refs)?;
            refs.record_flow(&files, &followed, &mut git);
            self.running.state.set_git(&self.running.stage, git)?;
        }

        self.forget_passing_refs(&waiting, &refs)?;
        self.undeleted_repositories.remove(folder);

        self.current_repository = Some(Current { common_folder: folder.to_owned(), refs, indexes });
        let result = self.bring_in_rest(folder, &waiting, &followed);
        self.current_repository = None;
        Ok(result?)
    }

    /// Whether the run has deleted the repository, or has begun to, and no decision has given it back.
    fn is_deleted_by_run(&self, folder: &Path) -> bool {
        self.view.forget();
        !self.undeleted_repositories.contains(folder)
            && !has_git_shape(|name| self.view.has(&folder.join(name)))
    }

    /// Checks that the live refs that were read are a state that git has left, with all their objects in.
    fn check_git_at_rest(&mut self, folder: &Path, refs: &RefFlow) -> Tried {
        let git = self.running.state.git(&self.running.stage);
        for checkout in refs.checkouts(&git) {
            if LOCKS.iter().any(|lock| self.live.has(&checkout.git_folder.join(lock))) {
                return Err(Setback::Busy);
            }
        }

        // Git may have done more since this step began. Its files and objects have to come first.
        self.gather_events()?;
        let is_object = |path: &Path| path.starts_with(folder.join("objects"));
        if !self.due.is_empty() && self.postponements < MOST_POSTPONEMENTS
            || self.due.paths().any(is_object)
        {
            self.postponements += 1;
            self.add_due_repository(folder, None);
            return Err(Setback::Busy);
        }
        self.postponements = 0;
        Ok(())
    }

    /// Scans the run's git directory, and records what it has done to its refs.
    fn record_own_changes(&mut self, folder: &Path, refs: &RefFlow) -> Tried {
        let running = &mut self.running;
        let scope = PathSet::of([folder]);
        let scanned = running.state.manifest_so_far(&running.stage, &self.tree, Some(&scope))?;
        let is_damaged = scanned.repositories.get(folder).is_some_and(RepositoryRecord::is_damaged);
        if is_damaged || self.is_deleted_by_run(folder) || refs.has_run_moved_since(&self.tree)? {
            return Err(Setback::Busy);
        }

        let running = &mut self.running;
        let mut git = running.state.git(&running.stage);
        refs.record_scan(&scanned, &mut git);
        Ok(running.state.set_git(&running.stage, git)?)
    }

    /// Brings in the live index at `path`, unless the run is on a commit of its own. Returns whether the
    /// run's index has all that the live one has.
    fn bring_in_index(&mut self, path: &Path, has_run_moved: bool) -> Tried<bool> {
        let live = self.live.stat(path)?;
        self.keep_base(path, true)?;
        let given = self.given(path);
        if given.is_none() && live.is_none_or(|live| live.changed <= self.start().time) {
            return Ok(!has_run_moved);
        }

        if !has_run_moved {
            self.check_writable(path)?;
            // A new working tree's folder has yet to come.
            self.view.make_parents(path, &self.live)?;
            self.update_file(path, live, Cause::Found)?;
            return Ok(self.given(path).is_none_or(|given| given.standing == Standing::Current));
        }

        let (Some(given), Some(live)) = (given, live) else { return Ok(false) };
        if given.base.stat != Some(live) {
            // `git status` writes the index anew, and an adoption of the run's own makes it live.
            let base = self.read_live(path, live)?.base;
            if base.digest == given.base.digest {
                self.give(path, Given::based_on(base))?;
            } else {
                self.fall_behind(path, given)?;
            }
        }
        Ok(false)
    }

    /// Returns the `content` of a live file as the run is to have it, if that is the workspace's index and
    /// has to skip the files that are hidden or set aside.
    pub(super) fn with_skipped_files(&self, path: &Path, content: &[u8]) -> Option<Vec<u8>> {
        let repository = self.project.repository.as_ref()?;
        let skipped = &self.start().skipped;
        if skipped.is_empty() || path != repository.git_folder.join("index") {
            return None;
        }
        git::with_skipped(repository, content, &[&self.live, &self.tree], skipped, true)
    }

    fn write_ref_files(
        &mut self,
        folder: &Path,
        files: &[RefFile],
        waiting: &PathSet,
        refs: &RefFlow,
    ) -> Tried {
        let mode = self.mode_for_refs(folder)?;
        for file in files {
            self.forget_folders();
            let live = self.live.stat_file(&file.path)?;
            if file.is_outdated {
                self.write_ref_file(file, live.map_or(mode, |live| live.mode))?;
            }
            if file.is_outdated || file.wanted != file.live || waiting.contains(&file.path) {
                let digest =
                    file.live.as_ref().map(|content| Digest::of_bytes(&file.path, content));
                let stat = live.filter(|_| digest.is_some());
                self.give(&file.path, Given::based_on(Base { stat, digest, ..Base::default() }))?;
            }
        }

        // These are the refs that no side has any more, and the tables that no list names.
        let listed = PathSet::of(files.iter().map(|file| &file.path));
        for path in waiting.paths().filter(|path| refs.holds_refs(path) && !listed.contains(path)) {
            let is_folder = self.live.has_folder(path) || self.view.has_folder(path);
            if !is_folder && !self.live.has(path) {
                self.update_file(path, None, Cause::Found)?;
            }
        }
        Ok(())
    }

    /// Has an overlay forget a ref that the run read between two steps, if that has moved back or gone since.
    fn forget_passing_refs(&self, changed: &PathSet, refs: &RefFlow) -> io::Result<()> {
        for path in changed.paths().filter(|path| refs.holds_refs(path)) {
            if self.staged(path)? == Staged::Lower
                && self.view.read_if_readable(path, LARGE_FILE).as_deref() != refs.live_file(path)
            {
                self.forget_names();
                break;
            }
        }
        Ok(())
    }

    /// Keeps the run's refs where they are. An overlay would show it the live ones unasked.
    fn pin_refs(&mut self, folder: &Path, refs: &RefFlow) -> Tried {
        let mode = self.mode_for_refs(folder)?;
        for file in refs.files_to_pin(&self.tree)? {
            self.forget_folders();
            self.write_ref_file(&file, mode)?;

            // It is no change of the run's, but the version that the run was given.
            let copy = self.tree.stat_file(&file.path)?;
            let digest = file.wanted.map(|content| Digest::of_bytes(&file.path, &content));
            let base = Base { stat: copy, digest, ..Base::default() };
            self.give(&file.path, Given { copy, ..Given::based_on(base) })?;
        }
        Ok(())
    }

    fn mode_for_refs(&self, folder: &Path) -> io::Result<u32> {
        Ok(self.live.stat(&folder.join("HEAD"))?.map_or(0o644, |head| head.mode))
    }

    fn write_ref_file(&mut self, file: &RefFile, mode: u32) -> Tried {
        let path = &*file.path;
        self.check_writable(path)?;
        // Git leaves the folder of `a/b` behind, which is in the way of `a`.
        if self.view.has_folder(path) && file.wanted.is_some() {
            self.remove_folder(path)?;
        }
        let run = self.runs_version(path)?;
        let is_as_seen = match run.staged {
            // An earlier try may have written a table, and then been kept from writing the list.
            Staged::Present(stat) if stat.is_file() => {
                file.is_unlisted_table() || self.tree.read(path, stat.size)? == file.seen
            }
            Staged::Present(_) | Staged::Absent => file.seen.is_none(),
            Staged::Lower => true,
        };
        if !is_as_seen {
            return Err(Setback::Busy);
        }

        let Some(content) = &file.wanted else { return Ok(self.remove_ref_file(path, run.shown)?) };
        self.view.make_parents(path, &self.live)?;
        let stat = FileStat { modified: clock::now(), ..FileStat::with_mode(Kind::File, mode) };
        self.replace(
            path,
            &run,
            &NewVersion { source: Source::Content(content), stat, is_in_place: false },
        )?;
        Ok(())
    }

    /// Checks that the run could write one of git's files itself. In a copy, no mount stops the flow.
    fn check_writable(&self, path: &Path) -> io::Result<()> {
        if self.run.reach(path) == Reach::Staged {
            return Ok(());
        }
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn remove_ref_file(&self, path: &Path, shown: Option<FileStat>) -> io::Result<()> {
        if shown.is_some_and(|shown| !shown.is_folder()) {
            return self.view.unlink(path);
        }
        // An overlay that has missed the live file so far would show it later.
        if self.staged(path)? == Staged::Lower && self.live.has_file(path) {
            self.view.make_parents(path, &self.live)?;
            self.view.create(path)?;
            self.view.unlink(path)?;
        }
        Ok(())
    }

    /// Brings in the `paths` that have waited for the refs. The state of a merge or a rebase goes on
    /// waiting, unless its working tree is one of those that have `followed` the live one.
    fn bring_in_rest(&mut self, folder: &Path, paths: &PathSet, followed: &[&Path]) -> Result<()> {
        let git = self.running.state.git(&self.running.stage);
        let has_own_refs = git.refs.has_below(folder);
        let mut ready = Vec::new();
        let mut left = PathSet::default();
        for path in paths.paths() {
            let is_decided = self.is_decided(path);
            let git_folder = git::git_folder_of(folder, path);
            let is_left_behind =
                !followed.contains(&git_folder) && self.live.has_folder(git_folder);
            match git::role(folder, path) {
                Role::Other
                    if is_left_behind
                        && !is_decided
                        && !path.starts_with(folder.join("modules")) =>
                {
                    left.insert(path, ())
                }
                // The run has built on a commit while that was being discarded.
                Role::Object if is_decided && has_own_refs => self.give(path, Given::of(None))?,
                _ => ready.push(path),
            }
        }
        self.repositories.insert(folder, left);

        let (present, absent): (Vec<_>, Vec<_>) =
            ready.into_iter().partition(|path| self.live.has(path));
        for path in absent.into_iter().rev().chain(present) {
            self.bring_in(path, Cause::Found)?;
        }
        Ok(())
    }
}

/// How often a repository waits for other live edits to come in first. A program that writes all the
/// time must not keep it waiting for ever.
const MOST_POSTPONEMENTS: usize = 3;

/// Whether `path` is a lock, or a file that git has yet to finish, in the repository at `folder`. Git's
/// other temporary files are caches.
fn is_short_lived(folder: &Path, path: &Path) -> bool {
    let is_unfinished =
        |name: &OsStr| name.as_bytes().starts_with(b"tmp") || name.as_bytes().starts_with(b".tmp");
    let is_in_objects = path.starts_with(folder.join("objects"));
    git::role(folder, path) == Role::Temporary
        && (!is_in_objects
            || path.extension().is_some_and(|ending| ending == "lock")
            || path.iter().skip(folder.iter().count()).any(is_unfinished))
}
