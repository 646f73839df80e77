//! Holding the paths that words name, by how sure it is that they are run, and reading scripts.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_host::glob::has_wildcard;
use hardpan_host::{is_dependency, normalized, read_small, read_start};

use super::table::{Syntax, TABLE};
use super::{Code, MAX_FILES, Script, Search};
use crate::derive::commands::{has_script_extension, names_a_script};
use crate::files::leads_nowhere;

/// The most folders that code is taken to be running in.
const MAX_FOLDERS: usize = 16;
/// How much of a `#!` line the kernel reads.
const FIRST_LINE_SIZE: usize = 256;
/// The word of a tool's command that a call replaces by its state path.
const STATE_PLACEHOLDER: &str = "{state}";
/// The scripts in these folders are the system's, and load nothing of a project's unasked.
const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/etc", "/nix"];

impl Search<'_> {
    /// Holds what `word` names, which is certainly run. With no `language`, it is run as a program.
    pub(super) fn hold_run(
        &mut self,
        word: &str,
        language: Option<&'static str>,
        folders: &[PathBuf],
    ) {
        if word == STATE_PLACEHOLDER {
            self.found.extend(self.state_paths.iter().cloned());
        }
        for path in self.paths_with_state(word, folders) {
            match language {
                // Python and Node can run a folder.
                Some(language) if path.is_dir() => self.hold_library(&path, language),
                None if path.is_dir() => {}
                Some(language) => {
                    self.hold_script(&path, Some(language), folders);
                    self.hold_with_suffixes(&path, language, folders);
                }
                None => self.hold_script(&path, None, folders),
            }
        }
    }

    /// Holds the first word of a command in shell code. That may also be a line of a here-document, or
    /// the file in `(…) > file`, so only one that can be executed is certainly run.
    pub(super) fn hold_program(&mut self, word: &str, folders: &[PathBuf]) {
        for path in self.paths_with_state(word, folders) {
            if is_executable(&path) {
                self.hold_script(&path, None, folders);
                self.hold_virtual_environment(&path);
            } else if !path.is_dir() && (has_script_extension(&path) || !word.contains('*')) {
                self.hold_unless_state(&path, None, folders);
            }
        }
    }

    /// Holds an argument of a program that may be an interpreter, unless it is evidently no script.
    pub(super) fn hold_possible_script(&mut self, argument: &str, folders: &[PathBuf]) {
        for word in words_in(argument) {
            for folder in folders {
                if names_a_script(Path::new(word), folder) {
                    self.hold_unless_state(&folder.join(word), None, folders);
                }
            }
        }
    }

    /// Holds those of a script's arguments that are evidently code. The others are taken for its data.
    pub(super) fn hold_evident_scripts(&mut self, arguments: &[String], folders: &[PathBuf]) {
        for argument in arguments {
            self.hold_evident_script(argument, folders, folders);
        }
    }

    /// Holds each word of `text` that has a script's ending, or is the path of a program, from `bases`.
    pub(super) fn hold_evident_script(
        &mut self,
        text: &str,
        bases: &[PathBuf],
        folders: &[PathBuf],
    ) {
        for word in words_in(text).filter(|word| !word.contains([':', '*', '?'])) {
            for path in paths_of(word, bases) {
                let is_program = word.contains('/') && is_executable(&path);
                let has_ending = has_script_extension(&path) || TABLE.language_of(&path).is_some();
                if is_program || (has_ending && !path.is_dir()) {
                    self.hold_unless_state(&path, None, folders);
                }
            }
        }
    }

    /// Holds what a module's name can stand for once the language has added an ending.
    pub(super) fn hold_with_suffixes(
        &mut self,
        path: &Path,
        language: &'static str,
        folders: &[PathBuf],
    ) {
        if path.is_file() && TABLE.language_of(path).is_some() {
            return;
        }
        for suffix in &TABLE.languages[language].suffixes {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            self.hold_unless_state(Path::new(&name), Some(language), folders);
        }
    }

    /// Holds a path that may be code, unless the envelope says that it is a tool's state.
    pub(super) fn hold_unless_state(
        &mut self,
        path: &Path,
        language: Option<&'static str>,
        folders: &[PathBuf],
    ) {
        if !self.overlaps_state(path) {
            self.hold_script(path, language, folders);
        }
    }

    /// Does what [`paths_of`] does, and knows that `{state}/name` is in one of the state paths.
    fn paths_with_state(&self, word: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
        match word.split_once('/') {
            Some((STATE_PLACEHOLDER, rest)) => {
                paths_of(rest.trim_start_matches('/'), &self.state_paths)
            }
            Some(_) | None => paths_of(word, folders),
        }
    }

    /// Whether `path` is a state path, is in one, or is a folder above one.
    fn overlaps_state(&self, path: &Path) -> bool {
        let real = self.host.resolve(path);
        self.state_paths.iter().any(|state| real.starts_with(state) || state.starts_with(&real))
    }

    /// Whether `word` names a state path, or something in one.
    pub(super) fn names_state(&self, word: &str, folders: &[PathBuf]) -> bool {
        let is_state = |path: &PathBuf| {
            let real = self.host.resolve(path);
            self.state_paths.iter().any(|state| real.starts_with(state))
        };
        word == STATE_PLACEHOLDER || paths_of(word, folders).iter().any(is_state)
    }

    /// Holds what a language can load from each of the entries in `list`, which has colons between them.
    pub(super) fn search_path(&mut self, list: &str, language: &'static str, folders: &[PathBuf]) {
        for path in list.split(':').flat_map(|entry| paths_of(entry, folders)) {
            // An entry can be an archive, or in Java `lib/*`.
            let is_file = path.is_file() || (path.extension().is_some() && !path.is_dir());
            if is_file || path.ends_with("*") {
                self.hold_script(&path, None, folders);
            } else {
                self.hold_library(&path, language);
            }
        }
    }

    /// Holds whatever a language could load from `folder`.
    pub(super) fn hold_library(&mut self, folder: &Path, language: &'static str) {
        let language = &TABLE.languages[language];
        self.hold_globs(folder, &language.library);
        if language.syntax == Syntax::Python {
            self.python_folders.insert(folder.to_owned());
        }
    }

    pub(super) fn hold_globs(&mut self, folder: &Path, globs: &[String]) {
        self.found.extend(globs.iter().map(|glob| folder.join(glob)));
    }

    /// Holds a script, and queues it to be read if it is the project's or the user's.
    pub(super) fn hold_script(
        &mut self,
        path: &Path,
        language: Option<&'static str>,
        folders: &[PathBuf],
    ) {
        self.found.insert(path.components().collect());

        let real = self.host.resolve(path);
        let is_systems = !real.starts_with(self.workspace)
            && SYSTEM_FOLDERS.iter().any(|folder| real.starts_with(folder));
        // Only a regular file is opened. What cannot be looked at, a tool cannot read either.
        if is_systems || is_dependency(&real) || !real.is_file() {
            return;
        }

        let script = Script { path: real, language, folders: folders.to_vec() };
        if self.visited.len() >= MAX_FILES {
            self.is_incomplete = true;
        } else if self.visited.insert(script.clone()) {
            self.pending.push_back(script);
        }
    }

    /// Finds what a script that was queued starts or loads.
    pub(super) fn read_script(&mut self, script: &Script) {
        let Script { path, language, folders } = script;
        let Some(language) = *language else { return self.read_program(path, folders) };

        // An archive, such as a jar, brings its own code.
        let Some(start) = self.read_first_line(path) else { return };
        if start.contains('\0') {
            return;
        }
        let Some(text) = self.read_whole(path) else { return };
        let arguments = [path.to_string_lossy().into_owned()];
        self.read_code(&Code {
            text: &text,
            language,
            file: Some(path),
            arguments: &arguments,
            folders,
        });
    }

    /// Finds a program's language by its `#!` line or its ending.
    fn read_program(&mut self, path: &Path, folders: &[PathBuf]) {
        let Some(start) = self.read_first_line(path) else { return };
        if let Some(line) = start.lines().next().and_then(|line| line.strip_prefix("#!")) {
            let mut words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
            words.push(path.to_string_lossy().into_owned());
            self.command(&words, folders);
        }
        if let Some(language) = TABLE.language_of(path) {
            self.hold_script(path, Some(language), folders);
        }
    }

    /// The text of a file, or `None` if there is no such file or it could not be read.
    pub(super) fn read_whole(&mut self, path: &Path) -> Option<String> {
        self.text_of(read_small(path))
    }

    fn read_first_line(&mut self, path: &Path) -> Option<String> {
        self.text_of(read_start(path, FIRST_LINE_SIZE))
    }

    fn text_of(&mut self, read: io::Result<Vec<u8>>) -> Option<String> {
        match read {
            Ok(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => {
                if !leads_nowhere(&error) {
                    self.is_incomplete = true;
                }
                None
            }
        }
    }
}

