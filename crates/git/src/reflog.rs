//! Reflogs, as lines of text. A reftable's entries are converted, so that both can be treated alike.
//!
//! A line is `<old id> <new id> <name> <<email>> <time> <zone>\t<message>`.

use std::collections::HashSet;

use bstr::ByteSlice;

use crate::ObjectId;

/// One move of a ref. In a reftable, an entry with two null ids only records that the log exists.
#[derive(Clone, Debug, PartialEq)]
pub struct LogEntry {
    /// The ref's value before the move.
    pub old: ObjectId,
    /// The ref's value after the move.
    pub new: ObjectId,
    /// The name of the person who moved it.
    pub name: Vec<u8>,
    /// That person's address, without angle brackets.
    pub email: Vec<u8>,
    /// When it moved, in seconds since 1970.
    pub time: u64,
    /// The time zone as stored. The reftable format says minutes, but git 2.47 writes `-0230` as -230.
    pub zone: i16,
    /// Why it moved. Git ends this with a newline.
    pub message: Vec<u8>,
}

impl LogEntry {
    /// Parses one line of a reflog, without its newline.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let (old, rest) = line.split_once_str(" ")?;
        let (new, rest) = rest.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str("<")?;
        let (email, rest) = rest.split_once_str("> ")?;
        // Git leaves out the tab if there is no message.
        let (when, message) = rest.split_once_str("\t").unwrap_or((rest, b""));
        let (time, zone) = when.to_str().ok()?.split_once(' ')?;
        Some(Self {
            old: ObjectId::from_hex(old).ok()?,
            new: ObjectId::from_hex(new).ok()?,
            name: name.trim_ascii_end().to_vec(),
            email: email.to_vec(),
            time: time.parse().ok()?,
            zone: zone.parse().ok()?,
            message: [message, b"\n"].concat(),
        })
    }

    /// The entry as a line of a reflog, without the newline.
    pub fn line(&self) -> Vec<u8> {
        let ids = format!("{} {} ", self.old, self.new);
        let when = format!("> {} {:+05}\t", self.time, self.zone);
        let message = self.message.trim_ascii_end();
        let parts = [ids.as_bytes(), &self.name, b" <", &self.email, when.as_bytes(), message];
        // A reftable's texts can hold newlines, which would start a further line.
        parts.concat().replace("\n", " ")
    }
}

/// The part of a line that tells it from every other. The old id is left out, since dropping a stash
/// rewrites it in the next line.
pub fn identity(line: &[u8]) -> &[u8] {
    line.split_once_str(" ").map_or(line, |(_old, rest)| rest)
}

/// The object that a line moves its ref to.
pub fn object(line: &[u8]) -> Option<ObjectId> {
    let (new, _rest) = identity(line).split_once_str(" ")?;
    named_object(new)
}

/// The objects that a reflog names, as old or as new values.
pub fn objects(log: &[u8]) -> impl Iterator<Item = ObjectId> {
    let ids = log.lines().flat_map(|line| line.split_str(" ").take(2));
    ids.filter_map(named_object)
}

/// The object that a field names. The null id stands for no object, and git skips a malformed line.
fn named_object(hex: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(hex).ok().filter(|id| !id.is_null())
}

/// A reflog with these lines, in which each starts from the object of the one before. That is what
/// `git reflog delete --rewrite` leaves.
pub fn chained<'a>(lines: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut log = Vec::new();
    let mut previous = None;
    for line in lines {
        let Some(new) = object(line) else { continue };
        let old = previous.unwrap_or(new.kind().null());
        log.extend(format!("{old} ").as_bytes());
        log.extend(identity(line));
        log.push(b'\n');
        previous = Some(new);
    }
    log
}

/// Appends to `log` each line of `other` that it lacks.
pub fn with_lines_of(mut log: Vec<u8>, other: &[u8]) -> Vec<u8> {
    let known: HashSet<&[u8]> = log.lines_with_terminator().collect();
    let new: Vec<&[u8]> =
        other.lines_with_terminator().filter(|line| !known.contains(line)).collect();
    log.extend(new.concat());
    log
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_survives_being_a_reftables_entry() {
        let old = "0".repeat(40);
        let new = "1".repeat(40);
        let line = format!("{old} {new} A Tester <a@example.com> 1700000000 -0230\tcommit: a <b>");
        let entry = LogEntry::parse(line.as_bytes()).unwrap();
        assert_eq!((entry.zone, &entry.message[..]), (-230, &b"commit: a <b>\n"[..]));
        assert_eq!(entry.line(), line.as_bytes());
    }
}
