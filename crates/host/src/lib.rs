//! What hardpan knows of this machine. Every lookup tells "absent" from "could not look".

mod files;

pub use files::{
    LARGE_FILE, SMALL_FILE, Unreadable, first_entries, if_present, is_absent, read_if_present,
    read_small,
};
