//! Following a command line to its scripts, and a hook's script to what it sources, runs and imports.
//!
//! A guard also names the very files that it guards. So of the paths in a hook, only code is followed,
//! and the settings that lie beside it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_host::glob::has_wildcard;
use hardpan_host::{first_entries, read_if_present, read_start};
use hardpan_sources::named::{
    has_script_extension, paths_in_command, paths_in_script, variables_in, words_in_command,
};

use super::follow::{Expected, MAX_ENTRIES, Target};
use super::packages::{is_beside, shebang};
use super::trail::Trail;
use crate::builder::Builder;
use crate::reference::{Reference, ReferenceKind, Withheld};

/// The largest script that is searched for what it needs.
const MAX_HOOK_SIZE: u64 = 64 << 10;
/// The extensions of the files in which a hook may keep its rules.
const RULE_EXTENSIONS: [&str; 7] = ["json", "toml", "yaml", "yml", "txt", "conf", "list"];
/// The extensions of the languages whose scripts import the files beside them by name.
const MODULE_EXTENSIONS: [&str; 7] = ["py", "js", "mjs", "cjs", "ts", "mts", "rb"];

impl Builder<'_> {
    /// Follows the programs and scripts that a command line names by their paths.
    pub(super) fn follow_command(&mut self, line: &[u8], trail: &Trail) {
        if trail.is_hook() {
            self.follow_hook_on_path(line, trail);
        }
        if !line.contains(&b'/') && !line.contains(&b'$') {
            return;
        }
        for path in paths_in_command(line, self.host, &self.workspace.path) {
            self.follow_command_word(&path, trail);
            if trail.is_hook() {
                self.follow_scripts_in(&path, trail);
            }
            self.pass_folder_variables(line, &path, trail);
        }
    }

    /// Follows each program that a hook's command line starts by its name alone.
    fn follow_hook_on_path(&mut self, line: &[u8], trail: &Trail) {
        let commands = words_in_command(line);
        let names = commands.iter().filter_map(|words| words.first());
        for name in names.filter(|name| !name.as_bytes().contains(&b'/')) {
            let mut candidates = self.host.search_path().map(|folder| folder.join(name));
            if let Some(program) = candidates.find(|path| path.is_file()) {
                self.follow_program(&program, trail);
            }
        }
    }

    /// Follows one word of a command, if it is a program or a script.
    pub(super) fn follow_command_word(&mut self, path: &Path, trail: &Trail) {
        let expected =
            if has_script_extension(path) { Expected::Script } else { Expected::Program };
        if let Some(target) = self.find_target(path, expected, trail) {
            self.show_program(path, target);
        }
    }

    /// Passes on each variable that `text` spells the start of `path` with, as in `$DOTFILES/guard.sh`.
    /// The run learns only a part of a path that it can see.
    fn pass_folder_variables(&mut self, text: &[u8], path: &Path, trail: &Trail) {
        for name in variables_in(text) {
            let Some(value) = self.host.variables.get(name) else { continue };

            let is_its_start = Path::new(value).is_absolute() && path.starts_with(value);
            let is_missing = !self.view.environment.contains_key(name);
            if is_its_start && is_missing && trail.untrusted.is_none() {
                let resolved = self.resolver.resolve(path);
                if resolved.exists && self.is_in_view(&resolved.path) {
                    self.view.environment.insert(name.to_owned(), value.clone());
                }
            }
        }
    }

    /// Follows what the hook at `real` needs, when it is started as `named`.
    pub(super) fn follow_from_hook(&mut self, named: &Path, real: &Path, trail: &Trail) {
        // What is larger is compiled or bundled, or is a tool of its own such as `nvm.sh`.
        let Ok(Some(text)) = read_if_present(real, MAX_HOOK_SIZE) else { return };
        if text.starts_with(b"\x7fELF") {
            return;
        }
        let trail = self.through_file(trail, real);
        if is_shell_script(real, &text) {
            self.follow_from_shell_script(named, real, &text, &trail);
        } else {
            self.follow_modules(real, &text, &trail);
        }
    }

    /// Follows what a file needs that a hook sources or imports as `named`.
    fn follow_from_library(&mut self, named: &Path, library: &Target) {
        let real = &library.resolved.path;
        if self.is_first_visit(real, &library.trail) {
            let trail = self.through_unheld(&library.trail, real);
            self.follow_from_hook(named, real, &trail);
        }
    }

    /// Notes each program that a hook's `code` runs by its name, if the link to it on `PATH` is not followed.
    fn note_withheld_programs(&mut self, code: &[u8], trail: &Trail) {
        let is_withheld =
            |known: &&Reference| known.kind == ReferenceKind::Program && known.withheld.is_some();
        let withheld: Vec<_> = self.view.references.iter().filter(is_withheld).cloned().collect();
        if withheld.is_empty() {
            return;
        }
        let commands = words_in_command(code);
        for program in withheld {
            let is_run = |step: &PathBuf| {
                commands.iter().flatten().any(|word| step.file_name() == Some(word))
            };
            if program.chain.iter().any(is_run) {
                self.note(program.path, trail, program.withheld);
            }
        }
    }

    fn follow_from_shell_script(&mut self, named: &Path, real: &Path, text: &[u8], trail: &Trail) {
        let paths = paths_in_script(named, real, text, self.host, &self.workspace.path);
        self.note_withheld_programs(text, trail);
        for library in &paths.sourced {
            // The run has start-up files of its own, which keep the caller's `PATH`.
            if self.is_shell_start_up_file(library) {
                continue;
            }
            if let Some(target) = self.follow_path(library, Expected::Data, trail) {
                self.follow_from_library(library, &target);
            }
            self.pass_folder_variables(text, library, trail);
        }

        for path in paths.mentioned.iter().filter(|path| !paths.sourced.contains(path)) {
            let is_own = is_beside(path, named) || is_beside(path, real);
            if is_own && has_extension(path, &RULE_EXTENSIONS) {
                self.follow_path(path, Expected::Data, trail);
            } else {
                self.follow_from_hooks_word(path, trail);
            }
            self.pass_folder_variables(text, path, trail);
        }
    }

    /// Follows a word of a hook's script that is a program, or a folder of them. Any other file is noted.
    fn follow_from_hooks_word(&mut self, path: &Path, trail: &Trail) {
        let expected =
            if has_script_extension(path) { Expected::Script } else { Expected::Program };
        if let Some(mut target) = self.find_target(path, expected, trail) {
            // Unlike the hook, what it runs is no permission source.
            let program = target.resolved.path.clone();
            if self.admit(&target, &program) {
                target.trail = self.through_unheld(&target.trail, &program);
                self.show_program(path, target);
            }
        } else if let Some(file) = self.find_target(path, Expected::Data, trail) {
            self.note_if_only_unshown(&file, Withheld::MayBeGuarded);
        } else {
            self.follow_scripts_in(path, trail);
        }
    }

    /// Follows the scripts in a folder that a hook names, as for `run-parts`, `cd`, `PATH` or `FOLDER/*`.
    fn follow_scripts_in(&mut self, word: &Path, trail: &Trail) {
        let is_glob = word.file_name().is_some_and(has_wildcard);
        let named = word.parent().filter(|_| is_glob).unwrap_or(word);
        let Some(folder) = self.find_target(named, Expected::Folder, trail) else { return };
        let real = &folder.resolved.path;
        let is_open_to_it = !self.is_in_view(real)
            && !self.is_too_wide(real)
            && self.ungranted_secret_around(real).is_none()
            && self.hiding_rule(&folder.resolved).is_none();
        if !is_open_to_it || !self.is_first_visit(real, trail) {
            return;
        }
        // In a folder that cannot be listed, the hook finds no script outside either.
        let Ok(mut entries) = first_entries(real, MAX_ENTRIES) else { return };
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        for (path, _) in entries {
            let is_script = read_start(&path, 2).is_ok_and(|start| start == b"#!");
            if is_script || has_script_extension(&path) {
                self.follow_from_hooks_word(
                    &named.join(path.file_name().unwrap_or_default()),
                    trail,
                );
            }
        }
    }

    fn is_shell_start_up_file(&self, path: &Path) -> bool {
        let names = [".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile"];
        let is_in_home =
            path.parent().is_some_and(|folder| self.host.resolve(folder) == self.host.home);
        is_in_home && names.iter().any(|name| path.ends_with(name))
    }

    /// Follows the modules beside a script that its `text` imports, and the rules that it names.
    pub(super) fn follow_modules(&mut self, script: &Path, text: &[u8], trail: &Trail) {
        let Some(folder) = script.parent().filter(|folder| !self.is_in_view(folder)) else {
            return;
        };
        // In a folder that cannot be listed, the script is shown alone.
        let Ok(neighbours) = first_entries(folder, MAX_ENTRIES) else { return };
        let imported = imported_names(text);

        for (path, _) in neighbours {
            let stem = path.file_stem().unwrap_or_default().as_bytes();
            let name = path.file_name().unwrap_or_default().as_bytes();
            let is_imported = imported.contains(&stem);
            if is_imported && has_extension(&path, &MODULE_EXTENSIONS) {
                if let Some(target) = self.follow_path(&path, Expected::Data, trail) {
                    self.follow_from_library(&path, &target);
                }
            } else if (is_imported && has_modules(&path)) || name == b"node_modules" {
                self.follow_path(&path, Expected::Folder, trail);
            } else if has_extension(&path, &RULE_EXTENSIONS) && text.contains_str(name) {
                self.follow_path(&path, Expected::Data, trail);
            }
        }
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found == *extension))
}

fn has_modules(folder: &Path) -> bool {
    let entries = first_entries(folder, MAX_ENTRIES).unwrap_or_default();
    entries.iter().any(|(path, _)| has_extension(path, &MODULE_EXTENSIONS))
}

pub(super) fn is_shell_script(file: &Path, text: &[u8]) -> bool {
    match shebang(text) {
        Some(mut words) => words.any(|word| word.as_os_str().as_bytes().ends_with(b"sh")),
        None => !has_extension(file, &MODULE_EXTENSIONS),
    }
}

/// Every name on the lines of a script that import something.
fn imported_names(text: &[u8]) -> Vec<&[u8]> {
    let imports = |line: &&[u8]| {
        ["import ", "import(", "require", " from \"", " from '"]
            .iter()
            .any(|keyword| line.contains_str(keyword))
    };
    let is_between_names = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte);
    let names = text.lines().filter(imports).flat_map(|line| line.split(is_between_names));
    names.filter(|name| !name.is_empty()).collect()
}
