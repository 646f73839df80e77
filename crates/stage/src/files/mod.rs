//! Files that a run may have made. They are reached through handles, no link is followed, and no
//! special file is opened.

mod compare;
mod copy;
mod digest;
mod remove;
pub(crate) mod sqlite;
mod stat;
mod tree;
mod unsynced;

pub(crate) use compare::{could_be_same, is_same};
pub(crate) use copy::{Copier, Linking, rebased};
pub use digest::hex;
pub(crate) use digest::{Digest, as_index};
pub use remove::remove_all;
pub use stat::{FileStat, Kind};
pub(crate) use tree::{Tree, is_too_deep};
pub(crate) use unsynced::Unsynced;
