//! The sources that environment variables lead Python, git, ssh, cargo, Node and kubectl to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::ByteSlice;
use hardpan_host::Host;

use crate::entry::Usage;
use crate::shell::lexer::split_commands;
use crate::source::Source;
use crate::sources::Sources;

/// The variables that lead to sources, besides the catalogue's roots. A stage stores their values, so
/// that a later command holds the same changes. A new variable that names a path has to be listed here.
pub(crate) const PATH_VARIABLES: [&str; 10] = [
    "HOME",
    "PATH",
    "PYTHONPATH",
    "BASH_ENV",
    "ENV",
    "PYTHONSTARTUP",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_TEMPLATE_DIR",
    "KUBECONFIG",
];
/// The variables that name one program. A stage stores these too.
pub(crate) const PROGRAM_VARIABLES: [&str; 5] =
    ["GIT_SSH", "GIT_ASKPASS", "SSH_ASKPASS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"];
/// The variables that hold a command line. One can have a password in it, so a stage stores only the
/// scripts that it names.
const COMMAND_VARIABLES: [&str; 2] = ["GIT_SSH_COMMAND", "GIT_EXTERNAL_DIFF"];

/// What Python imports from any folder on `PYTHONPATH` whenever it starts.
const PYTHON_START_UP_GLOBS: [&str; 4] = [
    "sitecustomize*",
    "usercustomize*",
    "__pycache__/sitecustomize*",
    "__pycache__/usercustomize*",
];
/// Node's options that load a module before the program.
const NODE_PRELOAD_OPTIONS: [&str; 5] =
    ["-r", "--require", "--import", "--loader", "--experimental-loader"];
/// What `require` tries after a module's name. The name itself can be a file or a folder.
const NODE_SUFFIXES: [&str; 4] = ["", ".js", ".json", ".node"];

const PYTHON: Source = Source::held("Python", "runs this outside the sandbox whenever it starts");
const TOOL: Source =
    Source::held("a tool of yours", "runs or reads this outside the sandbox when you next use it");
const KUBECTL: Source =
    Source::held("kubectl", "takes programs to run from this, when it next logs in");
pub(super) const GIT_CONFIG: Source =
    Source::held("git", "takes programs to run from this, at your next git command");

impl Sources {
    pub(super) fn add_variables(&mut self) {
        self.add_python_path();
        for caller in Rc::clone(&self.callers).iter() {
            self.add_program_variables(caller);
            self.add_command_variables(caller);

            for path in node_preloads(caller) {
                self.add_tree(&path, &TOOL.named_by("NODE_OPTIONS"));
            }
            if let Some(folder) = path_in_variable(caller, "GIT_TEMPLATE_DIR") {
                self.add_tree(&folder, &GIT_CONFIG.named_by("GIT_TEMPLATE_DIR"));
            }
            for file in list_in_variable(caller, "KUBECONFIG") {
                if !file.as_os_str().is_empty() {
                    self.add_tree(&caller.folder.join(file), &KUBECTL.named_by("KUBECONFIG"));
                }
            }
        }
    }

    fn add_python_path(&mut self) {
        let source = PYTHON.named_by("PYTHONPATH");
        let folders = self.for_callers(|caller| {
            let entries = list_in_variable(caller, "PYTHONPATH");
            entries.iter().map(|entry| caller.folder.join(entry)).collect::<Vec<_>>()
        });
        for folder in folders {
            for glob in PYTHON_START_UP_GLOBS {
                self.add_glob(&folder, Path::new(glob), &source, Usage::Tree);
            }
        }
    }

    fn add_program_variables(&mut self, caller: &Host) {
        for variable in PROGRAM_VARIABLES {
            // A name without a slash is looked for on PATH, whose folders are sources already.
            if let Some(program) = caller.variable(variable)
                && program.as_bytes().contains(&b'/')
            {
                self.add_tree(&caller.folder.join(program), &TOOL.named_by(variable));
            }
        }
    }

    fn add_command_variables(&mut self, caller: &Host) {
        for variable in COMMAND_VARIABLES {
            if let Some(command) = caller.variable(variable) {
                self.add_scripts_in(command.as_bytes(), &caller.folder, &TOOL.named_by(variable));
            }
        }
    }
}

/// The path in a variable. A relative one starts from the caller's folder.
pub(super) fn path_in_variable(caller: &Host, variable: &str) -> Option<PathBuf> {
    let path = caller.variable(variable)?;
    Some(caller.anchor(&caller.folder, Path::new(path)))
}

/// The paths in a variable that has colons between them, as they are written.
fn list_in_variable(caller: &Host, variable: &str) -> Vec<PathBuf> {
    match caller.variable(variable) {
        Some(list) => std::env::split_paths(list).collect(),
        None => Vec::new(),
    }
}

/// The paths from which `NODE_OPTIONS` has every Node program load code.
fn node_preloads(caller: &Host) -> Vec<PathBuf> {
    let Some(options) = caller.variable("NODE_OPTIONS") else { return Vec::new() };
    // An option's value can be joined to it, as in `--require=./early.js`.
    let options = options.as_bytes().replace("=", " ");
    let words = split_commands(&options).concat();

    let mut paths = Vec::new();
    for (option, value) in words.iter().zip(words.iter().skip(1)) {
        let is_preload = NODE_PRELOAD_OPTIONS.iter().any(|known| known.as_bytes() == option);
        let module = value.strip_prefix(b"file://").unwrap_or(value);
        // Any other name is a package's.
        let is_path = module.starts_with(b"/") || module.starts_with(b".");
        if !is_preload || !is_path {
            continue;
        }
        for suffix in NODE_SUFFIXES {
            let name = [module, suffix.as_bytes()].concat();
            paths.push(caller.folder.join(OsStr::from_bytes(&name)));
        }
    }
    paths
}
