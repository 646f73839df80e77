//! The set of permission sources, and looking a path up in it. `derive/` fills the set.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_git::has_git_shape;
use hardpan_host::glob::folded_names;
use hardpan_host::{DEPENDENCY_FOLDERS, Host, Resolver, first_entries};
use serde::{Deserialize, Serialize};

use crate::change::FileKind;
use crate::entry::{AnyDepth, Entry, Listed, Usage};
use crate::files::{kind_at, may_exist};
use crate::matching::{Name, Relation, relation};
use crate::source::{Handling, Source};

/// The permission sources that a change in some folders, the *roots*, could touch.
///
/// There are three sorts of entry. A *place* is an absolute path, such as `~/.bashrc`. Others match at
/// any depth, as `.envrc` does, or in any git directory, as `hooks` does.
#[derive(Clone, Debug)]
pub struct Sources {
    /// Today's caller, and then those of the earlier runs whose changes are being judged.
    pub(crate) callers: Rc<[Host]>,
    pub(crate) workspace: PathBuf,
    workspace_names: Vec<Name>,
    /// The folders in which changes can be. A place that has nothing to do with them is not kept.
    pub(crate) roots: Vec<PathBuf>,

    pub(crate) places: Vec<Entry>,
    pub(crate) any_depth: AnyDepth,
    /// The catalogue's share of `any_depth`, which is looked for in each of a project's folders.
    pub(crate) listed: Vec<Listed>,
    pub(crate) in_git: Vec<Listed>,
    pub(crate) blind_spots: Vec<BlindSpot>,

    /// The last names of the folders in which agents keep whole checkouts, such as `.claude/worktrees`.
    pub(crate) checkout_folders: Vec<Vec<Name>>,
    /// The names of the folders whose symlinks only record a path.
    pub(crate) record_folders: Vec<&'static str>,
    /// The relative entries of `PATH`, each with the source that its folder is.
    pub(crate) relative_path_entries: Vec<(PathBuf, Rc<Source>)>,
    /// The places that come from a word of a command that may be a token. They are never stored.
    pub(crate) guesses: HashSet<Vec<Name>>,
    /// The places that stand for any module in a folder, such as `*/__init__.*`.
    pub(crate) module_globs: HashSet<Vec<Name>>,
    /// The held sources in the roots that exist at known places, and the symlinks that lead to them.
    pub(crate) present: HashMap<PathBuf, Rc<Source>>,
    /// Every place that exists, in the roots or not, except folders of programs.
    pub(crate) existing: Vec<PathBuf>,

    pub(crate) done: Done,
    pub(crate) resolver: Resolver,
}

/// A folder in which anything has to be taken for a source, because something that could name a path in
/// it could not be read.
#[derive(Clone, Debug)]
pub(crate) struct BlindSpot {
    pub(crate) folder: PathBuf,
    pub(crate) source: Source,
}

/// The work that deriving has done, so that none is repeated and the total is bounded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Done {
    /// The folders that have been looked in for settings.
    pub(crate) folders: HashSet<PathBuf>,
    /// The agents' settings files that have been read, each with the project that it was read for.
    pub(crate) agent_settings: HashSet<(PathBuf, PathBuf)>,
    /// The places that have been searched for symlinks, each with what it was searched as.
    pub(crate) link_searches: HashSet<(PathBuf, Handling, Usage)>,
    /// How many paths the host's files have named so far.
    pub(crate) named_paths: usize,
}

impl Sources {
    /// A set with no entries. `callers` starts with today's caller.
    pub(crate) fn empty(callers: Vec<Host>, workspace: &Path, roots: &[&Path]) -> Self {
        Self {
            callers: callers.into(),
            workspace: workspace.to_owned(),
            workspace_names: folded_names(workspace),
            roots: roots.iter().map(|&root| root.to_owned()).collect(),
            places: Vec::new(),
            any_depth: AnyDepth::default(),
            listed: Vec::new(),
            in_git: Vec::new(),
            blind_spots: Vec::new(),
            checkout_folders: Vec::new(),
            record_folders: Vec::new(),
            relative_path_entries: Vec::new(),
            guesses: HashSet::new(),
            module_globs: HashSet::new(),
            present: HashMap::new(),
            existing: Vec::new(),
            done: Done::default(),
            resolver: Resolver::default(),
        }
    }

