//! Keeps the results of long walks through a repository's history, from one command to the next.
//!
//! A fetch can stage tens of thousands of commits, and every run and review asks the same about them: how
//! many there are, and which files they change. The answers are kept in the stage's own folder, which no
//! run can reach. They are facts about objects, and no verdict is among them.
//!
//! An id stands for its content, so an answer for the same ids stays true unless objects come or go. The
//! whole record is dropped if the staged packs have changed, or if an object that was missing can now be
//! read. An adoption checks the objects themselves, and never this record.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::{ObjectCache, ObjectId, Objects};
use serde::{Deserialize, Serialize};

use super::record::{StoredId, StoredVersion};
use crate::Stage;
use crate::error::{At, Result};
use crate::files::Digest;
use crate::path_map::PathMap;
use crate::record::{self, Bytes, Durability};
use crate::stage::WALKS;

/// A walk of fewer [steps](ObjectCache::steps) is made again. So an ordinary stage has no record.
pub(super) const LONG_WALK: usize = 100;
/// With more missing objects than this, looking for them again would cost as much as the walks.
const MOST_MISSING: usize = 1000;
/// With more counts than this, those that a command has not used are dropped.
const MOST_IDLE_COUNTS: usize = 100;

/// Two commits to compare. Without an `old` one, all files of the `new` one count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Diff {
    #[serde(rename = "old")]
    pub(super) old: Option<StoredId>,
    #[serde(rename = "new")]
    pub(super) new: StoredId,
}

/// One file in which two commits differ.
#[derive(Serialize, Deserialize)]
pub(super) struct ChangedFile {
    #[serde(rename = "diff")]
    pub(super) diff: Diff,
    #[serde(rename = "name")]
    pub(super) name: Bytes,
    /// What the new commit has there.
    #[serde(rename = "version")]
    pub(super) version: StoredVersion,
}

/// The files that a stage's commits change: each version of those that mattered when the commits were
/// gone through, and only the names of the others.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChangedFiles {
    #[serde(rename = "tips")]
    pub(super) tips: BTreeSet<Diff>,
    /// Stands for the commits whose history was left out.
    #[serde(rename = "known")]
    pub(super) known: Option<Digest>,
    #[serde(rename = "at_tips")]
    pub(super) at_tips: Vec<ChangedFile>,
    #[serde(rename = "on_the_way")]
    pub(super) on_the_way: Vec<ChangedFile>,
    /// The modes in which each other file was seen, by its name. `None` is a deletion.
    #[serde(rename = "passed_over")]
    pub(super) passed_over: PathMap<Vec<Option<u32>>>,
}

/// How many commits lie between some others.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Count {
    #[serde(rename = "commits")]
    commits: usize,
    #[serde(skip)]
    is_used: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// Stands for the staged files that the objects were read from.
    #[serde(rename = "sources")]
    sources: Option<Digest>,
    /// The objects that the walks could not read.
    #[serde(rename = "missing")]
    missing: BTreeSet<StoredId>,
    /// Each count, by the digest of its tip and its known commits.
    #[serde(rename = "counts")]
    counts: HashMap<Digest, Count>,
    #[serde(rename = "files")]
    files: ChangedFiles,
}

/// The walks through one repository.
pub(super) struct WalkCache {
    path: PathBuf,
    record: RefCell<Record>,
    has_news: Cell<bool>,
}

impl WalkCache {
    /// Loads what holds of the record for `common_folder`, whose objects are read from `sources` now.
    pub(super) fn load(
        stage: &Stage,
        common_folder: &Path,
        sources: Digest,
        objects: &Objects,
    ) -> Self {
        let name = String::from(Digest::of_plain(common_folder.as_os_str().as_bytes()));
        let path = stage.folder.join(WALKS).join(name);
        let holds = |record: &Record| {
            record.sources == Some(sources)
                && !record.missing.iter().any(|StoredId(id)| objects.can_read(id))
        };
        let record = match record::load::<Record>(&path) {
            Ok(Some(record)) if holds(&record) => record,
            // All that a record says can be worked out again, so one that cannot be read is no loss.
            Ok(_) | Err(_) => Record { sources: Some(sources), ..Record::default() },
        };
        Self { path, record: RefCell::new(record), has_news: Cell::new(false) }
    }

    /// The count that was added for `question`.
    pub(super) fn count(&self, question: Digest) -> Option<usize> {
        let mut record = self.record.borrow_mut();
        let count = record.counts.get_mut(&question)?;
        count.is_used = true;
        Some(count.commits)
    }

    pub(super) fn add_count(&self, question: Digest, commits: usize) {
        self.record.borrow_mut().counts.insert(question, Count { commits, is_used: true });
        self.has_news.set(true);
    }

    /// Takes the changed files out, to be brought up to date.
    pub(super) fn take_files(&self) -> ChangedFiles {
        std::mem::take(&mut self.record.borrow_mut().files)
    }

    /// Puts the changed files back. They are worth storing if that took a long walk.
    pub(super) fn put_files(&self, files: ChangedFiles, steps: usize) {
        self.record.borrow_mut().files = files;
        if steps >= LONG_WALK {
            self.has_news.set(true);
        }
    }

    /// Stores the record if a long walk has added to it. `read` is what the walks have read.
    pub(super) fn save(&self, read: &ObjectCache) {
        if !self.has_news.take() {
            return;
        }
        let mut record = self.record.borrow_mut();
        record.missing.extend(read.missing().into_iter().map(StoredId));
        if record.counts.values().filter(|count| !count.is_used).count() > MOST_IDLE_COUNTS {
            record.counts.retain(|_, count| count.is_used);
        }
        if record.missing.len() <= MOST_MISSING {
            // The disk may be full, or the stage gone. The next command then walks again.
            let _ = self.write(&record);
        }
    }

    fn write(&self, record: &Record) -> Result<()> {
        // This does not make the stage's own folder, so it cannot bring back a stage that was removed.
        let folder = self.path.parent().unwrap_or(&self.path);
        if !folder.is_dir() {
            fs::create_dir(folder).at("make", folder)?;
        }
        // A review holds no lock, so each writer needs a draft of its own.
        let thread = rustix::thread::gettid().as_raw_nonzero();
        let own = folder.join(thread.to_string());
        record::save(&own, record, Durability::Cached)?;
        record::rename(&own, &self.path, Durability::Cached)
    }
}

/// Stands for these commits, in this order.
pub(super) fn digest_of<'a>(commits: impl IntoIterator<Item = &'a ObjectId>) -> Digest {
    let mut bytes = Vec::new();
    for id in commits {
        bytes.extend_from_slice(id.as_bytes());
    }
    Digest::of_plain(&bytes)
}
