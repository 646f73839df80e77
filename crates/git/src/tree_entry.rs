//! An entry of a tree or of the index, and the modes that git gives to one.

use crate::ObjectId;

/// What a tree or the index has at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreeEntry {
    /// The object that holds its content.
    pub id: ObjectId,
    /// Its kind and executable bit, as git writes them.
    pub mode: u32,
}

impl TreeEntry {
    /// The mode of a file that is not executable.
    pub const FILE: u32 = 0o100_644;
    /// The mode of an executable file.
    pub const EXECUTABLE: u32 = 0o100_755;
    /// The mode of a symlink. Its blob holds the target.
    pub const SYMLINK: u32 = 0o120_000;
    /// The mode of a folder.
    pub const TREE: u32 = 0o040_000;
    /// The mode of a submodule, which git also calls a gitlink.
    pub const SUBMODULE: u32 = 0o160_000;

    /// Whether it is a folder.
    pub fn is_tree(&self) -> bool {
        self.mode == Self::TREE
    }

    /// Whether it is a symlink.
    pub fn is_symlink(&self) -> bool {
        self.mode == Self::SYMLINK
    }

    /// Whether it names a commit of another repository, rather than an object of this one.
    pub fn is_submodule(&self) -> bool {
        self.mode == Self::SUBMODULE
    }
}
