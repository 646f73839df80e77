//! Notes what a piece of work has looked at, so that its result can be used again while that is unchanged.
//!
//! The resolver and the functions that read files note their paths themselves. Any other look at a
//! path goes through [`noted`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What the work has asked about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Whether it exists, of what kind it is, and where it leads if it is a symlink.
    Name,
    /// The same, and of a file also its mode and content.
    Itself,
    /// The symlinks and folders that are directly in it.
    LinksAndFolders,
    /// The names directly in it that some tool takes its settings from.
    Settings,
    /// Any name that is directly in it.
    Names,
}

impl Interest {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Name, wider) | (wider, Self::Name) => wider,
            (Self::Itself, wider) | (wider, Self::Itself) => wider,
            _ if self == other => self,
            _ => Self::Names,
        }
    }
}

thread_local! {
    /// The paths so far, each with the widest interest in it, if this thread is taking notes.
    static NOTES: RefCell<Option<BTreeMap<OsString, Interest>>> = const { RefCell::new(None) };
}

/// Notes that the caller is about to look at `path`, and returns that.
pub fn noted(path: &Path) -> &Path {
    note(path, Interest::Itself);
    path
}

/// Notes an `interest` in the absolute `path`, which may lead through symlinks.
pub fn note(path: &Path, interest: Interest) {
    NOTES.with_borrow_mut(|notes| {
        if let Some(notes) = notes {
            let known = notes.entry(path.into()).or_insert(interest);
            *known = known.and(interest);
        }
    });
}

/// Does `work`, and returns its result with the paths that it has noted.
pub fn take_notes<T>(work: impl FnOnce() -> T) -> (T, Vec<(PathBuf, Interest)>) {
    NOTES.set(Some(BTreeMap::new()));
    let result = work();
    let notes = NOTES.take().unwrap_or_default();
    (result, notes.into_iter().map(|(path, interest)| (path.into(), interest)).collect())
}
