//! Surveys: the state of the sources in a live folder, at any depth, at one moment.
//!
//! Under a `write` grant, nothing can keep a run from creating a source. Comparing a survey from before
//! the run with one from after it detects that. `walk` takes a survey, and `compare` reads them.

mod compare;
mod walk;

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_git::{Hash, ObjectId, blob_id};
use hardpan_host::{is_absent, read_if_present, read_small};

use crate::change::FileKind;

/// A file up to this size is always hashed.
const ALWAYS_HASHED_SIZE: u64 = 64 << 10;
/// How many bytes of larger files one survey hashes. Past that, any write to one counts as a change.
const MAX_HASHED_BYTES: u64 = 64 << 20;

/// The state of whatever could be a permission source in some folders, at one moment.
#[derive(Debug, Default)]
pub struct Survey {
    states: BTreeMap<PathBuf, FileState>,
    /// How many bytes of large files have been hashed.
    hashed_bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct FileState {
    kind: FileKind,
    mode: u32,
    /// How many hard links the file has. Through a new one, a later run could change it unnoticed.
    link_count: u64,
    version: Version,
    /// The hash of a file's content or a symlink's target, if that was read.
    digest: Option<ObjectId>,
    /// The content of a file that may be git's config, in which some changes are harmless.
    config: Option<Vec<u8>>,
    /// Whether this is a folder that could not be looked into.
    is_unreadable: bool,
}

/// What differs after any write to a path. Unlike the mtime, no program can set the ctime back.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Version {
    inode: u64,
    ctime: i64,
    ctime_nsec: i64,
}

impl Survey {
    /// Records the state of `path`, with a digest if it `is_hashed`.
    fn record(&mut self, path: &Path, is_hashed: bool) {
        let metadata = match path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) if is_absent(&error) => return,
            Err(_) => return self.record_unreadable(path),
        };
        let digest = if is_hashed { self.digest(path, &metadata) } else { None };
        self.states.insert(path.to_owned(), FileState { digest, ..FileState::of(path, &metadata) });
    }

    /// Records that `path` could not be read. If it cannot even be looked at, as when it is longer than
    /// the kernel allows, the nearest folder above it is recorded instead.
    fn record_unreadable(&mut self, path: &Path) {
        for folder in path.ancestors() {
            match folder.symlink_metadata() {
                Ok(metadata) => {
                    let state =
                        FileState { is_unreadable: true, ..FileState::of(folder, &metadata) };
                    self.states.insert(folder.to_owned(), state);
                    return;
                }
                Err(error) if is_absent(&error) => return,
                Err(_) => {}
            }
        }
    }

    /// Hashes a file or symlink. Without a digest any write counts as a change, so a failure to read is
    /// safe to drop.
    fn digest(&mut self, path: &Path, metadata: &Metadata) -> Option<ObjectId> {
        if metadata.is_symlink() {
            let target = path.read_link().ok()?;
            return Some(blob_id(Hash::Sha256, target.as_os_str().as_bytes()));
        }
        if !metadata.is_file() {
            return None;
        }

        let size = metadata.len();
        if size > ALWAYS_HASHED_SIZE {
            if size > MAX_HASHED_BYTES - self.hashed_bytes {
                return None;
            }
            self.hashed_bytes += size;
        }
        let Ok(Some(content)) = read_if_present(path, size) else { return None };
        Some(blob_id(Hash::Sha256, &content))
    }
}

impl FileState {
    fn of(path: &Path, metadata: &Metadata) -> Self {
        let may_be_config = metadata.is_file()
            && path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("config"));
        // Without the content, no change is taken for harmless, so a failure to read is safe to drop.
        let config = if may_be_config { read_small(path).ok() } else { None };
        Self {
            kind: FileKind::of(metadata),
            mode: metadata.mode(),
            link_count: metadata.nlink(),
            version: Version {
                inode: metadata.ino(),
                ctime: metadata.ctime(),
                ctime_nsec: metadata.ctime_nsec(),
            },
            digest: None,
            config,
            is_unreadable: false,
        }
    }

    /// Whether nothing was written since this state, or only what was there already.
    fn is_unchanged_in(&self, later: &Self) -> bool {
        // The mode has the type of file too.
        if self.mode != later.mode {
            return false;
        }
        let has_same_content = self.digest.is_some() && self.digest == later.digest;
        self.version == later.version || (has_same_content && later.link_count <= self.link_count)
    }
}
