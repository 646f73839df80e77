//! Folds a new folder that nobody would read file by file into one line of a listing.
//!
//! A run can choose to have a folder folded. So folding changes nothing of what is adopted, the line says
//! that adoption takes it, and whatever needs a decision of its own keeps its own line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_host::SMALL_FILE;

use super::Review;
use super::change::{Change, ChangeKind};
use crate::mark::{Level, Mark};
use crate::path_map::PathSet;

/// A new folder with more files than this is folded.
const MOST_LISTED: usize = 50;

impl Review {
    /// Folds each new folder among `changes` that is large or ignores itself, unless it or something in
    /// it is `named`.
    pub fn fold_new_folders(&self, changes: Vec<Change>, named: &[PathBuf]) -> Vec<Change> {
        let named = PathSet::of(named);
        let (mut foldable, mut listed): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| self.can_be_folded(change));
        let tops = self.folders_to_fold(&foldable, &named);
        listed.extend(foldable.extract_if(.., |change| !tops.covers(&change.path)));

        let mut by_top = BTreeMap::<&Path, Vec<Change>>::new();
        for change in foldable {
            let top = tops.paths().find(|top| change.path.starts_with(top)).expect("it is covered");
            by_top.entry(top).or_default().push(change);
        }
        listed.extend(by_top.into_iter().map(|(top, inside)| self.folded_folder(top, &inside)));
        listed.sort_by(|one, other| one.path.cmp(&other.path));
        listed
    }

    fn can_be_folded(&self, change: &Change) -> bool {
        matches!(change.what, ChangeKind::Added(_))
            && !change.is_withheld()
            && !change.is_ignored
            && self.live_state(change.first_item()).conflict().is_none()
    }

    /// Finds the outermost new folders that ignore themselves, and then those that are large without them.
    fn folders_to_fold(&self, changes: &[Change], named: &PathSet) -> PathSet {
        let is_free = |folder: &&Path| {
            let is_new = |item| self.entry(item).base.stat.is_none();
            self.item_at(folder).is_some_and(is_new) && named.within(folder).next().is_none()
        };
        let mut tops = PathSet::default();
        for change in changes.iter().filter(|change| change.path.ends_with(".gitignore")) {
            let folder = change.path.parent().filter(is_free);
            tops.extend(
                folder.filter(|_| self.ignores_everything(&change.path)).map(|top| (top, ())),
            );
        }

        let mut counts = BTreeMap::<&Path, usize>::new();
        // Flagged files are worth reading, so it takes others to make a folder large.
        for change in
            changes.iter().filter(|change| change.mark.is_none() && !tops.covers(&change.path))
        {
            if let Some(outermost) = change.path.ancestors().skip(1).take_while(is_free).last() {
                *counts.entry(outermost).or_default() += 1;
            }
        }
        counts.retain(|_, count| *count > MOST_LISTED);
        tops.extend(counts.into_keys().map(|top| (top, ())));
        PathSet::of(
            tops.paths().filter(|top| !top.parent().is_some_and(|above| tops.covers(above))),
        )
    }

    fn ignores_everything(&self, gitignore: &Path) -> bool {
        let rules = self.tree.read_if_readable(gitignore, SMALL_FILE).unwrap_or_default();
        let rules = rules.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&rules);
        rules.lines().any(|rule| matches!(rule.trim_ascii_end(), b"*" | b"/*" | b"**" | b"**/*"))
    }

    fn folded_folder(&self, top: &Path, inside: &[Change]) -> Change {
        let items: Vec<usize> = inside.iter().flat_map(|change| change.items.clone()).collect();
        let mut flagged =
            inside.iter().filter_map(|change| Some((&change.path, change.mark.as_ref()?)));
        let mark = flagged.next().map(|(path, mark)| {
            let name = path.strip_prefix(top).unwrap_or(path).display();
            let reason = match flagged.count() {
                0 => format!("{name}: {}", mark.reason),
                more => format!("{name} and {more} more: {}", mark.reason),
            };
            Mark::new(Level::Flagged, reason, false, None)
        });
        let what = self.summarise_tree(&items);
        Change { path: top.to_owned(), what, is_ignored: false, mark, items }
    }
}
