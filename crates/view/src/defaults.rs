//! Reading `data/view.txt`, which lists what a run sees with no configuration.

use std::path::PathBuf;

use hardpan_envelope::Origin;
use hardpan_host::glob::{has_wildcard, matches};
use hardpan_host::table::{Roots, column, rows};
use hardpan_host::{Host, list};

use crate::credentials::strip::Syntax;
use crate::place::Access;

const TABLE: &str = include_str!("../data/view.txt");

/// The rows of the table, by what is done with them, and with their paths as they are on this host.
#[derive(Default)]
pub(crate) struct Defaults {
    /// The places that are part of every run.
    pub(crate) system: Vec<DefaultPlace>,
    /// The toolchains and caches, which are added where the envelope says nothing else.
    pub(crate) toolchains: Vec<DefaultPlace>,
    pub(crate) settings: Vec<SettingsFile>,
    /// The settings that tools look for in each folder above a project. Their paths are relative.
    pub(crate) settings_above: Vec<SettingsFile>,
    pub(crate) secrets: Vec<Secret>,
    /// The folders that hold many programs' files, and so are never shown unasked.
    pub(crate) shelves: Vec<PathBuf>,
    pub(crate) pnpm_home: PathBuf,
}

pub(crate) struct DefaultPlace {
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    pub(crate) origin: Origin,
}

/// A tool's settings file, which is shown without its credentials.
#[derive(Clone)]
pub(crate) struct SettingsFile {
    pub(crate) path: PathBuf,
    pub(crate) syntax: Syntax,
    /// Whether the paths in it are the user's own references. One above the workspace may be a project's.
    pub(crate) is_followed: bool,
    pub(crate) origin: Origin,
}

/// A path that is hidden under any grant that does not name it.
pub(crate) struct Secret {
    pub(crate) path: PathBuf,
    /// What it holds, such as "SSH keys".
    pub(crate) holds: &'static str,
}

impl Defaults {
    /// Reads the table. It is part of the binary, so a malformed row is a bug, and panics.
    pub(crate) fn on(host: &Host) -> Self {
        let mut defaults = Self::default();
        let mut roots = Roots::on(host);
        let mut usual_roots = Roots::on(host);
        for row in rows(TABLE) {
            let (kind, rest) = column(row);
            let (path, last) = column(rest);
            match kind {
                "root" => {
                    roots.define(path, last);
                    usual_roots.define_as_usual(path, last);
                }
                // An earlier login may still be where it was before a variable moved it.
                "secret" if path.starts_with('$') => {
                    defaults.add_matches(kind, roots.expand(path), last);
                    if roots.split(path).0.as_os_str() != usual_roots.split(path).0.as_os_str() {
                        defaults.add_matches(kind, usual_roots.expand(path), last);
                    }
                }
                // A folder that a variable can move is only needed if the user has moved it.
                "private" if path.starts_with('$') => defaults.toolchains.push(DefaultPlace {
                    path: roots.expand(path),
                    access: Access::Private { mode: 0o700 },
                    origin: Origin::BuiltIn(last),
                }),
                "link" => defaults.system.push(DefaultPlace {
                    path: roots.expand(path),
                    access: Access::Link(last.into()),
                    origin: Origin::BuiltIn("a standard link"),
                }),
                _ if !path.starts_with(['/', '~', '$']) => defaults.add(kind, path.into(), last),
                _ => defaults.add_matches(kind, roots.expand(path), last),
            }
        }

        // A file is listed by its variable and at its usual place, and those are mostly the same.
        defaults.settings.dedup_by(|one, other| one.path.as_os_str() == other.path.as_os_str());
        defaults.pnpm_home = roots.expand("$PNPM_HOME");
        defaults
    }

    fn add_matches(&mut self, kind: &str, pattern: PathBuf, reason: &'static str) {
        if !pattern.as_os_str().as_encoded_bytes().contains(&b'*') {
            return self.add(kind, pattern, reason);
        }
        for path in matches_in_folder(pattern) {
            self.add(kind, path, reason);
        }
    }

    /// Adds a row of the usual form: a kind, a path and a reason.
    fn add(&mut self, kind: &str, path: PathBuf, reason: &'static str) {
        let origin = Origin::BuiltIn(reason);
        let place = |path, access| DefaultPlace { path, access, origin: origin.clone() };
        let is_followed = path.is_absolute();
        let file =
            |path, syntax| SettingsFile { path, syntax, is_followed, origin: origin.clone() };
        let settings =
            if path.is_absolute() { &mut self.settings } else { &mut self.settings_above };
        match kind {
            "shelf" => self.shelves.push(path),
            "system" => self.system.push(place(path, Access::System)),
            "private" => self.system.push(place(path, Access::Private { mode: 0o700 })),
            "shared" => self.system.push(place(path, Access::Private { mode: 0o1777 })),
            "device" => self.system.push(place(path, Access::Device)),
            "kernel" => self.system.push(place(path, Access::Kernel)),
            "read" => self.toolchains.push(place(path, Access::Read)),
            "cache" => self.toolchains.push(place(path, Access::Cache)),
            "scratch" => self.toolchains.push(place(path, Access::Scratch)),
            "lines" => settings.push(file(path, Syntax::Lines)),
            "properties" => settings.push(file(path, Syntax::Properties)),
            "toml" => settings.push(file(path, Syntax::Toml)),
            "xml" => settings.push(file(path, Syntax::Xml)),
            "secret" => self.secrets.push(Secret { path, holds: reason }),
            other => panic!("unknown kind {other}"),
        }
    }
}

/// The paths that `pattern` matches, by a wildcard in its last name. Without one, that is the path itself.
pub(crate) fn matches_in_folder(pattern: PathBuf) -> Vec<PathBuf> {
    let (Some(folder), Some(glob)) = (pattern.parent(), pattern.file_name()) else {
        return Vec::new();
    };
    if !has_wildcard(glob) {
        return vec![pattern];
    }
    let entries = match list(folder) {
        Ok(entries) => entries,
        // Resolving the pattern then finds the folder to be closed, or finds nothing.
        Err(_) => return vec![pattern],
    };
    let paths = entries.into_iter().map(|(path, _)| path);
    let is_match = |path: &PathBuf| {
        matches(glob.as_encoded_bytes(), path.file_name().unwrap_or_default().as_encoded_bytes())
    };
    paths.filter(is_match).collect()
}
