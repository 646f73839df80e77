//! Reading the crates' data files.
//!
//! They are plain tables and not TOML, because a run reads them on its way to `exec`.

use std::path::{Path, PathBuf};

use crate::host::Host;

/// The lines of a data file that are neither empty nor comments.
pub fn rows(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A row's first column, and the rest.
pub fn column(row: &str) -> (&str, &str) {
    row.split_once(' ').map_or((row, ""), |(first, rest)| (first, rest.trim_ascii_start()))
}

/// What `~` and each `$NAME` stand for in a data file.
pub struct Roots<'a> {
    host: &'a Host,
    defined: Vec<(&'a str, PathBuf)>,
}

impl<'a> Roots<'a> {
    /// The roots of this host, with only `~` defined.
    pub fn on(host: &'a Host) -> Self {
        // Unlike `host.home`, the variable still has the symlinks that programs reach home by.
        let home = host.path_in("HOME").unwrap_or(&host.home);
        Self { host, defined: vec![("~", home.to_owned())] }
    }

    /// Defines `$name`. It is the host's variable if that holds an absolute path, and else `default`.
    pub fn define(&mut self, name: &'a str, default: &str) {
        let root = self.host.path_in(name).map_or_else(|| self.expand(default), Path::to_owned);
        self.defined.push((name, root));
    }

    /// Defines `$name` as `default`, whatever the host's variable is.
    pub fn define_as_usual(&mut self, name: &'a str, default: &str) {
        self.defined.push((name, self.expand(default)));
    }

    /// The folder that `path` starts from, and the rest of it.
    pub fn split<'path>(&self, path: &'path str) -> (&Path, &'path str) {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let name = first.strip_prefix('$').unwrap_or(first);
        let root = self.defined.iter().find(|(known, _)| *known == name);
        (root.map_or(Path::new("/"), |(_, root)| root), rest)
    }

    /// `path` with its root filled in.
    pub fn expand(&self, path: &str) -> PathBuf {
        let (root, rest) = self.split(path);
        // A root can be a file, so no slash may follow it.
        if rest.is_empty() { root.to_owned() } else { root.join(rest) }
    }
}
