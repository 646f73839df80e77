//! Writes the change to one file in git's patch format.

mod binary;
mod header;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::Hash;

use crate::files::{FileStat, Kind};
use crate::text::{self, DiffStyle, Hunk, LARGEST_TEXT, is_text};

/// Larger files are named, and left out of the patch.
pub(crate) const LARGEST_SHOWN: u64 = 64 << 20;

/// One file's part of a patch.
#[derive(Debug)]
pub struct Patch {
    /// The lines from `diff --git` to before the content, in ASCII.
    pub header: Vec<String>,
    /// The `---` and `+++` lines that go before hunks.
    pub names: [String; 2],
    /// The changed lines, or `None` if a side is binary.
    pub hunks: Option<Vec<Hunk>>,
    /// What the format cannot say, such as an empty folder or a mode other than 644 and 755.
    pub note: Option<String>,
    /// Whether `git apply` takes it in the workspace. It refuses paths outside, and in `.git`.
    pub applies: bool,
    new_content: Vec<u8>,
}

/// A file as a commit or an index has it.
pub(crate) struct Blob {
    /// Its mode as git writes it, with the file type.
    pub(crate) mode: u32,
    /// Its content, unless that cannot be read.
    pub(crate) content: Option<Vec<u8>>,
}

/// The old or the new version of a path.
pub(crate) struct Side {
    /// The path, as the patch names it.
    pub(crate) name: Vec<u8>,
    pub(crate) stat: FileStat,
    /// A file's content or a symlink's target, unless that is too large or cannot be read.
    pub(crate) content: Option<Vec<u8>>,
}

impl Side {
    fn of_blob(name: &[u8], blob: Blob) -> Self {
        const TYPE_BITS: u32 = 0o170_000;
        const SYMLINK: u32 = 0o120_000;
        let kind = if blob.mode & TYPE_BITS == SYMLINK { Kind::Link } else { Kind::File };
        let mut stat = FileStat::with_mode(kind, blob.mode & 0o777);
        stat.size = blob.content.as_ref().map_or(0, |content| content.len() as u64);

        let content = if stat.size <= LARGEST_SHOWN { blob.content } else { None };
        Self { name: name.to_vec(), stat, content }
    }

    /// Returns the mode as git records it. Of a file's permissions, that has only the owner's execute bit.
    fn git_mode(&self) -> &'static str {
        if self.stat.kind == Kind::Link {
            "120000"
        } else if self.stat.mode & 0o100 != 0 {
            "100755"
        } else {
            "100644"
        }
    }

    /// Whether it is something that git can record.
    fn is_file_or_link(&self) -> bool {
        matches!(self.stat.kind, Kind::File | Kind::Link)
    }

    /// Whether `git apply` would write to its path.
    fn has_applicable_name(&self) -> bool {
        let path = Path::new(OsStr::from_bytes(&self.name));
        path.is_relative() && !path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
    }
}

/// The two versions that a patch is between, of which at least one exists.
#[derive(Clone, Copy)]
struct Sides<'a> {
    old: Option<&'a Side>,
    new: Option<&'a Side>,
}

impl<'a> Sides<'a> {
    fn existing(self) -> impl Iterator<Item = &'a Side> {
        [self.old, self.new].into_iter().flatten()
    }

    /// Returns the old side, or for an addition the new one.
    fn first(self) -> &'a Side {
        self.old.or(self.new).expect("a patch has a side")
    }

    /// Returns the new side, or for a deletion the old one.
    fn last(self) -> &'a Side {
        self.new.or(self.old).expect("a patch has a side")
    }

    fn old_content(self) -> Option<&'a [u8]> {
        self.old?.content.as_deref()
    }

    fn new_content(self) -> Option<&'a [u8]> {
        self.new?.content.as_deref()
    }

    fn has_all_content(self) -> bool {
        self.existing().all(|side| side.content.is_some())
    }

    /// Whether both sides exist, with the same name and the same mode as far as git records it.
    fn has_same_name_and_mode(self) -> bool {
        let (Some(old), Some(new)) = (self.old, self.new) else { return false };
        old.name == new.name && old.git_mode() == new.git_mode()
    }
}

