//! Compares a repository's staged state with what has happened to the live one since.

use std::collections::BTreeMap;
use std::path::Path;

use hardpan_git::ObjectId;

use super::ref_files::{STASH, STASH_LIST};
use super::refs::object_in;
use super::undone::Names;
use super::{Presence, Repository, Role};
use crate::live_state::LiveState;
use crate::manifest::{Conflict, RefChange};
use crate::obstacle::Obstacle;

/// What to do with a changed ref.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Take,
    /// The live ref has the staged commit already, or knows better.
    Keep,
    /// Each side has something that the other lacks. This is the live commit, if there is one.
    Diverged(Option<ObjectId>),
}

#[derive(Default)]
pub(crate) struct Assessment<'a> {
    pub(super) refs: Vec<(&'a Path, &'a RefChange, Verdict)>,
    /// The content of each index that both sides changed, in different paths.
    pub(super) merged_indexes: Vec<(usize, Vec<u8>)>,
    /// The files in which the staged commit of each ref undoes live work.
    pub(super) undone: BTreeMap<&'a Path, Names>,
    /// Those in which a staged index does.
    pub(super) undone_in_index: Names,
    conflict: Option<Obstacle>,
    is_behind: bool,
}

impl Assessment<'_> {
    pub(crate) fn conflict(&self) -> Option<Obstacle> {
        self.conflict.clone()
    }

    /// Whether a run on the stage would miss something that the live repository has.
    pub(crate) fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// One that cannot be forced replaces one that can.
    fn add(&mut self, reason: String, can_be_forced: bool) {
        if self.conflict.is_none() || !can_be_forced {
            self.conflict = Some(Obstacle::Conflict { reason, can_be_forced });
        }
    }
}

