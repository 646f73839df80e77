//! File operations. A process in the run carries each out, with the run's view and rights.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::values::Bytes;
use crate::path::PathFields;

/// The parameters of `read_file`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
    /// A file with more bytes fails with `EFBIG`. This is by default, and at most, 128 MiB.
    pub max_size: Option<usize>,
}

/// The result of `read_file`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Content {
    /// All of the file.
    pub data: Bytes,
}

/// The parameters of `write_file`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
    /// The content.
    pub data: Bytes,
    /// Whether to add it to the file's end.
    #[serde(default)]
    pub append: bool,
}

/// The parameters of `stat`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Stat {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
}

/// What is at a path. A symlink is followed. In a listing, one that leads nowhere is described itself.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileInfo {
    /// The path as it was given, or in a listing the entry's name.
    #[serde(flatten)]
    pub path: PathFields,
    /// Its `st_mode`: the type and the permissions.
    pub mode: u32,
    /// Its size in bytes.
    pub size: u64,
    /// Its mtime, in seconds since 1970.
    pub mtime: f64,
    /// Whether the path itself is a symlink.
    pub is_symlink: bool,
}

/// The parameters of `list_dir`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ListDir {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
}

/// The result of `list_dir`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Listing {
    /// The entries, sorted by name.
    pub entries: Vec<FileInfo>,
}

/// The parameters of `make_dir`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct MakeDir {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
}

/// The parameters of `remove_path`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RemovePath {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
}

/// The parameters of `rename`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// The sandbox.
    pub sandbox: u64,
    /// The old path.
    pub path: PathBuf,
    /// The new path.
    pub to: PathBuf,
}

/// The parameters of `realpath`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Realpath {
    /// The sandbox.
    pub sandbox: u64,
    /// The path.
    pub path: PathBuf,
}
