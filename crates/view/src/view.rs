//! The [`View`] type, and looking paths up in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_envelope::{Error, LoginSettings, MixedSettings, Narrowing, Origin, Pattern, Role};
use hardpan_host::glob::{self, Expansion};
use hardpan_host::{Resolved, encloses};
use hardpan_sources::{Sources, Survey};

use crate::place::{Access, Place};
use crate::reference::Reference;

/// The most bytes that a file of an agent's may have. Claude Code's list of projects can be long.
pub const MAX_AGENT_FILE_SIZE: u64 = 32 << 20;

/// The most places that one rule may add. Each is a mount.
pub(crate) const MAX_PLACES_PER_RULE: usize = 4096;

/// Up to this many places, comparing a path with each of them is many times quicker than looking up
/// each folder above the path.
const MAX_LINEAR_SEARCH: usize = 256;

/// What a run finds where no place says otherwise.
static UNGRANTED: Place =
    Place { access: Access::Absent, origin: Origin::BuiltIn("nothing grants it") };

/// The files and environment of a run.
#[derive(Clone, Debug)]
pub struct View {
    /// The places, by path. Each path is absolute, and leads through no symlink.
    pub places: BTreeMap<PathBuf, Place>,
    /// The run's whole environment.
    pub environment: BTreeMap<OsString, OsString>,
    /// The envelope's `hide`, `deny_write` and `hold`.
    pub narrowing: Narrowing,
    /// The private copies of an agent's files whose changes matter after the run.
    pub agent_files: Vec<AgentFile>,
    /// The folders that a rule covers whole, because hardpan could not look into them.
    pub closed: Vec<ClosedFolder>,
    /// What the view's files and variables lead to outside it, whether or not that is shown.
    pub references: Vec<Reference>,
    /// The web addresses that the repository's own config sends to an ssh server that a run cannot reach.
    pub rewritten_to_ssh: Vec<String>,
    /// What a run finds in place of the [hidden](Access::Hidden) files that `replace` names.
    pub replacements: BTreeMap<PathBuf, Vec<u8>>,
    /// The files and folders of CAs that the user's own settings name.
    pub(crate) named_certificates: Vec<PathBuf>,
    /// hardpan's own folders that have a place under a `write` grant, and do not exist yet.
    pub(crate) missing_folders: Vec<MissingFolder>,
    /// What [`View::detect`] compares with. Only a view with a `write` grant has this.
    pub(crate) baseline: Option<Baseline>,
}

/// An agent's login file, or file or folder of settings, of which a run has a private copy.
#[derive(Clone, Debug)]
pub struct AgentFile {
    /// What the file is for: [`Role::Login`] or [`Role::Settings`].
    pub role: Role,
    /// The copy's path in the run.
    pub inside: PathBuf,
    /// Where the live file is, or would be.
    pub live: PathBuf,
    /// What the copy starts with, or `None` for a folder and if there is no live file.
    pub content: Option<Vec<u8>>,
    /// Which parts of a login file are settings.
    pub login_settings: LoginSettings,
    /// Which parts of it are settings, if it also has the agent's counters and caches.
    pub mixed_settings: Option<MixedSettings>,
    /// The paths in a folder of settings whose changes are dropped, relative to it.
    pub dropped: Vec<PathBuf>,
    /// The line of the profile that names the file.
    pub origin: Origin,
}

impl AgentFile {
    /// Settings that a run has made at `path`, where the host had none.
    pub fn new_settings(path: PathBuf, origin: &Origin) -> Self {
        Self {
            role: Role::Settings,
            inside: path.clone(),
            live: path,
            content: None,
            login_settings: LoginSettings::default(),
            mixed_settings: None,
            dropped: Vec::new(),
            origin: origin.clone(),
        }
    }

    /// Whether a change to `path` in the run is a change to this file or folder, and matters.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(rest) = path.strip_prefix(&self.inside) else { return false };
        !self.dropped.iter().any(|dropped| rest.starts_with(dropped))
    }
}

/// A folder that a rule covers whole, because hardpan could not look into it.
#[derive(Clone, Debug)]
pub struct ClosedFolder {
    /// The folder's path.
    pub path: PathBuf,
    /// Whether the folder is hidden. Otherwise it is read-only.
    pub is_hidden: bool,
    /// The rule that may have something to protect in it.
    pub origin: Origin,
}

/// One of hardpan's own folders, which has to be created before anything can be mounted on it.
#[derive(Clone, Debug)]
pub(crate) struct MissingFolder {
    pub(crate) path: PathBuf,
    pub(crate) mode: u32,
}

/// The permission sources under a run's `write` grants, as they were before the run.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    pub(crate) sources: Sources,
    pub(crate) survey: Rc<Survey>,
}

impl View {
    /// A view with no places.
    pub(crate) fn empty(environment: BTreeMap<OsString, OsString>, narrowing: Narrowing) -> Self {
        Self {
            places: BTreeMap::new(),
            environment,
            narrowing,
            agent_files: Vec::new(),
            closed: Vec::new(),
            references: Vec::new(),
            rewritten_to_ssh: Vec::new(),
            replacements: BTreeMap::new(),
            named_certificates: Vec::new(),
            missing_folders: Vec::new(),
            baseline: None,
        }
    }

    /// Adds a place, or replaces the one at this very path.
    pub(crate) fn put(&mut self, path: PathBuf, access: Access, origin: &Origin) {
        self.places.insert(path, Place { access, origin: origin.clone() });
    }

