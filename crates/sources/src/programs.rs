//! The folders on `PATH`.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::places::Extent;
use super::{Care, Entry, Shape, Source, Sources};

const PROGRAMS: Source = Source::new(
    Care::Held,
    "your shell",
    "runs programs from this folder when you type their name",
);
const ON_THE_WAY: Source =
    Source::new(Care::Held, "your shell", "finds a folder of programs by way of this one");

impl Sources {
    /// Adds an entry of `PATH`, which the variable itself or the script `origin` has.
    pub(super) fn add_programs(&mut self, entry: &Path, origin: &Path) {
        let source = PROGRAMS.named_by(origin);
        if entry.is_absolute() {
            self.add_program_folder(entry, &source);
            return;
        }
        // Bash expands a tilde when it searches, though other programs do not.
        if let Ok(rest) = entry.strip_prefix("~") {
            for home in self.of_callers(|caller| [caller.home.clone()]) {
                self.add_program_folder(&home.join(rest), &source);
            }
        }
        if self.relative_programs.iter().any(|(known, _)| known == entry) {
            return;
        }
        self.relative_programs.push((entry.to_owned(), source.clone()));

        // It starts from wherever the shell happens to be.
        let last_names = without_detours(entry);
        let is_named = !last_names.as_os_str().is_empty();
        if is_named {
            self.add_anywhere(Entry::new(&last_names, &source, Shape::Folder));
        }
        let mut starts = self.of_callers(|caller| [caller.folder.clone()]);
        starts.insert(self.workspace.clone());
        for start in starts {
            let folder = start.join(entry);
            if is_named {
                self.add_program_folder(&folder, &source);
            } else {
                // For `.` and `..`, holding the whole folder would hold every change.
                self.add_detours(&folder, &source);
                let resolved = self.resolver.resolve(&folder);
                self.keep(&resolved.path.join("*"), &source, Shape::File);
            }
        }
    }

    /// Adds the folders that exist, and that relative entries lead to for a shell in `start`.
    pub(super) fn add_relative_programs(&mut self, start: &Path) {
        for (entry, source) in self.relative_programs.clone() {
            let folder = start.join(&entry);
            let is_named = !without_detours(&entry).as_os_str().is_empty();
            if is_named && self.resolver.resolve(&folder).exists {
                self.add_program_folder(&folder, &source);
            }
        }
    }

    fn add_program_folder(&mut self, folder: &Path, source: &Rc<Source>) {
        self.add_place(folder, source, Extent::Programs);
        self.add_detours(folder, source);
    }

    /// Adds the folders that `path` enters only to leave them by `..`. Making one that is missing
    /// turns the entry on, and a link in the place of one leads it elsewhere.
    fn add_detours(&mut self, path: &Path, source: &Source) {
        let source = Rc::new(Source { through: source.through.clone(), ..ON_THE_WAY });
        let left = path.ancestors().filter(|above| above.ends_with("..")).filter_map(Path::parent);
        for folder in left.filter(|folder| !folder.ends_with("..")) {
            let resolved = self.resolver.resolve(folder);
            // Whatever is adopted inside a missing folder brings the folder along.
            let shape = if resolved.exists { Shape::Name } else { Shape::Whole };
            if self.can_matter(&resolved.path) {
                self.keep_entry(Entry::new(&resolved.path, &source, shape));
            }
        }
    }
}

/// The names that a relative path ends up going down through: `bin` for `.git/safe/../../bin`.
fn without_detours(path: &Path) -> PathBuf {
    let mut names = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name),
            Component::ParentDir => _ = names.pop(),
            Component::CurDir | Component::RootDir | Component::Prefix(_) => {}
        }
    }
    names
}
