//! Finding the files that an agent's instructions import, and those that its settings read as text or code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

/// The paths that Markdown instructions import, each as a word that starts with `@`. Code does not count.
pub(super) fn imports_in(text: &[u8]) -> Vec<PathBuf> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut imports = Vec::new();
    let mut is_in_block = false;
    for line in text.lines() {
        if line.trim_ascii_start().starts_with(b"```") {
            is_in_block = !is_in_block;
        } else if !is_in_block && line.contains(&b'@') {
            // No text has a NUL, so that can stand for a space within a path.
            let line = line.replace("\\ ", "\0");
            let outside_spans = line.split_str("`").step_by(2);
            imports.extend(outside_spans.flat_map(ByteSlice::fields).filter_map(import_in));
        }
    }
    imports
}

fn import_in(word: &[u8]) -> Option<PathBuf> {
    let without_emphasis = word.trim_with(|character| character == '*');
    let target = without_emphasis.strip_prefix(b"@")?;
    let before_fragment = target.split_str("#").next().filter(|path| !path.is_empty())?;
    Some(OsStr::from_bytes(&before_fragment.replace("\0", " ")).into())
}

/// The files whose content opencode puts in place of `{file:PATH}` in its settings.
pub(super) fn insertions_in(settings: &[u8]) -> impl Iterator<Item = &Path> {
    let after_marks = settings.split_str("{file:").skip(1);
    after_marks.filter_map(|rest| Some(Path::new(OsStr::from_bytes(rest.split_once_str("}")?.0))))
}

/// The YAML between the two `---` lines at the start of a skill's or a subagent's Markdown.
pub(super) fn front_matter_of(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (front_matter, _body) = text.strip_prefix(b"---")?.split_once_str("\n---")?;
    Some(front_matter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_may_have_spaces_a_fragment_or_emphasis() {
        let text = "@a\\ b.md, `@code` me@host **@c.md**\r\n```\n@block\n```\n@d.md#part @";
        assert_eq!(imports_in(text.as_bytes()), ["a b.md,", "c.md", "d.md"].map(PathBuf::from));
    }
}
