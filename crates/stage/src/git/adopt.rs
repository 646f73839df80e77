//! What adopting a repository's staged state does to the live files.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_git::reftable::Table;
use hardpan_git::{reflog, refs};

use super::assess::{Assessment, Verdict};
use super::ref_files::{STASH, STASH_LIST, TABLE_LIST};
use super::refs::object_in;
use super::tables::{Edits, appended};
use super::{Presence, ReftableUndo, Repository, Role};
use crate::decide::{Desired, Plan};
use crate::files::Kind;
use crate::live_state::LiveState;
use crate::obstacle::Obstacle;

impl Repository<'_> {
    /// Adds the repository to `plan`, or says why it stays staged.
    ///
    /// The commits of the side that gives way get a branch of their own. In a conflict that is all
    /// that is adopted.
    pub(crate) fn adopt(&self, plan: &mut Plan, force: bool) -> Result<(), Obstacle> {
        let assessment = self.assess();
        let conflict = assessment.conflict().filter(|found| {
            !(force && matches!(found, Obstacle::Conflict { can_be_forced: true, .. }))
        });
        if self.presence != Presence::Both {
            conflict.map_or(Ok(()), Err)?;
            self.adopt_whole(plan);
            return Ok(());
        }
        let refuse = |reason| Obstacle::Conflict { reason, can_be_forced: false };
        self.check_readable().map_err(refuse)?;
        self.check_idle(&assessment).map_err(refuse)?;
        self.verify(&assessment)
            .map_err(|fault| refuse(format!("it would damage the repository: {fault}")))?;

        let mut edits = Edits::default();
        if let Some(conflict) = conflict {
            self.rescue_staged(&assessment, plan, &mut edits);
            if !edits.refs.is_empty() {
                self.adopt_objects(plan);
                self.write_refs(plan, &edits);
            }
            return Err(conflict);
        }
        self.rescue_live(&assessment, plan, &mut edits);
        self.adopt_objects(plan);
        self.adopt_files(plan, &assessment);
        for &(path, change, verdict) in &assessment.refs {
            plan.refs.insert(path, change.clone());
            // Git lets `ORIG_HEAD` and the like outlive their objects.
            let is_pruned = self.is_root_ref(path)
                && object_in(change.staged.as_ref())
                    .is_some_and(|id| self.objects().verify_present(&id).is_err());
            if verdict != Verdict::Keep && !is_pruned {
                edits.refs.insert(path, change.staged.clone());
            }
        }
        edits.add_logs(self.folder, &self.notes.logs, self.live_refs());
        self.write_refs(plan, &edits);
        plan.repositories.insert(self.folder, ());
        Ok(())
    }

    /// For a repository that is new, or deleted.
    fn adopt_whole(&self, plan: &mut Plan) {
        for &(item, _) in &self.members {
            plan.take(self.review, item);
        }
        plan.repositories.insert(self.folder, ());
        // Git reads a table through indexes that the review skips, so it gets only what was reviewed.
        for (_, path, _) in self.members(Role::Table) {
            let table =
                self.staged_file(path).map(|content| Table::parse(&content, self.format.hash));
            if let Some(Ok(table)) = table {
                self.write(plan, path, table.render(self.format.hash));
            }
        }
    }

    fn adopt_objects(&self, plan: &mut Plan) {
        plan.kept_on_undo.insert(self.folder.join("objects"), ());
        for (item, path, entry) in self.members(Role::Object) {
            if !self.review.live.has(path) {
                plan.desired.insert(path, Desired::of(entry));
            }
            plan.remove_from_stage(self.review, item);
        }
    }

    fn write(&self, plan: &mut Plan, path: &Path, content: Vec<u8>) {
        let model = [path, &self.folder.join("HEAD")]
            .map(|path| self.review.live.stat(path).ok().flatten());
        let mode = model
            .iter()
            .flatten()
            .find(|stat| stat.kind == Kind::File)
            .map_or(0o644, |stat| stat.mode);
        plan.desired.insert(path, Desired::Content(content, mode));
    }

    fn write_refs(&self, plan: &mut Plan, edits: &Edits) {
        if self.format.is_reftable {
            self.write_tables(plan, edits);
        } else {
            self.write_loose_refs(plan, edits);
        }
    }

    fn write_tables(&self, plan: &mut Plan, edits: &Edits) {
        plan.reftable_undos
            .insert(self.folder, ReftableUndo::of(edits, self.folder, self.live_refs()));
        for (git_folder, table) in edits.tables(self.folder, self.live_refs(), self.objects()) {
            let list = git_folder.join(TABLE_LIST);
            // A working tree that is deleted takes its stack along.
            if !matches!(plan.desired.get(&list), Some(Desired::Absent)) {
                let list = self.live_file(&list).unwrap_or_default();
                for (path, content) in appended(&git_folder, &list, &table, self.format) {
                    self.write(plan, &path, content);
                }
            }
        }
    }

    /// Writes each ref as a loose one, whatever form it has in the stage.
    fn write_loose_refs(&self, plan: &mut Plan, edits: &Edits) {
        let mut deleted = Vec::new();
        for (path, content) in edits.refs.iter() {
            match content {
                Some(content) => self.write(plan, path, content.clone()),
                None => {
                    plan.desired.insert(path, Desired::Absent);
                    deleted.push(
                        path.strip_prefix(self.folder).unwrap_or(path).as_os_str().as_bytes(),
                    );
                }
            }
        }
        let path = self.folder.join("packed-refs");
        if let Some(packed) = self.live_file(&path).filter(|_| !deleted.is_empty()) {
            let repacked = refs::repack_without(&packed, |name| deleted.contains(&name));
            if repacked != packed {
                self.write(plan, &path, repacked);
            }
        }
        let stash = self.folder.join(STASH);
        if let Some(change) = edits.logs.get(&stash) {
            let stashes = change.applied_to(&self.live_refs().log(&stash));
            let list = self.folder.join(STASH_LIST);
            match reflog::chained(stashes.iter().map(Vec::as_slice)) {
                log if log.is_empty() => plan.desired.insert(list, Desired::Absent),
                log => self.write(plan, &list, log),
            }
        }
    }

    fn adopt_files(&self, plan: &mut Plan, assessment: &Assessment) {
        let review = self.review;
        for &(item, role) in self.members.iter().filter(|(_, role)| *role != Role::Object) {
            let (path, entry) = (&review.items[item].path, review.entry(item));
            let merged = assessment.merged_indexes.iter().find(|(merged, _)| *merged == item);
            plan.remove_from_stage(review, item);
            match (role, review.live_state(item)) {
                (_, LiveState::AlreadyApplied) | (Role::PackedRefs | Role::Table, _) => {}
                (Role::Log, _) if *path == self.folder.join(STASH_LIST) => {}
                // An empty folder could be in the way of a ref of its name.
                (Role::Ref, _) if entry.was_folder() && entry.staged.is_none() => {
                    plan.desired.insert(path, Desired::Absent)
                }
                (Role::Ref, _) | (Role::Trace, LiveState::Conflict(_)) => {}
                (Role::Log, LiveState::Conflict(_)) => {
                    let (Some(staged), live) =
                        (self.staged_file(path), self.live_file(path).unwrap_or_default())
                    else {
                        continue;
                    };
                    let known: std::collections::HashSet<_> =
                        live.lines_with_terminator().collect();
                    let added =
                        staged.lines_with_terminator().filter(|record| !known.contains(record));
                    self.write(plan, path, live.iter().chain(added.flatten()).copied().collect());
                }
                _ => match merged {
                    Some((_, content)) => self.write(plan, path, content.clone()),
                    None => plan.desired.insert(path, Desired::of(entry)),
                },
            }
        }
    }
}
