//! Keeping a run from changing other projects' conversations, where an agent has all in one folder.
//!
//! The folder has to take new files. So each file of another project's is made read-only by itself.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use hardpan_host::is_absent;
use rustix::fs::OFlags;

use super::{Access, Builder};
use hardpan_envelope::{Error, Origin};

/// A conversation names its folder within so many bytes.
const HEAD: u64 = 4096;
/// Agents file conversations by day, so a folder that has had no new one for this long gets no more.
const SETTLED_AFTER: Duration = Duration::from_secs(2 * 24 * 60 * 60);
/// Each is a mount.
const MOST_PROTECTED: usize = 20_000;

/// What is directly in one folder.
#[derive(Default)]
struct Listing {
    folders: Vec<PathBuf>,
    /// The files of other projects.
    foreign: Vec<PathBuf>,
    has_own: bool,
}

impl Builder<'_> {
    pub(super) fn protect_other_projects(
        &mut self,
        top: &Path,
        origin: &Origin,
    ) -> Result<(), Error> {
        let quoted = serde_json::Value::from(self.workspace.path.to_string_lossy()).to_string();
        let unclosed = quoted.strip_suffix('"').unwrap_or(&quoted);
        let own_marks = [format!("{unclosed}\""), format!("{unclosed}/")];
        let mut protected = Vec::new();
        let mut waiting = vec![top.to_owned()];
        while let Some(folder) = waiting.pop() {
            let listing = match list(&folder, &own_marks) {
                Ok(listing) => listing,
                Err(error) if is_absent(&error) => continue,
                Err(_) => {
                    self.freeze_closed(&folder, origin);
                    continue;
                }
            };
            let is_all_foreign =
                !listing.foreign.is_empty() && !listing.has_own && listing.folders.is_empty();
            if is_all_foreign && folder != top && is_settled(&folder) {
                protected.push(folder);
            } else {
                protected.extend(listing.foreign);
                waiting.extend(listing.folders);
            }
        }
        if protected.len() > MOST_PROTECTED {
            let message = format!(
                "{} has more than {MOST_PROTECTED} files of other projects to protect",
                top.display()
            );
            return Err(Error::new(message, "move the older ones elsewhere"));
        }
        for path in protected {
            if *self.view.access_at(&path) == Access::History {
                self.put(path, Access::Frozen, origin.clone());
            }
        }
        Ok(())
    }
}

fn list(folder: &Path, own_marks: &[String]) -> io::Result<Listing> {
    let mut listing = Listing::default();
    // With the dot, a folder that can be listed but not entered fails too.
    for entry in fs::read_dir(folder.join("."))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        let kind = match entry.file_type() {
            Err(error) if is_absent(&error) => continue,
            kind => kind?,
        };
        if kind.is_dir() {
            listing.folders.push(path);
        } else if kind.is_file() {
            // One that cannot be read is taken for another project's.
            match starts_with_mark(&path, own_marks) {
                Ok(true) => listing.has_own = true,
                Ok(false) | Err(_) => listing.foreign.push(path),
            }
        }
    }
    Ok(listing)
}

/// Whether the start of a file's first line has one of the marks.
fn starts_with_mark(file: &Path, marks: &[String]) -> io::Result<bool> {
    // Another run could have put a link or a FIFO there just now.
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits().cast_signed()).open(file)?;
    let mut head = Vec::with_capacity(HEAD as usize);
    file.take(HEAD).read_to_end(&mut head)?;
    let line = head.lines().next().unwrap_or_default();
    Ok(marks.iter().any(|mark| line.contains_str(mark)))
}

/// If that cannot be told, its files are protected one by one instead.
fn is_settled(folder: &Path) -> bool {
    let changed = folder.metadata().and_then(|found| found.modified());
    changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED_AFTER))
}
