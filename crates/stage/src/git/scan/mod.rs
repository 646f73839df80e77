//! After a run, turns what it did to a live repository's files into what it did to the repository.
//!
//! The manifest comes in with an entry for each changed file. This drops the entries that change
//! nothing, such as the objects that `git gc` deleted, and adds what files alone do not say:
//!
//! - `ref_changes` finds each changed ref with its base, and the changes to reflogs.
//! - `checkouts` finds the live commits that the run may have missed.
//! - `rebases` finds the branches that the run has joined with the live ones.
//!
//! `migrate` does the same for a stage in the first stored format.

mod checkouts;
mod migrate;
mod rebases;
mod ref_changes;

use std::io;
use std::path::Path;
use std::rc::Rc;

pub(crate) use self::migrate::migrate;
use super::layout::{Role, TABLE_LIST, git_folder_of, is_shared_index, role};
use super::record::RepositoryRecord;
use super::ref_files::{Format, RefFiles};
use super::refs::Refs;
use super::repositories::Repositories;
use super::starting_refs::StartingRefs;
use crate::Stage;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::manifest::{Entry, Manifest};
use crate::path_map::PathSet;
use crate::run::Start;
use crate::stage::StagedView;
use crate::staging_method::StagingMethod;

/// A run that has ended.
struct FinishedRun<'a> {
    /// The stage, which still has the manifest from before the run.
    stage: &'a Stage,
    /// The stage's tree, as the run left it.
    tree: &'a Tree,
    live: &'a Tree,
    starting_refs: &'a StartingRefs,
    method: StagingMethod,
    /// When the run began, in nanoseconds since 1970.
    start_time: i64,
}

/// One repository's refs on each side, at the start and the end of a run.
struct RunRefs<'a> {
    common_folder: &'a Path,
    format: Format,
    /// The live refs when the run began, if a snapshot was taken then.
    live_at_start: Option<Rc<Refs>>,
    /// The live refs now.
    live_at_end: Rc<Refs>,
    /// The refs as the run found them, with the changes of earlier runs.
    before: Rc<Refs>,
    /// The refs as the run left them.
    after: Rc<Refs>,
}

/// Drops what is no change to a repository from the `manifest` of a run, and records what is.
pub(crate) fn scan_repositories(
    manifest: &mut Manifest,
    stage: &Stage,
    start: &Start,
    tree: &Tree,
) -> Result<()> {
    let live = Tree::live().at("open", Path::new("/"))?;
    let run = FinishedRun {
        stage,
        tree,
        live: &live,
        starting_refs: &start.starting_refs,
        method: start.method,
        start_time: start.time,
    };
    run.scan(manifest, &|folder| start.roots.enclosing(folder).is_some());
    Ok(())
}

impl FinishedRun<'_> {
    /// Scans the live repositories that `is_due` picks. The others keep what earlier runs recorded, as
    /// do those whose live folder is away.
    fn scan(&self, manifest: &mut Manifest, is_due: &dyn Fn(&Path) -> bool) {
        let staged = StagedView { manifest, tree: self.tree, live: self.live };
        let repositories = Repositories::find(&staged);
        manifest.refs = self.stage.manifest.refs.clone();
        manifest.repositories = self.stage.manifest.repositories.clone();

        for common_folder in repositories.common_folders() {
            if !repositories.is_on_both_sides(common_folder) || !is_due(common_folder) {
                continue;
            }
            drop_entries(manifest, common_folder, &|path, entry| {
                let is_own = repositories.enclosing(path).as_deref() == Some(common_folder);
                is_own && is_housekeeping(role(common_folder, path), entry)
            });
            drop_unused_shared_indexes(manifest, common_folder);
            // If that was all, the git directory's own entry has gone too.
            if manifest.entries.contains(common_folder) {
                let mut record = manifest.repositories.remove(common_folder).unwrap_or_default();
                let recorded = self.record_changes(manifest, common_folder, &mut record);
                record.damage = recorded.err().map(|error| error.to_string());
                manifest.repositories.insert(common_folder, record);
            }
        }
        self.drop_stale_records(manifest, &repositories);
    }

    fn record_changes(
        &self,
        manifest: &mut Manifest,
        common_folder: &Path,
        record: &mut RepositoryRecord,
    ) -> io::Result<()> {
        let refs = self.read_refs(common_folder)?;
        record.is_reftable = refs.format.is_reftable;
        self.record_refs(manifest, &refs)?;
        self.record_reflogs(manifest, &refs, record);
        if refs.format.is_reftable {
            drop_tables(manifest, &refs, record);
        }
        self.record_checkouts(manifest, &refs, record)?;
        self.record_rebases(manifest, &refs, record);
        Ok(())
    }

    fn read_refs<'a>(&self, common_folder: &'a Path) -> io::Result<RunRefs<'a>> {
        let format = Format::read_live(common_folder)?;
        let parse = |files: &RefFiles| Refs::parse(files, common_folder, format);
        let files_now = RefFiles::read_live(self.live, common_folder, format)?;
        let snapshot = self.starting_refs.get(common_folder);

        // These are the live refs that lay under the run's own. Without a snapshot, those of now have to do.
        let lower_files = snapshot.map_or(&files_now, |snapshot| &snapshot.live);
        let lower = Rc::new(parse(lower_files)?);
        let files_before = snapshot.and_then(|snapshot| snapshot.staged.as_ref());
        let files_after =
            lower_files.as_seen_by_run(self.tree, self.method, common_folder, format)?;

        // Most runs move no ref, and a repository can have tens of thousands. Like files are parsed once.
        let parse_unless_lower = |files: &RefFiles| {
            if files == lower_files { Ok(lower.clone()) } else { parse(files).map(Rc::new) }
        };
        let after = parse_unless_lower(&files_after)?;
        let before = match files_before {
            Some(files) if *files == files_after => after.clone(),
            // An earlier run may have damaged what this one has mended.
            Some(files) => parse_unless_lower(files).unwrap_or_else(|_| lower.clone()),
            None => lower.clone(),
        };
        let live_at_start = snapshot.map(|_| lower.clone());
        let live_at_end = parse_unless_lower(&files_now)?;
        Ok(RunRefs { common_folder, format, live_at_start, live_at_end, before, after })
    }

    /// Drops the records and ref changes of repositories that have none of git's own work staged.
    /// An undo would take such a record for later work, and refuse.
    fn drop_stale_records(&self, manifest: &mut Manifest, repositories: &Repositories) {
        let mut gone = PathSet::default();
        for (common_folder, record) in manifest.repositories.iter() {
            let is_empty = !manifest.entries.contains(common_folder);
            if is_empty || has_only_settings(manifest, common_folder) && !record.is_damaged() {
                gone.insert(common_folder, ());
            }
        }
        manifest.repositories.retain(|common_folder, _| !gone.contains(common_folder));

        manifest.refs.retain(|path, _| {
            // A ref without a live file may belong to a repository that is only away for now.
            let is_orphan = repositories.enclosing(path).is_none()
                && manifest.repositories.enclosing(path).is_none()
                && self.live.has(path);
            gone.enclosing(path).is_none() && !is_orphan
        });
    }
}

