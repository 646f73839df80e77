//! What a run sees: an envelope, resolved on this host.

mod agents;
mod closed;
mod credentials;
mod defaults;
mod environment;
mod grants;
mod guard;
mod hard_links;
mod narrowing;
mod redirects;
mod settings;
mod shared_history;
mod verdict;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use rustix::process::{Uid, geteuid};

pub use self::agents::{LARGEST_COPY, Tended, make_agent_state};
pub use self::closed::Closed;
pub use self::credentials::holds_credentials;
use self::defaults::Defaults;
use self::guard::Watch;
pub use self::verdict::{Reach, Verdict};
use hardpan_envelope::Pattern;
use hardpan_envelope::{Envelope, Error, Narrowing, Origin};
use hardpan_host::Host;
use hardpan_host::glob::{self, Expansion};
use hardpan_host::{Resolved, Resolver};
use hardpan_sources::Workspace;

/// Up to so many places, going through them all is the quickest way to find one.
const FEW_PLACES: usize = 256;

/// What a run finds at a place and below it, down to the next place.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// Nothing but read-only folders that lead to other places.
    Absent,
    /// An empty writable folder of its own.
    Private {
        /// Its permission bits.
        mode: u32,
    },
    /// The host's system files, read-only.
    System,
    /// The host's files, read-only.
    Read,
    /// The host's files, with writes going to the stage.
    Stage,
    /// The host's files, with writes going to the cache layer.
    Cache,
    /// The host's files, with writes dropped.
    Scratch,
    /// The host's files, writable.
    Write,
    /// The same, for an agent's history. Nothing there is taken for a permission source.
    History,
    /// The host's Unix socket.
    Socket,
    /// The host's device node.
    Device,
    /// `/proc`, `/sys` or `/dev/pts` of its own.
    Kernel,
    /// Something that fails to open.
    Hidden,
    /// What the enclosing place shows, read-only.
    Frozen,
    /// What the enclosing place shows, except that this folder or link cannot be moved.
    Pinned,
    /// A file with this content, in place of the host's.
    Settings(Vec<u8>),
    /// A symbolic link with this target.
    Link(PathBuf),
}

impl Access {
    /// Whether a run can write to what it sees of the host's files, wherever the writes go.
    pub fn takes_writes(&self) -> bool {
        matches!(self, Self::Stage | Self::Cache | Self::Scratch | Self::Write | Self::History)
    }

    /// Whether the host's files can be read here.
    pub fn shows_host(&self) -> bool {
        self.takes_writes() || matches!(self, Self::System | Self::Read | Self::Frozen)
    }

    /// Whether the run's memory is behind it, so that anything can be put there.
    fn is_made_up(&self) -> bool {
        matches!(self, Self::Absent | Self::Private { .. })
    }
}

/// What is at a path, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// What a run finds there.
    pub access: Access,
    /// The rule that decided it.
    pub origin: Origin,
}

static UNGRANTED: Place =
    Place { access: Access::Absent, origin: Origin::BuiltIn("nothing grants it") };

/// The files and environment of a run.
#[derive(Clone, Debug)]
pub struct View {
    /// By path. No path here leads through a link.
    pub places: BTreeMap<PathBuf, Place>,
    /// The whole environment.
    pub environment: BTreeMap<OsString, OsString>,
    /// The rules that narrow.
    pub narrowing: Narrowing,
    /// The copies of an agent's files whose changes matter.
    pub tended: Vec<Tended>,
    /// The folders that a rule covers whole, because hardpan could not look into them.
    pub closed: Vec<Closed>,
    /// Only with a `write` grant.
    watch: Option<Watch>,
}

