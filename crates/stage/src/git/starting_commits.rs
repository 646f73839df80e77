//! Says which commit a live working tree had checked out when a run began.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::ObjectId;
use hardpan_git::reflog::LogEntry;
use hardpan_host::LARGE_FILE;

use super::layout::TABLE_LIST;
use super::ref_files::Format;
use super::refs::Refs;
use super::starting_refs::StartingRefs;
use crate::files::Tree;
use crate::ignored::Ignored;

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// The commit of each working tree that has been asked about, by its git folder.
type Cache = RefCell<HashMap<PathBuf, Option<ObjectId>>>;

/// Remembers each working tree's commit, since it is asked for once for every changed file.
///
/// Where the refs cannot be read, the commit is unknown. Adopting the repository names that error.
pub(crate) struct StartingCommits<'a> {
    starting_refs: &'a StartingRefs,
    /// When the run began, in nanoseconds since 1970.
    start_time: i64,
    at_start: Cache,
    current: Cache,
}

impl<'a> StartingCommits<'a> {
    pub(crate) fn new(starting_refs: &'a StartingRefs, start_time: i64) -> Self {
        Self { starting_refs, start_time, at_start: Cache::default(), current: Cache::default() }
    }

    /// The commit that a working tree had checked out when the run began. A branch without a commit
    /// gives the null id.
    pub(crate) fn of(&self, common_folder: &Path, git_folder: &Path) -> Option<ObjectId> {
        let read = || {
            let format = Format::read_live(common_folder)?;
            let snapshot = match self.starting_refs.get(common_folder) {
                Some(snapshot) => Some(Refs::parse(&snapshot.live, common_folder, format)?),
                None => None,
            };
            starting_commit(snapshot.as_ref(), self.start_time, common_folder, git_folder, format)
        };
        let mut cache = self.at_start.borrow_mut();
        *cache.entry(git_folder.to_owned()).or_insert_with(|| read().ok())
    }

    /// Like [`Self::of`], for the working tree that has `path`, unless that is in an ignored folder.
    pub(crate) fn of_path(&self, path: &Path, ignored: &Ignored) -> Option<ObjectId> {
        let working_tree = ignored.working_tree(path)?;
        let repository = working_tree.repository.as_ref()?;
        self.of(&repository.common_folder, &repository.git_folder)
    }

    /// The commit that a working tree has checked out now.
    pub(crate) fn now(&self, common_folder: &Path, git_folder: &Path) -> Option<ObjectId> {
        let read = || {
            let format = Format::read_live(common_folder)?;
            head_commit_at(i64::MAX, common_folder, git_folder, format)
        };
        let mut cache = self.current.borrow_mut();
        *cache.entry(git_folder.to_owned()).or_insert_with(|| read().unwrap_or(None))
    }
}

/// The commit that a working tree had checked out at `start_time`, by the `snapshot` from then if there
/// is one. A branch without a commit gives the null id.
pub(super) fn starting_commit(
    snapshot: Option<&Refs>,
    start_time: i64,
    common_folder: &Path,
    git_folder: &Path,
    format: Format,
) -> io::Result<ObjectId> {
    let commit = match snapshot {
        Some(refs) => refs.head_commit(git_folder),
        None => head_commit_at(start_time, common_folder, git_folder, format)?,
    };
    Ok(commit.unwrap_or(format.hash.null()))
}

/// The commit that was checked out at `time`, by the live reflog: git's `HEAD@{time}`. `time` is in
/// nanoseconds and a reflog counts in seconds, so the answer may be one from just before.
pub(super) fn head_commit_at(
    time: i64,
    common_folder: &Path,
    git_folder: &Path,
    format: Format,
) -> io::Result<Option<ObjectId>> {
    let live = Tree::live()?;
    let refs = Refs::read_live(&live, common_folder, format)?;

    // Git writes this file at each move of `HEAD`, and its ctime is more exact than its content.
    let log_file = git_folder.join(if format.is_reftable { TABLE_LIST } else { "logs/HEAD" });
    let has_moved_since = live.stat(&log_file)?.is_some_and(|stat| stat.changed > time);
    if !has_moved_since {
        return Ok(refs.head_commit(git_folder));
    }

    let log = if format.is_reftable {
        refs.reflog(&git_folder.join("HEAD")).join(&b'\n')
    } else {
        live.read_whole(&log_file, LARGE_FILE)?.unwrap_or_default()
    };
    let second = (time / NANOSECONDS_PER_SECOND) as u64;
    let newest_first = log.lines().rev().filter_map(LogEntry::parse);
    match newest_first.take_while(|entry| entry.time >= second).last() {
        Some(first_move_since) => Ok(Some(first_move_since.old)),
        None => Ok(refs.head_commit(git_folder)),
    }
}
