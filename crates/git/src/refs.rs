//! Refs, as git's `files` backend stores them: each in a loose file, or many in `packed-refs`.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::ObjectId;

/// What a ref holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// The id of an object.
    Object(ObjectId),
    /// The name of another ref, as `HEAD` usually has.
    Symbolic(Vec<u8>),
}

impl Target {
    /// Parses the content of a loose ref's file.
    pub fn parse(content: &[u8]) -> Option<Self> {
        let content = content.trim_ascii_end();
        match content.strip_prefix(b"ref:").map(<[u8]>::trim_ascii) {
            Some(name) => is_valid_name(name).then(|| Self::Symbolic(name.to_vec())),
            None => ObjectId::from_hex(content).ok().map(Self::Object),
        }
    }

    /// The content of a loose ref's file.
    pub fn render(&self) -> Vec<u8> {
        match self {
            Self::Object(id) => format!("{id}\n").into_bytes(),
            Self::Symbolic(name) => [b"ref: ", &name[..], b"\n"].concat(),
        }
    }

    /// The object, unless this names another ref.
    pub fn object(&self) -> Option<ObjectId> {
        match self {
            Self::Object(id) => Some(*id),
            Self::Symbolic(_) => None,
        }
    }
}

/// Whether git accepts `name` as a ref below `refs/`. Such a name is safe to use as a path.
pub fn is_valid_name(name: &[u8]) -> bool {
    name.starts_with(b"refs/") && gix_index::validate::reference::name(name.into()).is_ok()
}

/// Whether `name` is that of a root ref: one like `HEAD` or `ORIG_HEAD`, which lies outside `refs/`.
pub fn is_root_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'_' | b'-'))
}

/// The refs in a `packed-refs` file, or `None` if git would refuse it. Like git, this skips a ref
/// whose name is not valid.
pub fn unpack(packed: &[u8]) -> Option<BTreeMap<&[u8], ObjectId>> {
    if !packed.is_empty() && !packed.ends_with(b"\n") {
        return None;
    }
    let mut refs = Vec::new();
    for line in packed.lines() {
        if line.starts_with(b"#") || is_peeled_line(line) {
            continue;
        }
        let (id, name) = line.split_once_str(" ")?;
        let id = ObjectId::from_hex(id).ok()?;
        if is_valid_name(name) {
            refs.push((name, id));
        }
    }
    Some(BTreeMap::from_iter(refs))
}

/// The `packed-refs` file without the refs that `is_deleted` picks by name.
pub fn repack_without(packed: &[u8], is_deleted: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut repacked = Vec::new();
    let mut is_kept = true;
    for line in packed.lines_with_terminator() {
        // A peeled line stays or goes with the ref before it.
        if !is_peeled_line(line) {
            is_kept = match line.trim_ascii_end().split_once_str(" ") {
                Some((_id, name)) => !is_deleted(name),
                None => true,
            };
        }
        if is_kept {
            repacked.extend(line);
        }
    }
    repacked
}

/// Whether a line of `packed-refs` gives the object that the annotated tag before it leads to.
fn is_peeled_line(line: &[u8]) -> bool {
    line.starts_with(b"^")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deleting_a_packed_tag_takes_its_peeled_line_too() {
        let id = "1".repeat(40);
        let kept = format!("# pack-refs with: peeled\n{id} refs/heads/main\n");
        let packed = format!("{kept}{id} refs/tags/v1\n^{id}\n");
        assert_eq!(
            repack_without(packed.as_bytes(), |name| name == b"refs/tags/v1"),
            kept.as_bytes()
        );
    }

    #[test]
    fn a_packed_name_cannot_leave_the_refs_folder() {
        let id = "1".repeat(40);
        let packed = format!("{id} refs/../hooks/x\n{id} config\n{id} refs/heads/ok\n");
        assert_eq!(
            Vec::from_iter(unpack(packed.as_bytes()).unwrap().into_keys()),
            [b"refs/heads/ok"]
        );
    }
}
