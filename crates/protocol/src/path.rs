//! How paths become JSON, which has no way to write bytes that are not UTF-8.
//!
//! In a command's output, a path is relative to the workspace, or absolute if it is outside.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::Serialize;

/// The fields that say which path an object is about. Include them with `#[serde(flatten)]`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PathFields {
    /// The path, relative to the workspace, or absolute if it is outside. U+FFFD replaces whatever is not UTF-8.
    pub path: String,
    /// The exact bytes of `path`. Absent if it is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_bytes: Option<Vec<u8>>,
}

impl PathFields {
    /// Describes `path` as it is given. See [`relative_to`].
    pub fn new(path: &Path) -> Self {
        Self { path: text(path), path_bytes: bytes_unless_utf8(path) }
    }
}

/// Returns `path` relative to `workspace`, or unchanged if it is outside. The workspace itself is `.`.
pub fn relative_to<'a>(workspace: &Path, path: &'a Path) -> &'a Path {
    match path.strip_prefix(workspace) {
        Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
        Ok(rest) => rest,
        Err(_) => path,
    }
}

/// Returns `path` as text, with U+FFFD in place of whatever is not UTF-8.
pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Returns the bytes of `path`, if [`text`] would lose some of them.
pub fn bytes_unless_utf8(path: &Path) -> Option<Vec<u8>> {
    match path.to_str() {
        Some(_) => None,
        None => Some(path.as_os_str().as_bytes().to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;

    use super::*;

    #[test]
    fn only_a_path_that_is_not_utf8_also_comes_as_bytes() {
        let json = |bytes: &[u8]| {
            let fields = PathFields::new(Path::new(OsStr::from_bytes(bytes)));
            crate::to_value(&fields).to_string()
        };
        assert_eq!(json(b"a"), r#"{"path":"a"}"#);
        assert_eq!(json(b"a\xff"), "{\"path\":\"a\u{fffd}\",\"path_bytes\":[97,255]}");
    }

    #[test]
    fn a_path_is_relative_only_inside_the_workspace() {
        for (path, expected) in [("/w", "."), ("/w/a/b", "a/b"), ("/work", "/work")] {
            assert_eq!(relative_to(Path::new("/w"), Path::new(path)), Path::new(expected));
        }
    }
}
