//! The default view: `data/view.txt`, and the toolchains on `PATH`.

use std::path::{Path, PathBuf};

use super::{Access, Builder};
use crate::credentials::Form;
use hardpan_envelope::Origin;
use hardpan_host::Host;
use hardpan_host::is_kernel_path;
use hardpan_host::table::{Roots, column, rows};

const TABLE: &str = include_str!("../data/view.txt");

pub(super) enum Kind {
    /// Part of every run.
    Base(Access),
    /// Added where the envelope says nothing else.
    Tool(Access),
    Settings(Form),
    Secret,
}

pub(super) struct Row {
    pub(super) kind: Kind,
    pub(super) path: PathBuf,
    pub(super) origin: Origin,
}

pub(super) struct Defaults(pub(super) Vec<Row>);

impl Defaults {
    pub(super) fn on(host: &Host) -> Self {
        let mut roots = Roots::on(host);
        let mut parsed = Vec::with_capacity(160);
        for row in rows(TABLE) {
            let (kind, rest) = column(row);
            let (path, last) = column(rest);
            let kind = match kind {
                "root" => {
                    roots.define(path, last);
                    continue;
                }
                "system" => Kind::Base(Access::System),
                "private" if path.starts_with('$') => Kind::Tool(Access::Private { mode: 0o700 }),
                "private" => Kind::Base(Access::Private { mode: 0o700 }),
                "shared" => Kind::Base(Access::Private { mode: 0o1777 }),
                "device" => Kind::Base(Access::Device),
                "kernel" => Kind::Base(Access::Kernel),
                "link" => Kind::Base(Access::Link(last.into())),
                "read" => Kind::Tool(Access::Read),
                "cache" => Kind::Tool(Access::Cache),
                "scratch" => Kind::Tool(Access::Scratch),
                "lines" => Kind::Settings(Form::Lines),
                "properties" => Kind::Settings(Form::Properties),
                "toml" => Kind::Settings(Form::Toml),
                "xml" => Kind::Settings(Form::Xml),
                "secret" => Kind::Secret,
                other => panic!("unknown kind {other}"),
            };
            let reason =
                if matches!(kind, Kind::Base(Access::Link(_))) { "a standard link" } else { last };
            parsed.push(Row { kind, path: roots.expand(path), origin: Origin::BuiltIn(reason) });
        }
        Self(parsed)
    }
}

impl Builder<'_> {
    pub(super) fn add_system(&mut self, defaults: &Defaults) {
        for Row { kind, path, origin } in &defaults.0 {
            let Kind::Base(access) = kind else { continue };
            if matches!(access, Access::Link(_) | Access::Kernel) {
                self.put(path.clone(), access.clone(), origin.clone());
                continue;
            }
            let resolved = self.resolver.resolve(path);
            let is_needed = match access {
                Access::Private { .. } => true,
                _ if !resolved.exists => continue,
                _ => self.view.access_at(&resolved.path) != access,
            };
            self.put_links(&resolved, origin);
            if is_needed {
                self.put(resolved.path, access.clone(), origin.clone());
            }
        }
    }

    pub(super) fn add_toolchains(&mut self, defaults: &Defaults) {
        for Row { kind, path, origin } in &defaults.0 {
            if let Kind::Tool(access) = kind {
                self.add_tool(path, access, origin);
            }
        }
        let origin = Origin::BuiltIn("it is on PATH");
        for folder in self.host.search_path().filter(|folder| folder.is_absolute()) {
            let resolved = self.resolver.resolve(&folder);
            if resolved.links.is_empty() && *self.view.access_at(&resolved.path) == Access::System {
                continue;
            }
            if !self.view.access_at(&resolved.path).shows_host()
                && let Some(prefix) = self.installation_around(&resolved.path)
            {
                self.add_tool(prefix, &Access::Read, &origin);
            }
            self.add_tool(&folder, &Access::Read, &origin);
        }
    }

    /// The folder above `bin`, if its programs seem to need the rest of it.
    fn installation_around<'path>(&self, bin: &'path Path) -> Option<&'path Path> {
        let prefix = bin.parent().filter(|_| bin.ends_with("bin"))?;
        let has = |name: &str| prefix.join(name).exists();
        // `~/.local` holds every program's private data, and a checkout is somebody's project.
        let is_installation = prefix != self.host.home.join(".local")
            && ["lib", "libexec", "pkg/tool"].into_iter().any(has)
            && !has(".git");
        is_installation.then_some(prefix)
    }

    /// Adds a place that the user did not ask for, unless that could show or change too much.
    pub(super) fn add_tool(&mut self, path: &Path, access: &Access, origin: &Origin) {
        let resolved = self.resolver.resolve(path);
        let path = &resolved.path;
        if let Some(folder) = &resolved.closed
            && !folder.starts_with(&self.workspace.path)
        {
            self.freeze_closed(folder, origin);
        }
        if !resolved.exists && !matches!(access, Access::Private { .. }) {
            return;
        }
        let enclosing = self.view.access_at(path);
        if !(resolved.exists || enclosing.is_made_up())
            || [&self.host.home, &self.workspace.path].iter().any(|own| own.starts_with(path))
            || is_kernel_path(path)
            || self.escaping_link(&resolved).is_some()
        {
            return;
        }
        let is_needed = !self.view.places.contains_key(path)
            && !path.starts_with(&self.workspace.path)
            && match access {
                Access::Private { .. } => matches!(enclosing, Access::Absent | Access::System),
                // A user who grants more than reading above a toolchain has not asked to change it.
                Access::Read => {
                    !matches!(enclosing, Access::System | Access::Read | Access::Scratch)
                }
                _ => true,
            };
        self.put_links(&resolved, origin);
        if is_needed {
            self.put(resolved.path, access.clone(), origin.clone());
        }
    }
}
