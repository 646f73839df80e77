//! Fills in `{subject}`, `{scratch}` and `~/` in a leg's words.

use std::ffi::OsString;
use std::path::Path;

/// Stands for the program under test.
pub(super) const SUBJECT: &str = "{subject}";
/// Stands for [`SCRATCH_FOLDER`].
pub(super) const SCRATCH: &str = "{scratch}";
/// A leg's private folder. It has the same path in every run, so that outputs can be compared.
pub(super) const SCRATCH_FOLDER: &str = "/run/hardpan/scratch";

/// `word` with its placeholders filled in. With no subject, `{subject}` stays as it is.
pub(super) fn expand(word: &str, subject: Option<&Path>, home: &Path) -> OsString {
    let tilde = offset_of_tilde(word);

    // One pass, so that a placeholder in the subject's or home's own path is left alone.
    let mut expanded = OsString::new();
    let mut offset = 0;
    while offset < word.len() {
        let rest = &word[offset..];
        if tilde == Some(offset) {
            expanded.push(home);
            offset += "~".len();
        } else if let Some(subject) = subject
            && rest.starts_with(SUBJECT)
        {
            expanded.push(subject);
            offset += SUBJECT.len();
        } else if rest.starts_with(SCRATCH) {
            expanded.push(SCRATCH_FOLDER);
            offset += SCRATCH.len();
        } else {
            let character = &rest[..rest.ceil_char_boundary(1)];
            expanded.push(character);
            offset += character.len();
        }
    }
    expanded
}

/// Where the word has a `~` that means home: as in `~/path`, or as in `--flag=~/path`.
fn offset_of_tilde(word: &str) -> Option<usize> {
    if word.starts_with("~/") {
        return Some(0);
    }
    let (flag, value) = word.split_once('=')?;
    let is_flag_with_home = flag.starts_with('-') && value.starts_with("~/");
    is_flag_with_home.then_some(flag.len() + "=".len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_filled_in_once_and_a_tilde_only_where_a_path_starts() {
        let subject = Path::new("/w/{scratch}.py");
        for (word, expected) in [
            ("é{subject}:{scratch}/x", "é/w/{scratch}.py:/run/hardpan/scratch/x"),
            ("~/a/~/b", "/home/a/~/b"),
            ("--out=~/a=~/b", "--out=/home/a=~/b"),
            ("NAME=~/a", "NAME=~/a"),
            ("~root/a", "~root/a"),
        ] {
            assert_eq!(expand(word, Some(subject), Path::new("/home")), expected);
        }
        assert_eq!(expand("{subject}", None, Path::new("/home")), "{subject}");
    }
}
