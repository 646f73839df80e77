//! Remembers where the symlinks in a large folder on `PATH` lead. `/usr/bin` alone has hundreds.
//!
//! The record only ever says that none of them comes near the roots, and is used only while every folder
//! on their way is unchanged. Making, removing or renaming a symlink moves its folder's ctime, which
//! nothing can set back. The record is in hardpan's state folder, which no run can reach.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hardpan_host::{Host, Resolved};

/// The folder of the records, in the state folder.
const RECORDS: &str = "program-links";
/// Fewer symlinks are followed in less time than a record is checked.
const FEWEST_LINKS: usize = 24;
/// A folder that has changed within this time could change again and keep its ctime, on a file system
/// with coarse times.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);

/// The record for one folder of programs. It is a checksum, and then two lists of paths that each end in
/// a NUL: the folders on the way, an empty path, and the paths that the symlinks lead to or through.
pub(super) struct ProgramLinks<'a> {
    folder: &'a Path,
    file: PathBuf,
    /// Nothing that is to be recorded was looked at before this.
    began: SystemTime,
}

impl<'a> ProgramLinks<'a> {
    /// Call this before `folder` is listed.
    pub(super) fn of(folder: &'a Path, host: &Host) -> Self {
        let mut hasher = DefaultHasher::new();
        folder.hash(&mut hasher);
        let file = host.state_folder().join(RECORDS).join(format!("{:016x}", hasher.finish()));
        Self { folder, file, began: SystemTime::now() }
    }

    /// Whether the record still holds, and has no path that `is_relevant`.
    pub(super) fn are_known_to_miss(&self, is_relevant: impl Fn(&Path) -> bool) -> bool {
        // Without a record that can be read, the symlinks are followed.
        let Ok(record) = fs::read(&self.file) else { return false };
        let Some((stored, lists)) = record.split_first_chunk() else { return false };
        let mut paths =
            lists.split(|&byte| byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
        let folders = paths.by_ref().take_while(|path| !path.as_os_str().is_empty());
        let stamps: Vec<_> = folders.map(Stamp::of).collect();

        *stored == self.checksum(lists, &stamps)
            && !paths.any(|path| !path.as_os_str().is_empty() && is_relevant(path))
    }

    /// Records where each symlink in the folder has been found to lead.
    pub(super) fn record(&self, links: &[Resolved]) {
        if links.len() < FEWEST_LINKS || !links.iter().all(|link| link.is_certain) {
            return;
        }
        let mut folders = BTreeSet::new();
        let mut reached = BTreeSet::new();
        for resolved in links {
            reached.insert(resolved.path.as_os_str());
            for (link, target) in &resolved.links {
                reached.insert(link.as_os_str());
                // A name is looked up in each of these, as they are written.
                for path in [link.clone(), link.with_file_name("").join(target)] {
                    folders.extend(
                        path.ancestors().skip(1).map(|folder| folder.as_os_str().to_owned()),
                    );
                }
            }
        }
        let stamps: Vec<_> = folders.iter().map(|folder| Stamp::of(Path::new(folder))).collect();
        if stamps.iter().flatten().any(|stamp| stamp.changed + TIME_TO_SETTLE > self.began) {
            return;
        }

        let mut lists = Vec::new();
        for path in folders.iter().map(AsRef::as_ref).chain([OsStr::new("")]).chain(reached) {
            lists.extend(path.as_bytes());
            lists.push(0);
        }
        // Without the record, the next command follows the symlinks again. One that is cut short fails its
        // checksum. The state folder itself is made only by a command that has something to keep.
        let _ = fs::create_dir(self.file.with_file_name(""));
        let _ = fs::write(&self.file, [&self.checksum(&lists, &stamps)[..], &lists].concat());
    }

    /// No run chooses what is hashed, so 64 bits are enough. Another build may hash differently, and then
    /// writes a record of its own.
    fn checksum(&self, lists: &[u8], stamps: &[Option<Stamp>]) -> [u8; 8] {
        let mut hasher = DefaultHasher::new();
        (self.folder, lists, stamps).hash(&mut hasher);
        hasher.finish().to_le_bytes()
    }
}

/// What tells a folder from another, and from itself with other entries or another mode.
#[derive(Hash)]
struct Stamp {
    device: u64,
    inode: u64,
    changed: SystemTime,
}

impl Stamp {
    /// Returns `None` if `folder` cannot be reached. That changes only with a folder above it.
    fn of(folder: &Path) -> Option<Self> {
        let found = folder.metadata().ok()?;
        let since_1970 = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
        Some(Self { device: found.dev(), inode: found.ino(), changed: UNIX_EPOCH + since_1970 })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use hardpan_host::Resolver;

    use super::*;

    #[test]
    fn a_record_holds_only_while_no_symlink_on_the_way_has_changed() {
        let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
        let top = scratch.path();
        let host = Host::new(top, [("HOME".into(), top.join("home").into())]).unwrap();
        for folder in ["home/.local/state/hardpan", "bin", "choices", "opt/left"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        let bin = top.join("bin");
        symlink("../opt/left/../tool", top.join("choices/tool")).unwrap();
        let programs: Vec<_> = (0..FEWEST_LINKS).map(|name| bin.join(name.to_string())).collect();
        for program in &programs {
            symlink("../choices/tool", program).unwrap();
        }

        let record = |began: SystemTime| {
            let links: Vec<_> =
                programs.iter().map(|path| Resolver::default().resolve(path)).collect();
            ProgramLinks { began, ..ProgramLinks::of(&bin, &host) }.record(&links);
        };
        let misses = |root: &str| {
            ProgramLinks::of(&bin, &host).are_known_to_miss(|path| path.starts_with(top.join(root)))
        };
        record(SystemTime::now());
        assert!(!misses("project"), "the folders have only just changed");

        for changed in ["bin/new", "choices/new", "opt/new"] {
            // File times move in steps.
            std::thread::sleep(Duration::from_millis(12));
            record(SystemTime::now() + 2 * TIME_TO_SETTLE);
            assert!(misses("project") && !misses("opt") && !misses("choices"));
            symlink("../project/tool", top.join(changed)).unwrap();
            assert!(!misses("project"), "{changed}");
        }
    }
}
