//! Notices that a run has rebased a staged branch onto the live one, or merged the two, and gives the
//! branch that live commit as its base.
//!
//! It makes no difference whether `hardpan rebase` did it, or a person or an agent with git. Neither is
//! trusted to have kept the live changes, so those are recorded as missed, and a review looks for them.

use std::collections::HashSet;
use std::path::Path;

use hardpan_git::refs::Target;
use hardpan_git::{ObjectId, Objects};

use super::{FinishedRun, RunRefs};
use crate::Stage;
use crate::git::layout::BRANCHES;
use crate::git::objects::StagedObjects;
use crate::git::record::{MissedCommits, Rebased, RepositoryRecord, StoredId};
use crate::manifest::Manifest;

/// A branch that was staged before the run, and whose live value is not its base.
struct Candidate<'a> {
    path: &'a Path,
    /// Its staged commit before the run.
    old_tip: ObjectId,
    new_tip: ObjectId,
    live: ObjectId,
}

impl FinishedRun<'_> {
    pub(super) fn record_rebases(
        &self,
        manifest: &mut Manifest,
        refs: &RunRefs,
        record: &mut RepositoryRecord,
    ) {
        let candidates = self.rebase_candidates(manifest, refs);
        if !candidates.is_empty() {
            // The run's new objects are only in the new manifest.
            let stage = Stage { manifest: manifest.clone(), ..self.stage.clone() };
            let hash = refs.format.hash;
            let opened = StagedObjects::open(&stage, self.tree, refs.common_folder, hash, true);
            for candidate in candidates {
                move_base(&candidate, &opened.objects, manifest, refs, record);
            }
        }

        record.rebased.retain(|path, rebased| {
            let change = manifest.refs.get(path);
            change.is_some_and(|change| change.base_object() == Some(rebased.onto.0))
        });
    }

    fn rebase_candidates(&self, manifest: &Manifest, refs: &RunRefs) -> Vec<Candidate<'_>> {
        let mut candidates = Vec::new();
        for (path, earlier) in self.stage.manifest.refs.below(&refs.common_folder.join(BRANCHES)) {
            let Some(change) = manifest.refs.get(path) else { continue };
            let Some(old_tip) = earlier.staged_object() else { continue };
            let Some(new_tip) = change.staged_object() else { continue };
            // The user may have moved the branch again since the run joined it.
            for side in refs.live_at_start.iter().chain([&refs.live_at_end]) {
                if let Some(live) = side.object_at(path)
                    && Some(live) != change.base_object()
                {
                    candidates.push(Candidate { path, old_tip, new_tip, live });
                }
            }
        }
        candidates
    }
}

/// Makes the live commit the branch's base, if the staged branch builds on it.
fn move_base(
    candidate: &Candidate,
    objects: &Objects,
    manifest: &mut Manifest,
    refs: &RunRefs,
    record: &mut RepositoryRecord,
) {
    let &Candidate { path, old_tip, new_tip, live } = candidate;
    let Some(change) = manifest.refs.get_mut(path) else { return };
    let Some(base) = change.base_object().or_else(|| objects.merge_base(old_tip, live)) else {
        return;
    };
    if change.base_object() == Some(live) || !is_joined(objects, new_tip, base, live) {
        return;
    }

    change.base = Some(Target::Object(live).render());
    change.is_base_uncertain = false;

    let earlier = record.rebased.get(path).filter(|earlier| earlier.onto.0 == base);
    let from = earlier.map_or(base, |earlier| earlier.from.0);
    let rebased = Rebased { from: StoredId(from), onto: StoredId(live) };
    record.rebased.insert(path, rebased);

    // The stage had those commits first, as when both sides pull the same ones, so it has missed nothing.
    if is_joined(objects, old_tip, base, live) {
        return;
    }

    // One range takes the place of its parts, since a live commit may take back an earlier one.
    // Nor is there anything to keep of the commits that the user has since amended or reset away.
    let live_tips = refs.live_at_end.local_tips();
    let is_part = |missed: &MissedCommits| {
        let is_abandoned = !objects.commits_beyond(missed.until.0, &live_tips).is_empty();
        objects.contains(missed.since.0, from)
            && (is_abandoned || objects.contains(live, missed.until.0))
    };
    let folders = refs.live_at_end.git_folders();
    let checked_out = folders.iter().find(|folder| refs.after.is_checked_out(folder, path));
    let git_folder = checked_out.map_or(refs.common_folder, |folder| folder);
    let mut checkout = record.checkouts.remove(git_folder).unwrap_or_default();
    checkout.missed.retain(|missed| !is_part(missed));
    checkout.missed.push(MissedCommits { since: rebased.from, until: rebased.onto, names: None });
    record.checkouts.insert(git_folder, checkout);
}

/// Whether `tip` has all commits of the branch that went from `base` to `live`, and none that it lost.
fn is_joined(objects: &Objects, tip: ObjectId, base: ObjectId, live: ObjectId) -> bool {
    if !objects.contains(tip, live) {
        return false;
    }
    let dropped: HashSet<_> = objects.commits_beyond(base, &[live]).into_iter().collect();
    objects.commits_beyond(tip, &[live]).iter().all(|commit| !dropped.contains(commit))
}
