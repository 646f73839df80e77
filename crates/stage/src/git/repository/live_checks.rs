//! Checks that the live repository is fit to be adopted into: it can be read, and git is not writing to it.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use hardpan_git::{config, unsupported_setting};
use hardpan_host::LARGE_FILE;

use super::Repository;
use super::checkout_conflicts::BRANCH_NOTES;
use crate::files::Tree;
use crate::git::layout::{PACKED_REFS, Role, TABLE_LIST, git_folder_of};
use crate::git::lock::wait_for_lock;
use crate::obstacle::GIT_AT_WORK;

impl Repository<'_> {
    /// Checks that all live files which an adoption merges with or goes by can be read. What cannot be
    /// read must not count as empty, and be merged over.
    pub(super) fn check_readable(&self) -> Result<(), String> {
        if let Err(error) = self.try_live_refs() {
            return Err(unreadable(error));
        }

        let settings = config::read(&self.common_folder.join("config"));
        if let Some(setting) = unsupported_setting(&settings.map_err(|error| unreadable(&error))?) {
            return Err(format!(
                "it has `{setting}`, and hardpan cannot keep such a repository sound"
            ));
        }

        // `git refs migrate` does this. A record that is made up or damaged does not tell the format.
        let knows_format = self.review.stage.manifest.repositories.contains(self.common_folder)
            && self.record.damage.is_none();
        if knows_format && self.record.is_reftable != self.format.is_reftable {
            return Err("the live repository has changed the format of its refs".to_owned());
        }

        for path in self.live_files_needed() {
            if !self.review.live.has_folder(&path) {
                self.review
                    .live
                    .read_whole(&path, LARGE_FILE)
                    .map_err(|error| unreadable(&error))?;
            }
        }
        Ok(())
    }

    /// The live files, apart from refs, whose content an adoption depends on.
    fn live_files_needed(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for file in self.files_with(Role::Index).chain(self.files_with(Role::Reflog)) {
            if !file.entry.is_staged_folder() && !file.entry.was_folder() {
                paths.push(file.path.to_owned());
            }
        }
        paths.push(self.common_folder.join("shallow"));
        for git_folder in self.live_refs().git_folders() {
            paths.extend(BRANCH_NOTES.iter().map(|note| git_folder.join(note.file)));
        }
        paths
    }

    /// Checks that git is not in the middle of changing the refs or an index. It holds `FILE.lock` while
    /// it writes `FILE`, and then renames that over whatever an adoption has put there.
    ///
    /// It waits for each lock for up to `lock_wait`.
    pub(super) fn check_unlocked(&self, lock_wait: Duration) -> Result<(), String> {
        let common_folder = self.common_folder;
        let mut paths = vec![common_folder.join(PACKED_REFS), common_folder.join(TABLE_LIST)];
        for (path, _) in self.ref_changes() {
            paths.push(git_folder_of(common_folder, path).join(TABLE_LIST));
        }
        paths.extend(self.ref_changes().map(|(path, _)| path.to_owned()));
        paths.extend(self.files_with(Role::Index).map(|index| index.path.to_owned()));

        // The review's tree remembers what it has found.
        let live = Tree::live().map_err(|error| unreadable(&error))?;
        for path in paths {
            let lock = path.with_added_extension("lock");
            if !wait_for_lock(&live, &lock, lock_wait).map_err(|error| unreadable(&error))? {
                return Err(format!(
                    "{GIT_AT_WORK}; adopt again when it is done, or if it has died, remove {}",
                    lock.display()
                ));
            }
        }
        Ok(())
    }
}

fn unreadable(error: &dyn Display) -> String {
    format!("the live repository cannot be read: {error}")
}
