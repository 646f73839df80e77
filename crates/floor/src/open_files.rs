//! Lets a caller that serves many sandboxes have many descriptors, without passing that limit on to them.
//!
//! Programs that use `select` break above the usual soft limit of 1,024.

use std::io;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static FIRST_LIMIT: OnceLock<Option<u64>> = OnceLock::new();

/// Raises this process's soft limit on open files to its hard limit. Its sandboxes keep the earlier one.
pub fn raise_open_file_limit() -> io::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    FIRST_LIMIT.get_or_init(|| limit.current);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?)
}

/// The soft limit that this process had at first, if it has been raised.
pub(crate) fn limit_for_sandboxes() -> Option<u64> {
    FIRST_LIMIT.get().copied().flatten()
}

pub(crate) fn set_soft_limit(most: u64) -> io::Result<()> {
    let limit = Rlimit { current: Some(most), ..getrlimit(Resource::Nofile) };
    Ok(setrlimit(Resource::Nofile, limit)?)
}
