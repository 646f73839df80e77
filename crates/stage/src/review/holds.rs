//! Spreads a hold from a path to whatever else would make its change live.

use std::path::Path;

use super::{Item, Review};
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
    /// `git checkout` would make live. One that cannot be checked for that is held too, and so is one
    /// with a mark on its own refs, objects or index.
    pub(super) fn hold_repositories(&mut self, judge: Judge) {
        for folder in self.changed_repositories() {
            let Some((mark, carried)) = self.hold_on_repository(&folder, judge) else { continue };
            for item in &mut self.items {
                if item.repository.as_ref() == Some(&folder) {
                    item.mark = Some(mark.clone());
                }
            }
            self.carried.insert(folder, carried);
        }
    }

    /// Returns the mark of the repository at `folder`, and the paths that release it when all are named.
    fn hold_on_repository(&self, folder: &Path, judge: Judge) -> Option<(Mark, Vec<CarriedPath>)> {
        let held = |reason| Mark::new(Level::Held, reason, false, None);
        let marked_files = self.marked_files_of(folder);
        let own_mark = mark_from_files(folder, &marked_files);

        let mut carried = match Repository::new(self, folder).carried(judge) {
            Ok(carried) => carried,
            Err(reason) => {
                let mark = own_mark.unwrap_or_else(|| held(reason.to_owned()));
                return Some((mark, Vec::new()));
            }
        };
        let mark = own_mark.or_else(|| self.describe_carried(&carried).map(held))?;
        for item in marked_files {
            carried.push(CarriedPath {
                path: item.path.clone(),
                follows: true,
                is_discarded: false,
            });
        }
        Some((mark, carried))
    }

    /// Lists the files that are adopted with the repository at `folder`, and are held or denied.
    fn marked_files_of(&self, folder: &Path) -> Vec<&Item> {
        let inside = self.items[self.items_within(folder)].iter();
        inside
            .filter(|item| item.repository.as_deref() == Some(folder) && item.is_withheld())
            .collect()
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

/// Returns the mark of the first denied one of `files`, or else of the first, with its path from `folder`.
fn mark_from_files(folder: &Path, files: &[&Item]) -> Option<Mark> {
    let denied = files.iter().find(|item| item.level() == Some(Level::Denied));
    let item = denied.or(files.first())?;
    let mut mark = item.mark.clone()?;
    let name = item.path.strip_prefix(folder).unwrap_or(&item.path);
    mark.reason = format!("{}: {}", name.display(), mark.reason);
    Some(mark)
}
