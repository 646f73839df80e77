//! Reading the host's files for the sources that they lead to, without failing open.
//!
//! A file that cannot be read may name anything, so everything that it could name is held. The
//! exception is what another user keeps closed: the caller cannot mend that, and a run cannot
//! read it either.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::FileType;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_host::{first_entries, is_absent, read_if_present};
use rustix::io::Errno;

use super::names::name_of;
use super::{Care, Source, Sources};
use hardpan_host::glob::{Glob, has_wildcard, matches};

/// The folder in which a file's commands and a folder's links could make anything a source.
pub(super) const EVERYWHERE: &str = "/";
/// How many paths the host's files may name, those that their globs pass through included.
const MOST_NAMED: usize = 10_000;

/// Whether an error says that nothing is at a path, or that no program could open it as it is spelled.
/// Settings name such paths: a word of a command can be too long for a name, or have a NUL in it.
pub(super) fn leads_nowhere(error: &io::Error) -> bool {
    is_absent(error)
        || error.kind() == io::ErrorKind::InvalidInput
        || matches!(Errno::from_io_error(error), Some(Errno::LOOP | Errno::NAMETOOLONG))
}

/// Whether something is at `path`, or it cannot be told.
pub(super) fn may_exist(path: &Path) -> bool {
    path.symlink_metadata().map_or_else(|error| !leads_nowhere(&error), |_| true)
}

/// Whether the caller owns `path`, or else the closed folder above it, and so could open it up.
pub(super) fn is_callers(path: &Path) -> bool {
    let nearest = path.ancestors().find_map(|path| path.metadata().ok());
    nearest.is_none_or(|found| found.uid() == rustix::process::geteuid().as_raw())
}

pub(super) fn can_enter(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::EXEC_OK).is_ok()
}

/// A folder's entries, sorted so that the same files always give the same sources.
pub(super) fn entries_of(folder: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = first_entries(folder, usize::MAX)?;
    entries.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
    Ok(entries)
}

impl Sources {
    /// Why `path` has to be taken for a source, if something that could name it was not read.
    pub(super) fn unknown_at(&self, path: &Path) -> Option<&Source> {
        let folder = path.parent()?;
        self.unknown.iter().find(|(top, _)| folder.starts_with(top)).map(|(_, source)| source)
    }

    /// Holds everything in `reach`, because `path` could not be read for `cause`.
    pub(super) fn hold_for_unread(&mut self, path: &Path, cause: &dyn Display, reach: &Path) {
        if self.unknown.iter().any(|(top, _)| reach.starts_with(top)) {
            return;
        }
        let reason = format!("cannot read {}, which may lead a tool here: {cause}", path.display());
        let source = Source {
            care: Care::Held,
            reader: "hardpan".into(),
            reason: reason.into(),
            through: None,
        };
        self.unknown.push((reach.to_owned(), source));
    }

    /// The same for an error of the system, unless that shows there to be nothing to read.
    pub(super) fn note_failure(&mut self, path: &Path, error: &io::Error, reach: &Path) {
        let is_anothers = error.kind() == io::ErrorKind::PermissionDenied && !is_callers(path);
        if !leads_nowhere(error) && !is_anothers {
            self.hold_for_unread(path, error, reach);
        }
    }

    /// Makes sure that a place which could not be found is not merely in a closed folder.
    pub(super) fn check_absent(&mut self, path: &Path) {
        if let Err(error) = path.symlink_metadata() {
            self.note_failure(path, &error, Path::new(EVERYWHERE));
        }
    }

    /// The content of a file that may name sources.
    pub(super) fn read(&mut self, file: &Path, most_bytes: u64) -> Option<Vec<u8>> {
        // A FIFO or a device, such as `/dev/stdin`, keeps nothing that could be looked at now.
        if file.metadata().is_ok_and(|found| !found.is_file()) {
            return None;
        }
        read_if_present(file, most_bytes).unwrap_or_else(|error| {
            self.note_failure(file, &error.cause, Path::new(EVERYWHERE));
            None
        })
    }

    /// A folder's entries. If it cannot be listed, everything in `reach` is held.
    pub(super) fn list(&mut self, folder: &Path, reach: &Path) -> Vec<(PathBuf, FileType)> {
        entries_of(folder).unwrap_or_else(|error| {
            self.note_failure(folder, &error, reach);
            Vec::new()
        })
    }

    /// Counts one more path that `origin` leads to. Returns whether it is within the limit.
    pub(super) fn count_named(&mut self, origin: &Path) -> bool {
        self.named_paths += 1;
        if self.named_paths > MOST_NAMED {
            let cause = format!("the settings of this host lead to more than {MOST_NAMED} paths");
            self.hold_for_unread(origin, &cause, Path::new(EVERYWHERE));
        }
        self.named_paths <= MOST_NAMED
    }

    /// The live paths that a glob names for its reader. Unlike a rule of the envelope, it leads
    /// through links, and goes on past a folder that cannot be listed.
    pub(super) fn expand(&mut self, pattern: &Glob, reach: &Path) -> Vec<PathBuf> {
        let whole = pattern.whole();
        let globs: Vec<&OsStr> = whole.iter().skip(pattern.start.iter().count()).collect();
        let mut found = Vec::new();
        let mut waiting = vec![(pattern.start.clone(), &globs[..])];
        while let Some((path, globs)) = waiting.pop() {
            if !self.count_named(&whole) {
                break;
            }
            let Some((&glob, rest)) = globs.split_first() else {
                found.extend(may_exist(&path).then_some(path));
                continue;
            };
            if !has_wildcard(glob) {
                waiting.push((path.join(glob), rest));
                continue;
            }
            for (child, kind) in self.list(&path, reach).into_iter().rev() {
                let name = name_of(&child);
                if glob != "**" && matches(glob.as_bytes(), name) {
                    waiting.push((child, rest));
                } else if glob == "**" && kind.is_dir() && !name.starts_with(b".") {
                    waiting.push((child, globs));
                }
            }
            if glob == "**" {
                waiting.push((path, rest));
            }
        }
        found
    }

    /// The paths that one of hardpan's own globs names in `folder`, with links not yet followed. Such
    /// a glob has no `**`, so it needs no limit.
    pub(super) fn matching(&mut self, folder: &Path, glob: &str, reach: &Path) -> Vec<PathBuf> {
        let mut paths = vec![folder.to_owned()];
        for name in glob.split('/') {
            let mut inside = Vec::new();
            for path in paths {
                if has_wildcard(name) {
                    let children = self.list(&path, reach).into_iter().map(|(child, _)| child);
                    inside
                        .extend(children.filter(|child| matches(name.as_bytes(), name_of(child))));
                } else {
                    inside.push(path.join(name));
                }
            }
            paths = inside;
        }
        let mut found = Vec::new();
        for path in paths {
            match path.symlink_metadata() {
                Ok(_) => found.push(path),
                Err(error) => self.note_failure(&path, &error, reach),
            }
        }
        found
    }
}
