//! Guessing which files hold credentials, for `audit`, `init`, hints and references.

use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::is_secret_name;
use hardpan_host::{SMALL_FILE, read_if_present, read_start};

use super::url::without_logins;

/// A shorter value is more likely to be a count or a flag.
const SHORTEST_SECRET: usize = 5;

/// A file with one of these in its name has placeholders, as `.env.example` does.
const PLACEHOLDER_WORDS: [&str; 3] = ["example", "sample", "template"];

/// Whether a file in a project seems to hold a credential, going by its name and then its content.
pub fn holds_credentials(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if PLACEHOLDER_WORDS.iter().any(|word| name.contains(word)) {
        return false;
    }
    if matches!(&*name, ".netrc" | ".git-credentials" | ".pgpass") {
        return true;
    }

    let is_git_config = name == "config" && path.with_file_name("HEAD").exists();
    let is_settings = matches!(&*name, ".env" | ".npmrc" | ".pypirc") || name.starts_with(".env.");
    if is_settings || is_git_config {
        return content_may_match(path, |content| content.lines().any(sets_a_credential));
    }

    let may_be_key = name.starts_with("id_") || name.ends_with(".key") || name.ends_with(".pem");
    may_be_key && content_may_match(path, |content| content.contains_str("PRIVATE KEY-----"))
}

/// Whether a file of any name seems to hold a credential: a private key, or a line that gives a secret's
/// name a value. Only its start is looked at if it is large.
pub(crate) fn seems_to_hold_credentials(path: &Path) -> bool {
    // What the user cannot read, a run cannot.
    let Ok(size) = path.metadata().map(|found| found.len().min(SMALL_FILE)) else { return false };
    let Ok(content) = read_start(path, size as usize) else { return false };
    if content.contains_str("PRIVATE KEY-----") {
        return true;
    }
    // Certificates have thousands of lines, and prose has anything.
    let is_prose = path.extension().is_some_and(|extension| extension == "md");
    if is_prose || content.contains_str("-----BEGIN ") {
        return false;
    }
    holds_credentials(path) || content.lines().any(gives_a_secret_a_value)
}

/// Whether a line of code or settings has the form `NAME=VALUE` or `NAME: VALUE`, with a secret's name and
/// one literal word, or has a URL with a login.
fn gives_a_secret_a_value(line: &[u8]) -> bool {
    if without_logins(line) != line {
        return true;
    }
    let Some(separator) = line.find_byteset(b"=").or_else(|| line.find_byteset(b":")) else {
        return false;
    };
    let Some(name) = line[..separator].fields().last() else { return false };
    let value = line[separator + 1..].trim_with(|c| c.is_whitespace() || "\"',;".contains(c));
    let is_literal = value.len() >= SHORTEST_SECRET && value.find_byteset(b"$`([{ ").is_none();
    is_secret_name(name) && is_literal && value != b"false"
}

/// Whether a file's content passes `test`. A file that cannot be read is taken to pass.
fn content_may_match(path: &Path, test: impl Fn(&[u8]) -> bool) -> bool {
    match read_if_present(path, SMALL_FILE) {
        Ok(Some(content)) => test(&content),
        Ok(None) => false,
        Err(_) => path.is_file(),
    }
}

/// Whether a line of the form `NAME=VALUE` has a secret's value, or a URL with a login.
fn sets_a_credential(line: &[u8]) -> bool {
    if line.trim_ascii().starts_with(b"#") {
        return false;
    }
    let Some((name, value)) = line.split_once_str("=") else { return false };

    // A value such as `${TOKEN}` only refers to a secret that is kept elsewhere.
    let is_literal = !value.trim_ascii().is_empty() && !value.trim_ascii().starts_with(b"$");
    (is_secret_name(name) && is_literal) || without_logins(value) != value
}
