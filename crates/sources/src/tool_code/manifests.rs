//! Finding the code that a name stands for in `package.json` or `pyproject.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::slice;

use serde::Deserialize;

use super::Search;
use super::python::top_name;
use super::table::Manifest;

/// A table of named commands or entry points. `package.json` has one at its top.
#[derive(Default, Deserialize)]
struct Scripts {
    #[serde(default)]
    scripts: BTreeMap<String, serde_json::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    project: Scripts,
    tool: PythonTools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PythonTools {
    poetry: Scripts,
}

impl Search<'_> {
    /// Finds the code of the entries that `operands` name, in the manifest of each folder.
    pub(super) fn read_manifest(
        &mut self,
        manifest: Manifest,
        operands: &[String],
        folders: &[PathBuf],
    ) {
        for folder in folders {
            match manifest {
                Manifest::PackageJson => self.read_package_json(folder, operands),
                Manifest::Pyproject => self.read_pyproject(folder, operands),
            }
        }
    }

    fn read_package_json(&mut self, folder: &PathBuf, operands: &[String]) {
        let file = folder.join("package.json");
        let Some(text) = self.read_and_hold(&file) else { return };
        let Ok(package) = serde_json::from_str::<Scripts>(&text) else {
            self.is_incomplete = true;
            return;
        };

        for (name, command) in &package.scripts {
            // npm also runs `prebook` and `postbook` for `book`.
            let main = name.strip_prefix("pre").or(name.strip_prefix("post")).unwrap_or(name);
            let is_run = is_named(name, operands) || is_named(main, operands);
            // Scripts can run each other in a loop.
            if is_run
                && let Some(command) = command.as_str()
                && self.package_scripts.insert((file.clone(), name.clone()))
            {
                self.read_command_line(command, slice::from_ref(folder));
            }
        }
    }

    fn read_pyproject(&mut self, folder: &PathBuf, operands: &[String]) {
        let Some(text) = self.read_and_hold(&folder.join("pyproject.toml")) else { return };
        let Ok(Pyproject { project, tool }) = toml::from_str(&text) else {
            self.is_incomplete = true;
            return;
        };

        for (name, entry_point) in project.scripts.iter().chain(&tool.poetry.scripts) {
            if is_named(name, operands)
                && let Some((module, _function)) =
                    entry_point.as_str().and_then(|text| text.split_once(':'))
            {
                self.import(top_name(module), slice::from_ref(folder));
            }
        }
    }

    fn read_and_hold(&mut self, file: &Path) -> Option<String> {
        self.found.insert(file.to_owned());
        if file.is_file() { self.read_whole(file) } else { None }
    }
}

/// Whether an operand is this name. A first one with a placeholder or a variable could be any.
fn is_named(name: &str, operands: &[String]) -> bool {
    let is_open = operands.first().is_some_and(|first| first.contains(['{', '$']));
    is_open || operands.iter().any(|operand| operand == name)
}
