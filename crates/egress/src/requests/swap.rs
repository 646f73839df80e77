//! Putting a secret's value in place of its stand-in, in that secret's own header and nowhere else.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use memchr::memmem;

use crate::secrets::Entry;

const BASIC: &[u8] = b"Basic ";

/// Whether the stand-in of `entry` is in one of its headers.
pub(super) fn is_used(entry: &Entry, headers: &HeaderMap) -> bool {
    let mut values = entry.secret.headers.iter().flat_map(|name| headers.get_all(name));
    values.any(|value| swapped(value.as_bytes(), &entry.stand_in, "").is_some())
}

/// Puts `real` in place of the stand-in of `entry`.
pub(super) fn swap(entry: &Entry, real: &str, headers: &mut HeaderMap) {
    for (name, value) in headers.iter_mut() {
        let is_own = entry.secret.headers.iter().any(|own| name == own.as_str());
        if is_own && let Some(swapped) = swapped(value.as_bytes(), &entry.stand_in, real) {
            *value =
                HeaderValue::from_maybe_shared(Bytes::from(swapped)).expect("a value is printable");
            // HTTP/2 then leaves it out of its compression, whose sizes could give it away.
            value.set_sensitive(true);
        }
    }
}

/// `value` with `real` in place of the first `stand_in`, which may be inside Basic's base64.
pub(crate) fn swapped(value: &[u8], stand_in: &str, real: &str) -> Option<Vec<u8>> {
    let replace = |text: &[u8]| {
        let start = memmem::find(text, stand_in.as_bytes())?;
        Some([&text[..start], real.as_bytes(), &text[start + stand_in.len()..]].concat())
    };
    if let Some(swapped) = replace(value) {
        return Some(swapped);
    }

    let (scheme, encoded) = value.split_at_checked(BASIC.len())?;
    if !scheme.eq_ignore_ascii_case(BASIC) {
        return None;
    }
    let login = replace(&BASE64_STANDARD.decode(encoded.trim_ascii()).ok()?)?;
    Some([scheme, BASE64_STANDARD.encode(login).as_bytes()].concat())
}
