//! Matching paths against sources' patterns, as a file system that ignores case would.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) use hardpan_host::glob::{fold, folded_names as names_of};
use hardpan_host::glob::{matches, starts_with};

/// A path's names, folded.
pub(super) type Names = Vec<Vec<u8>>;

/// A path's last name, as it is spelled.
pub(super) fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

/// How a path lies to a pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fit {
    /// It is what the pattern names, or is in that.
    Within,
    /// It is a folder on the way there.
    Above,
}

pub(super) fn fit(names: &[Vec<u8>], globs: &[Vec<u8>]) -> Option<Fit> {
    for (glob, name) in globs.iter().zip(names) {
        if glob == b"**" {
            // Any folder from here on may be on the way.
            let names = Vec::from_iter(names.iter().map(Vec::as_slice));
            let globs = Vec::from_iter(globs.iter().map(Vec::as_slice));
            return Some(if starts_with(&names, &globs) { Fit::Within } else { Fit::Above });
        }
        if !name_fits(glob, name) {
            return None;
        }
    }
    Some(if names.len() < globs.len() { Fit::Above } else { Fit::Within })
}

/// Most names fail on their first or last byte, which spares the matcher.
pub(super) fn name_fits(glob: &[u8], name: &[u8]) -> bool {
    let agree = |wanted: Option<&u8>, found| {
        wanted == found || wanted.is_some_and(|byte| b"*?[]".contains(byte))
    };
    agree(glob.first(), name.first()) && agree(glob.last(), name.last()) && matches(glob, name)
}
