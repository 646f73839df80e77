//! The folders on `PATH`. A program that is put in one is run the next time that its name is typed.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use hardpan_host::normalized;

use crate::entry::{Coverage, Entry, Usage};
use crate::source::Source;
use crate::sources::Sources;

const PROGRAMS: Source =
    Source::held("your shell", "runs programs from this folder when you type their name");
const DETOUR: Source = Source::held("your shell", "finds a folder of programs by way of this one");

impl Sources {
    pub(super) fn add_search_path(&mut self) {
        for entry in self.for_callers(|caller| caller.search_path().collect::<Vec<_>>()) {
            self.add_path_entry(&entry, Path::new("PATH"));
        }
    }

    /// Adds one entry of `PATH`. `origin` is the variable itself, or the script that adds the entry.
    pub(super) fn add_path_entry(&mut self, entry: &Path, origin: &Path) {
        let source = PROGRAMS.named_by(origin);
        if entry.is_absolute() {
            return self.add_program_folder(entry, &source);
        }

        // Bash expands a tilde when it searches, though other programs take it for a folder's name.
        if let Ok(in_home) = entry.strip_prefix("~") {
            for home in self.homes() {
                self.add_program_folder(&home.join(in_home), &source);
            }
        }
        if !self.relative_path_entries.iter().any(|(known, _)| known == entry) {
            self.add_relative_entry(entry, &source);
        }
    }

    /// Adds an entry such as `node_modules/.bin`, which starts from wherever the shell happens to be.
    fn add_relative_entry(&mut self, entry: &Path, source: &Rc<Source>) {
        self.add_relative_name(entry, source);
        let last_names = last_names_of(entry);

        let mut starts = self.for_callers(|caller| [caller.folder.clone()]);
        starts.insert(self.workspace.clone());
        for start in starts {
            let folder = start.join(entry);
            if last_names.is_some() {
                self.add_program_folder(&folder, source);
            } else {
                // For `.` and `..`, holding the whole folder would hold every change.
                self.add_detours(&folder, source);
                let resolved = self.resolver.resolve(&folder);
                self.insert_path(&resolved.path.join("*"), source, Coverage::File);
            }
        }
    }

    /// Notes a relative entry, and has its last names match at any depth.
    pub(crate) fn add_relative_name(&mut self, entry: &Path, source: &Rc<Source>) {
        self.relative_path_entries.push((entry.to_owned(), Rc::clone(source)));
        if let Some(last_names) = last_names_of(entry) {
            self.any_depth.insert(Entry::new(&last_names, source, Coverage::Folder));
        }
    }

    /// Adds the existing folders that the relative entries lead to, for a shell that is in `start`.
    pub(super) fn add_relative_entries_from(&mut self, start: &Path) {
        for (entry, source) in self.relative_path_entries.clone() {
            let folder = start.join(&entry);
            if last_names_of(&entry).is_some() && self.resolver.resolve(&folder).exists {
                self.add_program_folder(&folder, &source);
            }
        }
    }

    fn add_program_folder(&mut self, folder: &Path, source: &Rc<Source>) {
        self.add_place(folder, source, Usage::Programs);
        self.add_detours(folder, source);
    }

    /// Adds the folders that `path` enters only to leave them by `..`, as `.git/safe/../../bin` does.
    /// Creating one that is missing turns the entry on, and a symlink in its place leads elsewhere.
    fn add_detours(&mut self, path: &Path, source: &Source) {
        let source = Rc::new(Source { through: source.through.clone(), ..DETOUR });
        let left = path.ancestors().filter(|above| above.ends_with("..")).filter_map(Path::parent);
        for folder in left.filter(|folder| !folder.ends_with("..")) {
            let resolved = self.resolver.resolve(folder);
            // Whatever is adopted inside a missing folder brings the folder along.
            let coverage = if resolved.exists { Coverage::Name } else { Coverage::Whole };
            if self.is_relevant(&resolved.path) {
                self.insert_place(Entry::new(&resolved.path, &source, coverage));
            }
        }
    }
}

/// The names that a relative path ends up going down through: `bin` for `.git/safe/../../bin`. A path
/// such as `.` or `..` has none.
fn last_names_of(entry: &Path) -> Option<PathBuf> {
    let entry = normalized(entry);
    let names: PathBuf = entry.components().filter(|name| *name != Component::CurDir).collect();
    (!names.as_os_str().is_empty()).then_some(names)
}
