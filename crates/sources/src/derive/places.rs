//! Adding a source at a known place, and following it to where it really is.
//!
//! If `~/.bashrc` is a symlink into a project, both the symlink and the file in the project are sources.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_host::Host;
use hardpan_host::glob::{Glob, fold, folded_names};

use super::reading::everywhere;
use crate::entry::{Coverage, Entry, Usage};
use crate::files::{file_name, kind_at};
use crate::source::Source;
use crate::sources::Sources;

/// How many entries of a source that is a folder are looked at for symlinks, the shallowest first. The
/// folder in which the count is reached is still finished.
const MAX_SEARCHED_ENTRIES: usize = 500;

impl Sources {
    /// Adds a place that may have wildcards, and returns those of its matches that exist.
    pub(super) fn add_glob(
        &mut self,
        base: &Path,
        glob: &Path,
        source: &Rc<Source>,
        usage: Usage,
    ) -> Vec<PathBuf> {
        let resolved = Glob::new(base, glob, &mut self.resolver);
        if resolved.is_literal() {
            let path: PathBuf = base.join(glob).components().collect();
            return Vec::from_iter(self.add_place(&path, source, usage));
        }

        // The glob itself covers the matches that do not exist yet. After `**`, the number of names
        // does not tell a match from what is inside one.
        let whole = resolved.whole();
        let has_any_depth = whole.iter().any(|name| name == "**");
        let coverage = if has_any_depth { Coverage::Tree } else { usage.coverage() };
        self.insert_path(&whole, source, coverage);
        for link in &resolved.links {
            self.insert_path(link, source, Coverage::Name);
        }

        // Each match that does exist may be a symlink, or hold some.
        let mut existing = Vec::new();
        for path in self.expand_host_glob(&resolved) {
            if let Some(real) = self.add_place(&path, source, usage) {
                existing.push(real);
            }
        }
        existing
    }

    /// Adds a file, or a folder with all that is in it.
    pub(super) fn add_tree(&mut self, path: &Path, source: &Rc<Source>) {
        self.add_place(path, source, Usage::Tree);
    }

    /// Adds a place, whether or not it exists, with the symlinks on the way to it and the targets of the
    /// symlinks in it. Returns where it really is, if it exists.
    pub(super) fn add_place(
        &mut self,
        path: &Path,
        source: &Rc<Source>,
        usage: Usage,
    ) -> Option<PathBuf> {
        let real = self.add_resolved(path, source, usage)?;

        // `/bin` is often `/usr/bin`, and several files may name one folder.
        let is_new = self.done.link_searches.insert((real.clone(), source.handling, usage));
        // The symlinks in hardpan's state folder are notes and staged files, which nothing follows.
        let is_state = self.callers.iter().flat_map(Host::state_folders).any(|state| state == path);
        if is_new && !is_state && !self.has_inert_links(path) {
            match usage {
                Usage::Tree => self.add_link_targets_in(&real, source),
                Usage::Programs => self.add_linked_programs_in(&real, source),
                Usage::Script => {}
            }
        }
        Some(real)
    }

    /// Whether the symlinks in a folder are only records of paths, or belong to other projects.
    pub(super) fn has_inert_links(&self, folder: &Path) -> bool {
        let last_name = file_name(folder);
        if self.record_folders.iter().any(|name| last_name == name.as_bytes()) {
            return true;
        }
        // The last name alone rules nearly every folder out.
        let last_name = fold(last_name);
        self.checkout_folders.iter().any(|names| names.last() == Some(&last_name))
            && self.has_checkouts(&folded_names(folder))
    }

    /// Adds what the symlinks below `top` lead to.
    fn add_link_targets_in(&mut self, top: &Path, source: &Rc<Source>) {
        let mut pending = VecDeque::from([top.to_owned()]);
        let mut searched = 0;
        while searched < MAX_SEARCHED_ENTRIES
            && let Some(folder) = pending.pop_front()
        {
            for (path, file_type) in self.list_links_and_folders(&folder) {
                searched += 1;
                if file_type.is_symlink() {
                    self.add_resolved(&path, source, Usage::Tree);
                } else if file_type.is_dir() && !self.has_inert_links(&path) {
                    pending.push_back(path);
                }
            }
        }
    }

