//! The envelope's verdicts, and how they spread from a path to what would take it along.

use super::Review;
use crate::git::Repository;
use crate::mark::{Judge, Level, Mark};

impl Review {
    /// Putting a file or link in a folder's place takes away the held paths in it.
    pub(super) fn hold_replaced_folders(&mut self) {
        for item in 0..self.items.len() {
            let entry = self.entry(item);
            if entry.was_folder()
                && entry.staged.is_some_and(|staged| !staged.is_folder())
                && !self.items[item].is_withheld()
            {
                let inside = self.items[self.items_within(&self.items[item].path)]
                    .iter()
                    .find(|inside| inside.is_withheld());
                let mark = inside.and_then(|inside| inside.mark.clone());
                self.items[item].mark = mark.map(|mark| Mark {
                    reason: format!(
                        "it replaces a folder, and of what was in that, {}",
                        mark.reason
                    ),
                    whole: None,
                    ..mark
                });
            }
        }
    }

    pub(super) fn hold_repositories(&mut self, judge: Judge) {
        for folder in self.changed_repositories() {
            let (reason, carried) = match Repository::new(self, &folder).carried(judge) {
                Err(reason) => (reason.to_owned(), Vec::new()),
                Ok(carried) if carried.is_empty() => continue,
                Ok(carried) => {
                    let first = carried[0]
                        .path
                        .strip_prefix(&self.stage.project.workspace)
                        .unwrap_or(&carried[0].path);
                    let more = if carried.len() > 1 {
                        format!(" and {} more such paths", carried.len() - 1)
                    } else {
                        String::new()
                    };
                    let which = if carried[0].is_discarded { " (which you discarded)" } else { "" };
                    (
                        format!("its commits or index carry {}{which}{more}", first.display()),
                        carried,
                    )
                }
            };
            for item in
                self.items.iter_mut().filter(|item| item.repository.as_ref() == Some(&folder))
            {
                item.mark = Some(Mark {
                    level: Level::Held,
                    reason: reason.clone(),
                    is_set_aside: false,
                    whole: None,
                });
            }
            self.carried.insert(folder, carried);
        }
    }
}
