//! Tells which live paths git ignores.
//!
//! Where the rules cannot be worked out, a path counts as not ignored. That is the safe side: a
//! review shows such a path in full.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_glob::pattern::Mode;
use hardpan_host::glob::{self, Budget};
use hardpan_host::{SMALL_FILE, read_if_present};

/// What the rules for one path may cost. An ordinary rule takes two steps, or some tens.
const MOST_STEPS: u64 = 500_000;

/// One line of an ignore file.
struct Rule {
    /// The pattern, split at its slashes.
    globs: Vec<Vec<u8>>,
    mode: Mode,
}

impl Rule {
    /// Whether the rule matches the path that `names` lead to, from the folder of the rule's file.
    fn matches(&self, names: &[&[u8]], is_folder: bool, budget: &Budget) -> bool {
        if self.mode.contains(Mode::MUST_BE_DIR) && !is_folder {
            budget.spend(1);
            return false;
        }
        // A pattern with no slash before its end matches the last name, at any depth.
        let is_at_any_depth =
            self.mode.contains(Mode::NO_SUB_DIR) && !self.mode.contains(Mode::ABSOLUTE);
        let names = if is_at_any_depth { &names[names.len() - 1..] } else { names };
        glob::matches_names(&self.globs, names, budget)
    }
}

/// A `.gitignore`, or another file of that syntax.
enum IgnoreFile {
    Rules(Vec<Rule>),
    /// The file is there, and could not be read. It may have a `!` rule for any path.
    Unreadable,
}

impl IgnoreFile {
    /// Reads a live file. A missing one has no rules.
    fn read(path: &Path) -> Self {
        let Ok(content) = read_if_present(path, SMALL_FILE) else { return Self::Unreadable };
        let content = content.unwrap_or_default();
        let rules = gix_ignore::parse(&content, false).map(|(pattern, _line, _kind)| Rule {
            globs: glob::split(&pattern.text),
            mode: pattern.mode,
        });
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
                return Some(!rule.mode.contains(Mode::NEGATIVE));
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
}

impl Ignores {
    /// The rules of the working tree at `top`. `excludes` are the files that apply everywhere, the
    /// weakest first.
    pub fn new(top: &Path, excludes: &[PathBuf]) -> Self {
        let excludes = excludes.iter().map(|path| IgnoreFile::read(path)).collect();
        Self { top: top.to_owned(), excludes, by_folder: HashMap::new() }
    }

    /// Whether a rule ignores `path` itself. Ask for the folders above it first: what is in an ignored
    /// folder is ignored whatever the rules say.
    pub fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        let Ok(relative) = path.strip_prefix(&self.top) else { return false };
        let names: Vec<_> = relative.iter().map(OsStrExt::as_bytes).collect();
        if names.is_empty() {
            return false;
        }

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
                IgnoreFile::read(&path)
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
        Ignores::new(top, &[]).matches(&top.join("a/".repeat(40)).join("x.log"), false)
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
