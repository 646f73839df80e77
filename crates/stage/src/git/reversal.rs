//! Undoing an adoption in a reftable repository whose stack has changed since.
//!
//! All refs share one list of tables, which any fetch rewrites. So the old list cannot simply be put
//! back, and a further table sets the adopted refs to what they were.

use std::path::{Path, PathBuf};

use hardpan_git::{Objects, reflog};
use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};

use super::notes::LogChange;
use super::ref_files::{Format, STASH, TABLE_LIST};
use super::refs::{Refs, split};
use super::tables::{Edits, appended};
use crate::Error;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::path_map::PathMap;

/// What an adoption did to one repository's tables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ReftableUndo {
    refs: PathMap<Moved>,
    /// The changes that take its changes to the reflogs back.
    logs: PathMap<LogChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Moved {
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl ReftableUndo {
    /// Of `edits`, which are about to be made to the `live` refs.
    pub(super) fn of(edits: &Edits, folder: &Path, live: &Refs) -> Self {
        let mut reversal = Self::default();
        for (path, after) in edits.refs.iter() {
            let moved = Moved { before: live.get(path).cloned(), after: after.clone() };
            reversal.refs.insert(path, moved);
        }
        for (path, change) in edits.logs.iter() {
            let log = live.log(path);
            let mut back = LogChange::default();
            back.extend(&change.applied_to(&log), &log);
            // Lines can only be added at the end, where those that have expired do not belong.
            if path != folder.join(STASH) {
                back.added.clear();
            }
            reversal.logs.insert(path, back);
        }
        reversal
    }

    /// The files that take the adoption back from the git directory `folder`, in the order to write them.
    /// `is_restored` says whether the undo puts a path back too.
    pub(crate) fn files(
        &self,
        live: &Tree,
        folder: &Path,
        is_restored: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let format = Format::of_live(folder).at("read the config of", folder)?;
        let refs = Refs::live(live, folder, format).at("read the refs of", folder)?;
        let mut edits = Edits::default();
        for (path, moved) in self.refs.iter() {
            if refs.get(path) == moved.after.as_ref() {
                edits.refs.insert(path, moved.before.clone());
            } else if super::role(folder, path) != super::Role::Trace {
                return Err(Error::Edited(path.to_owned()));
            }
        }
        self.check_checkouts(&refs, is_restored)?;
        edits.add_logs(folder, &self.logs, &refs);
        let objects = Objects::new(format.hash, &folder.join("objects"), |_| None);
        let mut files = Vec::new();
        for (git_folder, table) in edits.tables(folder, &refs, &objects) {
            // A working tree that the adoption made or deleted goes or comes with its whole stack.
            if git_folder == folder || !is_restored(&git_folder) {
                let list = git_folder.join(TABLE_LIST);
                let content = live.read_whole(&list, LARGE_FILE).at("read", &list)?;
                files.extend(appended(&git_folder, &content.unwrap_or_default(), &table, format));
            }
        }
        Ok(files)
    }

    /// Checks that no working tree has moved on from what the adoption left it on, or to one of its branches.
    fn check_checkouts(&self, refs: &Refs, is_restored: &dyn Fn(&Path) -> bool) -> Result<()> {
        for git_folder in refs.git_folders() {
            let head = git_folder.join("HEAD");
            let has_moved = match self.logs.get(&head).and_then(|back| back.removed.last()) {
                Some(adopted) => {
                    let newest = refs.log(&head).pop().unwrap_or_default();
                    reflog::identity(&newest) != reflog::identity(&adopted.0)
                }
                None => {
                    let is_adopted = |branch: PathBuf| self.refs.contains(&branch);
                    refs.branch_of(&git_folder).is_some_and(is_adopted)
                        && !self.refs.contains(&head)
                        && !is_restored(&git_folder.join("index"))
                }
            };
            if has_moved {
                return Err(Error::Edited(head));
            }
        }
        Ok(())
    }

    /// Whether `path` is a table, or a list of them, of the git directory `folder`.
    pub(crate) fn is_table(folder: &Path, path: &Path) -> bool {
        path.starts_with(folder) && path.parent() == split(folder, path).0.join(TABLE_LIST).parent()
    }
}
