//! Listens to the folders of both sides with inotify.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_host::path_of;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Cause;
use crate::files::Tree;
use crate::path_map::PathMap;

/// The events of a write. One that is still going on is heard when its file is closed.
const WRITES: WatchFlags = WatchFlags::CLOSE_WRITE.union(WatchFlags::ATTRIB);
const NAMES: WatchFlags = WatchFlags::CREATE.union(WatchFlags::DELETE).union(WatchFlags::MOVE);

/// Only renames on other processors can come between the halves of one. A move out of sight has no second.
const MOST_OPEN_RENAMES: usize = 64;

/// Whose folder is watched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Live,
    /// The stage's tree.
    Tree,
    /// The run's overlay. Before Linux 6.5, its upper layer hears only of names, and not of writes.
    Overlay,
}

/// Something that has happened.
pub(super) enum Event {
    Live(PathBuf, Cause),
    /// A live path has been renamed to another. Each has an event of its own too.
    Renamed(PathBuf, PathBuf),
    Staged(PathBuf),
    /// The kernel has dropped events.
    Overflow,
}

/// The watched folders. Without an instance, nothing is heard.
#[derive(Default)]
pub(super) struct Watches {
    instance: Option<OwnedFd>,
    /// Whether the flow is to hear of every change, and the kernel's limits have kept it from that.
    has_gaps: bool,
    folders: HashMap<i32, (Side, PathBuf)>,
    /// The watches that each path has, or once had.
    by_path: PathMap<Vec<i32>>,
    /// The first halves of the latest live renames, each with the number that its second half has too.
    moved_away: VecDeque<(u32, PathBuf)>,
}

impl Watches {
    pub(super) fn open(&mut self) {
        // A user has only so many instances. The flow then goes by scans.
        self.instance = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        self.has_gaps = self.instance.is_none();
    }

    pub(super) fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    pub(super) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.instance.as_ref().map(AsFd::as_fd)
    }

    /// Gives up the instance, for the caller to close. That takes the kernel some milliseconds.
    pub(super) fn into_instance(self) -> Option<OwnedFd> {
        self.instance
    }

    /// Watches the `folder` of `tree`. One that is gone or cannot be read has nothing to be heard.
    pub(super) fn add(&mut self, side: Side, tree: &Tree, folder: &Path) {
        let Some(instance) = self.instance.as_ref().filter(|_| !self.has_gaps) else { return };
        let Ok(handle) = tree.open_folder(folder) else { return };
        let events = if side == Side::Overlay { WRITES } else { WRITES | NAMES };
        let flags = events | WatchFlags::EXCL_UNLINK;
        let Ok(watch) = inotify::add_watch(instance, path_of(&handle), flags) else {
            self.has_gaps = true;
            return;
        };

        // A folder that has been moved keeps its watch, which now gets the new path.
        self.folders.insert(watch, (side, folder.to_owned()));
        let mut watches = self.by_path.remove(folder).unwrap_or_default();
        watches.retain(|other| *other != watch && self.folders.contains_key(other));
        watches.push(watch);
        self.by_path.insert(folder, watches);
    }

    /// Stops watching one side's folders at and in `top`.
    pub(super) fn remove(&mut self, side: Side, top: &Path) {
        let Some(instance) = &self.instance else { return };
        for (path, watches) in self.by_path.within(top) {
            for watch in watches {
                if self.folders.get(watch).is_some_and(|(its, at)| *its == side && at == path) {
                    self.folders.remove(watch);
                    // The kernel has removed the watch of a folder that is gone.
                    let _ = inotify::remove_watch(instance, *watch);
                }
            }
        }
    }

    /// Reads all that has happened, without waiting.
    pub(super) fn read(&mut self) -> io::Result<Vec<Event>> {
        let mut events = Vec::new();
        let Some(instance) = &self.instance else { return Ok(events) };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(instance, &mut buffer);
        // Under a flood of events, the flow must still get its turn.
        while events.len() < 1 << 16 || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => break,
                Err(errno) => return Err(errno.into()),
            };
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                events.push(Event::Overflow);
            } else if flags.contains(ReadFlags::IGNORED) {
                if let Some((_, folder)) = self.folders.remove(&event.wd())
                    && let Some(watches) = self.by_path.get(&folder)
                    && !watches.iter().any(|watch| self.folders.contains_key(watch))
                {
                    self.by_path.remove(&folder);
                }
            } else if let Some((side, folder)) = self.folders.get(&event.wd())
                && let Some(name) = event.file_name()
            {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                if *side == Side::Live && flags.contains(ReadFlags::MOVED_FROM) {
                    self.moved_away.truncate(MOST_OPEN_RENAMES);
                    self.moved_away.push_front((event.cookie(), path.clone()));
                } else if *side == Side::Live && flags.contains(ReadFlags::MOVED_TO) {
                    let first =
                        self.moved_away.iter().find(|(cookie, _)| *cookie == event.cookie());
                    events
                        .extend(first.map(|(_, from)| Event::Renamed(from.clone(), path.clone())));
                }
                events.push(match side {
                    Side::Live => Event::Live(path, cause_of(flags)),
                    Side::Tree | Side::Overlay => Event::Staged(path),
                });
            }
        }
        Ok(events)
    }
}

fn cause_of(flags: ReadFlags) -> Cause {
    if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
        Cause::Created
    } else if flags.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) {
        Cause::Removed
    } else {
        Cause::Changed
    }
}