impl View {
    /// Works out the view. Later steps only fill in or narrow what earlier ones decided.
    pub fn resolve(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Result<Self, Error> {
        let narrowing = envelope.narrowing();
        let environment = environment::for_run(envelope, host);
        let view = Self {
            places: BTreeMap::new(),
            environment,
            narrowing,
            tended: Vec::new(),
            closed: Vec::new(),
            watch: None,
        };
        let defaults = Defaults::on(host);
        let mut builder =
            Builder { view, resolver: Resolver::default(), host, workspace, user: geteuid() };

        builder.add_system(&defaults);
        builder.add_workspace();
        builder.add_grants(envelope)?;
        builder.close_folders_above_workspace();
        builder.add_toolchains(&defaults);
        builder.add_agent_state(envelope)?;
        builder.add_settings(&defaults)?;
        builder.add_resolver(&envelope.network());
        builder.add_redirects(envelope, &defaults)?;
        builder.hide_secrets(&defaults)?;
        builder.narrow()?;
        builder.guard_write_grants(envelope)?;
        builder.view.pin_folders_in(&Access::Write);
        builder.view.pin_folders_in(&Access::History);
        Ok(builder.view)
    }

    /// The place that decides what is at `path`, and where that place is.
    pub fn place_of(&self, path: &Path) -> (&Path, &Place) {
        if self.places.len() > FEW_PLACES {
            let places = path.ancestors().filter_map(|above| self.places.get_key_value(above));
            let mut places = places.map(|(above, place)| (above.as_path(), place));
            let deciding = places.find(|(_, place)| place.access != Access::Pinned);
            return deciding.unwrap_or((Path::new("/"), &UNGRANTED));
        }
        let bytes = path.as_os_str().as_encoded_bytes();
        let encloses = |above: &Path| {
            let rest = bytes.strip_prefix(above.as_os_str().as_encoded_bytes());
            matches!(rest, Some([] | [b'/', ..]))
        };
        // Comparing bytes is many times quicker than looking up each folder above `path`.
        let mut places = self.places.iter().rev().map(|(above, place)| (above.as_path(), place));
        let deciding =
            places.find(|(above, place)| encloses(above) && place.access != Access::Pinned);
        deciding.unwrap_or((Path::new("/"), &UNGRANTED))
    }

    /// Whether a place is at or below `path`.
    pub fn leads_to_a_place(&self, path: &Path) -> bool {
        let mut from = self.places.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from.next().is_some_and(|(inside, _)| inside.starts_with(path))
    }

    /// A copy of the places at and below `path`.
    fn within(&self, path: &Path) -> Vec<(PathBuf, Place)> {
        let from = self.places.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        let within = from.take_while(|(inside, _)| inside.starts_with(path));
        within.map(|(inside, place)| (inside.clone(), place.clone())).collect()
    }

    /// Removes the places at and below `path` whose access `is_removed` picks.
    fn remove_within(&mut self, path: &Path, is_removed: impl Fn(&Access) -> bool) {
        for (inside, place) in self.within(path) {
            if is_removed(&place.access) {
                self.places.remove(&inside);
            }
        }
    }

    /// Searches the live tree for what each of `patterns` names.
    fn expand(&self, patterns: &[&Pattern]) -> Result<Vec<Expansion>, Error> {
        let shown = self.places.iter().filter(|(_, place)| place.access.shows_host());
        let known: Vec<_> = shown.map(|(path, _)| path.as_path()).collect();
        let globs: Vec<_> = patterns.iter().map(|pattern| &pattern.glob).collect();
        glob::expand(&globs, &known).map_err(|costly| {
            let message = format!("this glob and the envelope's others {}", costly.excess);
            Error::new(message, "name the folders that hold those paths")
                .at(&patterns[costly.glob].origin)
        })
    }

    fn access_at(&self, path: &Path) -> &Access {
        &self.place_of(path).1.access
    }

    /// The places that are known to hold secrets, each with what it holds.
    pub fn known_secrets(host: &Host) -> Vec<(PathBuf, &'static str)> {
        let secret = |row: defaults::Row| match (row.kind, row.origin) {
            (defaults::Kind::Secret, Origin::BuiltIn(what)) => {
                Some((host.resolve(&row.path), what))
            }
            _ => None,
        };
        Defaults::on(host).0.into_iter().filter_map(secret).collect()
    }

    /// Those that exist on the host and that a run can read, each with what it holds.
    pub fn readable_secrets(&self, host: &Host) -> Vec<(PathBuf, &'static str)> {
        let mut found = Vec::new();
        for (path, what) in Self::known_secrets(host) {
            let inside = self.within(&path).into_iter().map(|(inside, _)| inside);
            let is_readable = |path: &PathBuf| {
                self.access_at(path).shows_host() && narrowing::may_open(path, geteuid())
            };
            found.extend(
                [path.clone()].into_iter().chain(inside).find(is_readable).map(|path| (path, what)),
            );
        }
        found
    }

    /// The places with this access.
    pub fn paths_with(&self, access: &Access) -> impl Iterator<Item = &Path> {
        let places = self.places.iter().filter(move |(_, place)| place.access == *access);
        places.map(|(path, _)| path.as_path())
    }

    /// Keeps the folders that lead to other places from being renamed, in the places with this access.
    /// A mount would move along with its folder, and the next run would not find what it covered.
    pub fn pin_folders_in(&mut self, access: &Access) {
        if self.paths_with(access).next().is_none() {
            return;
        }
        for (path, Place { origin, .. }) in self.places.clone() {
            for above in path.ancestors().skip(1) {
                if !self.places.contains_key(above) && self.access_at(above) == access {
                    self.places.insert(
                        above.to_owned(),
                        Place { access: Access::Pinned, origin: origin.clone() },
                    );
                }
            }
        }
    }
}

struct Builder<'a> {
    view: View,
    resolver: Resolver,
    host: &'a Host,
    workspace: &'a Workspace,
    user: Uid,
}

impl Builder<'_> {
    fn put(&mut self, path: PathBuf, access: Access, origin: Origin) {
        self.view.places.insert(path, Place { access, origin });
    }

    /// Repeats the links that lead to a place, so that it has the same names as on the host.
    fn put_links(&mut self, resolved: &Resolved, origin: &Origin) {
        for (link, target) in &resolved.links {
            if !self.view.places.contains_key(link) && self.view.access_at(link).is_made_up() {
                self.put(link.clone(), Access::Link(target.clone()), origin.clone());
            }
        }
    }

    /// A link on the way that some run could have made, and that leads out of that run's reach.
    fn escaping_link<'r>(&self, resolved: &'r Resolved) -> Option<(&'r Path, &'r Path)> {
        resolved.links.iter().find_map(|(link, _)| {
            let is_writable = |above: &&Path| {
                self.view.places.get(*above).is_some_and(|p| p.access.takes_writes())
            };
            let tree = link.ancestors().skip(1).find(is_writable)?;
            (!resolved.path.starts_with(tree)).then_some((link.as_path(), tree))
        })
    }
}
