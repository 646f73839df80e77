//! Tells which live paths git ignores.
//!
//! Where the rules cannot be worked out, a path counts as not ignored. That is the safe side: a
//! review shows such a path in full.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hardpan_host::glob::Budget;
use hardpan_host::{SMALL_FILE, read_if_present};

use crate::WorktreeSettings;
use crate::pattern::{MOST_STEPS, Pattern, folded};

/// A `.gitignore`, or another file of that syntax.
enum IgnoreFile {
    Rules(Vec<Pattern>),
    /// The file is there, and could not be read. It may have a `!` rule for any path.
    Unreadable,
}

impl IgnoreFile {
    /// Reads a live file. A missing one has no rules.
    fn read(path: &Path, ignores_case: bool) -> Self {
        let Ok(content) = read_if_present(path, SMALL_FILE) else { return Self::Unreadable };
        Self::parse(&content.unwrap_or_default(), ignores_case)
    }

    fn parse(content: &[u8], ignores_case: bool) -> Self {
        let lines = gix_ignore::parse(content, false);
        let rules = lines.map(|(pattern, _line, _kind)| Pattern::new(&pattern, ignores_case));
        Self::Rules(rules.collect())
    }

    /// Whether this file ignores a path, or `None` if it leaves that to weaker files.
    fn ignores(&self, names: &[&[u8]], is_folder: bool, budget: &Budget) -> Option<bool> {
        let Self::Rules(rules) = self else { return Some(false) };
        // The last rule that matches decides.
        for rule in rules.iter().rev() {
            let is_match = rule.matches(names, is_folder, budget);
            // A rule that was not tried to its end may have been one that takes the path back.
            if budget.is_spent() {
                return Some(false);
            }
            if is_match {
                return Some(!rule.is_negative());
            }
        }
        None
    }
}

/// Tells which paths of one working tree git ignores. `.gitignore` files are read as they are needed.
pub struct Ignores {
    /// The top level of the working tree.
    top: PathBuf,
    /// The files that apply everywhere, such as `info/exclude`, the weakest first.
    excludes: Vec<IgnoreFile>,
    /// The `.gitignore` of each folder that has been asked about.
    by_folder: HashMap<PathBuf, IgnoreFile>,
    ignores_case: bool,
}

impl Ignores {
    /// The rules of the working tree at `top`.
    pub fn new(top: &Path, settings: &WorktreeSettings) -> Self {
        let ignores_case = settings.ignores_case;
        let files = settings.exclude_files.iter();
        let excludes = files.map(|path| IgnoreFile::read(path, ignores_case)).collect();
        Self { top: top.to_owned(), excludes, by_folder: HashMap::new(), ignores_case }
    }

    /// Goes by this `content` for the `.gitignore` in `folder`, and not by the live file.
    pub fn replace_gitignore(&mut self, folder: &Path, content: &[u8]) {
        self.by_folder.insert(folder.to_owned(), IgnoreFile::parse(content, self.ignores_case));
    }

    /// Whether a rule ignores `path` itself. Ask for the folders above it first: what is in an ignored
    /// folder is ignored whatever the rules say.
    pub fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        let Ok(relative) = path.strip_prefix(&self.top) else { return false };
        let relative = folded(relative, self.ignores_case);
        if relative.is_empty() {
            return false;
        }
        let names: Vec<_> = relative.split(|&byte| byte == b'/').collect();

        let budget = Budget::of(MOST_STEPS);
        // The nearest folder's rules are the strongest.
        let folders = path.ancestors().skip(1);
        for (folder, depth) in folders.zip((0..names.len()).rev()) {
            let file = self.gitignore_in(folder);
            if let Some(is_ignored) = file.ignores(&names[depth..], is_folder, &budget) {
                return is_ignored;
            }
        }
        for file in self.excludes.iter().rev() {
            if let Some(is_ignored) = file.ignores(&names, is_folder, &budget) {
                return is_ignored;
            }
        }
        false
    }

    fn gitignore_in(&mut self, folder: &Path) -> &IgnoreFile {
        if !self.by_folder.contains_key(folder) {
            let path = folder.join(".gitignore");
            // Git follows no symlink to a `.gitignore`.
            let file = if path.is_symlink() {
                IgnoreFile::Rules(Vec::new())
            } else {
                IgnoreFile::read(&path, self.ignores_case)
            };
            self.by_folder.insert(folder.to_owned(), file);
        }
        &self.by_folder[folder]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `a/a/…/a/x.log` is ignored, with `*.log` at the top and these rules one folder down.
    fn ignores_a_log_despite(nearer_rules: &str) -> bool {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        std::fs::create_dir(top.join("a")).unwrap();
        std::fs::write(top.join(".gitignore"), "\u{feff}*.log\r\n").unwrap();
        std::fs::write(top.join("a/.gitignore"), nearer_rules).unwrap();
        Ignores::new(top, &WorktreeSettings::default())
            .matches(&top.join("a/".repeat(40)).join("x.log"), false)
    }

    #[test]
    fn the_nearest_rule_decides_however_many_wildcards_it_has() {
        let anywhere = "**/".repeat(40);
        assert!(ignores_a_log_despite(&format!("!{anywhere}y*")));
        assert!(!ignores_a_log_despite(&format!("!{anywhere}x*")));
        assert!(ignores_a_log_despite("!/x.log\n!x.log/"));
    }

    #[test]
    fn a_path_whose_rules_cannot_be_worked_out_is_not_ignored() {
        assert!(!ignores_a_log_despite(&"# more than 1 MiB\n".repeat(60_000)));
        assert!(!ignores_a_log_despite(&"**/a/a/a/a/a/a/a/a/b\n".repeat(10_000)));
    }
}
