//! Comparing names as a file system that ignores case would.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// One form for all the spellings that some file system takes for the same name.
///
/// The stage's own file system may tell them apart, but the tree can be checked out or mounted on
/// one that does not.
pub fn fold(name: &[u8]) -> Vec<u8> {
    let mut folded = match str::from_utf8(name) {
        Ok(text) if !text.is_ascii() => fold_unicode(text).into_bytes(),
        _ => name.to_ascii_lowercase(),
    };
    // Windows ignores the dots and spaces at the end of a name.
    while folded.len() > 1 && matches!(folded.last(), Some(b'.' | b' ')) {
        folded.pop();
    }
    folded
}

fn fold_unicode(text: &str) -> String {
    let visible = text.chars().filter(|&character| !is_ignored(character));
    // Going by way of upper case folds a long s and the ligatures too.
    visible.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// Whether this is one of the joiners and direction marks that HFS+ ignores in a name.
fn is_ignored(character: char) -> bool {
    matches!(
        character,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}

/// The names in a path, each [folded](fold).
pub fn folded_names(path: &Path) -> Vec<Vec<u8>> {
    path.iter().filter(|name| *name != "/").map(|name| fold(name.as_bytes())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_name_folds_to_one() {
        for spelling in ["config", "CONFIG", "Con\u{fb01}g", "con\u{200c}fig", "config. "] {
            assert_eq!(fold(spelling.as_bytes()), b"config", "{spelling}");
        }
        assert_eq!(fold("hoo\u{212a}\u{17f}".as_bytes()), b"hooks");
    }
}
