//! Keeping a run from changing other projects' conversations, where an agent has all in one folder.
//!
//! The folder has to take new files. So each file of another project's is made read-only by itself.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use hardpan_envelope::{Error, Origin};
use hardpan_host::{first_entries, is_absent};
use rustix::fs::OFlags;

use crate::builder::Builder;
use crate::place::Access;

/// A conversation names its project's folder within this many bytes.
const HEAD_SIZE: u64 = 4096;
/// Agents file conversations by day, so a folder that has had no new one for this long gets no more.
const IDLE_AFTER: Duration = Duration::from_secs(2 * 24 * 60 * 60);
/// The most files and folders that are protected. Each is a mount.
const MAX_PROTECTED: usize = 20_000;

impl Builder<'_> {
    /// Makes the conversations of other projects in the history folder `top` read-only.
    pub(crate) fn protect_other_projects(
        &mut self,
        top: &Path,
        origin: &Origin,
    ) -> Result<(), Error> {
        let markers = workspace_markers(&self.workspace.path);
        let mut protected = Vec::new();
        let mut pending = vec![top.to_owned()];
        while let Some(folder) = pending.pop() {
            let listing = match Listing::of(&folder, &markers) {
                Ok(listing) => listing,
                Err(error) if is_absent(&error) => continue,
                Err(_) => {
                    self.write_protect_closed(&folder, origin);
                    continue;
                }
            };
            // One mount does for a past day on which only other projects were worked on.
            if listing.has_only_foreign_files() && folder != top && is_idle(&folder) {
                protected.push(folder);
            } else {
                protected.extend(listing.foreign_files);
                pending.extend(listing.folders);
            }
        }

        if protected.len() > MAX_PROTECTED {
            let message = format!(
                "{} has more than {MAX_PROTECTED} files of other projects to protect",
                top.display()
            );
            return Err(Error::new(message, "move the older ones elsewhere"));
        }
        for path in protected {
            if *self.view.access_at(&path) == Access::History {
                self.put(path, Access::WriteProtected, origin);
            }
        }
        Ok(())
    }
}

/// Whether a folder that has one conversation is the workspace's. If that cannot be told, it is not.
pub(crate) fn is_conversation_of(folder: &Path, workspace: &Path) -> bool {
    Listing::of(folder, &workspace_markers(workspace)).is_ok_and(|listing| listing.has_own_files)
}

/// How a JSON string starts that names the workspace, or a folder in it.
fn workspace_markers(workspace: &Path) -> [String; 2] {
    let quoted = serde_json::Value::from(workspace.to_string_lossy()).to_string();
    let unclosed = quoted.strip_suffix('"').unwrap_or(&quoted);
    [format!("{unclosed}\""), format!("{unclosed}/")]
}

/// What is directly in one folder of an agent's history.
#[derive(Default)]
struct Listing {
    folders: Vec<PathBuf>,
    /// The conversations of other projects.
    foreign_files: Vec<PathBuf>,
    has_own_files: bool,
}

impl Listing {
    fn of(folder: &Path, markers: &[String]) -> io::Result<Self> {
        let mut listing = Self::default();
        // With the dot, a folder that can be listed but not entered fails too.
        for (path, file_type) in first_entries(&folder.join("."), usize::MAX)? {
            let path: PathBuf = path.components().collect();
            if file_type.is_dir() {
                listing.folders.push(path);
            } else if file_type.is_file() {
                // A file that cannot be read is taken for another project's.
                match first_line_has_any(&path, markers) {
                    Ok(true) => listing.has_own_files = true,
                    Ok(false) | Err(_) => listing.foreign_files.push(path),
                }
            }
        }
        Ok(listing)
    }

    fn has_only_foreign_files(&self) -> bool {
        !self.foreign_files.is_empty() && !self.has_own_files && self.folders.is_empty()
    }
}

/// Whether the start of a file's first line has one of the markers.
fn first_line_has_any(file: &Path, markers: &[String]) -> io::Result<bool> {
    // Another run could have put a symlink or a FIFO there since the folder was listed.
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits().cast_signed()).open(file)?;

    let mut head = Vec::with_capacity(HEAD_SIZE as usize);
    file.take(HEAD_SIZE).read_to_end(&mut head)?;
    let line = head.lines().next().unwrap_or_default();
    Ok(markers.iter().any(|marker| line.contains_str(marker)))
}

/// Whether a folder has long had no new entry. If that cannot be told, the answer is no, and its files
/// are protected one by one.
fn is_idle(folder: &Path) -> bool {
    let modified = folder.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > IDLE_AFTER))
}
