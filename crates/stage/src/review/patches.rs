//! A change as patches.

use std::os::unix::ffi::OsStrExt;

use hardpan_git::{Hash, config, hash_of};

use super::Review;
use super::changes::{Change, ChangeKind};
use crate::patch::{LARGEST, Patch, Side};

impl Review {
    /// A change as a patch against the version that the run started from, or else the live one.
    /// Changing a path's kind takes two parts. A repository or a folded tree has none.
    pub fn patches(&self, change: &Change) -> Vec<Patch> {
        let first = change.items[0];
        let last =
            if matches!(change.what, ChangeKind::Renamed { .. }) { change.items[1] } else { first };
        let side = |item: usize, stat, content| {
            let path = &self.items[item].path;
            let name = path.strip_prefix(&self.stage.project.workspace).unwrap_or(path);
            Side { name: name.as_os_str().as_bytes().to_vec(), stat, content }
        };
        if matches!(change.what, ChangeKind::Tree { .. } | ChangeKind::Repository { .. }) {
            return Vec::new();
        }
        let old = self
            .entry(first)
            .base
            .stat
            .map(|stat| side(first, stat, self.old_content(first, LARGEST)));
        let new = self
            .entry(last)
            .staged
            .map(|stat| side(last, stat, self.tree.read(&change.path, LARGEST).ok().flatten()));
        let hash = self.hash();
        match (old.as_ref(), new.as_ref()) {
            (Some(old), Some(new)) if old.stat.kind != new.stat.kind => {
                vec![Patch::new(Some(old), None, hash), Patch::new(None, Some(new), hash)]
            }
            (None, None) => Vec::new(),
            (old, new) => vec![Patch::new(old, new, hash)],
        }
    }

    fn hash(&self) -> Hash {
        let repository = self.stage.project.repository.as_ref();
        *self.hash.get_or_init(|| {
            hash_of(
                &repository
                    .and_then(|found| config::read(&found.common_folder.join("config")).ok())
                    .unwrap_or_default(),
            )
        })
    }
}
