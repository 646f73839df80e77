//! Folders and variables that mean the same on every machine.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The names of the folders that package managers install dependencies into.
pub const DEPENDENCY_FOLDERS: [&[u8]; 3] = [b"node_modules", b"site-packages", b"dist-packages"];

/// Whether `path` is one of the [`DEPENDENCY_FOLDERS`], or is in one.
pub fn is_dependency(path: &Path) -> bool {
    path.iter().any(|name| DEPENDENCY_FOLDERS.contains(&name.as_bytes()))
}

/// Whether `path` is in `/proc`, `/sys` or `/dev`, of which each run gets its own.
///
/// `/dev/shm` is left out, because it holds ordinary files.
pub fn is_kernel_path(path: &Path) -> bool {
    let is_below_one = ["/proc", "/sys", "/dev"].iter().any(|top| path.starts_with(top));
    is_below_one && !path.starts_with("/dev/shm")
}

/// The variables that give clients a file of the CAs to trust.
pub const USUAL_CA_VARIABLES: [&str; 13] = [
    "SSL_CERT_FILE",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "DENO_CERT",
    "CARGO_HTTP_CAINFO",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];
/// More variables that name CAs. hardpan adds none of these to a run: they take folders or switches, or
/// some versions of their readers refuse them.
pub const OTHER_CA_VARIABLES: [&str; 5] = [
    "SSL_CERT_DIR",
    "GIT_SSL_CAPATH",
    "NPM_CONFIG_CAFILE",
    "CONDA_SSL_VERIFY",
    "YARN_HTTPS_CA_FILE_PATH",
];
