//! The live ignore rules.
//!
//! Where the rules cannot be worked out, a path counts as not ignored. That is the safe side: a
//! review shows such a path in full.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_glob::pattern::Mode;

use crate::glob::{self, Budget};
use hardpan_host::{SMALL_FILE, Unreadable, read_if_present};

/// What the rules for one path may cost. An ordinary rule takes two steps, or some tens.
const MOST_STEPS: u64 = 500_000;

/// One line of an ignore file.
struct Rule {
    globs: Vec<Vec<u8>>,
    mode: Mode,
}

impl Rule {
    /// `names` lead from the folder of the rule's file to the path.
    fn matches(&self, names: &[&[u8]], is_folder: bool, budget: &Budget) -> bool {
        if self.mode.contains(Mode::MUST_BE_DIR) && !is_folder {
            budget.spend(1);
            return false;
        }
        let is_at_any_depth =
            self.mode.contains(Mode::NO_SUB_DIR) && !self.mode.contains(Mode::ABSOLUTE);
        let names = if is_at_any_depth { &names[names.len() - 1..] } else { names };
        glob::matches_names(&self.globs, names, budget)
    }
}

type Rules = Result<Vec<Rule>, Unreadable>;

fn read_rules(file: &Path) -> Rules {
    let content = read_if_present(file, SMALL_FILE)?.unwrap_or_default();
    let patterns = gix_ignore::parse(&content, false).map(|(pattern, _, _)| pattern);
    Ok(patterns.map(|found| Rule { globs: glob::split(&found.text), mode: found.mode }).collect())
}

/// Whether one file's rules ignore a path, or `None` if they leave that to weaker files.
fn verdict_of(rules: &Rules, names: &[&[u8]], is_folder: bool, budget: &Budget) -> Option<bool> {
    // A rule that was not read, or not tried, may have been one that takes the path back.
    let Ok(rules) = rules else { return Some(false) };
    for rule in rules.iter().rev() {
        let is_match = rule.matches(names, is_folder, budget);
        if budget.is_spent() {
            return Some(false);
        }
        if is_match {
            return Some(!rule.mode.contains(Mode::NEGATIVE));
        }
    }
    None
}

/// Tells which paths of one working tree git ignores. `.gitignore` files are read as they are needed.
pub struct Ignores {
    top: PathBuf,
    /// The weakest first.
    everywhere: Vec<Rules>,
    by_folder: HashMap<PathBuf, Rules>,
}

impl Ignores {
    /// `excludes` are the files that apply everywhere, the weakest first.
    pub fn new(top: &Path, excludes: &[PathBuf]) -> Self {
        let everywhere = excludes.iter().map(|file| read_rules(file)).collect();
        Self { top: top.to_owned(), everywhere, by_folder: HashMap::new() }
    }

    /// Whether a rule names `path` itself. Ask for the folders above it first: what is in an ignored
    /// folder is ignored whatever the rules say.
    pub fn names(&mut self, path: &Path, is_folder: bool) -> bool {
        let Ok(relative) = path.strip_prefix(&self.top) else { return false };
        let names: Vec<_> = relative.iter().map(OsStrExt::as_bytes).collect();
        if names.is_empty() {
            return false;
        }
        let budget = Budget::of(MOST_STEPS);
        // The nearest folder's rules are the strongest.
        for (folder, depth) in path.ancestors().skip(1).zip((0..names.len()).rev()) {
            let rules = self.rules_in(folder);
            if let Some(verdict) = verdict_of(rules, &names[depth..], is_folder, &budget) {
                return verdict;
            }
        }
        let mut everywhere = self.everywhere.iter().rev();
        everywhere.find_map(|rules| verdict_of(rules, &names, is_folder, &budget)).unwrap_or(false)
    }

    fn rules_in(&mut self, folder: &Path) -> &Rules {
        if !self.by_folder.contains_key(folder) {
            let file = folder.join(".gitignore");
            // Git follows no link to a `.gitignore`.
            let rules = if file.is_symlink() { Ok(Vec::new()) } else { read_rules(&file) };
            self.by_folder.insert(folder.to_owned(), rules);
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
        Ignores::new(top, &[]).names(&top.join("a/".repeat(40)).join("x.log"), false)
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