/// Whether all that is staged in `common_folder` is reviewed as ordinary files, as a hook is.
fn has_only_settings(manifest: &Manifest, common_folder: &Path) -> bool {
    let is_setting_or_above = |(path, entry): (&Path, &Entry)| {
        role(common_folder, path) == Role::Settings
            || entry.is_staged_folder() && manifest.entries.has_below(path)
    };
    manifest.entries.below(common_folder).all(is_setting_or_above)
        && !manifest.refs.has_below(common_folder)
}

/// Whether a changed path is only git's housekeeping, which is never adopted.
fn is_housekeeping(role: Role, entry: &Entry) -> bool {
    if role == Role::Object {
        // A live object is never changed or deleted: a commit made meanwhile may need it.
        let is_live = entry.base.stat.is_some();
        let stays_a_folder = entry.was_folder() && entry.is_staged_folder();
        return is_live && !stays_a_folder;
    }
    role == Role::Temporary
}

/// Drops the shared parts that git has written for an index which is no change.
fn drop_unused_shared_indexes(manifest: &mut Manifest, common_folder: &Path) {
    let is_unused = |path: &&Path| {
        path.file_name().is_some_and(|name| is_shared_index(name.as_encoded_bytes()))
            && role(common_folder, path) == Role::Object
            && !manifest.entries.contains(&path.with_file_name("index"))
    };
    let paths = manifest.entries.below(common_folder).map(|(path, _)| path);
    let unused = PathSet::of(paths.filter(is_unused));
    if !unused.is_empty() {
        drop_entries(manifest, common_folder, &|path, _| unused.contains(path));
    }
}

/// Drops the entries for a run's reftables, which are never adopted. Only the list of a stack that the
/// run changed stays, to stand for the change. A stack that is deleted whole keeps its entries.
fn drop_tables(manifest: &mut Manifest, refs: &RunRefs, record: &RepositoryRecord) {
    let common_folder = refs.common_folder;
    let changed_refs = manifest.refs.below(common_folder).map(|(path, _)| path);
    let mut changed_lists = PathSet::default();
    for path in changed_refs.chain(record.reflogs.paths()) {
        changed_lists.insert(git_folder_of(common_folder, path).join(TABLE_LIST), ());
    }

    drop_entries(manifest, common_folder, &|path, entry| {
        role(common_folder, path) == Role::Reftable
            && !entry.is_staged_folder()
            && refs.after.stack(git_folder_of(common_folder, path)).is_some()
            && !changed_lists.contains(path)
    });
}

/// Drops the entries in `folder` that `is_dropped` picks, with all that is in them.
fn drop_entries(
    manifest: &mut Manifest,
    folder: &Path,
    is_dropped: &dyn Fn(&Path, &Entry) -> bool,
) {
    let mut dropped = PathSet::default();
    for (path, entry) in manifest.entries.below(folder) {
        if is_dropped(path, entry) {
            dropped.insert(path, ());
        }
    }
    if !dropped.is_empty() {
        manifest.entries.retain(|path, _| dropped.enclosing(path).is_none());
        manifest.drop_dead_ends();
    }
}
