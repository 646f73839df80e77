//! Writes the lines of a git patch that come before its content.

use hardpan_git::{Hash, blob_id};

use super::{Side, Sides};

/// Writes the `diff --git` line, and those that say how the mode, name and content change.
pub(super) fn header(sides: Sides, hash: Hash) -> Vec<String> {
    let from = sides.first();
    let to = sides.last();
    let mut lines =
        vec![format!("diff --git {} {}", quoted("a/", &from.name), quoted("b/", &to.name))];
    if !sides.existing().all(Side::is_file_or_link) {
        return lines;
    }

    if sides.old.is_none() {
        lines.push(format!("new file mode {}", to.git_mode()));
    } else if sides.new.is_none() {
        lines.push(format!("deleted file mode {}", from.git_mode()));
    } else if from.git_mode() != to.git_mode() {
        lines.push(format!("old mode {}", from.git_mode()));
        lines.push(format!("new mode {}", to.git_mode()));
    }

    if from.name != to.name {
        lines.push(format!("rename from {}", quoted("", &from.name)));
        lines.push(format!("rename to {}", quoted("", &to.name)));
    }

    if sides.has_all_content() && sides.old_content() != sides.new_content() {
        lines.push(index_line(sides, hash));
    }
    lines
}

/// Writes the `index` line. `git apply` takes a binary patch only if that has both ids in full.
fn index_line(sides: Sides, hash: Hash) -> String {
    let id = |content: Option<&[u8]>| match content {
        Some(content) => blob_id(hash, content),
        None => hash.null(),
    };
    let mut line = format!("index {}..{}", id(sides.old_content()), id(sides.new_content()));
    if sides.has_same_name_and_mode() {
        line.push(' ');
        line.push_str(sides.last().git_mode());
    }
    line
}

/// Writes the `---` and `+++` lines.
pub(super) fn names(sides: Sides) -> [String; 2] {
    [format!("--- {}", name_of("a/", sides.old)), format!("+++ {}", name_of("b/", sides.new))]
}

fn name_of(prefix: &str, side: Option<&Side>) -> String {
    let Some(side) = side else { return "/dev/null".to_owned() };
    let mut name = quoted(prefix, &side.name);
    // Git ends a name that has a space with a tab.
    if name.contains(' ') {
        name.push('\t');
    }
    name
}

/// Writes a name as git does: in C's quotes if it has anything but printable ASCII. An absolute path
/// gets no `prefix`.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let mut text = if name.starts_with(b"/") { String::new() } else { prefix.to_owned() };
    for &byte in name {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => text.push_str(&format!("\\{byte:03o}")),
        }
    }
    if text.contains('\\') { format!("\"{text}\"") } else { text }
}
