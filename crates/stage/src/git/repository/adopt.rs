//! Plans what adopting a repository's staged state does to the live files. Nothing is written here.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use hardpan_git::reftable::Table;
use hardpan_git::{Index, reflog, refs};

use super::conflicts::{AssessedRef, Assessment, Verdict};
use super::{GitFile, Repository};
use crate::decide::{Desired, Plan};
use crate::files::{Digest, Kind};
use crate::git::layout::{PACKED_REFS, Role, STASH, STASH_LOG, TABLE_LIST};
use crate::git::ref_edits::{RefEdits, files_to_append};
use crate::git::reftable_undo::ReftableUndo;
use crate::git::repositories::Presence;
use crate::live_state::LiveState;
use crate::obstacle::Obstacle;

impl Repository<'_> {
    /// Adds the repository to `plan`, or says why it stays staged.
    ///
    /// In a conflict, the commits of the side that gives way get a branch of their own. Without `force`
    /// that is the staged side, and those branches are all that is adopted. A lock of the live git's is
    /// waited for, for up to `lock_wait`.
    pub(crate) fn adopt(
        &self,
        plan: &mut Plan,
        force: bool,
        lock_wait: Duration,
    ) -> Result<(), Obstacle> {
        let assessment = self.assess();
        let conflict = match assessment.conflict() {
            Some(Obstacle::Conflict { can_be_forced: true, .. }) if force => None,
            conflict => conflict,
        };

        if self.presence() != Presence::Both {
            if let Some(conflict) = conflict {
                return Err(conflict);
            }
            self.adopt_whole(plan);
            return Ok(());
        }

        self.check_safe_to_write(&assessment, lock_wait)
            .map_err(|reason| Obstacle::Conflict { reason, can_be_forced: false })?;

        let mut edits = RefEdits::default();
        if let Some(conflict) = conflict {
            let resolutions = self.branch_staged_commits(&assessment, &mut edits);
            plan.resolutions.extend(resolutions);
            if !edits.refs.is_empty() {
                self.adopt_objects(plan);
                self.write_refs(plan, &edits);
            }
            return Err(conflict);
        }

        let resolutions = self.branch_live_commits(&assessment, &mut edits);
        plan.resolutions.extend(resolutions);
        self.adopt_objects(plan);
        self.adopt_files(plan, &assessment);
        self.adopt_refs(plan, &assessment, &mut edits);
        self.write_refs(plan, &edits);
        plan.repositories.insert(self.common_folder, ());
        Ok(())
    }

    /// The checks that even `--force` does not override.
    pub(super) fn check_safe_to_write(
        &self,
        assessment: &Assessment,
        lock_wait: Duration,
    ) -> Result<(), String> {
        if let Some(reason) = &assessment.unreadable {
            return Err(reason.clone());
        }
        self.check_unlocked(lock_wait)?;
        self.fsck().map_err(|problem| format!("it would damage the repository: {problem}"))
    }

    /// Adopts a repository that is new or deleted, file by file.
    fn adopt_whole(&self, plan: &mut Plan) {
        for file in &self.files {
            plan.take(self.review, file.item);
        }
        plan.repositories.insert(self.common_folder, ());

        // Git reads a table through indexes that the review skips, so each table is written anew from
        // the records that were reviewed. What does not parse here is the list of tables, or a table
        // that is unlisted or has held the repository.
        for file in self.files_with(Role::Reftable) {
            if let Some(content) = self.staged_file(file.path)
                && let Ok(table) = Table::parse(&content, self.format.hash)
            {
                self.write_file(plan, file.path, table.render(self.format.hash));
            }
        }
    }

    fn adopt_objects(&self, plan: &mut Plan) {
        // A commit that is made after the adoption may need these, so an undo leaves them.
        plan.kept_on_undo.insert(self.common_folder.join("objects"), ());
        for file in self.files_with(Role::Object) {
            // The shared part of a split index is not needed, since an index goes live as one file.
            let is_needed = file.path.starts_with(self.common_folder.join("objects"));
            // An object is named by its content, so a live one of this name is the same.
            if is_needed && !self.review.live.has(file.path) {
                plan.desired.insert(file.path, Desired::of(file.entry));
            }
            plan.remove_from_stage(self.review, file.item);
        }
    }

    /// Adopts what is neither an object nor a ref.
    fn adopt_files(&self, plan: &mut Plan, assessment: &Assessment) {
        for &file in self.files.iter().filter(|file| file.role != Role::Object) {
            plan.remove_from_stage(self.review, file.item);
            let live_state = self.review.live_state(file.item);
            if live_state == LiveState::AlreadyApplied {
                continue;
            }
            let has_live_changed = matches!(live_state, LiveState::Conflict(_));

            if file.role == Role::Index
                && !has_live_changed
                && let (Some(stat), Some(content)) = (file.entry.base.stat, file.entry.base.digest)
            {
                plan.old_indexes
                    .insert(file.path, Digest::of_lone_file(content, stat.unlocked_mode()));
            }

            match file.role {
                // These are written from the ref changes, as is the stash's reflog.
                Role::PackedRefs | Role::Reftable => {}
                Role::Reflog if file.path == self.common_folder.join(STASH_LOG) => {}
                Role::Ref => {
                    // An empty folder could be in the way of a ref of its name.
                    if file.entry.was_folder() && file.entry.staged.is_none() {
                        plan.desired.insert(file.path, Desired::Absent);
                    }
                }
                Role::LastCommand if has_live_changed => {}
                Role::Reflog if has_live_changed => self.merge_reflog(plan, file),
                Role::Index if assessment.merged_indexes.contains_key(file.path) => {
                    self.write_file(plan, file.path, assessment.merged_indexes[file.path].clone());
                }
                Role::Index => match self.unsplit_index(file) {
                    Some(content) => self.write_file(plan, file.path, content),
                    None => plan.desired.insert(file.path, Desired::of(file.entry)),
                },
                Role::Reflog
                | Role::LastCommand
                | Role::Object
                | Role::Temporary
                | Role::Settings
                | Role::Other => plan.desired.insert(file.path, Desired::of(file.entry)),
            }
        }
    }

    /// The staged index as one file, if it is split. Only that has a digest by which an undo can know it
    /// again, once git has split it anew.
    fn unsplit_index(&self, file: GitFile) -> Option<Vec<u8>> {
        let content = self.staged_file(file.path)?;
        let index = Index::parse(&content, self.format.hash).filter(Index::is_split)?;
        let written = Duration::from_nanos(file.entry.staged?.modified.max(0) as u64);
        index.joined(|shared| self.staged_file(&file.path.with_file_name(shared))).to_file(written)
    }

    /// Appends the staged lines that the live reflog lacks. If the run has deleted it, it stays.
    fn merge_reflog(&self, plan: &mut Plan, file: GitFile) {
        let Some(staged) = self.staged_file(file.path) else { return };
        let live = self.live_file(file.path).unwrap_or_default();
        self.write_file(plan, file.path, reflog::with_lines_of(live, &staged));
    }

    /// Takes the ref changes out of the stage, and adds those that go live to `edits`.
    fn adopt_refs(&self, plan: &mut Plan, assessment: &Assessment, edits: &mut RefEdits) {
        for &AssessedRef { path, change, verdict } in &assessment.refs {
            plan.refs.insert(path, change.clone());

            let goes_live = match verdict {
                // A ref that has diverged gets here only with `--force`.
                Verdict::TakeStaged | Verdict::Diverged { .. } => true,
                Verdict::KeepLive => false,
            };
            // Git lets `ORIG_HEAD` and the like outlive their objects.
            let is_dangling = self.is_pseudoref(path)
                && change
                    .staged_object()
                    .is_some_and(|id| self.objects().verify_present(&id).is_err());
            if goes_live && !is_dangling {
                edits.refs.insert(path, change.staged.clone());
            }
        }
        edits.set_reflogs(self.common_folder, &self.record.reflogs, self.live_refs());
    }

    pub(super) fn write_refs(&self, plan: &mut Plan, edits: &RefEdits) {
        if self.format.is_reftable {
            self.write_tables(plan, edits);
        } else {
            self.write_loose_refs(plan, edits);
            self.write_stash_log(plan, edits);
        }
    }

    fn write_tables(&self, plan: &mut Plan, edits: &RefEdits) {
        let live = self.live_refs();
        let undo = ReftableUndo::new(edits, self.common_folder, live);
        plan.reftable_undos.insert(self.common_folder, undo);

        for (git_folder, table) in edits.to_tables(self.common_folder, live, self.objects()) {
            let list_path = git_folder.join(TABLE_LIST);
            // A working tree that is deleted takes its stack along.
            if let Some(Desired::Absent) = plan.desired.get(&list_path) {
                continue;
            }
            let list = self.live_file(&list_path).unwrap_or_default();
            for (path, content) in files_to_append(&git_folder, &list, &table, self.format.hash) {
                self.write_file(plan, &path, content);
            }
        }
    }

    /// Writes each ref as a loose one, whatever form it has in the stage. That overrides a packed one.
    fn write_loose_refs(&self, plan: &mut Plan, edits: &RefEdits) {
        let mut deleted = HashSet::new();
        for (path, value) in edits.refs.iter() {
            if let Some(value) = value {
                self.write_file(plan, path, value.clone());
            } else {
                plan.desired.insert(path, Desired::Absent);
                deleted.insert(self.relative(path).as_os_str().as_bytes());
            }
        }

        // A deleted ref has to leave `packed-refs` too, or its packed value would show again.
        let packed_path = self.common_folder.join(PACKED_REFS);
        if !deleted.is_empty()
            && let Some(packed) = self.live_file(&packed_path)
        {
            let repacked = refs::repack_without(&packed, |name| deleted.contains(name));
            if repacked != packed {
                self.write_file(plan, &packed_path, repacked);
            }
        }
    }

    fn write_stash_log(&self, plan: &mut Plan, edits: &RefEdits) {
        let stash = self.common_folder.join(STASH);
        let Some(change) = edits.reflogs.get(&stash) else { return };
        let stashes = change.applied_to(&self.live_refs().reflog(&stash));
        let log = reflog::chained(stashes.iter().map(Vec::as_slice));

        let log_path = self.common_folder.join(STASH_LOG);
        if log.is_empty() {
            plan.desired.insert(log_path, Desired::Absent);
        } else {
            self.write_file(plan, &log_path, log);
        }
    }

    /// Plans a file with this content. It keeps its live mode, and a new one gets that of `HEAD`, which
    /// git has made by the user's umask and `core.sharedRepository`.
    fn write_file(&self, plan: &mut Plan, path: &Path, content: Vec<u8>) {
        // A file that cannot be looked at is only no model for the mode.
        let mode_of = |path: &Path| match self.review.live.stat(path) {
            Ok(Some(stat)) if stat.kind == Kind::File => Some(stat.mode),
            Ok(_) | Err(_) => None,
        };
        let own_mode = mode_of(path);
        let head_mode = mode_of(&self.common_folder.join("HEAD"));
        let mode = own_mode.or(head_mode).unwrap_or(0o644);
        plan.desired.insert(path, Desired::Content(content, mode));
    }
}
