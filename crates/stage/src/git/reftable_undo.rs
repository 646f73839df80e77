//! Undoes an adoption in a reftable repository whose stack has changed since.
//!
//! All refs share one list of tables, which any fetch rewrites. So the old list cannot simply be put
//! back. A further table sets the adopted refs to what they were.
//!
//! These types are stored in the adoption's journal, so the names of their fields are part of its format.

use std::path::{Path, PathBuf};

use hardpan_git::{Objects, reflog};
use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};

use super::layout::{Role, STASH, TABLE_LIST, git_folder_of, owner_of_table, role};
use super::record::ReflogChange;
use super::ref_edits::{RefEdits, files_to_append};
use super::ref_files::Format;
use super::refs::Refs;
use crate::error::{At, Error, Result};
use crate::files::Tree;
use crate::path_map::PathMap;

/// What it takes to undo an adoption's changes to one repository's reftables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ReftableUndo {
    /// The refs that the adoption changed, by their paths.
    refs: PathMap<AdoptedRef>,
    /// The inverse of each change that the adoption made to a reflog.
    #[serde(rename = "logs")]
    reflogs: PathMap<ReflogChange>,
}

/// A ref's value before and after the adoption. `None` means that there was no such ref.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AdoptedRef {
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl ReftableUndo {
    /// Records how to undo `edits`, which are about to be made to the `live` refs.
    pub(super) fn new(edits: &RefEdits, common_folder: &Path, live: &Refs) -> Self {
        let mut undo = Self::default();
        for (path, after) in edits.refs.iter() {
            let before = live.get(path).cloned();
            undo.refs.insert(path, AdoptedRef { before, after: after.clone() });
        }
        for (path, change) in edits.reflogs.iter() {
            let before = live.reflog(path);
            let after = change.applied_to(&before);
            let mut inverse = ReflogChange::between(&after, &before);
            // Lines can only be added at the end, where those that have expired do not belong. A
            // dropped stash is worth having back in any place.
            if path != common_folder.join(STASH) {
                inverse.added.clear();
            }
            undo.reflogs.insert(path, inverse);
        }
        undo
    }

    /// The path and content of each file that takes the adoption back, in the order to write them.
    /// `is_restored` says whether the rest of the undo puts a path back.
    pub(crate) fn files(
        &self,
        live: &Tree,
        common_folder: &Path,
        is_restored: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let format = Format::read_live(common_folder).at("read the config of", common_folder)?;
        let refs =
            Refs::read_live(live, common_folder, format).at("read the refs of", common_folder)?;

        let mut edits = RefEdits::default();
        for (path, adopted) in self.refs.iter() {
            if refs.get(path) == adopted.after.as_ref() {
                edits.refs.insert(path, adopted.before.clone());
            } else if role(common_folder, path) != Role::LastCommand {
                return Err(Error::Edited(path.to_owned()));
            }
        }
        for git_folder in refs.git_folders() {
            if self.has_head_moved(&refs, &git_folder, is_restored) {
                return Err(Error::Edited(git_folder.join("HEAD")));
            }
        }
        edits.set_reflogs(common_folder, &self.reflogs, &refs);

        let live_objects = Objects::new(format.hash, &common_folder.join("objects"), |_| None);
        let mut files = Vec::new();
        for (git_folder, table) in edits.to_tables(common_folder, &refs, &live_objects) {
            // A working tree that the adoption made or deleted goes or comes with its whole stack.
            if git_folder != common_folder && is_restored(&git_folder) {
                continue;
            }
            let list_path = git_folder.join(TABLE_LIST);
            let list = live.read_whole(&list_path, LARGE_FILE).at("read", &list_path)?;
            let list = list.unwrap_or_default();
            files.extend(files_to_append(&git_folder, &list, &table, format.hash));
        }
        Ok(files)
    }

    /// Whether a working tree has moved on from where the adoption left it, or has checked out one of
    /// the adopted branches. An undo would then leave it with the files of another commit.
    fn has_head_moved(
        &self,
        refs: &Refs,
        git_folder: &Path,
        is_restored: &dyn Fn(&Path) -> bool,
    ) -> bool {
        let head = git_folder.join("HEAD");
        // The lines that the undo removes are those that the adoption added.
        if let Some(inverse) = self.reflogs.get(&head)
            && let Some(last_adopted) = inverse.removed.last()
        {
            let newest = refs.reflog(&head).pop().unwrap_or_default();
            return reflog::identity(&newest) != reflog::identity(&last_adopted.0);
        }

        let is_on_adopted_branch =
            refs.head_branch(git_folder).is_some_and(|branch| self.refs.contains(&branch));
        is_on_adopted_branch
            && !self.refs.contains(&head)
            && !is_restored(&git_folder.join("index"))
    }

    /// Whether `path` is a reftable, or a list of them, of the repository at `common_folder`.
    pub(crate) fn is_table(common_folder: &Path, path: &Path) -> bool {
        path.starts_with(common_folder)
            && owner_of_table(path) == Some(git_folder_of(common_folder, path))
    }
}