impl Patch {
    /// Makes the patch between two versions of a path, of which at least one exists.
    pub(crate) fn new(
        old: Option<&Side>,
        new: Option<&Side>,
        hash: Hash,
        style: DiffStyle,
    ) -> Self {
        let sides = Sides { old, new };

        // `git apply` refuses a patch that changes nothing.
        let hunks = hunks(sides, style);
        let has_other_lines = hunks.as_ref().is_none_or(|hunks| !hunks.is_empty());
        let changes_anything = (sides.old_content() != sides.new_content() && has_other_lines)
            || !sides.has_same_name_and_mode();
        let applies = sides.has_all_content()
            && changes_anything
            && sides.existing().all(Side::has_applicable_name);
        Self {
            header: header::header(sides, hash),
            names: header::names(sides),
            hunks,
            note: note(sides),
            applies,
            new_content: sides.new_content().unwrap_or_default().to_vec(),
        }
    }

    /// Makes the patch between two blobs of the file `name`, of which at least one exists. It is only
    /// to be read, and not applied.
    pub(crate) fn of_blobs(
        name: &[u8],
        old: Option<Blob>,
        new: Option<Blob>,
        hash: Hash,
        style: DiffStyle,
    ) -> Self {
        let old = old.map(|blob| Side::of_blob(name, blob));
        let new = new.map(|blob| Side::of_blob(name, blob));
        let patch = Self::new(old.as_ref(), new.as_ref(), hash, style);
        Self { applies: false, new_content: Vec::new(), ..patch }
    }

    /// Counts the lines that the patch adds, and those that it removes. Returns `None` if it is binary.
    pub fn counts(&self) -> Option<(usize, usize)> {
        let hunks = self.hunks.as_ref()?;
        let mut added = 0;
        let mut removed = 0;
        for (sign, _) in hunks.iter().flat_map(Hunk::each_line) {
            added += usize::from(sign == '+');
            removed += usize::from(sign == '-');
        }
        Some((added, removed))
    }

    /// Writes the new content as git's binary patch, which can take the place of the names and hunks.
    pub fn as_binary(&self) -> String {
        binary::literal(&self.new_content)
    }
}

fn hunks(sides: Sides, style: DiffStyle) -> Option<Vec<Hunk>> {
    // The note says why there is nothing to show.
    if !sides.has_all_content() {
        return Some(Vec::new());
    }
    let old = sides.old_content().unwrap_or_default();
    let new = sides.new_content().unwrap_or_default();
    let is_small_text = |content: &[u8]| is_text(content) && content.len() as u64 <= LARGEST_TEXT;
    if !is_small_text(old) || !is_small_text(new) {
        return None;
    }
    Some(text::hunks(old, new, style))
}

/// Says what git's format cannot.
fn note(sides: Sides) -> Option<String> {
    if let Some(unread) =
        sides.existing().find(|side| side.is_file_or_link() && side.content.is_none())
    {
        if unread.stat.size > LARGEST_SHOWN {
            return Some(format!("{} bytes, too large to show", unread.stat.size));
        }
        return Some("one version cannot be read".to_owned());
    }

    let noun = |side: &Side| if side.stat.is_folder() { "folder" } else { "FIFO" };
    match (sides.old, sides.new) {
        (None, Some(new)) if !new.is_file_or_link() => Some(format!("new {}", noun(new))),
        (Some(old), None) if !old.is_file_or_link() => Some(format!("deleted {}", noun(old))),
        (Some(old), Some(new)) if has_unshown_mode_change(old, new) => {
            Some(format!("mode {:o} -> {:o}", old.stat.mode, new.stat.mode))
        }
        _ => None,
    }
}

/// Whether the modes differ in a way that the header's `old mode` and `new mode` lines do not show.
fn has_unshown_mode_change(old: &Side, new: &Side) -> bool {
    let changed_bits = old.stat.mode ^ new.stat.mode;
    let has_mode_lines = new.is_file_or_link() && old.git_mode() != new.git_mode();
    let shown_bits = if has_mode_lines { 0o111 } else { 0 };
    changed_bits & !shown_bits != 0
}
