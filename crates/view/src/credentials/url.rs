//! Removing the logins from URLs, wherever they are in a text.

use bstr::ByteSlice;

/// The bytes that end the authority of a URL in a settings file.
const AUTHORITY_ENDS: &[u8] = b"/ \t\r\n\"<";

/// `text` with `user:password@` or `token@` taken out of each URL. The bare user name of an SSH URL
/// stays, since it is no secret and is needed to connect.
pub(crate) fn without_logins(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("://");
    let mut cleaned = pieces.next().unwrap_or_default().to_vec();
    for after_scheme in pieces {
        let is_ssh = cleaned.ends_with(b"ssh");
        cleaned.extend(b"://");
        cleaned.extend(skip_login(after_scheme, is_ssh));
    }
    cleaned
}

/// What follows the login in `after_scheme`, or all of it if it has no login.
fn skip_login(after_scheme: &[u8], is_ssh: bool) -> &[u8] {
    let authority_end = after_scheme.find_byteset(AUTHORITY_ENDS).unwrap_or(after_scheme.len());
    let Some(at_sign) = after_scheme[..authority_end].rfind_byte(b'@') else { return after_scheme };
    let has_password = after_scheme[..at_sign].contains(&b':');
    if is_ssh && !has_password { after_scheme } else { &after_scheme[at_sign + 1..] }
}
