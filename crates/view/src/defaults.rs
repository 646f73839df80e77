//! Reading `data/view.txt`, which lists what a run sees with no configuration.

use std::path::PathBuf;

use hardpan_envelope::Origin;
use hardpan_host::Host;
use hardpan_host::table::{Roots, column, rows};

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
    pub(crate) secrets: Vec<Secret>,
}

pub(crate) struct DefaultPlace {
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    pub(crate) origin: Origin,
}

/// A tool's settings file, which is shown without its credentials.
pub(crate) struct SettingsFile {
    pub(crate) path: PathBuf,
    pub(crate) syntax: Syntax,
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
        for row in rows(TABLE) {
            let (kind, rest) = column(row);
            let (path, last) = column(rest);
            match kind {
                "root" => roots.define(path, last),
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
                _ => defaults.add(kind, roots.expand(path), last),
            }
        }
        defaults
    }

    /// Adds a row of the usual form: a kind, a path and a reason.
    fn add(&mut self, kind: &str, path: PathBuf, reason: &'static str) {
        let origin = Origin::BuiltIn(reason);
        let place = |path, access| DefaultPlace { path, access, origin: origin.clone() };
        let file = |path, syntax| SettingsFile { path, syntax, origin: origin.clone() };
        match kind {
            "system" => self.system.push(place(path, Access::System)),
            "private" => self.system.push(place(path, Access::Private { mode: 0o700 })),
            "shared" => self.system.push(place(path, Access::Private { mode: 0o1777 })),
            "device" => self.system.push(place(path, Access::Device)),
            "kernel" => self.system.push(place(path, Access::Kernel)),
            "read" => self.toolchains.push(place(path, Access::Read)),
            "cache" => self.toolchains.push(place(path, Access::Cache)),
            "scratch" => self.toolchains.push(place(path, Access::Scratch)),
            "lines" => self.settings.push(file(path, Syntax::Lines)),
            "properties" => self.settings.push(file(path, Syntax::Properties)),
            "toml" => self.settings.push(file(path, Syntax::Toml)),
            "xml" => self.settings.push(file(path, Syntax::Xml)),
            "secret" => self.secrets.push(Secret { path, holds: reason }),
            other => panic!("unknown kind {other}"),
        }
    }
}
