//! Files that a run may have made. They are reached through handles, no link is followed, and no
//! special file is opened.

mod copy;
mod digest;
mod facts;
mod remove;
pub(crate) mod sqlite;
mod tree;
mod unsynced;

pub(crate) use copy::{Copier, Linking, rebased};
pub(crate) use digest::{Digest, as_index, hex};
pub use facts::{FileStat, Kind};
pub use remove::remove_all;
pub(crate) use tree::{Tree, is_too_deep};
pub(crate) use unsynced::Unsynced;
