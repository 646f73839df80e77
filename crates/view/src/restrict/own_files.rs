//! Keeping hardpan's own files out of a run's reach: the envelope's files and folders, the state folder
//! and the binary.
//!
//! A grant that names one of them is refused. Under a `write` grant for a folder further up, or in an
//! agent's history folder, they are made read-only. The state folder is hidden instead, in `hide.rs`.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Error, Origin};
use hardpan_host::Resolved;

use crate::builder::Builder;
use crate::place::Access;
use crate::view::MissingFolder;

pub(super) const STATE_FOLDER_MODE: u32 = 0o700;
/// Every user has to be able to look for the system's envelope.
const SCOPE_FOLDER_MODE: u32 = 0o755;

const OWN: Origin = Origin::BuiltIn("it is one of hardpan's own files");
const MAY_HOLD_OWN: Origin =
    Origin::BuiltIn("hardpan's own files are in it, or could be made there");

impl Builder<'_> {
    /// Refuses a grant of `access` that names one of hardpan's own files, by any spelling. A run may
    /// read the envelope and the binary, but not the state.
    pub(crate) fn refuse_own_files(
        &mut self,
        granted: &Resolved,
        access: &Access,
    ) -> Result<(), Error> {
        let mut own_paths = self.host.state_folders();
        if *access != Access::Read {
            own_paths.extend(self.envelope_files_and_binary()?);
        }

        // A bind mount gives a folder a second path that no symlink reveals, but the same inode.
        let granted_inodes: Vec<_> = granted.path.ancestors().filter_map(inode_of).collect();
        for own in own_paths {
            let is_named = granted.path.starts_with(self.resolver.resolve(&own).path)
                || inode_of(&own).is_some_and(|inode| granted_inodes.contains(&inode));
            if is_named {
                let message = format!(
                    "{} cannot be granted: {} is hardpan's own",
                    granted.path.display(),
                    own.display()
                );
                let hint = "remove the entry; the envelope, the state folder and the binary are \
                            deliberately out of a run's reach";
                return Err(Error::new(message, hint));
            }
        }
        Ok(())
    }

    /// Makes the envelope's files and folders and the binary read-only, where writes would be live.
    pub(crate) fn write_protect_own_files(&mut self) -> Result<(), Error> {
        if !self.has_live_writes() {
            return Ok(());
        }
        for folder in self.scope_folders() {
            if let Some(to_be_created) = self.reserve_own_folder(&folder, SCOPE_FOLDER_MODE) {
                self.put(to_be_created, Access::WriteProtected, &OWN);
            }
        }

        for path in self.envelope_files_and_binary()? {
            let resolved = self.resolve_and_pin(&path, &OWN);
            if resolved.exists {
                self.protected.own_files.push(resolved.path.clone());
            }
            if !self.view.is_written_live(&resolved.path) {
                continue;
            }
            if let Some(folder) = &resolved.closed {
                self.write_protect_closed(folder, &MAY_HOLD_OWN);
            } else if resolved.exists {
                self.write_protect(resolved.path, &OWN);
            }
        }
        Ok(())
    }

    /// Keeps a run from creating one of hardpan's folders that is missing where writes are live.
    ///
    /// Such a folder is noted, for [`View::prepare`](crate::View::prepare) to create with `mode`. Its
    /// path is returned, and the caller gives it the place that it will need. If creating it has already
    /// failed, what is in its way is protected instead.
    pub(super) fn reserve_own_folder(&mut self, folder: &Path, mode: u32) -> Option<PathBuf> {
        if !self.has_live_writes() {
            return None;
        }
        let resolved = self.resolver.resolve(folder);
        if resolved.exists || !self.view.is_written_live(&resolved.path) {
            return None;
        }

        if let Some(&failure) = self.creation_failures.get(&resolved.path) {
            self.protect_obstacle(&resolved.path, failure);
            return None;
        }
        self.view.missing_folders.push(MissingFolder { path: resolved.path.clone(), mode });
        // Nothing can be mounted inside a closed folder. The caller covers that one whole.
        resolved.closed.is_none().then_some(resolved.path)
    }

    /// Protects whatever kept hardpan from creating `folder`. A run could otherwise lift the obstacle,
    /// with `chmod` or by removing a file or freeing space, and then create the folder itself.
    fn protect_obstacle(&mut self, folder: &Path, failure: ErrorKind) {
        // The obstacle is the nearest path that can be looked at.
        for obstacle in folder.ancestors() {
            let Ok(metadata) = obstacle.symlink_metadata() else { continue };
            let is_another_users =
                failure == ErrorKind::PermissionDenied && metadata.uid() != self.user.as_raw();
            if !is_another_users {
                self.write_protect_closed(obstacle, &MAY_HOLD_OWN);
            } else if !self.has_place(obstacle) {
                // A run cannot write in another user's folder, but it could put its own in that place.
                self.put(obstacle.to_owned(), Access::Pinned, &MAY_HOLD_OWN);
            }
            return;
        }
    }

    fn has_live_writes(&self) -> bool {
        self.view.places.values().any(|place| place.access.writes_live())
    }

    /// The folders of the system's envelope and of the user's. They need not exist.
    fn scope_folders(&self) -> [PathBuf; 2] {
        [&self.host.system_envelope, &self.host.user_envelope()].map(|file| file.with_file_name(""))
    }

    pub(super) fn envelope_files_and_binary(&self) -> Result<Vec<PathBuf>, Error> {
        let mut paths = Vec::from(self.scope_folders());
        paths.extend(self.envelope.files.iter().cloned());
        paths.push(own_binary()?);
        Ok(paths)
    }
}

pub(super) fn own_binary() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(|error| {
        Error::new(format!("cannot find hardpan's own binary: {error}"), "mount /proc")
    })
}

/// A path's device and inode numbers. The error is dropped, since a path that cannot be looked at is
/// still compared by its name.
fn inode_of(path: &Path) -> Option<(u64, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}
