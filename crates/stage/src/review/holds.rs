//! Spreads a hold from a path to whatever else would make its change live.

use super::Review;
use crate::git::Repository;
use crate::mark::{CarriedPath, Judge, Level, Mark};

impl Review {
    /// Holds each file or symlink that takes the place of a folder with held paths, and so deletes those.
    pub(super) fn hold_replaced_folders(&mut self) {
        for item in 0..self.items.len() {
            let entry = self.entry(item);
            let replaces_folder = entry.was_folder() && entry.is_staged_non_folder();
            if replaces_folder && !self.items[item].is_withheld() {
                self.items[item].mark = self.mark_from_content(item);
            }
        }
    }

    /// Returns the mark that a replaced folder gets from the first withheld path in it.
    fn mark_from_content(&self, folder: usize) -> Option<Mark> {
        let inside = &self.items[self.items_within(self.path(folder))];
        let mark = inside.iter().find(|item| item.is_withheld())?.mark.as_ref()?;
        Some(Mark {
            level: mark.level,
            reason: format!("it replaces a folder, and of what was in that, {}", mark.reason),
            is_set_aside: mark.is_set_aside,
            whole: None,
        })
    }

    /// Holds each repository whose commits or index carry a held or discarded path, which the next
    /// `git checkout` would make live. One that cannot be checked for that is held too.
    pub(super) fn hold_repositories(&mut self, judge: Judge) {
        for folder in self.changed_repositories() {
            let (reason, carried) = match Repository::new(self, &folder).carried(judge) {
                Ok(carried) => {
                    let Some(reason) = self.describe_carried(&carried) else { continue };
                    (reason, carried)
                }
                Err(reason) => (reason.to_owned(), Vec::new()),
            };

            let mark = Mark { level: Level::Held, reason, is_set_aside: false, whole: None };
            for item in &mut self.items {
                if item.repository.as_ref() == Some(&folder) {
                    item.mark = Some(mark.clone());
                }
            }
            self.carried.insert(folder, carried);
        }
    }

    /// Says why a repository that carries these paths is held. Returns `None` if there are none.
    fn describe_carried(&self, carried: &[CarriedPath]) -> Option<String> {
        let (first, others) = carried.split_first()?;
        let mut reason =
            format!("its commits or index carry {}", self.relative(&first.path).display());
        if first.is_discarded {
            reason += " (which you discarded)";
        }
        if !others.is_empty() {
            reason += &format!(" and {} more such paths", others.len());
        }
        Some(reason)
    }
}
