//! Finding the code that an envelope's tools run, by reading files and never by running them.
//!
//! A call's change to its state is live with no review, so whoever can change a tool's code can do what
//! the envelope's bounds forbid. In reading order:
//!
//! 1. `table` has what is known of each program and language, from `data/launchers.toml`.
//! 2. `command` goes from a command's words to the code that it starts.
//! 3. `paths` holds a path, and queues a script to be read.
//! 4. `shell_code`, `recipes`, `python`, `quoted` and `manifests` each read one kind of file for more code.
//!
//! What is certainly run is always held. What only may be run is held unless it is a listed state path,
//! since holding that would stop every tool.

mod command;
mod manifests;
mod paths;
mod python;
mod quoted;
mod recipes;
mod shell_code;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use hardpan_envelope::Envelope;
use hardpan_host::Host;

use self::table::{Syntax, TABLE};

/// How many files are read.
const MAX_FILES: usize = 500;
/// How many commands and entries of folders are looked at.
const MAX_STEPS: usize = 50_000;
/// How deep one command can be inside others.
const MAX_DEPTH: usize = 32;

/// The absolute paths of the code that the envelope's tools and secrets' commands run. They need not exist, and those that
/// stand for any module in a folder have wildcards.
pub(crate) fn code_of_tools(
    envelope: &Envelope,
    host: &Host,
    workspace: &Path,
) -> BTreeSet<PathBuf> {
    let commands = &envelope.restrictions.tool_commands;
    let secret_commands = &envelope.restrictions.secret_commands;
    if commands.is_empty() && secret_commands.is_empty() {
        return BTreeSet::new();
    }

    let state_paths = envelope.grants.state_paths.iter().map(|entry| host.resolve(&entry.path));
    let mut search = Search {
        host,
        workspace,
        state_paths: state_paths.collect(),
        python_folders: BTreeSet::new(),
        python_packages: HashSet::new(),
        package_scripts: HashSet::new(),
        found: BTreeSet::new(),
        pending: VecDeque::new(),
        visited: HashSet::new(),
        steps: 0,
        depth: 0,
        is_incomplete: false,
    };

    let folders = [workspace.to_owned()];
    for variable in &envelope.grants.variables {
        if let Some(value) = &variable.value {
            search.variable(&variable.name.to_string_lossy(), &value.to_string_lossy(), &folders);
        }
    }
    for command in commands {
        search.tool_command(command, &folders);
    }
    for command in secret_commands {
        search.tool_command(&command.words, std::slice::from_ref(&command.folder));
    }
    while let Some(script) = search.pending.pop_front() {
        search.read_script(&script);
    }
    search.finish()
}

/// One search for the tools' code.
///
/// Its methods take `folders`: every folder that the code may be running in. No condition is evaluated,
/// so a `cd` adds one and removes none.
struct Search<'a> {
    host: &'a Host,
    workspace: &'a Path,
    /// The listed state paths, with symlinks followed.
    state_paths: Vec<PathBuf>,
    /// The folders that are on `sys.path` for some tool.
    python_folders: BTreeSet<PathBuf>,
    /// The Python packages that have been walked.
    python_packages: HashSet<PathBuf>,
    /// The scripts of each `package.json` that have been read, by their names.
    package_scripts: HashSet<(PathBuf, String)>,
    found: BTreeSet<PathBuf>,
    /// The scripts that have yet to be read.
    pending: VecDeque<Script>,
    /// The scripts that have been queued, so that a loop ends.
    visited: HashSet<Script>,
    steps: usize,
    depth: usize,
    /// Whether some code could not be read, or a limit was reached.
    is_incomplete: bool,
}

/// A file of code.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Script {
    path: PathBuf,
    /// The name of its language, or `None` if it is a program, whose first line says that.
    language: Option<&'static str>,
    folders: Vec<PathBuf>,
}

/// Code to be read, from a file or from a command line.
struct Code<'a> {
    text: &'a str,
    /// The name of its language.
    language: &'static str,
    /// The file that has it, if one does.
    file: Option<&'a Path>,
    /// For a shell, `$0` and the arguments after it.
    arguments: &'a [String],
    folders: &'a [PathBuf],
}

impl Code<'_> {
    /// The folders that a relative path in the code can start from.
    fn bases(&self) -> Vec<PathBuf> {
        let mut bases = self.folders.to_vec();
        bases.extend(self.file.and_then(Path::parent).map(Path::to_owned));
        bases.dedup();
        bases
    }
}

impl Search<'_> {
    /// Finds what some code starts or loads.
    fn read_code(&mut self, code: &Code) {
        match TABLE.languages[code.language].syntax {
            Syntax::Shell => self.read_shell(code),
            Syntax::Recipes => self.read_recipes(code),
            Syntax::Quotes => self.read_quoted(code),
            Syntax::Python => {
                self.read_python(code);
                self.read_quoted(code);
            }
        }
    }

    /// Counts one step, and returns whether the search may take it.
    fn take_step(&mut self) -> bool {
        self.steps += 1;
        let is_allowed = self.steps <= MAX_STEPS && self.depth < MAX_DEPTH;
        if !is_allowed {
            self.is_incomplete = true;
        }
        is_allowed
    }

    fn finish(mut self) -> BTreeSet<PathBuf> {
        // What was not read could load any script.
        if self.is_incomplete {
            for extension in TABLE.languages.values().flat_map(|language| &language.extensions) {
                self.found.insert(self.workspace.join(format!("**/*.{extension}")));
            }
        }
        self.found
    }
}