    /// Recreates the symlinks that lead to a place, so that it has the same names as on the host.
    /// Those in a folder that shows the host are there already.
    pub(crate) fn put_links(&mut self, resolved: &Resolved, origin: &Origin) {
        for (link, target) in &resolved.links {
            if !self.places.contains_key(link) && self.access_at(link).is_synthetic() {
                self.put(link.clone(), Access::Link(target.clone()), origin);
            }
        }
    }

    /// The place that decides what is at `path`, with that place's own path. This is the nearest place
    /// at or above `path` that is not merely [pinned](Access::Pinned).
    pub fn place_of(&self, path: &Path) -> (&Path, &Place) {
        place_among(&self.places, path)
    }

    /// The reference that shows `path`, or else the first that would have. `path` has no symlink in it.
    pub fn reference_to(&self, path: &Path) -> Option<&Reference> {
        let leading = self.references.iter().filter(|reference| path.starts_with(&reference.path));
        leading.min_by_key(|reference| reference.withheld.is_some())
    }

    /// Whether there is a place at or below `path`.
    pub fn leads_to_a_place(&self, path: &Path) -> bool {
        self.places_within(path).next().is_some()
    }

    /// The paths of the places with this access.
    pub fn paths_with(&self, access: &Access) -> impl Iterator<Item = &Path> {
        let places = self.places.iter().filter(move |(_, place)| place.access == *access);
        places.map(|(path, _)| path.as_path())
    }

    /// Pins each folder that lies in a place with this access and leads to another place.
    ///
    /// The kernel lets a folder be renamed even if there are mounts below it, and they move along. The
    /// next run would then not find what they covered, and would leave it unprotected.
    pub fn pin_folders_in(&mut self, access: &Access) {
        if !self.has_any(access) {
            return;
        }
        for (path, place) in self.places.clone() {
            for above in path.ancestors().skip(1) {
                if !self.places.contains_key(above) && self.access_at(above) == access {
                    let pin = Place { access: Access::Pinned, origin: place.origin.clone() };
                    self.places.insert(above.to_owned(), pin);
                }
            }
        }
    }

    /// What a run finds at `path`.
    pub(crate) fn access_at(&self, path: &Path) -> &Access {
        let (_, place) = self.place_of(path);
        &place.access
    }

    /// Whether `path` is under a `write` grant, with nothing to protect it.
    pub(crate) fn is_under_write(&self, path: &Path) -> bool {
        *self.access_at(path) == Access::Write
    }

    /// Whether a run could change the host's file at `path`, under a `write` grant or as history.
    pub(crate) fn is_written_live(&self, path: &Path) -> bool {
        self.access_at(path).writes_live()
    }

    /// Whether any place has this access.
    pub(crate) fn has_any(&self, access: &Access) -> bool {
        self.paths_with(access).next().is_some()
    }

    /// The places at and below `top`, each folder before what is in it.
    pub(crate) fn places_within(&self, top: &Path) -> impl Iterator<Item = (&PathBuf, &Place)> {
        let from_top = self.places.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        from_top.take_while(move |(path, _)| path.starts_with(top))
    }

    /// The paths of those places at and below `top` that `is_picked` accepts.
    pub(crate) fn paths_within(
        &self,
        top: &Path,
        is_picked: impl Fn(&Path, &Place) -> bool,
    ) -> Vec<PathBuf> {
        let picked = self.places_within(top).filter(|(path, place)| is_picked(path, place));
        picked.map(|(path, _)| path.clone()).collect()
    }

    /// Removes those places at and below `top` that `is_removed` accepts.
    pub(crate) fn remove_within(&mut self, top: &Path, is_removed: impl Fn(&Path, &Place) -> bool) {
        for path in self.paths_within(top, is_removed) {
            self.places.remove(&path);
        }
    }

    /// Searches the live tree for what each of `patterns` names.
    pub(crate) fn expand(&self, patterns: &[&Pattern]) -> Result<Vec<Expansion>, Error> {
        let globs: Vec<_> = patterns.iter().map(|pattern| &pattern.glob).collect();
        // A place can lie behind a folder that cannot be listed. The search still has to reach it.
        let shown = self.places.iter().filter(|(_, place)| place.access.shows_host());
        let known: Vec<_> = shown.map(|(path, _)| path.as_path()).collect();

        glob::expand(&globs, &known).map_err(|costly| {
            let message = format!("this glob and the envelope's others {}", costly.excess);
            let hint = "name the folders that hold those paths";
            Error::new(message, hint).at(&patterns[costly.glob].origin)
        })
    }
}

/// Does what [`View::place_of`] does, for a thread that has only a view's `places`.
pub fn place_among<'a>(places: &'a BTreeMap<PathBuf, Place>, path: &Path) -> (&'a Path, &'a Place) {
    let decides = |(_, place): &(&PathBuf, &Place)| place.access != Access::Pinned;
    let nearest = if places.len() > MAX_LINEAR_SEARCH {
        path.ancestors().filter_map(|above| places.get_key_value(above)).find(decides)
    } else {
        // A folder sorts before what is in it, so from the end the innermost place comes first.
        places.iter().rev().filter(|(above, _)| encloses(above, path)).find(decides)
    };
    match nearest {
        Some((above, place)) => (above, place),
        None => (Path::new("/"), &UNGRANTED),
    }
}
