//! Parses commits and tags as leniently as git does.
//!
//! Old histories have commits with no address, a bad date or no author at all. `git fsck` complains of
//! those, but `git fetch` and `git log` take them, and they cannot be mended without a new history.

use bstr::ByteSlice;

use crate::{Hash, ObjectId};

/// The parts of a commit that history and trees are walked by.
pub(super) struct Commit {
    pub(super) tree: ObjectId,
    pub(super) parents: Vec<ObjectId>,
    /// When it was committed, in seconds since 1970.
    pub(super) time: i64,
}

impl Commit {
    /// Git insists only on a tree in the first line, and on the form of the parents right after it.
    pub(super) fn parse(data: &[u8], hash: Hash) -> Option<Self> {
        let (tree, mut rest) = id_line(data, b"tree ", hash)?;
        let mut parents = Vec::new();
        while rest.starts_with(b"parent ") {
            let (parent, after) = id_line(rest, b"parent ", hash)?;
            parents.push(parent);
            rest = after;
        }
        // The time only orders a walk, so a commit with a bad date can count as the oldest.
        let time = header(data, b"committer ").and_then(time_in).unwrap_or(0);
        Some(Self { tree, parents, time })
    }
}

/// The object that a tag names. Git also insists on the lines with its type and its name.
pub(super) fn tag_target(data: &[u8], hash: Hash) -> Option<ObjectId> {
    let (target, rest) = id_line(data, b"object ", hash)?;
    let (kind, rest) = rest.strip_prefix(b"type ")?.split_once_str("\n")?;
    let is_known_kind = matches!(kind, b"blob" | b"tree" | b"commit" | b"tag");
    (is_known_kind && rest.starts_with(b"tag ") && rest.contains(&b'\n')).then_some(target)
}

/// A commit's author, without the date, and its message. Either may be empty.
pub(super) fn author_and_message(data: &[u8]) -> (&[u8], &[u8]) {
    let line = header(data, b"author ").unwrap_or_default();
    let author = line.rfind_byte(b'>').map_or(line, |end| &line[..=end]);
    let message = data.split_once_str("\n\n").map(|(_headers, message)| message);
    (author, message.unwrap_or_default())
}

/// Reads a line of `name` and an id from the start of `data`. Returns the id, and what follows the line.
fn id_line<'a>(data: &'a [u8], name: &[u8], hash: Hash) -> Option<(ObjectId, &'a [u8])> {
    let (hex, rest) = data.strip_prefix(name)?.split_at_checked(hash.len_in_hex())?;
    Some((ObjectId::from_hex(hex).ok()?, rest.strip_prefix(b"\n")?))
}

fn header<'a>(data: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    let mut headers = data.split(|&byte| byte == b'\n').take_while(|line| !line.is_empty());
    headers.find_map(|line| line.strip_prefix(name))
}

fn time_in(signature: &[u8]) -> Option<i64> {
    let (_person, date) = signature.rsplit_once_str(">")?;
    date.to_str().ok()?.split_ascii_whitespace().next()?.parse().ok()
}
