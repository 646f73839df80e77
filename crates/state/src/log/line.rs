//! One line of the log.
//!
//! Its first and last fields have a fixed form, so that following the chain takes no JSON parser:
//!
//! ```text
//! {"format":1,"number":7,"previous":"<hash>",<the record's own fields>,"hash":"<hash>"}
//! ```
//!
//! The last hash is of all the bytes before `,"hash":`.

use std::str::FromStr;

use crate::hash::{HASH_DIGITS, Hash};

/// How a line of any version starts.
const BEFORE_FORMAT: &str = "{\"format\":";
const BEFORE_NUMBER: &str = "{\"format\":1,\"number\":";
const BEFORE_PREVIOUS: &str = ",\"previous\":\"";
const BEFORE_HASH: &str = ",\"hash\":\"";
const AFTER_HASH: &str = "\"}";

/// A record's place in the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The record's number, counted from 1.
    pub number: u64,
    /// The record's hash, which the next record names as `previous`.
    pub hash: Hash,
}

impl Link {
    /// What the first record follows.
    pub(super) const START: Self = Self { number: 0, hash: Hash::ZERO };

    /// The link of the record after this one, and its line with the newline. `fields` are JSON, without
    /// the braces.
    pub(super) fn next_record(self, fields: &str) -> (Self, String) {
        let number = self.number + 1;
        let previous = self.hash;
        let hashed = format!("{BEFORE_NUMBER}{number}{BEFORE_PREVIOUS}{previous}\",{fields}");
        let hash = Hash::of(hashed.as_bytes());
        let line = format!("{hashed}{BEFORE_HASH}{hash}{AFTER_HASH}\n");
        (Self { number, hash }, line)
    }
}

/// What a line says of its place in the chain.
pub(super) struct Line<'a> {
    pub(super) link: Link,
    pub(super) previous: Hash,
    /// The bytes that `link.hash` should be the hash of.
    hashed: &'a [u8],
}

impl<'a> Line<'a> {
    /// Takes apart a line that has no newline. Returns `None` if it does not have a record's form.
    pub(super) fn parse(line: &'a [u8]) -> Option<Self> {
        let rest = line.strip_suffix(AFTER_HASH.as_bytes())?;
        let (rest, hash) = rest.split_last_chunk::<HASH_DIGITS>()?;
        let hash = Hash::from_hex(hash)?;
        let hashed = rest.strip_suffix(BEFORE_HASH.as_bytes())?;

        let rest = hashed.strip_prefix(BEFORE_NUMBER.as_bytes())?;
        let comma = rest.iter().position(|&byte| byte == b',')?;
        let (number, rest) = rest.split_at(comma);
        let number: u64 = parse_number(number)?;
        // No record could follow this one.
        if number == u64::MAX {
            return None;
        }

        let rest = rest.strip_prefix(BEFORE_PREVIOUS.as_bytes())?;
        let previous = Hash::from_hex(rest.get(..HASH_DIGITS)?)?;
        Some(Self { link: Link { number, hash }, previous, hashed })
    }

    /// Whether the line's content has the hash that it ends with.
    pub(super) fn is_intact(&self) -> bool {
        Hash::of(self.hashed) == self.link.hash
    }
}

/// The version that a line gives for itself, if that is later than the one written here.
pub(super) fn later_format(line: &[u8]) -> Option<u32> {
    let rest = line.strip_prefix(BEFORE_FORMAT.as_bytes())?;
    let end = rest.iter().position(|byte| !byte.is_ascii_digit())?;
    let format: u32 = parse_number(&rest[..end])?;
    (format > 1).then_some(format)
}

/// `None` if the bytes are not a number that fits.
fn parse_number<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}
