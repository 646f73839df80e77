//! Compares a repository's staged state with what has happened to the live one since.
//!
//! This decides what becomes of each changed ref and index, and whether the repository is in conflict.

use std::collections::BTreeMap;
use std::path::Path;

use hardpan_git::ObjectId;

use super::checkout_conflicts::BusyBranch;
use super::reverts::FileNames;
use super::{GitFile, Repository};
use crate::git::layout::{Role, STASH_LOG, role};
use crate::git::refs::object_in;
use crate::git::repositories::Presence;
use crate::live_state::LiveState;
use crate::manifest::{Conflict, RefChange};
use crate::obstacle::Obstacle;

const INDEX_CLASH: &str = "both sides have changed the index";

/// What to do with a changed ref.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    /// The staged value replaces the live one, and no live work is lost.
    TakeStaged,
    /// The live ref has the staged commit already, or knows better.
    KeepLive,
    /// Each side has something that the other lacks.
    Diverged {
        /// The object that the live ref names, unless it is deleted or symbolic.
        live: Option<ObjectId>,
    },
}

/// A changed ref, with what to do about it.
#[derive(Clone, Copy)]
pub(super) struct AssessedRef<'a> {
    pub(super) path: &'a Path,
    pub(super) change: &'a RefChange,
    pub(super) verdict: Verdict,
}

/// How a repository's staged state fits its live one.
#[derive(Default)]
pub(crate) struct Assessment<'a> {
    /// Why one side of the repository cannot be read. Then nothing else has been assessed.
    pub(super) unreadable: Option<String>,
    /// Each changed ref, in the order of their paths.
    pub(super) refs: Vec<AssessedRef<'a>>,
    /// The live branches that are being rebased or bisected.
    pub(super) busy_branches: Vec<BusyBranch>,
    /// The merged content of each index that both sides changed in different entries, by its path.
    pub(super) merged_indexes: BTreeMap<&'a Path, Vec<u8>>,
    /// The files in which a ref's staged commit reverts live work, by the ref's path.
    pub(super) reverted_by_ref: BTreeMap<&'a Path, FileNames>,
    /// The files in which a staged index reverts live work.
    pub(super) reverted_by_index: FileNames,
    conflict: Option<Obstacle>,
    is_behind: bool,
}

impl Assessment<'_> {
    /// Why the repository cannot be adopted as it is.
    pub(crate) fn conflict(&self) -> Option<Obstacle> {
        self.conflict.clone()
    }

    /// Whether a run on the stage would miss something that the live repository has.
    pub(crate) fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// Notes a conflict that `--force` overrides, unless one has been found already.
    fn add_forceable(&mut self, reason: String) {
        if self.conflict.is_none() {
            self.conflict = Some(Obstacle::Conflict { reason, can_be_forced: true });
        }
    }

    /// Notes a conflict that nothing overrides. It replaces any other.
    fn add_unforceable(&mut self, reason: String) {
        self.conflict = Some(Obstacle::Conflict { reason, can_be_forced: false });
    }
}

impl<'a> Repository<'a> {
    /// Decides on each changed ref and index, and looks for conflicts. Nothing is changed.
    pub(crate) fn assess(&self) -> Assessment<'a> {
        let mut assessment = Assessment::default();
        if self.review.stage.mid_write.contains(self.common_folder) {
            assessment.add_unforceable(Conflict::MidWrite.to_string());
            assessment.unreadable = Some(Conflict::MidWrite.to_string());
            return assessment;
        }

        if self.presence() == Presence::Both {
            if let Err(reason) = self.check_readable() {
                assessment.add_unforceable(reason.clone());
                assessment.unreadable = Some(reason);
                assessment.is_behind = true;
                return assessment;
            }
            self.assess_refs(&mut assessment);
            assessment.busy_branches = self.busy_branches();
            if let Some(reason) = self.checkout_conflict(&assessment.busy_branches) {
                assessment.add_forceable(reason);
            }
        }
        for &file in &self.files {
            if let LiveState::Conflict(conflict) = self.review.live_state(file.item) {
                self.assess_file(&mut assessment, file, conflict);
            }
        }
        if self.presence() == Presence::Deleted && !self.has_seen_all_live_files() {
            assessment.add_unforceable(Conflict::Unseen.to_string());
        }
        assessment.is_behind |= assessment.conflict.is_some();

