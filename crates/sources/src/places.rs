//! Sources at known places, and following them to where they really are.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::names::names_of;
use super::reading::EVERYWHERE;
use super::{Care, Entry, Form, Shape, Source, Sources};
use hardpan_host::glob::Glob;

/// How many entries of a source that is a folder are looked at for links, the shallowest first. The
/// folder in which the count is reached is still finished.
const MOST_SEARCHED: usize = 500;

/// How much of a folder is a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extent {
    Everything,
    /// The same, but only its own entries are run, however many there are.
    Programs,
    /// None of it. A shell sources only files, so a glob such as `~/*` does not reach into a project.
    Script,
}

impl Extent {
    fn shape(self) -> Shape {
        match self {
            Self::Everything | Self::Programs => Shape::Tree,
            Self::Script => Shape::File,
        }
    }
}

impl Sources {
    /// Adds a place that may have wildcards. Returns what exists of it.
    pub(super) fn add_pattern(
        &mut self,
        base: &Path,
        glob: &Path,
        source: &Rc<Source>,
        extent: Extent,
    ) -> Vec<PathBuf> {
        let pattern = Glob::new(base, glob, &mut self.resolver);
        if pattern.is_literal() {
            let path: PathBuf = base.join(glob).components().collect();
            return Vec::from_iter(self.add_place(&path, source, extent));
        }
        let whole = pattern.whole();
        // After `**`, the number of names does not tell a match from what is inside one.
        let has_any_depth = whole.iter().any(|name| name == "**");
        self.keep(&whole, source, if has_any_depth { Shape::Tree } else { extent.shape() });
        for link in &pattern.links {
            self.keep(link, source, Shape::Name);
        }
        self.expand(&pattern, Path::new(EVERYWHERE))
            .iter()
            .filter_map(|path| self.add_place(path, source, extent))
            .collect()
    }

    /// Adds a place, whether or not it exists, with the links on the way to it and the targets of the
    /// links in it. Returns where it is, if it exists.
    pub(super) fn add_place(
        &mut self,
        path: &Path,
        source: &Rc<Source>,
        extent: Extent,
    ) -> Option<PathBuf> {
        let top = self.follow(path, source, extent)?;
        // The links in hardpan's state folder are notes and staged files, which nothing follows.
        let is_state =
            self.callers.iter().flat_map(crate::Host::state_folders).any(|state| state == path);
        // `/bin` is often `/usr/bin`, and several files may name one folder.
        let is_new = self.searched.insert((top.clone(), source.care, extent));
        if is_new && !is_state && extent != Extent::Script && !self.has_no_dotfiles(path) {
            self.follow_links_in(&top, source, extent);
        }
        Some(top)
    }

    /// Whether the links in a folder are only records of paths, or belong to other projects.
    pub(super) fn has_no_dotfiles(&self, folder: &Path) -> bool {
        self.records.iter().any(|name| folder.ends_with(name))
            || self.has_checkouts(&names_of(folder))
    }

    fn follow_links_in(&mut self, top: &Path, source: &Rc<Source>, extent: Extent) {
        let mut folders = VecDeque::from([top.to_owned()]);
        let mut seen = 0;
        while let Some(folder) = folders.pop_front().filter(|_| seen < MOST_SEARCHED) {
            for (path, kind) in self.list(&folder, Path::new(EVERYWHERE)) {
                seen += 1;
                match extent {
                    Extent::Programs if kind.is_symlink() => self.follow_program(&path, source),
                    Extent::Programs | Extent::Script => {}
                    Extent::Everything if kind.is_symlink() => {
                        self.follow(&path, source, extent);
                    }
                    Extent::Everything if kind.is_dir() && !self.has_no_dotfiles(&path) => {
                        folders.push_back(path);
                    }
                    Extent::Everything => {}
                }
            }
        }
    }

    /// Follows a link in a folder on `PATH`. One that leads to a folder is no program.
    fn follow_program(&mut self, link: &Path, source: &Rc<Source>) {
        let resolved = self.resolver.resolve(link);
        let source = led_through(source, link);
        for (link, _) in &resolved.links {
            self.keep(link, &source, Shape::Name);
        }
        if self.can_matter(&resolved.path) && !resolved.path.is_dir() {
            self.keep(&resolved.path, &source, Shape::Tree);
        }
    }

    pub(super) fn follow(
        &mut self,
        path: &Path,
        source: &Rc<Source>,
        extent: Extent,
    ) -> Option<PathBuf> {
        let resolved = self.resolver.resolve(path);
        for (link, _) in &resolved.links {
            self.keep(link, source, Shape::Name);
        }
        let source =
            if resolved.links.is_empty() { source.clone() } else { led_through(source, path) };
        // Holding all of a project for being on PATH would hold every change.
        if extent == Extent::Programs && self.workspace.starts_with(&resolved.path) {
            self.keep(&resolved.path.join("*"), &source, Shape::File);
        } else {
            self.keep(&resolved.path, &source, extent.shape());
        }
        if !resolved.exists {
            self.check_absent(&resolved.path);
            return None;
        }
        if extent != Extent::Programs {
            self.existing.push(resolved.path.clone());
        }
        Some(resolved.path)
    }

    /// Whether a place, which may have wildcards, could be in a root or above one.
    pub(super) fn can_matter(&self, path: &Path) -> bool {
        let bytes = |path: &Path| path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
        let own = bytes(path);
        let literal = own.split(|byte| b"*?[".contains(byte)).next().unwrap_or(&own);
        self.roots
            .iter()
            .map(|root| bytes(root))
            .any(|root| own.starts_with(&root) || root.starts_with(literal))
    }

    /// Keeps a place that has no link in it, if it can matter.
    pub(super) fn keep(&mut self, path: &Path, source: &Rc<Source>, shape: Shape) {
        if source.care == Care::Flagged || !self.can_matter(path) {
            return;
        }
        self.keep_entry(Entry::new(path, source, shape));
        if path.symlink_metadata().is_ok_and(|found| shape.covers_own(Some(Form::of(&found)))) {
            self.present.entry(path.to_owned()).or_insert_with(|| source.clone());
        }
    }

    /// Adds to the places, unless one of them covers as much already.
    pub(super) fn keep_entry(&mut self, entry: Entry) {
        let is_known = self.places.iter().any(|known| {
            let is_wider = known.shape == Shape::Tree && entry.shape != Shape::Whole;
            known.globs == entry.globs
                && known.source.care >= entry.source.care
                && (known.shape == entry.shape || is_wider)
        });
        if !is_known {
            self.places.push(entry);
        }
    }
}

/// The source that the target of `link` is. What first led to the link says the most.
fn led_through(source: &Rc<Source>, link: &Path) -> Rc<Source> {
    if source.through.is_some() { source.clone() } else { source.named_by(link) }
}
