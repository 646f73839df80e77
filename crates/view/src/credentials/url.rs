//! Removing the logins from URLs, wherever they are in a text.

use bstr::ByteSlice;

use super::placeholder::variable_in;

/// The bytes that end the authority of a URL in a settings file.
const AUTHORITY_ENDS: &[u8] = b"/ \t\r\n\"<";

/// conda puts a token after the host, as `/t/TOKEN`. A shorter name there is an ordinary folder's.
const SHORTEST_PATH_TOKEN: usize = 20;

/// `text` with `user:password@` or `token@` taken out of each URL. The bare user name of an SSH URL
/// stays, since it is no secret and is needed to connect. So does a login that only names variables.
pub(crate) fn without_logins(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("://");
    let mut cleaned = pieces.next().unwrap_or_default().to_vec();
    for after_scheme in pieces {
        let is_ssh = cleaned.ends_with(b"ssh");
        cleaned.extend(b"://");
        extend_without_path_token(&mut cleaned, skip_login(after_scheme, is_ssh));
    }
    cleaned
}

/// What follows the login in `after_scheme`, or all of it if it has no login.
fn skip_login(after_scheme: &[u8], is_ssh: bool) -> &[u8] {
    let authority_end = after_scheme.find_byteset(AUTHORITY_ENDS).unwrap_or(after_scheme.len());
    let Some(at_sign) = after_scheme[..authority_end].rfind_byte(b'@') else { return after_scheme };
    let login = &after_scheme[..at_sign];
    let is_harmless = match login.split_once_str(":") {
        Some((_user, password)) => variable_in(password).is_some(),
        None => is_ssh || variable_in(login).is_some(),
    };
    if is_harmless { after_scheme } else { &after_scheme[at_sign + 1..] }
}

/// Adds `from_host`, which starts with a URL's host, to `cleaned`.
fn extend_without_path_token(cleaned: &mut Vec<u8>, from_host: &[u8]) {
    let end_in = |text: &[u8]| text.find_byteset(AUTHORITY_ENDS).unwrap_or(text.len());
    let (host, mut rest) = from_host.split_at(end_in(from_host));
    if let Some(from_token) = rest.strip_prefix(b"/t/")
        && end_in(from_token) >= SHORTEST_PATH_TOKEN
    {
        rest = &from_token[end_in(from_token)..];
    }
    cleaned.extend(host);
    cleaned.extend(rest);
}
