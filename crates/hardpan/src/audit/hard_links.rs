//! Finding the hard links through which a run could change a restricted file or a tool's state.
//!
//! Only a live write goes through a link. A stage or a cache writes to a copy, and adoption replaces one
//! name.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Key, Origin};
use hardpan_host::walk;
use hardpan_view::{Access, Reach};

use super::checks::{self, Check};
use super::files::FileChecks;
use super::finding::Finding;
use super::state_paths::{RESERVE, StatePath};

/// A file that a run is not meant to change, and that has another name somewhere.
struct Protected<'a> {
    path: PathBuf,
    /// The kind of finding that a way to it is.
    check: &'static Check,
    /// The rule that protects it, or that lists it as a state path.
    origin: &'a Origin,
}

impl FileChecks<'_> {
    pub(super) fn hard_links(&self, state_paths: &[StatePath]) -> Vec<Finding> {
        let mut live_places = Vec::from_iter(self.view.paths_with(&Access::Write));
        live_places.extend(self.view.paths_with(&Access::History));
        if live_places.is_empty() {
            return Vec::new();
        }
        let protected = self.protected_files(state_paths);
        if protected.is_empty() {
            return Vec::new();
        }

        let mut findings = Vec::new();
        for (link, identity) in live_places.into_iter().flat_map(linked_files_in) {
            if let Some(file) = protected.get(&identity)
                && file.path != link
                && self.view.verdict(&self.workspace.host, &link).reach == Reach::Write
            {
                let message = format!(
                    "this is a hard link to {}, so a run's write to it changes that at once",
                    self.workspace.shorten(&file.path).display()
                );
                let fix = if file.check.name == checks::UNGUARDED_STATE.name {
                    RESERVE.to_owned()
                } else {
                    self.envelope_line(Key::DenyWrite, &link)
                };
                findings
                    .push(Finding::open(file.check, message, fix).at(&link).caused_by(file.origin));
            }
        }
        findings
    }

    fn protected_files<'a>(
        &'a self,
        state_paths: &'a [StatePath],
    ) -> HashMap<Identity, Protected<'a>> {
        let mut tops = Vec::new();
        for (path, place) in &self.view.places {
            let is_restricted =
                self.view.narrowing.patterns.iter().any(|pattern| pattern.origin == place.origin)
                    && matches!(
                        place.access,
                        Access::WriteProtected | Access::Hidden | Access::Read
                    );
            if is_restricted {
                tops.push((path, &checks::HARD_LINK, &place.origin));
            }
        }
        // A restricted path has no place where no grant could have written to it.
        for pattern in self.view.narrowing.patterns.iter().filter(|each| each.glob.is_literal()) {
            tops.push((&pattern.glob.start, &checks::HARD_LINK, &pattern.origin));
        }
        for state in state_paths.iter().filter(|state| state.refusal.is_none()) {
            tops.push((&state.resolved.path, &checks::UNGUARDED_STATE, &state.entry.origin));
        }

        let mut protected = HashMap::new();
        for (top, check, origin) in tops {
            for (path, identity) in linked_files_in(top) {
                protected.insert(identity, Protected { path, check, origin });
            }
        }
        protected
    }
}

/// A file's device and inode numbers.
type Identity = (u64, u64);

/// The files at and below `top` that have more than one name.
///
/// What cannot be read is passed over. In a writable place, such a folder is a finding of its own.
fn linked_files_in(top: &Path) -> Vec<(PathBuf, Identity)> {
    let below = walk(top).flatten().filter(|entry| entry.file_type().is_file());
    let paths = below.map(|entry| entry.path().to_owned()).chain([top.to_owned()]);

    let is_linked = |metadata: &Metadata| metadata.is_file() && metadata.nlink() > 1;
    let mut linked = Vec::new();
    for path in paths {
        if let Some(metadata) = path.symlink_metadata().ok().filter(is_linked) {
            linked.push((path, (metadata.dev(), metadata.ino())));
        }
    }
    linked
}