    /// The source that `path` is, going by the live files.
    pub fn at(&self, path: &Path) -> Option<Source> {
        let names = folded_names(path);
        let known = match self.git_entry(path, &names, &may_exist, Relation::Within) {
            Some(listed) => Some(&*listed.entry.source),
            None => self.strictest_match(&names, kind_at(path), Relation::Within),
        };
        if known.is_some_and(Source::is_held) {
            return known.cloned();
        }
        self.blind_spot_at(path).or(known).cloned()
    }

    /// The held sources that exist at known places, and the symlinks that lead to them.
    pub fn present(&self) -> impl Iterator<Item = (&Path, &Source)> {
        self.present.iter().map(|(path, source)| (path.as_path(), &**source))
    }

    /// The live files of the sources at known places, in the roots or not, as far as one folder down.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for place in &self.existing {
            // A place that is a file has no entries. A folder was listed when it was added, and a
            // failure was noted then.
            let entries = first_entries(place, usize::MAX).unwrap_or_default();
            files.extend(entries.into_iter().map(|(path, _)| path));
            files.push(place.clone());
        }
        files.retain(|path| path.is_file());
        files
    }

    /// One source for each reader and reason that a new file in `folder` could be held for.
    pub fn possible_in(&self, folder: &Path) -> Vec<&Source> {
        let listed = self.listed.iter().chain(&self.in_git).map(|listed| &*listed.entry.source);
        let mut possible: Vec<_> = listed.chain(self.placed_in(folder)).collect();
        possible.retain(|source| source.is_held());
        possible.sort_by_key(|source| (source.reader.to_lowercase(), &source.reason));
        possible.dedup_by(|one, other| one.reader == other.reader && one.reason == other.reason);
        possible
    }

    /// The sources that have a known place at, above or in `folder`, whether or not they exist.
    pub fn placed_in(&self, folder: &Path) -> impl Iterator<Item = &Source> + use<'_> {
        let names = folded_names(folder);
        let exempt_depths = self.agent_folders_around(&names, Some(FileKind::Folder));
        let is_related = move |entry: &&Entry| {
            // A module could be made in any folder. That makes none of them its known place.
            let has_known_place = !self.module_globs.contains(&entry.globs);
            !exempt_depths.contains(&entry.globs.len())
                && (entry.matches(&names, None, Relation::Within)
                    || (has_known_place && entry.matches(&names, None, Relation::Above)))
        };
        self.places.iter().filter(is_related).map(|entry| &*entry.source)
    }

    /// An agent's settings that are at, above or in `folder`, if there are any.
    pub fn agent_settings_in(&self, folder: &Path) -> Option<&Source> {
        if let Some(placed) = self.placed_in(folder).find(|source| source.is_set_aside()) {
            return Some(placed);
        }
        let matched = self.strictest_match(&folded_names(folder), None, Relation::Within)?;
        matched.is_set_aside().then_some(matched)
    }

    /// The strictest of the places and entries at any depth that a path relates to as `wanted`.
    pub(crate) fn strictest_match(
        &self,
        names: &[Name],
        kind: Option<FileKind>,
        wanted: Relation,
    ) -> Option<&Source> {
        // An agent's folder does not reach into its checkouts. A source further out still does, or
        // `.claude/commands/.claude/worktrees/a/b.md` would pass.
        let exempt_depths = self.agent_folders_around(names, kind);
        // A workspace that lies inside some tool's folder is still an ordinary project. So the folders
        // above the workspace do not count for entries at any depth.
        let is_in_workspace = names.starts_with(&self.workspace_names);
        let above_workspace = if is_in_workspace { self.workspace_names.len() - 1 } else { 0 };

        let mut matches = Vec::new();
        for start in 0..names.len() {
            for entry in self.any_depth.starting_with(&names[start]) {
                let depth = start + entry.globs.len();
                let folders_above = &names[above_workspace.min(start)..start];
                let is_exempt = depth <= above_workspace
                    || exempt_depths.contains(&depth)
                    || (entry.skips_dependencies && has_dependency_folder(folders_above));
                if !is_exempt && entry.matches(&names[start..], kind, wanted) {
                    matches.push(&*entry.source);
                }
            }
        }
        for entry in self.places.iter().rev() {
            if !exempt_depths.contains(&entry.globs.len()) && entry.matches(names, kind, wanted) {
                matches.push(&*entry.source);
            }
        }

        // Among equally strict sources, this picks the one that explains the most: a direct one before
        // one that is reached through a file, and then the last, which is the place that was found first.
        matches
            .into_iter()
            .max_by_key(|source| (source.handling.strictness(), source.through.is_none()))
    }

    /// The entry that `path` relates to as `wanted`, in some git directory above it. `exists` says
    /// whether something is at a path.
    pub(crate) fn git_entry(
        &self,
        path: &Path,
        names: &[Name],
        exists: &dyn Fn(&Path) -> bool,
        wanted: Relation,
    ) -> Option<&Listed> {
        // The innermost folder comes first, since a submodule's git directory is inside its parent's.
        for (depth, folder) in (1..names.len()).rev().zip(path.ancestors().skip(1)) {
            let below = &names[depth..];
            let listed = self.in_git.iter().find(|listed| {
                let globs = &listed.entry.globs;
                globs[0] == below[0] && relation(below, globs) == Some(wanted)
            });
            if listed.is_none() {
                continue;
            }
            // Git takes a folder of any name for a bare repository, if it has the right files.
            if names[depth - 1] == b".git" || has_git_shape(|name| exists(&folder.join(name))) {
                return listed;
            }
        }
        None
    }

    /// Why `path` has to be taken for a source, if something that could name it was not read.
    pub(crate) fn blind_spot_at(&self, path: &Path) -> Option<&Source> {
        let parent = path.parent()?;
        let blind_spot = self.blind_spots.iter().find(|spot| parent.starts_with(&spot.folder))?;
        Some(&blind_spot.source)
    }

    /// The agents' folders, such as `.claude`, in whose checkouts a path lies. Each is given by its
    /// depth, which is the number of names in its path.
    fn agent_folders_around(&self, names: &[Name], kind: Option<FileKind>) -> Vec<usize> {
        // Only a folder is a checkout. A file or symlink beside the checkouts is the agent's.
        let is_folder = kind == Some(FileKind::Folder);
        let deepest_checkout = if is_folder { names.len() } else { names.len().saturating_sub(1) };
        let depths = (1..deepest_checkout).filter(|&depth| self.has_checkouts(&names[..depth]));
        depths.map(|depth| depth - 1).collect()
    }

    /// Whether an agent keeps whole checkouts in the folder with these names.
    pub(crate) fn has_checkouts(&self, folder: &[Name]) -> bool {
        self.checkout_folders.iter().any(|last_names| folder.ends_with(last_names))
    }

    /// The paths that `paths_of` gives for any of the callers, each once.
    pub(crate) fn for_callers<Paths>(&self, paths_of: impl Fn(&Host) -> Paths) -> BTreeSet<PathBuf>
    where
        Paths: IntoIterator<Item = PathBuf>,
    {
        self.callers.iter().flat_map(paths_of).collect()
    }

    /// The callers' home folders, each once.
    pub(crate) fn homes(&self) -> BTreeSet<PathBuf> {
        self.for_callers(|caller| [caller.home.clone()])
    }

    /// The home folder of today's caller.
    pub(crate) fn todays_home(&self) -> PathBuf {
        self.callers[0].home.clone()
    }
}

fn has_dependency_folder(names: &[Name]) -> bool {
    names.iter().any(|name| DEPENDENCY_FOLDERS.contains(&name.as_slice()))
}
