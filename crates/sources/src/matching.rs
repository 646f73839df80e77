//! Matching a path against a source's pattern, name by name.
//!
//! Both sides are [folded](hardpan_host::glob::fold) first, as a file system that ignores case would
//! fold them. So `.GIT/Hooks` matches `.git/hooks`.

use hardpan_host::glob::{matches, starts_with};

/// One name of a path or a pattern, folded.
pub(crate) type Name = Vec<u8>;

/// Where a path lies in relation to what a pattern names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    /// The path is what the pattern names, or is in that.
    Within,
    /// The path is a folder on the way to what the pattern names.
    Above,
}

/// How the path with these `names` relates to the pattern `globs`, or `None` if it leads elsewhere.
pub(crate) fn relation(names: &[Name], globs: &[Name]) -> Option<Relation> {
    for (glob, name) in globs.iter().zip(names) {
        if glob == b"**" {
            // From here on, any folder may be on the way to a match.
            let names: Vec<_> = names.iter().map(Vec::as_slice).collect();
            let globs: Vec<_> = globs.iter().map(Vec::as_slice).collect();
            let is_match = starts_with(&names, &globs);
            return Some(if is_match { Relation::Within } else { Relation::Above });
        }
        if !name_matches(glob, name) {
            return None;
        }
    }
    Some(if names.len() < globs.len() { Relation::Above } else { Relation::Within })
}

/// Whether `glob` matches one name. Most names fail on their first or last byte, which is checked first
/// to spare the matcher.
pub(crate) fn name_matches(glob: &[u8], name: &[u8]) -> bool {
    let may_match = |in_glob: Option<&u8>, in_name: Option<&u8>| {
        in_glob == in_name || in_glob.is_some_and(|byte| b"*?[]".contains(byte))
    };
    may_match(glob.first(), name.first())
        && may_match(glob.last(), name.last())
        && matches(glob, name)
}
