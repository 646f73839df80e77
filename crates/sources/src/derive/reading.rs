//! Reading the host's files for the sources that they lead to, without failing open.
//!
//! A file that cannot be read may name anything, so everything that it could name becomes a
//! [`BlindSpot`], and is held. The exception is what another user keeps closed: the caller cannot mend
//! that, and a run cannot read it either.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::FileType;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_host::glob::{Glob, has_wildcard, matches};
use hardpan_host::lookups::{Interest, note, noted};
use hardpan_host::read_if_present;

use crate::files::{file_name, is_owned_by_caller, leads_nowhere, may_exist, sorted_entries};
use crate::source::{Handling, Source};
use crate::sources::{BlindSpot, Sources};

/// How many paths the host's files may name, those that their globs pass through included.
const MAX_NAMED_PATHS: usize = 10_000;

/// The blind spot of a file that could name any path, or of a folder whose symlinks could lead to any.
pub(super) fn everywhere() -> &'static Path {
    Path::new("/")
}

/// The host's files have named more than [`MAX_NAMED_PATHS`] paths, and every change is now held.
pub(super) struct TooManyPaths;

impl Sources {
    /// Holds everything in `blind_spot`, because `path` could not be read for `cause`.
    pub(super) fn hold_for_unread(&mut self, path: &Path, cause: &dyn Display, blind_spot: &Path) {
        if self.blind_spots.iter().any(|known| blind_spot.starts_with(&known.folder)) {
            return;
        }
        let reason = format!("cannot read {}, which may lead a tool here: {cause}", path.display());
        let source = Source::owned(Handling::Held, "hardpan".into(), reason.into());
        self.blind_spots.push(BlindSpot { folder: blind_spot.to_owned(), source });
    }

    /// Holds everything in `blind_spot`, unless `error` shows that `path` has nothing for a tool of the
    /// caller's to read.
    pub(super) fn note_failure(&mut self, path: &Path, error: &io::Error, blind_spot: &Path) {
        let is_another_users =
            error.kind() == io::ErrorKind::PermissionDenied && !is_owned_by_caller(path);
        if !leads_nowhere(error) && !is_another_users {
            self.hold_for_unread(path, error, blind_spot);
        }
    }

    /// The content of a file that may name sources. If it cannot be read, everything is held.
    pub(super) fn read(&mut self, file: &Path, max_size: u64) -> Option<Vec<u8>> {
        // A FIFO or a device, such as `/dev/stdin`, keeps nothing that could be looked at now.
        if noted(file).metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return None;
        }
        match read_if_present(file, max_size) {
            Ok(content) => content,
            Err(error) => {
                self.note_failure(file, &error.cause, everywhere());
                None
            }
        }
    }

    /// A folder's entries. If it cannot be listed, everything in `blind_spot` is held.
    pub(super) fn list(&mut self, folder: &Path, blind_spot: &Path) -> Vec<(PathBuf, FileType)> {
        note(folder, Interest::Names);
        self.list_unnoted(folder, blind_spot)
    }

    /// Does what [`Self::list`] does, for a caller that only counts the regular files.
    pub(super) fn list_links_and_folders(&mut self, folder: &Path) -> Vec<(PathBuf, FileType)> {
        note(folder, Interest::LinksAndFolders);
        self.list_unnoted(folder, everywhere())
    }

    fn list_unnoted(&mut self, folder: &Path, blind_spot: &Path) -> Vec<(PathBuf, FileType)> {
        match sorted_entries(folder) {
            Ok(entries) => entries,
            Err(error) => {
                self.note_failure(folder, &error, blind_spot);
                Vec::new()
            }
        }
    }

    /// Counts one more path that `origin` leads to. Past the limit everything is held, so the caller
    /// has nothing left to add, and can stop.
    pub(super) fn count_named_path(&mut self, origin: &Path) -> Result<(), TooManyPaths> {
        self.done.named_paths += 1;
        if self.done.named_paths <= MAX_NAMED_PATHS {
            return Ok(());
        }
        let cause = format!("the settings of this host lead to more than {MAX_NAMED_PATHS} paths");
        self.hold_for_unread(origin, &cause, everywhere());
        Err(TooManyPaths)
    }

    /// The live paths that a glob from one of the host's files may name. Such a glob can be as wide as
    /// `/**`, so each step counts towards the limit.
    pub(super) fn expand_host_glob(&mut self, glob: &Glob) -> Vec<PathBuf> {
        let names: Vec<_> = glob.rest.iter().map(AsRef::as_ref).collect();
        let mut paths = self.expand(&glob.start, &names, everywhere(), Some(&glob.whole()));
        paths.retain(|path| may_exist(path));
        paths
    }

    /// The live paths that one of hardpan's own globs names in `folder`. Such a glob has no `**`, so it
    /// needs no limit. If a path cannot be looked at, everything in `blind_spot` is held.
    pub(super) fn expand_own_glob(
        &mut self,
        folder: &Path,
        glob: &str,
        blind_spot: &Path,
    ) -> Vec<PathBuf> {
        let names: Vec<_> = glob.split('/').map(OsStr::new).collect();
        let mut existing = Vec::new();
        for path in self.expand(folder, &names, blind_spot, None) {
            match noted(&path).symlink_metadata() {
                Ok(_) => existing.push(path),
                Err(error) => self.note_failure(&path, &error, blind_spot),
            }
        }
        existing
    }

    /// The paths that `globs` lead to from `start`, in sorted order. They need not exist, since a name
    /// with no wildcard is not looked up. If there is an origin to charge, each step counts as a path
    /// that it names.
    ///
    /// This expands as a shell does. Unlike a rule of the envelope, it leads through symlinks.
    fn expand(
        &mut self,
        start: &Path,
        globs: &[&OsStr],
        blind_spot: &Path,
        charged_to: Option<&Path>,
    ) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        let mut pending = vec![(start.to_owned(), globs)];
        while let Some((path, globs)) = pending.pop() {
            if let Some(origin) = charged_to {
                let Ok(()) = self.count_named_path(origin) else { break };
            }
            let Some((&glob, rest)) = globs.split_first() else {
                paths.push(path);
                continue;
            };
            if !has_wildcard(glob) {
                pending.push((path.join(glob), rest));
                continue;
            }

            // `pending` is a stack, so the entries go on it in reverse.
            let entries = self.list(&path, blind_spot).into_iter().rev();
            if glob == "**" {
                // As in a shell, `**` enters no symlink and no folder whose name starts with a dot.
                for (child, file_type) in entries {
                    if file_type.is_dir() && !file_name(&child).starts_with(b".") {
                        pending.push((child, globs));
                    }
                }
                pending.push((path, rest));
            } else {
                for (child, _) in entries {
                    if matches(glob.as_bytes(), file_name(&child)) {
                        pending.push((child, rest));
                    }
                }
            }
        }
        paths
    }
}
