//! The types of `data/launchers.toml`, and looking things up in it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/launchers.toml")).expect("a test parses the table")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    pub(super) languages: BTreeMap<String, Language>,
    /// The variables that list where code is looked for, each with the name of its language.
    pub(super) search_paths: BTreeMap<String, String>,
    /// The variables that hold options, each with the program that takes them.
    pub(super) option_variables: BTreeMap<String, String>,
    launchers: Vec<Launcher>,
}

/// How the code of one language loads more code.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Language {
    reason: String,
    pub(super) syntax: Syntax,
    /// The endings of its files, in lower case.
    pub(super) extensions: Vec<String>,
    /// The words that load the module whose name follows in quotes.
    pub(super) loaders: Vec<String>,
    /// What is tried after a module's name.
    pub(super) suffixes: Vec<String>,
    /// The globs for what can be loaded from a folder on its search path.
    pub(super) library: Vec<String>,
    /// What decides where a package's name leads, in a script's folder and in those above it.
    pub(super) packages: Vec<String>,
    /// The names that never lead to a package.
    pub(super) built_in: Vec<String>,
}

/// How code is read.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Syntax {
    Shell,
    Python,
    /// A Makefile or a justfile.
    Recipes,
    /// Only what is in quotes is looked at.
    #[default]
    Quotes,
}

/// A program whose arguments are understood.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Launcher {
    /// Its names, without a version such as that of `python3.12`.
    names: Vec<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "it is there for the table's reader"))]
    reason: String,
    pub(super) operand: Operand,
    language: Option<String>,
    /// The words that can come before its first operand, such as `run`.
    #[serde(default)]
    pub(super) subcommands: Vec<String>,
    /// The options that matter. Any other is taken to have no value.
    #[serde(default)]
    pub(super) options: BTreeMap<String, Role>,
    /// The scripts in the current folder that it runs, unless an option names another.
    #[serde(default)]
    pub(super) runs: Vec<String>,
    /// The globs for what else it loads from the current folder. These files are not read.
    #[serde(default)]
    pub(super) loads: Vec<String>,
    /// The file in which an operand can be the name of some code.
    pub(super) manifest: Option<Manifest>,
}

/// What a program's first operand is.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Operand {
    /// A file of code.
    Script,
    /// The code itself.
    Code,
    /// A Java class or source file.
    Class,
    /// This operand or a later one starts another command.
    Command,
    /// The name of something to build or do. Options can follow it.
    Target,
    /// No operand is run.
    Data,
}

/// What an option's value is.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    /// The code, in place of the first operand.
    Code,
    /// The script, in place of the first operand.
    Script,
    /// A Python module to run. The words after it are that module's.
    Module,
    /// The name of a script in `package.json`.
    PackageScript,
    /// A module or file that is loaded first.
    Preload,
    /// Folders in which code is looked for, with colons between them.
    SearchPath,
    /// The folder to work in.
    Folder,
    /// A file at the top of the project to work on.
    Manifest,
    /// Nothing that is run.
    Value,
    /// It has no value, and makes the first operand code.
    OperandIsCode,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Manifest {
    PackageJson,
    Pyproject,
}

impl Table {
    /// The entry for a program, which may be given by a path and with a version.
    pub(super) fn launcher(&self, program: &str) -> Option<&Launcher> {
        let name = program.rsplit('/').next().unwrap_or(program);
        let unversioned = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        let is_named = |known: &String| known == name || known == unversioned;
        self.launchers.iter().find(|launcher| launcher.names.iter().any(is_named))
    }

    /// The name of the language that a file's ending stands for.
    pub(super) fn language_of(&self, file: &Path) -> Option<&str> {
        let extension = file.extension()?.to_str()?.to_ascii_lowercase();
        let mut languages = self.languages.iter();
        let (name, _) = languages.find(|(_, language)| language.extensions.contains(&extension))?;
        Some(name)
    }
}

impl Launcher {
    /// The name of the language of its code.
    pub(super) fn language(&self) -> &str {
        self.language.as_deref().unwrap_or("other")
    }

    /// The role of the option in `word`, and its value if that is joined to it.
    pub(super) fn option<'w>(&self, word: &'w str) -> Option<(Role, Option<&'w str>)> {
        if let Some(&role) = self.options.get(word) {
            return Some((role, None));
        }
        if word.starts_with("--") {
            let (name, value) = word.split_once('=')?;
            return Some((*self.options.get(name)?, Some(value)));
        }

        // Several letters can share a dash, as in `-uBm`. What follows a known one is its value.
        let letters = word.strip_prefix('-')?;
        for (index, letter) in letters.char_indices().take_while(|(_, c)| c.is_ascii_alphabetic()) {
            if let Some(&role) = self.options.get(&format!("-{letter}")) {
                let rest = &letters[index + 1..];
                return Some((role, Some(rest).filter(|rest| !rest.is_empty())));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_has_a_reason_and_names_only_what_the_table_has() {
        for (name, language) in &TABLE.languages {
            assert!(!language.reason.is_empty(), "{name}");
        }
        for launcher in &TABLE.launchers {
            assert!(!launcher.reason.is_empty(), "{:?}", launcher.names);
            assert!(TABLE.languages.contains_key(launcher.language()), "{:?}", launcher.names);
            for name in &launcher.names {
                assert!(std::ptr::eq(TABLE.launcher(name).unwrap(), launcher), "{name} is twice");
            }
        }
        assert!(TABLE.search_paths.values().all(|name| TABLE.languages.contains_key(name)));
        assert!(TABLE.option_variables.values().all(|name| TABLE.launcher(name).is_some()));
    }
}
