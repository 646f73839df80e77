//! Records, when a run ends, what each live working tree did meanwhile that the run may not have seen.

use std::collections::BTreeMap;
use std::path::Path;

use hardpan_git::ObjectId;

use super::notes::{Missed, RepositoryRecord, StoredId};
use super::scan::{Run, Sides};
use super::starting_refs::{StartingCommits, commit_at};
use crate::ignored::Ignored;
use crate::live_state::LiveState;
use crate::manifest::Manifest;
use crate::path_map::PathSet;
use crate::stage::StagedView;

pub(super) fn record(run: &Run, manifest: &Manifest, sides: &Sides, notes: &mut RepositoryRecord) {
    let starting = StartingCommits::new(run.pins, run.time);
    for git_folder in sides.live.git_folders() {
        let mut checkout = notes.checkouts.remove(&git_folder).unwrap_or_default();
        if !run.stage.manifest.entries.contains(&git_folder.join("index")) {
            let head = git_folder.join("HEAD");
            checkout.head = sides.pinned.as_ref().and_then(|pinned| pinned.get(&head)).cloned();
        }
        checkout.commit = sides.after.commit_of(&git_folder).map(StoredId);
        if let Some(until) = sides.live.commit_of(&git_folder) {
            let since = starting.of(sides.folder, &git_folder).filter(|since| *since != until);
            let whole = since.map(|since| (since, None));
            let files = outdated_files(run, manifest, sides, &git_folder);
            let files = files.into_iter().map(|(since, names)| (since, Some(names)));
            for (since, names) in whole.into_iter().chain(files) {
                let missed = Missed { since: StoredId(since), until: StoredId(until), names };
                if !checkout.missed.contains(&missed) {
                    checkout.missed.push(missed);
                }
            }
        }
        notes.checkouts.insert(git_folder, checkout);
    }
}

/// The staged files that hid a newer live version from the run, and the deleted folders, which hide
/// whatever is added to them. Each is under the commit that was checked out when it was first staged.
fn outdated_files(
    run: &Run,
    manifest: &Manifest,
    sides: &Sides,
    git_folder: &Path,
) -> BTreeMap<ObjectId, PathSet> {
    let ignored = Ignored::new(&run.stage.project, &manifest.roots);
    let staged = StagedView { manifest, tree: run.tree, live: run.live };
    let mut outdated = BTreeMap::<ObjectId, PathSet>::new();
    for (path, entry) in run.stage.manifest.entries.iter() {
        if entry.is_staged_folder() {
            continue;
        }
        let Some(tree) = ignored.working_tree(path) else { continue };
        let is_here = tree.repository.as_ref().is_some_and(|own| own.git_folder == git_folder);
        // The run may have committed the file and then put the live version back.
        let has_moved = || {
            let now = manifest.entries.get(path);
            now.is_none_or(|entry| staged.live_state(path, entry) != LiveState::Clean)
        };
        if !is_here || ignored.top(path, false).is_some() || !(entry.was_folder() || has_moved()) {
            continue;
        }
        // Format 1 did not record the commit.
        let by_time = || {
            let time = entry.base.stat.or(entry.staged)?.changed;
            commit_at(time, sides.folder, git_folder, sides.format).ok()?
        };
        if let Some(since) = entry.base.commit.map(|id| id.0).or_else(by_time) {
            outdated.entry(since).or_default().insert(tree.name_of(path), ());
        }
    }
    outdated
}
