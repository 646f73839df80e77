//! Globs: matching them against names and paths, and searching the live tree for them.

mod case;
mod path;
mod search;
mod wildcards;

pub use self::case::{fold, folded_names};
pub use self::path::{Glob, SplitPath, has_wildcard, matches, starts_with};
pub use self::search::{Excess, Expansion, TooCostly, expand};
pub use self::wildcards::{Budget, matches_name, matches_names, split};
