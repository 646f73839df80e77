//! Looking through live folders for samples.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

/// Shows `visit` what can be read below `tops`, and enters the folders for which it returns true.
pub(crate) fn walk(tops: &[PathBuf], mut visit: impl FnMut(&Path, &Metadata) -> bool) {
    for top in tops {
        let mut entries = hardpan_host::walk(top);
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            if !entry.metadata().is_ok_and(|stat| visit(entry.path(), &stat)) {
                entries.skip_contents(&entry);
            }
        }
    }
}
