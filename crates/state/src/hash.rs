//! SHA-256 hashes, in the form in which they are stored.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

/// How many hex digits a hash has.
pub(crate) const HASH_DIGITS: usize = 64;

/// A SHA-256, in lower-case hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash([u8; HASH_DIGITS]);

impl Hash {
    /// The hash that the first receipt names as its predecessor's.
    pub const ZERO: Self = Self([b'0'; HASH_DIGITS]);

    /// The hash of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        let mut digits = [0; HASH_DIGITS];
        hex::encode_to_slice(Sha256::digest(bytes), &mut digits).expect("each byte has two digits");
        Self(digits)
    }

    /// `None` unless these are exactly 64 lower-case hex digits.
    pub(crate) fn from_hex(digits: &[u8]) -> Option<Self> {
        if !digits.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
            return None;
        }
        digits.as_array().copied().map(Self)
    }
}

impl FromStr for Hash {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_hex(text.to_ascii_lowercase().as_bytes()).ok_or("a hash is 64 hex digits")
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(str::from_utf8(&self.0).expect("hex digits are text"))
    }
}
