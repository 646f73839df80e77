//! Writes out the workspace as it would be after a plain adoption, for a person's own tools.
//!
//! An editor runs what it finds in a folder that it opens. So the export has no change that adoption would
//! leave staged, and no git directory, whose config and hooks can name programs.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::change::Change;
use super::selection::Selection;
use super::{Item, Review};
use crate::error::{At, Result};
use crate::files::{Copier, FileStat, Tree, Unsynced, is_too_deep, rebased};
use crate::ignored::Ignored;
use crate::path_map::PathSet;

/// What an export wrote, and what it left out.
#[derive(Debug, Default)]
pub struct Exported {
    /// How many files and symlinks it has.
    pub files: usize,
    /// The held and denied changes. It has the live version of each, if there is one.
    pub withheld: Vec<Change>,
    /// The paths that could not be read, or that a run was writing to.
    pub unread: Vec<PathBuf>,
}

struct Export<'a> {
    review: &'a Review,
    /// The changes that go into it.
    selection: Selection,
    ignored: Ignored<'a>,
    is_left_out: &'a dyn Fn(&Path) -> bool,
    to: Tree,
    exported: Exported,
}

impl Review {
    /// Fills the empty `folder`. Ignored paths stay out, and so do those that `is_left_out` picks.
    pub fn export(&self, folder: &Path, is_left_out: &dyn Fn(&Path) -> bool) -> Result<Exported> {
        let project = &self.stage.project;
        let roots = PathSet::of([&project.workspace]);
        let mut export = Export {
            review: self,
            selection: self.adoptable(self.everything(), false),
            ignored: Ignored::new(project, &roots, &self.stage.manifest.envelopes),
            is_left_out,
            to: Tree::at(folder).at("open", folder)?,
            exported: Exported::default(),
        };
        export.fill(&project.workspace)?;

        let is_shown = |item: &Item| item.repository.is_none() && item.ignored.is_none();
        let withheld = self.selection_where(|item| item.is_withheld() && is_shown(item));
        Ok(Exported { withheld: self.changes(&withheld), ..export.exported })
    }
}

impl Export<'_> {
    /// Writes what is in `folder`. Returns whether that was anything.
    fn fill(&mut self, folder: &Path) -> Result<bool> {
        let review = self.review;
        let mut children = BTreeSet::new();
        if review.live.has_folder(folder) {
            match review.live.children(folder) {
                Ok(live) => children.extend(live),
                Err(_) => self.exported.unread.push(folder.to_owned()),
            }
        }
        let staged = review.stage.manifest.entries.below(folder).map(|(path, _)| path);
        children.extend(staged.filter(|path| path.parent() == Some(folder)).map(Path::to_owned));

        let mut has_content = false;
        for child in children {
            has_content |= self.write(&child)?;
        }
        Ok(has_content)
    }

    /// Writes `path`, with all that is in it. Returns whether the export has it.
    fn write(&mut self, path: &Path) -> Result<bool> {
        let review = self.review;
        let item = review.item_at(path).filter(|&item| self.selection.has(item));
        let live = review.live.stat_if_visible(path);
        let staged = item.map_or(live, |item| review.entry(item).staged);
        // A folder that is deleted stays for what is held in it.
        let Some(stat) = staged.or(live.filter(FileStat::is_folder)) else { return Ok(false) };
        let is_git = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
            || review.repositories.enclosing(path).is_some();
        if is_git || (self.is_left_out)(path) || self.ignored.top(path, stat.is_folder()).is_some()
        {
            return Ok(false);
        }

        let target = rebased(path, &review.stage.project.workspace, Path::new("/"));
        if !stat.is_folder() {
            return self.write_file(path, item, stat, &target);
        }
        self.to.make_folder(&target, stat.unlocked_mode()).at("export", path)?;
        let has_content = !is_too_deep(path) && self.fill(path)?;
        let is_only_for_content =
            item.is_some_and(|item| staged.is_none() || review.is_implied(item));
        if is_only_for_content && !has_content {
            self.to.remove_empty_folder(&target).at("export", path)?;
            return Ok(false);
        }
        Ok(true)
    }

    fn write_file(
        &mut self,
        path: &Path,
        item: Option<usize>,
        stat: FileStat,
        target: &Path,
    ) -> Result<bool> {
        let review = self.review;
        let written = match item.and_then(|item| review.merged_if_edited(item)) {
            Some(merged) => self.to.create(target).and_then(|mut file| {
                file.write_all(&merged.content)?;
                self.to.set_mode(target, merged.mode)
            }),
            None => {
                let from = if item.is_some() { &review.tree } else { &review.live };
                // An export can be made again, and is not worth a wait for the disk.
                let mut copier = Copier { from, to: &self.to, unsynced: &mut Unsynced::default() };
                copier.copy_entry(path, &stat, target)
            }
        };
        match written {
            Ok(()) => self.exported.files += 1,
            Err(error) if is_unreadable(&error) => {
                self.exported.unread.push(path.to_owned());
                return Ok(false);
            }
            Err(error) => return Err(error).at("export", path),
        }
        Ok(true)
    }
}

fn is_unreadable(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
}