impl<'a> Repository<'a> {
    pub(crate) fn assess(&self) -> Assessment<'a> {
        let mut assessment = Assessment::default();
        if self.presence == Presence::Both {
            if let Err(reason) = self.check_readable() {
                assessment.add(reason, false);
                assessment.is_behind = true;
                return assessment;
            }
            self.assess_refs(&mut assessment);
            if let Some(reason) = self.checkout_conflict() {
                assessment.add(reason, true);
            }
        }
        for &(item, role) in &self.members {
            if let LiveState::Conflict(conflict) = self.review.live_state(item) {
                self.assess_file(&mut assessment, item, role, conflict);
            }
        }
        if self.presence == Presence::Deleted && !self.is_all_seen() {
            assessment.add(Conflict::Unseen.to_string(), false);
        }
        // A later run can mend what follows, so it is no reason to refuse one.
        assessment.is_behind |= assessment.conflict.is_some();
        self.assess_undone(&mut assessment);
        if let Some(damage) = &self.notes.damage {
            assessment.add(format!("it would damage the repository: {damage}"), false);
        }
        assessment
    }

    /// For a file whose live version has moved.
    fn assess_file(
        &self,
        assessment: &mut Assessment,
        item: usize,
        role: Role,
        conflict: Conflict,
    ) {
        let path = &self.review.items[item].path;
        // Git makes and removes the folders for refs and objects as it goes.
        let is_whole_replaced = conflict == Conflict::Folder && path.parent() == Some(self.folder);
        let is_plain = self.presence != Presence::Both || is_whole_replaced;
        match role {
            _ if is_plain => {}
            Role::Ref | Role::PackedRefs => {
                assessment.is_behind |= !self.review.entry(item).is_staged_folder();
                return;
            }
            Role::Log => {
                assessment.is_behind |= *path == self.folder.join(STASH_LIST);
                return;
            }
            Role::Index if conflict != Conflict::Torn => {
                assessment.is_behind = true;
                match self.merged_index(item, path) {
                    Some(merged) => assessment.merged_indexes.push((item, merged)),
                    None => assessment.add("both sides have changed the index".to_owned(), true),
                }
                return;
            }
            Role::State | Role::Index => {}
            Role::Object | Role::Litter | Role::Table | Role::Trace | Role::Settings => return,
        }
        let name = path.strip_prefix(self.folder).unwrap_or(path).display();
        let reason = format!("{name}: {conflict}").trim_start_matches(": ").to_owned();
        assessment.add(reason, conflict.can_be_forced());
    }

    fn is_all_seen(&self) -> bool {
        let (entries, mut is_all_seen) = (&self.review.stage.manifest.entries, true);
        let walked = self.review.live.walk(self.folder, &mut |path, _| {
            is_all_seen &= entries.contains(path);
            Ok(())
        });
        walked.is_ok() && is_all_seen
    }

    fn assess_refs(&self, assessment: &mut Assessment<'a>) {
        let live = self.live_refs();
        let changes = &self.review.stage.manifest.refs;
        let is_deleted =
            |path: &Path| changes.get(path).is_some_and(|change| change.staged.is_none());
        for (path, change) in self.ref_changes() {
            let now = live.get(path);
            // The two lists of stashes are merged instead, and the ref follows that.
            let is_merged = path == self.folder.join(STASH) && self.notes.logs.contains(path);
            let verdict = if is_merged { Verdict::Keep } else { self.verdict(path, change, now) };
            let is_hidden = verdict != Verdict::Take && now != change.staged.as_ref();
            assessment.is_behind |= is_hidden && !is_merged && !self.is_root_ref(path);
            if matches!(verdict, Verdict::Diverged(_)) {
                assessment.add(format!("both sides have moved {}", self.short_name(path)), true);
            }
            if change.staged.is_some() && self.is_obstructed(path, &is_deleted) {
                let reason = format!("a live ref is in the way of {}", self.short_name(path));
                assessment.add(reason, false);
            }
            assessment.refs.push((path, change, verdict));
        }
    }

    /// A ref is taken only if it is `now` what the run started from.
    fn verdict(&self, path: &Path, change: &RefChange, now: Option<&Vec<u8>>) -> Verdict {
        let contains = |one: Option<ObjectId>, other| {
            one.zip(other).is_some_and(|(one, other)| self.objects().contains(one, other))
        };
        let live = object_in(now);
        let base = object_in(change.base.as_ref());
        let staged = object_in(change.staged.as_ref());
        if now == change.staged.as_ref() {
            return Verdict::Keep;
        }
        let is_known = !change.is_base_uncertain || self.is_branch(path) && contains(staged, live);
        if now == change.base.as_ref() && is_known {
            return Verdict::Take;
        }
        // Whichever side fetched last has the better idea of where a remote branch is.
        if self.is_remote(path) {
            return if contains(base.and(live), base) && contains(staged, live) {
                Verdict::Take
            } else {
                Verdict::Keep
            };
        }
        // A branch that the run moved back was not meant to keep what it dropped.
        let was_moved_back = match base {
            Some(_) => !change.is_base_uncertain && contains(base, staged),
            None => self.has_gone_elsewhere(),
        };
        let is_merged_already = self.is_branch(path) && contains(live, staged) && !was_moved_back;
        if is_merged_already || super::role(self.folder, path) == Role::Trace {
            return Verdict::Keep;
        }
        Verdict::Diverged(live)
    }

    /// Whether a live ref that stays is above or below `path`. `a` and `a/b` cannot both be refs.
    pub(super) fn is_obstructed(&self, path: &Path, is_deleted: &dyn Fn(&Path) -> bool) -> bool {
        let live = self.live_refs();
        let above = path.ancestors().skip(1).filter(|above| live.get(above).is_some());
        let below = live.below(path).map(|(below, _)| below);
        above.chain(below).any(|other| !is_deleted(other))
    }

    fn assess_undone(&self, assessment: &mut Assessment<'a>) {
        let head = self.live_refs().commit_of(self.own_git_folder());
        let mut all = Names::new();
        for &(path, change, verdict) in &assessment.refs {
            let Some(tip) = object_in(change.staged.as_ref()) else { continue };
            if verdict != Verdict::Keep && !self.is_remote(path) && !self.is_root_ref(path) {
                let names = self.undone_by_commit(tip, object_in(change.base.as_ref()).or(head));
                all.extend(names.iter().cloned());
                assessment.undone.extend((!names.is_empty()).then_some((path, names)));
            }
        }
        for stash in self.new_stashes() {
            let parent = self.objects().parents(stash).first().copied();
            all.extend(self.undone_by_commit(stash, parent));
        }
        for (item, path, _) in self.members(Role::Index) {
            let merged = assessment.merged_indexes.iter().find(|(merged, _)| *merged == item);
            let git_folder = path.parent().unwrap_or(path);
            let names =
                self.undone_by_index(git_folder, merged.map(|(_, content)| content.clone()));
            all.extend(names.iter().cloned());
            assessment.undone_in_index.extend(names);
        }
        let git_folder = self.own_git_folder();
        let withdrawn = self.withdrawn(git_folder);
        if let Some(first) = withdrawn.first() {
            let first = String::from_utf8_lossy(first);
            assessment.add(
                format!("it commits a change to {first} that has been taken out of the live index"),
                true,
            );
            let branch = self.live_refs().branch_of(git_folder);
            if let Some((path, _)) =
                self.ref_changes().find(|(path, _)| Some(*path) == branch.as_deref())
            {
                assessment.undone.entry(path).or_default().extend(withdrawn);
            }
        }
        if let Some(first) = all.first() {
            let more = match all.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let first = String::from_utf8_lossy(first);
            let reason =
                format!("it would undo a live change to {first}{more}, which the run did not see");
            assessment.add(reason, true);
        }
    }

    fn merged_index(&self, item: usize, path: &Path) -> Option<Vec<u8>> {
        let entry = self.review.entry(item);
        let base = match entry.base.stat {
            Some(_) => Some(self.review.stage.saved_base(path, entry)?),
            None => None,
        };
        self.index(self.live_file(path))?
            .merged(&self.index(base)?, &self.index(self.staged_file(path))?)
    }
}
