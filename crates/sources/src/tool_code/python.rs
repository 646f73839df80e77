//! Finding the modules that Python code imports.

use std::path::{Path, PathBuf};

use hardpan_host::{is_dependency, walk};

use super::paths::paths_of;
use super::table::{Operand, TABLE};
use super::{Code, Search};

const PYTHON: &str = "python";
/// What Python loads from a package. Its other files are data.
const PACKAGE_CODE: [&str; 3] = ["**/*.py", "**/*.pyc", "**/*.so"];

impl Search<'_> {
    /// Finds the code of `python -m module`.
    pub(super) fn run_python_module(&mut self, module: &str, folders: &[PathBuf]) {
        let top_name = top_name(module);
        for folder in folders {
            self.hold_library(folder, PYTHON);
        }
        // A folder needs no `__init__.py` to be a package, so this one is held before it exists.
        for package in paths_of(top_name, folders) {
            self.hold_globs(&package, &PACKAGE_CODE.map(str::to_owned));
        }
        self.import(top_name, folders);

        // `python -m pytest` does what `pytest` does.
        if TABLE.launcher(module).is_some_and(|launcher| launcher.operand == Operand::Target) {
            self.command(&[module.to_owned()], folders);
        }
    }

    pub(super) fn read_python(&mut self, code: &Code) {
        match code.file.and_then(Path::parent) {
            // A package's own folders are not on `sys.path`, and its code is held already.
            Some(folder) if self.python_packages.iter().any(|top| folder.starts_with(top)) => {}
            Some(folder) => self.hold_library(folder, PYTHON),
            None => {
                for folder in code.folders {
                    self.hold_library(folder, PYTHON);
                }
            }
        }

        for statement in code.text.split(['\n', ';', ':']) {
            if statement.contains("sys.path") {
                for entry in statement.split(['\'', '"']).skip(1).step_by(2) {
                    self.search_path(entry, PYTHON, &code.bases());
                }
            }
            for module in imported_by(statement) {
                self.import(top_name(module), code.folders);
            }
        }
    }

    /// Holds and queues the module or package of this name, wherever it is found.
    pub(super) fn import(&mut self, name: &str, folders: &[PathBuf]) {
        let is_name = name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        if name.is_empty() || !is_name {
            return;
        }
        // A project that is installed for development is imported from its top, or from `src`.
        let mut search_path = self.python_folders.clone();
        search_path.extend(folders.iter().flat_map(|top| [top.clone(), top.join("src")]));

        for folder in search_path {
            let module = folder.join(format!("{name}.py"));
            if module.is_file() {
                self.hold_script(&module, Some(PYTHON), folders);
            }
            let package = folder.join(name);
            if package.is_dir() && self.python_packages.insert(package.clone()) {
                self.hold_package(&package, folders);
            }
        }
    }

    fn hold_package(&mut self, package: &Path, folders: &[PathBuf]) {
        self.hold_globs(package, &PACKAGE_CODE.map(str::to_owned));

        let mut entries = walk(package);
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else {
                self.is_incomplete = true;
                continue;
            };
            if !self.take_step() {
                return;
            }
            let path = entry.path();
            let is_state = self.state_paths.iter().any(|state| state == path);
            if entry.file_type().is_dir() && (is_dependency(path) || is_state) {
                entries.skip_contents(&entry);
            } else if TABLE.language_of(path) == Some(PYTHON) {
                self.hold_script(path, Some(PYTHON), folders);
            }
        }
    }

    /// Holds the virtual environment that a program is in, since that has the packages which it imports.
    pub(super) fn hold_virtual_environment(&mut self, program: &Path) {
        if let Some(environment) = program.ancestors().nth(2)
            && environment.join("pyvenv.cfg").is_file()
        {
            self.hold_globs(environment, &["pyvenv.cfg".to_owned(), "lib".to_owned()]);
        }
    }
}

/// The modules that one statement imports, by their dotted names.
fn imported_by(statement: &str) -> Vec<&str> {
    match statement.trim_start().split_once(' ') {
        Some(("import", list)) => {
            list.split(',').filter_map(|item| item.split_whitespace().next()).collect()
        }
        Some(("from", rest)) => rest.split_whitespace().take(1).collect(),
        _ => Vec::new(),
    }
}

/// The first name of a dotted one. It is empty for a relative import, which stays in its package.
pub(super) fn top_name(module: &str) -> &str {
    module.split('.').next().unwrap_or(module)
}
