//! Finding the scripts that a command line names, such as an agent's hook or a git alias.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_host::Host;
use hardpan_host::glob::folded_names;
use hardpan_host::lookups::noted;

use crate::shell::script::Scanner;
use crate::source::Source;
use crate::sources::Sources;

const SCRIPT_EXTENSIONS: [&str; 16] = [
    "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "lua", "php",
    "jar", "awk",
];

/// The variables in which agents give a command the project's top.
const PROJECT_VARIABLES: [&str; 4] =
    ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR", "workspaceFolder"];

impl Sources {
    /// Adds the scripts that `command` names, when it runs in `project`.
    pub(super) fn add_scripts_in(&mut self, command: &[u8], project: &Path, source: &Rc<Source>) {
        for path in scripts_in(command, &self.callers, project) {
            let origin = source.through.as_deref().unwrap_or(&path);
            let Ok(()) = self.count_named_path(origin) else { return };
            if is_guess(&path) {
                let resolved = self.resolver.resolve(&path);
                self.guesses.insert(folded_names(&resolved.path));
            }
            self.add_tree(&path, source);
        }
    }
}

/// A scanner for commands that run in `project`, with the variables that agents add.
pub(crate) fn scanner_for_agents<'a>(callers: &'a [Host], project: &'a Path) -> Scanner<'a> {
    let mut scanner = Scanner::new(callers, project);
    for name in PROJECT_VARIABLES {
        scanner.set_variable(name, project);
    }
    scanner
}

/// Each word of a command that names a program or script, or looks as if it would.
fn scripts_in(command: &[u8], callers: &[Host], project: &Path) -> Vec<PathBuf> {
    let words = scanner_for_agents(callers, project).words_of(command).into_iter();
    words.filter(|word| names_a_script(word, project)).map(|word| project.join(word)).collect()
}

/// Whether a word of a command that runs in `project` names a program or script, or looks as if it would.
pub(crate) fn names_a_script(word: &Path, project: &Path) -> bool {
    let has_no_extension = word.extension().is_none();
    if let Ok(metadata) = noted(&project.join(word)).metadata() {
        let is_executable = metadata.mode() & 0o111 != 0;
        return metadata.is_file()
            && (has_script_extension(word) || has_no_extension || is_executable);
    }

    // Nothing can be seen there, but a run could create the script. So the word is judged by its looks.
    // An option, a scoped package, a URL, a glob or a folder is no script.
    let text = word.to_string_lossy();
    let is_something_else =
        text.starts_with(['-', '@']) || text.contains([':', '*', '?']) || text.ends_with('/');
    let looks_like_script = has_script_extension(word) || (has_no_extension && text.contains('/'));
    looks_like_script && !is_something_else
}

/// Whether the name of the file says that it is a script.
pub fn has_script_extension(path: &Path) -> bool {
    let Some(extension) = path.extension() else { return false };
    SCRIPT_EXTENSIONS.iter().any(|known| extension == *known)
}

/// Whether nothing but a slash made a command's word look like a script. It could as well be a token,
/// so it is never stored.
pub(crate) fn is_guess(path: &Path) -> bool {
    let is_glob = path.as_os_str().as_encoded_bytes().contains(&b'*');
    !is_glob && !has_script_extension(path) && !path.parent().is_some_and(Path::is_dir)
}
