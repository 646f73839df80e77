//! Finding the modules and scripts that code names in quotes, in any language.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::paths::paths_of;
use super::table::TABLE;
use super::{Code, Search};

impl Search<'_> {
    pub(super) fn read_quoted(&mut self, code: &Code) {
        let loaders = &TABLE.languages[code.language].loaders;
        let bases = code.bases();
        for line in code.text.lines() {
            for (before, quoted) in quoted_in(line) {
                let quoted = &*without_computed_folder(quoted);
                if loaders.iter().any(|loader| loader == last_word(before)) {
                    self.load_module(quoted, code.language, &bases, code.folders);
                } else {
                    // The path may be joined to a folder, as in `__DIR__ . "/x.php"`.
                    let relative = quoted.strip_prefix('/').filter(|_| !Path::new(quoted).exists());
                    self.hold_evident_script(relative.unwrap_or(quoted), &bases, code.folders);
                }
            }
        }
    }

    /// Holds what a module's name can stand for, from each of `bases`.
    pub(super) fn load_module(
        &mut self,
        name: &str,
        language: &'static str,
        bases: &[PathBuf],
        folders: &[PathBuf],
    ) {
        let name = name.strip_prefix("file://").unwrap_or(name);
        let has_packages = !TABLE.languages[language].packages.is_empty();
        if has_packages && !name.starts_with(['.', '/']) {
            self.load_package(name, language, bases);
            // `--env-file` and deno's options take a path with no `./`.
            if !paths_of(name, bases).iter().any(|path| path.is_file()) {
                return;
            }
        }

        for path in paths_of(name, bases) {
            // JSON is parsed and not run, so it can be a tool's state.
            let is_json = path.extension().is_some_and(|extension| extension == "json");
            if path.is_dir() {
                self.hold_library(&path, language);
            } else if path.is_file() && !is_json {
                self.hold_script(&path, Some(language), folders);
            } else {
                self.hold_unless_state(&path, Some(language), folders);
            }
            self.hold_with_suffixes(&path, language, folders);
        }
    }

    /// Holds the installed packages in each folder from `bases` up to the workspace's top.
    fn load_package(&mut self, name: &str, language: &'static str, bases: &[PathBuf]) {
        let language = &TABLE.languages[language];
        let package = name.split('/').next().unwrap_or(name);
        if name.starts_with("node:") || language.built_in.iter().any(|known| known == package) {
            return;
        }
        let workspace = self.workspace;
        for base in bases {
            let above = base.ancestors().skip(1).take_while(|folder| folder.starts_with(workspace));
            for folder in above.chain([base.as_path()]) {
                self.hold_globs(folder, &language.packages);
            }
        }
    }
}

/// Each text between two quotes of one kind, with what comes before it. Quotes are not paired, since an
/// apostrophe would put the pairs out of step, so the text between two strings is among these.
fn quoted_in(line: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    for quote in ['"', '\'', '`'] {
        let pieces: Vec<_> = line.split(quote).collect();
        found.extend(pieces.windows(3).map(|window| (window[0], window[1])));
    }
    found
}

/// Makes a path such as `$FindBin::Bin/lib` or `${__dirname}/a.js` relative. Its variable is most likely
/// the script's folder or the working one.
fn without_computed_folder(path: &str) -> Cow<'_, str> {
    match path.split_once('/') {
        Some((folder, rest)) if folder.starts_with('$') => format!("./{rest}").into(),
        Some(_) | None => path.into(),
    }
}

/// The name at the end of `require(` or `import x from `.
fn last_word(text: &str) -> &str {
    let text = text.trim_end_matches([' ', '\t', '(']);
    text.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or(text)
}