    /// Adds what the symlinks in a folder on `PATH` lead to, however many there are.
    fn add_linked_programs_in(&mut self, folder: &Path, source: &Rc<Source>) {
        for (path, file_type) in self.list_links_and_folders(folder) {
            if !file_type.is_symlink() {
                continue;
            }
            let resolved = self.resolver.resolve(&path);
            let source = reached_through(source, &path);
            for (link, _) in &resolved.links {
                self.insert_path(link, &source, Coverage::Name);
            }
            // A folder is no program.
            if self.is_relevant(&resolved.path) && !resolved.path.is_dir() {
                self.insert_path(&resolved.path, &source, Coverage::Tree);
            }
        }
    }

    /// Adds where `path` leads, and each symlink on the way. Returns where it leads, if that exists.
    fn add_resolved(&mut self, path: &Path, source: &Rc<Source>, usage: Usage) -> Option<PathBuf> {
        let resolved = self.resolver.resolve(path);
        for (link, _) in &resolved.links {
            self.insert_path(link, source, Coverage::Name);
        }

        let is_direct = resolved.links.is_empty();
        let source = if is_direct { Rc::clone(source) } else { reached_through(source, path) };
        if usage == Usage::Programs && self.workspace.starts_with(&resolved.path) {
            // Holding all of a project for being on PATH would hold every change.
            self.insert_path(&resolved.path.join("*"), &source, Coverage::File);
        } else {
            self.insert_path(&resolved.path, &source, usage.coverage());
        }

        if !resolved.exists {
            // It may only be in a closed folder, and may then be a symlink to anything.
            if (resolved.closed.is_some() || !resolved.is_certain)
                && let Err(error) = resolved.path.symlink_metadata()
            {
                self.note_failure(&resolved.path, &error, everywhere());
            }
            return None;
        }
        if usage != Usage::Programs {
            self.existing.push(resolved.path.clone());
        }
        Some(resolved.path)
    }

    /// Whether a place, which may have wildcards, could be in a root or above one. This may say yes too
    /// often, since it compares bytes and not whole names.
    pub(super) fn is_relevant(&self, place: &Path) -> bool {
        let place = place.as_os_str().as_encoded_bytes();
        self.roots.iter().any(|root| {
            let root = root.as_os_str().as_encoded_bytes();
            // Most places part from a root within a few bytes, so this does not read on to a wildcard.
            let pairs = place.iter().zip(root);
            let shared = pairs.take_while(|(one, other)| one.eq_ignore_ascii_case(other)).count();
            let has_wildcard = place.iter().take(shared + 1).any(|byte| b"*?[".contains(byte));
            has_wildcard || shared == root.len() || shared == place.len()
        })
    }

    /// Adds one path that leads through no symlink, if it is held and is relevant to the roots.
    pub(super) fn insert_path(&mut self, path: &Path, source: &Rc<Source>, coverage: Coverage) {
        if !source.is_held() || !self.is_relevant(path) {
            return;
        }
        self.insert_place(Entry::new(path, source, coverage));

        // A path that cannot be looked at is held all the same, by its entry.
        if let Some(kind) = kind_at(path)
            && coverage.covers_itself(Some(kind))
        {
            self.present.entry(path.to_owned()).or_insert_with(|| Rc::clone(source));
        }
    }

    /// Adds an entry to the places, unless one of them covers as much already.
    pub(crate) fn insert_place(&mut self, new: Entry) {
        let is_redundant = self.places.iter().any(|known| {
            let covers_as_much = known.coverage == new.coverage
                || (known.coverage == Coverage::Tree && new.coverage != Coverage::Whole);
            let is_as_strict =
                known.source.handling.strictness() >= new.source.handling.strictness();
            known.globs == new.globs && covers_as_much && is_as_strict
        });
        if !is_redundant {
            self.places.push(new);
        }
    }
}

/// The source that the target of `link` is. If a file or variable led to the symlink, that is still the
/// one to name.
fn reached_through(source: &Rc<Source>, link: &Path) -> Rc<Source> {
    if source.through.is_some() { Rc::clone(source) } else { source.named_by(link) }
}
