//! What hardpan knows of this machine: the caller's home and variables, where symlinks lead, what
//! globs match, and what folders hold.
//!
//! Every lookup here tells "absent" from "could not look". hardpan fails closed, so what it could
//! not read must never count as missing or empty.

mod files;
pub mod glob;
mod host;
pub mod lookups;
mod symlinks;
pub mod table;
mod walk;
mod well_known;
mod written;

pub use files::{
    LARGE_FILE, SMALL_FILE, Unreadable, first_entries, if_present, is_absent, path_of,
    read_if_present, read_small, read_start, remove_if_present,
};
pub use host::{ENVELOPE_FILE, Host, HostError};
pub use symlinks::{LONGEST_PATH, Resolved, Resolver, encloses, normalized};
pub use walk::{Entry, Walk, list, walk};
pub use well_known::{
    DEPENDENCY_FOLDERS, OTHER_CA_VARIABLES, USUAL_CA_VARIABLES, is_dependency, is_kernel_path,
};
pub use written::WrittenFolders;