        // A later run can mend what follows, so it does not put the stage behind.
        self.assess_reverts(&mut assessment);
        if let Some(damage) = &self.record.damage {
            assessment.add_unforceable(format!("it would damage the repository: {damage}"));
        }
        self.save_walks();
        assessment
    }

    fn assess_refs(&self, assessment: &mut Assessment<'a>) {
        let is_deleted = |path: &Path| self.ref_change(path).is_some_and(|to| to.staged.is_none());
        for (path, change) in self.ref_changes() {
            let live_value = self.live_refs().get(path);
            // The two lists of stashes are merged instead, and the ref follows that.
            let is_merged = self.is_stash(path) && self.record.reflogs.contains(path);
            let verdict =
                if is_merged { Verdict::KeepLive } else { self.verdict(path, change, live_value) };

            let hides_live_move =
                verdict != Verdict::TakeStaged && live_value != change.staged.as_ref();
            if hides_live_move && !is_merged && !self.is_pseudoref(path) {
                assessment.is_behind = true;
            }
            if let Verdict::Diverged { .. } = verdict {
                let name = self.short_name(path);
                let advice = self.rebase_advice(path);
                assessment.add_forceable(format!("both sides have moved {name}{advice}"));
            }
            if change.staged.is_some() && self.is_name_blocked(path, &is_deleted) {
                let name = self.short_name(path);
                assessment.add_unforceable(format!("a live ref is in the way of {name}"));
            }
            assessment.refs.push(AssessedRef { path, change, verdict });
        }
    }

    /// Decides on one ref. As a rule it is taken only if its `live_value` is what the run started from.
    fn verdict(&self, path: &Path, change: &RefChange, live_value: Option<&Vec<u8>>) -> Verdict {
        if live_value == change.staged.as_ref() {
            return Verdict::KeepLive;
        }
        let base = change.base_object();
        let staged = change.staged_object();
        let live = object_in(live_value);
        let builds_on = |descendant, ancestor| match (descendant, ancestor) {
            (Some(descendant), Some(ancestor)) => self.contains(descendant, ancestor),
            (None, _) | (_, None) => false,
        };

        if live_value == change.base.as_ref() {
            // If the run may not have known of the base, only a fast-forward is sure to lose nothing.
            if !change.is_base_uncertain || (self.is_branch(path) && builds_on(staged, live)) {
                return Verdict::TakeStaged;
            }
        }

        // Whichever side fetched last has the better idea of where a remote branch is.
        if self.is_remote(path) {
            let is_staged_newer = builds_on(live, base) && builds_on(staged, live);
            return if is_staged_newer { Verdict::TakeStaged } else { Verdict::KeepLive };
        }

        // A branch that the run moved back was not meant to keep what it dropped.
        let was_moved_back = match base {
            Some(_) => !change.is_base_uncertain && builds_on(base, staged),
            None => self.has_run_left_its_commit(),
        };
        let is_merged_already = self.is_branch(path) && builds_on(live, staged) && !was_moved_back;
        if is_merged_already || role(self.common_folder, path) == Role::LastCommand {
            return Verdict::KeepLive;
        }
        Verdict::Diverged { live }
    }

    /// Whether a live ref that stays is above or below `path`. Git does not let `a` and `a/b` both be refs.
    pub(super) fn is_name_blocked(&self, path: &Path, is_deleted: &dyn Fn(&Path) -> bool) -> bool {
        let live = self.live_refs();
        let above = path.ancestors().skip(1).filter(|above| live.get(above).is_some());
        above.chain(live.paths_below(path)).any(|other| !is_deleted(other))
    }

    /// Assesses a file that would be in `conflict` if it were an ordinary one.
    fn assess_file(&self, assessment: &mut Assessment<'a>, file: GitFile<'a>, conflict: Conflict) {
        // Git makes and removes the folders for refs and objects as it goes, so only that of the whole
        // git directory counts as replaced.
        let is_directory_replaced =
            conflict == Conflict::Folder && file.path.parent() == Some(self.common_folder);
        if self.presence() != Presence::Both || is_directory_replaced {
            self.add_file_conflict(assessment, file, conflict);
            return;
        }

        match file.role {
            // Refs are compared by their values, but a run would see the staged file.
            // One that has been rebased has the live commits, or else `assess_refs` has said so.
            Role::Ref if self.record.rebased.contains(file.path) => {}
            Role::Ref | Role::PackedRefs => assessment.is_behind |= !file.entry.is_staged_folder(),
            // Reflogs are merged. Only in that of the stash would a run miss a line.
            Role::Reflog => assessment.is_behind |= file.path == self.common_folder.join(STASH_LOG),
            Role::Index if conflict != Conflict::Torn => {
                assessment.is_behind |= !self.is_rebased_on_live_index(file.path);
                if let Some(merged) = self.merge_index(file) {
                    assessment.merged_indexes.insert(file.path, merged);
                } else {
                    assessment.add_forceable(INDEX_CLASH.to_owned());
                }
            }
            Role::Index | Role::Other => self.add_file_conflict(assessment, file, conflict),
            Role::Object
            | Role::Temporary
            | Role::Reftable
            | Role::LastCommand
            | Role::Settings => {}
        }
    }

    fn add_file_conflict(&self, assessment: &mut Assessment, file: GitFile, conflict: Conflict) {
        let reason = if file.path == self.common_folder {
            conflict.to_string()
        } else {
            format!("{}: {conflict}", self.relative(file.path).display())
        };
        if conflict.can_be_forced() {
            assessment.add_forceable(reason);
        } else {
            assessment.add_unforceable(reason);
        }
    }

    /// The index file that has both sides' changes, if they can be merged.
    fn merge_index(&self, file: GitFile) -> Option<Vec<u8>> {
        let base_content = match file.entry.base.stat {
            Some(_) => Some(self.review.stage.saved_base(file.path, &file.entry.base)?),
            None => None,
        };
        let live = self.live_index(file.path)?;
        let base = self.parse_index(file.path, base_content.as_deref())?;
        let base = self.with_rebased_entries(file.path, base);
        let staged = self.staged_index(file.path)?;
        live.merged(&base, &staged)
    }

    /// Whether the run that deleted the git directory saw all that is in it now.
    fn has_seen_all_live_files(&self) -> bool {
        let entries = &self.review.stage.manifest.entries;
        let mut has_seen_all = true;
        let walked = self.review.live.walk(self.common_folder, &mut |path, _| {
            has_seen_all &= entries.contains(path);
            Ok(())
        });
        // A folder that cannot be listed may hold anything.
        walked.is_ok() && has_seen_all
    }

    /// Looks for live work that the staged commits, stashes and indexes would take back.
    fn assess_reverts(&self, assessment: &mut Assessment<'a>) {
        let live_head = self.live_refs().head_commit(self.own_git_folder());
        let mut all_reverted = FileNames::new();

        for &AssessedRef { path, change, verdict } in &assessment.refs {
            let Some(tip) = change.staged_object() else { continue };
            if verdict == Verdict::KeepLive || !self.can_hold_work(path) {
                continue;
            }
            let names = self.reverted_by_commit(tip, change.base_object().or(live_head));
            if !names.is_empty() {
                all_reverted.extend(names.iter().cloned());
                assessment.reverted_by_ref.insert(path, names);
            }
        }
        for stash in self.new_stashes() {
            all_reverted.extend(self.reverted_by_commit(stash, self.first_parent(stash)));
        }
        for index in self.files_with(Role::Index) {
            let git_folder = index.path.parent().unwrap_or(index.path);
            let merged = assessment.merged_indexes.get(index.path).map(Vec::as_slice);
            let names = self.reverted_by_index(git_folder, merged);
            all_reverted.extend(names.iter().cloned());
            assessment.reverted_by_index.extend(names);
        }

        self.assess_live_resets(assessment);
        if let Some(first) = all_reverted.first() {
            let first = String::from_utf8_lossy(first);
            let more = match all_reverted.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let undoes =
                format!("it would undo a live change to {first}{more}, which the run did not see");
            match &mut assessment.conflict {
                // That reason alone would make `--force` sound harmless.
                Some(Obstacle::Conflict { reason, .. }) if reason == INDEX_CLASH => {
                    *reason = format!("{INDEX_CLASH}, and {undoes}");
                }
                _ => assessment.add_forceable(undoes),
            }
        }
    }

    /// Looks for changes that the run has committed, and the user has taken out of the index since.
    fn assess_live_resets(&self, assessment: &mut Assessment<'a>) {
        let git_folder = self.own_git_folder();
        let names = self.committed_despite_live_reset(git_folder);
        let Some(first) = names.first() else { return };

        let first = String::from_utf8_lossy(first);
        assessment.add_forceable(format!(
            "it commits a change to {first} that has been taken out of the live index"
        ));
        let is_checked_out = |path| self.live_refs().is_checked_out(git_folder, path);
        if let Some((branch, _)) = self.ref_changes().find(|(path, _)| is_checked_out(path)) {
            assessment.reverted_by_ref.entry(branch).or_default().extend(names);
        }
    }
}
