//! A change to one path, as it is put to the judge. It may come from a stage, a commit or a survey.

use std::fs::Metadata;
use std::path::Path;

/// The type of what is at a path, as far as sources tell types apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symlink, or a special file.
    Other,
}

impl FileKind {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        if metadata.is_file() {
            Self::File
        } else if metadata.is_dir() {
            Self::Folder
        } else {
            Self::Other
        }
    }
}

/// A change to one path. Content is only read if a judgement depends on it.
pub struct PathChange<'a> {
    /// The absolute path.
    pub path: &'a Path,
    /// What was there before, or `None` if the path is new.
    pub before: Option<FileKind>,
    /// What is there afterwards, or `None` if the path is removed.
    pub after: Option<FileKind>,
    /// Whether the path's mode changes.
    pub is_mode_changed: bool,
    /// Says whether something is at any given path, once this change and those with it are made.
    pub exists_after: &'a dyn Fn(&Path) -> bool,
    /// Reads the file as it is afterwards. It gives `None` for a file that is large or unreadable.
    pub new_content: &'a dyn Fn() -> Option<Vec<u8>>,
    /// Reads the file as it was before. It gives `None` for a file that is large or unreadable.
    pub old_content: &'a dyn Fn() -> Option<Vec<u8>>,
}

/// A file's content on both sides of a change. On a side where it is missing, it is empty.
pub(crate) struct Contents {
    pub(crate) old: Vec<u8>,
    pub(crate) new: Vec<u8>,
}

impl PathChange<'_> {
    pub(crate) fn is_removal(&self) -> bool {
        self.after.is_none()
    }

    /// Whether the path is of this kind before or after the change.
    pub(crate) fn involves(&self, kind: FileKind) -> bool {
        self.before == Some(kind) || self.after == Some(kind)
    }

    /// Whether the path is of no other kind than this, before or after the change.
    pub(crate) fn involves_only(&self, kind: FileKind) -> bool {
        self.before.is_none_or(|before| before == kind)
            && self.after.is_none_or(|after| after == kind)
    }

    /// The kind of what is at the path, or `None` if that changes from one kind to another.
    pub(crate) fn kind(&self) -> Option<FileKind> {
        match (self.before, self.after) {
            (Some(before), Some(after)) if before != after => None,
            (before, after) => before.or(after),
        }
    }

    /// The content before and after, if the path is a file, both can be read, and nothing else changes.
    pub(crate) fn contents(&self) -> Option<Contents> {
        if self.is_mode_changed || !self.involves_only(FileKind::File) {
            return None;
        }
        let old = if self.before.is_some() { (self.old_content)()? } else { Vec::new() };
        let new = if self.after.is_some() { (self.new_content)()? } else { Vec::new() };
        Some(Contents { old, new })
    }
}