/// The paths that a word can name from these folders. There are none if it is only known when the tool
/// runs. A placeholder that is only a part of it becomes a wildcard.
pub(super) fn paths_of(word: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let glob = with_wildcards_for_placeholders(word);
    let is_any_path = has_wildcard(&glob) && glob.chars().all(|c| "*/.".contains(c));
    if word.is_empty() || word.contains(['$', '`', '\0', '\n']) || is_any_path {
        return Vec::new();
    }
    folders.iter().map(|folder| folder.join(&glob).components().collect()).collect()
}

fn with_wildcards_for_placeholders(word: &str) -> String {
    let mut glob = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('{')
        && let Some((_name, after)) = after.split_once('}')
    {
        glob.push_str(before);
        glob.push('*');
        rest = after;
    }
    glob + rest
}

/// `folders`, and where a change to the folder `word` leads from each.
pub(super) fn with_folder(folders: &[PathBuf], word: &str) -> Vec<PathBuf> {
    let mut all = folders.to_vec();
    for path in paths_of(word, folders).iter().map(|path| normalized(path)) {
        if all.len() < MAX_FOLDERS && !all.contains(&path) && path.is_dir() {
            all.push(path);
        }
    }
    all
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

/// The words that could be paths in an argument, which can be a whole command line or `--option=path`.
fn words_in(argument: &str) -> impl Iterator<Item = &str> {
    let parts = argument.split(|c: char| c.is_whitespace() || "=;&|()<>'\"".contains(c));
    // A name can have a space in it too.
    let whole = Some(argument).filter(|whole| whole.contains(' ') && !whole.contains('\n'));
    let is_known = |word: &&str| !word.is_empty() && !word.contains(['$', '{', '\0']);
    parts.chain(whole).filter(is_known)
}
