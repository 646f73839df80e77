//! The sources that a shell's start-up files lead to: the files that they source, and the folders that
//! they put on `PATH`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_host::lookups::noted;

use super::reading::everywhere;
use super::variables::path_in_variable;
use crate::entry::Usage;
use crate::shell::script::Scanner;
use crate::source::Source;
use crate::sources::Sources;

pub(super) const MAX_SCRIPT_SIZE: u64 = 8 << 20;

/// The start-up files in home, or in `$ZDOTDIR`.
const USER_FILES: [&str; 11] = [
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".zlogout",
];
const SYSTEM_FILES: [&str; 3] = ["/etc/profile", "/etc/bash.bashrc", "/etc/zsh/zshrc"];
/// Fish's start-up files, in the user's config folder.
const FISH_GLOBS: [&str; 2] = ["fish/config.fish", "fish/conf.d/*.fish"];
/// The variables that name a further start-up file.
const FILE_VARIABLES: [&str; 3] = ["BASH_ENV", "ENV", "PYTHONSTARTUP"];

const RUNS_AT_START: &str = "runs this outside the sandbox when it next starts";
pub(super) const SHELL: Source = Source::held("your shell", RUNS_AT_START);
const INTERPRETER: Source = Source::held("a shell or interpreter", RUNS_AT_START);

impl Sources {
    /// Adds what the start-up files lead to. The usual files themselves are in the catalogue.
    pub(super) fn add_start_up_files(&mut self) {
        let mut homes = self.homes();
        homes.extend(self.for_callers(|caller| path_in_variable(caller, "ZDOTDIR")));

        let mut scripts = Vec::new();
        for home in homes {
            scripts.extend(USER_FILES.map(|file| home.join(file)));
        }
        scripts.extend(SYSTEM_FILES.map(PathBuf::from));
        for folder in self.for_callers(|caller| [caller.config_folder()]) {
            for glob in FISH_GLOBS {
                scripts.extend(self.expand_own_glob(&folder, glob, everywhere()));
            }
        }
        scripts.extend(self.add_files_in_variables());

        self.add_sourced(scripts, &self.todays_home(), &SHELL);
    }

    /// Adds the start-up files that variables name, and returns those that exist.
    fn add_files_in_variables(&mut self) -> Vec<PathBuf> {
        let mut existing = Vec::new();
        for variable in FILE_VARIABLES {
            let source = INTERPRETER.named_by(variable);
            for file in self.for_callers(|caller| path_in_variable(caller, variable)) {
                // `ENV=production` is no file's name, and `env` may well be a folder's.
                if noted(&file).is_dir() {
                    continue;
                }
                if let Some(real) = self.add_place(&file, &source, Usage::Tree) {
                    existing.push(real);
                }
            }
        }
        existing
    }

    /// Adds what `scripts` source or put on `PATH` when `reader` runs them in `folder`, and what the
    /// sourced files do in turn.
    pub(super) fn add_sourced(&mut self, scripts: Vec<PathBuf>, folder: &Path, reader: &Source) {
        let callers = Rc::clone(&self.callers);
        // One scanner reads them all, since a script can use the variables of those before it.
        let mut scanner = Scanner::new(&callers, folder);
        let mut scanned = HashSet::new();
        let mut pending = scripts;
        pending.reverse();

        while let Some(file) = pending.pop() {
            // Start-up files can source each other in a loop.
            let real = self.resolver.resolve(&file).path;
            let is_new = scanned.insert(real.clone());
            if !is_new {
                continue;
            }
            let Some(text) = self.read(&file, MAX_SCRIPT_SIZE) else { continue };
            let references = scanner.scan(&file, &real, &text);

            let source = reader.named_by(&file);
            for glob in references.sourced {
                let Ok(()) = self.count_named_path(&file) else { return };
                let existing = self.add_glob(folder, &glob, &source, Usage::Script);
                pending.extend(existing);
            }
            for entry in references.path_entries {
                let Ok(()) = self.count_named_path(&file) else { return };
                self.add_path_entry(&entry, &file);
            }
        }
    }
}
