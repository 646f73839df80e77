//! A pattern as `.gitignore` and `.gitattributes` have them.

use std::path::Path;

use gix_glob::pattern::Mode;
use hardpan_host::glob::{self, Budget};

/// What the patterns for one path may cost. An ordinary one takes two steps, or some tens.
pub(crate) const MOST_STEPS: u64 = 500_000;

/// The pattern of one line.
pub(crate) struct Pattern {
    /// Its text, split at its slashes.
    globs: Vec<Vec<u8>>,
    mode: Mode,
}

impl Pattern {
    /// With `ignores_case`, the pattern has to be given names in lower case. Git folds only ASCII.
    pub(crate) fn new(parsed: &gix_glob::Pattern, ignores_case: bool) -> Self {
        let mut text = parsed.text.to_vec();
        if ignores_case {
            text.make_ascii_lowercase();
        }
        Self { globs: glob::split(&text), mode: parsed.mode }
    }

    /// Whether it starts with `!`.
    pub(crate) fn is_negative(&self) -> bool {
        self.mode.contains(Mode::NEGATIVE)
    }

    /// Whether it matches the path that `names` lead to, from the folder of its file.
    pub(crate) fn matches(&self, names: &[&[u8]], is_folder: bool, budget: &Budget) -> bool {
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

/// The bytes of a relative path, as patterns that were made with `ignores_case` need them.
pub(crate) fn folded(path: &Path, ignores_case: bool) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if ignores_case { bytes.to_ascii_lowercase() } else { bytes.to_vec() }
}
