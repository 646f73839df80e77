//! One entry of `[files]`, and the mistakes that can be seen in its path.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_host::{Host, LONGEST_PATH};

use crate::error::Error;
use crate::origin::Origin;

/// One entry of `[files]`. `K` is [`Grant`](crate::Grant), [`Restriction`](crate::Restriction), or
/// nothing for `ignore`.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule<K> {
    /// What it does.
    pub key: K,
    /// The folder that `path` starts from. No character in it is a wildcard.
    pub base: PathBuf,
    /// The path as it was written, less any `~/`. A restriction's may have wildcards.
    pub path: PathBuf,
    /// Where it was written.
    pub origin: Origin,
}

impl<K> Rule<K> {
    /// Reads a path as a file or a flag has it. A relative one starts from `base`.
    pub fn parse(
        key: K,
        written: &Path,
        base: &Path,
        host: &Host,
        origin: Origin,
    ) -> Result<Self, Error> {
        let (base, path) = match written.strip_prefix("~") {
            Ok(in_home) => (host.home.as_path(), in_home),
            Err(_) => (base, written),
        };
        if let Some(error) = impossible_path(written) {
            return Err(error.at(&origin));
        }
        // A restriction may name what is missing, so a slip in its path would go unnoticed. But a
        // file can have any name, so a path that exists is taken as it is.
        if let Some(error) = likely_slip(written)
            && base.join(path).symlink_metadata().is_err()
        {
            return Err(error.at(&origin));
        }
        Ok(Self { key, base: base.to_owned(), path: path.to_owned(), origin })
    }

    /// The rule for just the absolute `path`, in which no character is a wildcard.
    pub(crate) fn literal(key: K, path: PathBuf, origin: Origin) -> Self {
        Self { key, base: path, path: ".".into(), origin }
    }

    /// Its path, for a message.
    pub fn shown_path(&self) -> &Path {
        if self.path == Path::new(".") { &self.base } else { &self.path }
    }
}

/// Why no file could have this path.
fn impossible_path(written: &Path) -> Option<Error> {
    let bytes = written.as_os_str().as_bytes();
    if bytes.is_empty() {
        return Some(fault(written, "is empty", "write \".\" for the whole folder"));
    }
    if bytes.len() > LONGEST_PATH {
        return Some(Error::new("a path is longer than 4,096 bytes", "correct it"));
    }
    if bytes.contains(&0) {
        return Some(fault(written, "holds a NUL character", "remove it"));
    }
    None
}

/// Syntax in the path that a shell or `.gitignore` would understand, and an envelope does not.
fn likely_slip(written: &Path) -> Option<Error> {
    let bytes = written.as_os_str().as_bytes();
    if matches!(bytes, [b'$' | b'~', ..]) && !written.starts_with("~") {
        let hint = "only `~/` is expanded; write the path out, or start it with `./`";
        return Some(fault(written, "is not expanded", hint));
    }
    if bytes.starts_with(b"!") {
        return Some(fault(written, "starts with `!`", "no rule lifts another; remove it"));
    }
    if bytes.contains(&b'{') && bytes.contains(&b',') {
        return Some(fault(written, "has alternatives in braces", "write one entry for each"));
    }
    if bytes.trim_ascii() != bytes {
        return Some(fault(written, "starts or ends with a space", "remove it"));
    }
    None
}

fn fault(written: &Path, what: &str, hint: &str) -> Error {
    Error::new(format!("the path `{}` {what}", written.display()), hint)
}
