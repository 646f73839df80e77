//! Permission sources: paths whose content decides what something may do, or runs unasked, later.
//!
//! Some are in a catalogue. Others are derived from this host, by reading its files and never by
//! running them.

mod catalogue;
mod commands;
mod declared;
mod derived;
mod dotfiles;
mod folders;
mod git_config;
mod judge;
mod names;
mod places;
mod programs;
mod reading;
mod shell;
mod stored;
mod survey;
mod workspace;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use self::declared::Declared;
pub use self::judge::{Edit, Form};
use self::names::{Fit, Names, fit, name_fits, names_of};
pub use self::stored::StoredRules;
pub use self::survey::Survey;
pub use self::workspace::Workspace;
use hardpan_envelope::Envelope;
use hardpan_host::DEPENDENCY_FOLDERS as DEPENDENCIES;
use hardpan_host::Host;
use hardpan_host::Resolver;
use hardpan_host::glob::has_wildcard;

/// What happens to a change to a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Care {
    /// It is adopted, and pointed out.
    Flagged,
    /// It is adopted only when named.
    Held,
    /// It is held, and later runs do not see it.
    SetAside,
}

/// Who reads a source, and why that matters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// What happens to a change to it.
    pub care: Care,
    /// Such as "git".
    pub reader: Cow<'static, str>,
    /// What the reader does with it, and when.
    pub reason: Cow<'static, str>,
    /// The source that leads the reader here, by naming it or by being a link to it.
    pub through: Option<PathBuf>,
}

impl Source {
    const fn new(care: Care, reader: &'static str, reason: &'static str) -> Self {
        Self { care, reader: Cow::Borrowed(reader), reason: Cow::Borrowed(reason), through: None }
    }

    /// The same, for a path that the file or variable `origin` leads the reader to.
    fn named_by(&self, origin: impl AsRef<Path>) -> Rc<Self> {
        Rc::new(Self { through: Some(origin.as_ref().to_owned()), ..self.clone() })
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.reader, self.reason)?;
        self.through.iter().try_for_each(|through| write!(out, ", through {}", through.display()))
    }
}

/// What an entry covers at the path that it names. A link there always counts.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// A file. A folder of that name is ordinary.
    File,
    /// A folder and what is in it. A file of that name is ordinary.
    Folder,
    /// A file, or a folder and what is in it.
    Tree,
    /// A file or a folder, without what is in it.
    Name,
    /// Like `Tree`, for a folder whose very existence matters. It is decided on as one change.
    Whole,
}

impl Shape {
    /// Whether it covers the named path itself, which has this form if that is known.
    fn covers_own(self, form: Option<Form>) -> bool {
        match self {
            Self::File => form != Some(Form::Folder),
            Self::Folder => form != Some(Form::File),
            Self::Tree | Self::Name | Self::Whole => true,
        }
    }

    fn covers_inside(self) -> bool {
        match self {
            Self::Folder | Self::Tree | Self::Whole => true,
            Self::File | Self::Name => false,
        }
    }
}

#[derive(Clone, Debug)]
struct Entry {
    globs: Names,
    source: Rc<Source>,
    shape: Shape,
    /// Nothing reads it inside installed dependencies.
    is_projects_own: bool,
    /// The endings that the wildcard in its last name does not stand for.
    other_endings: Option<&'static str>,
}

impl Entry {
    fn new(path: &Path, source: &Rc<Source>, shape: Shape) -> Self {
        Self {
            globs: names_of(path),
            source: source.clone(),
            shape,
            is_projects_own: false,
            other_endings: None,
        }
    }

    /// Whether a path with these names and this form lies to the entry as `wanted`.
    fn fits(&self, names: &[Vec<u8>], form: Option<Form>, wanted: Fit) -> bool {
        if fit(names, &self.globs) != Some(wanted) {
            return false;
        }
        match wanted {
            Fit::Above => true,
            Fit::Within if names.len() > self.globs.len() => self.shape.covers_inside(),
            Fit::Within => self.shape.covers_own(form) && !self.has_other_ending(names),
        }
    }

    fn has_other_ending(&self, names: &[Vec<u8>]) -> bool {
        let (Some(others), Some(name)) = (self.other_endings, names.last()) else { return false };
        let ending = name.rsplit(|byte| *byte == b'.').next();
        others.split_ascii_whitespace().any(|other| Some(other.as_bytes()) == ending)
    }
}

/// The permission sources that changes in some folders could be.
#[derive(Clone, Debug)]
pub struct Sources {
    /// Today's caller, and then those of the earlier runs whose changes are being judged.
    callers: Rc<[Host]>,
    workspace: PathBuf,
    workspace_names: Names,
    /// Where changes can be. Places elsewhere are not kept.
    roots: Vec<PathBuf>,
    /// The patterns that match at any depth, by their first name if that has no wildcard.
    by_name: HashMap<Vec<u8>, Vec<Entry>>,
    by_glob: Vec<Entry>,
    /// The catalogue's share of those, each with its pattern as written, to look for in a folder.
    written: Vec<(&'static str, Entry)>,
    /// Relative to a git directory.
    in_git: Vec<(&'static str, Entry)>,
    /// Absolute.
    places: Vec<Entry>,
    /// The last names of the folders in which agents keep whole checkouts.
    checkouts: Vec<Names>,
    /// The names of the folders whose links only record a path.
    records: Vec<&'static str>,
    /// The relative entries of `PATH`, each with the source that its folder is.
    relative_programs: Vec<(PathBuf, Rc<Source>)>,
    /// The places that are only words of a command with a slash in them, as a token may be.
    guesses: HashSet<Names>,
    /// The folders in which anything could be a source, for want of something that could not be read.
    unknown: Vec<(PathBuf, Source)>,
    /// The held sources in the roots that exist at known places, and the links that lead to them.
    present: HashMap<PathBuf, Rc<Source>>,
    /// Every place that exists, in the roots or not, except folders of programs.
    existing: Vec<PathBuf>,
    /// The folders that have been looked in for settings.
    visited: HashSet<PathBuf>,
    /// The agents' settings that have been read, each with the project that it was read for.
    read_settings: HashSet<(PathBuf, PathBuf)>,
    /// The places that have been searched for links.
    searched: HashSet<(PathBuf, Care, places::Extent)>,
    /// How many paths the host's files have named so far.
    named_paths: usize,
    resolver: Resolver,
}

impl Sources {
    /// The sources in `roots`.
    pub fn derive(
        host: &Host,
        workspace: &Workspace,
        roots: &[&Path],
        envelope: &Envelope,
    ) -> Self {
        Self::derive_with(host, workspace, roots, envelope, &StoredRules::default())
    }

    /// The sources in `roots`, together with those that earlier runs had there.
    pub fn derive_with(
        host: &Host,
        workspace: &Workspace,
        roots: &[&Path],
        envelope: &Envelope,
        stored: &StoredRules,
    ) -> Self {
        let callers: Rc<[Host]> = stored.callers_after(host).into();
        let mut sources = Self {
            callers: callers.clone(),
            workspace: workspace.path.clone(),
            workspace_names: names_of(&workspace.path),
            roots: roots.iter().map(|&root| root.to_owned()).collect(),
            by_name: HashMap::new(),
            by_glob: Vec::new(),
            written: Vec::new(),
            in_git: Vec::new(),
            places: Vec::new(),
            checkouts: Vec::new(),
            records: Vec::new(),
            relative_programs: Vec::new(),
            guesses: HashSet::new(),
            unknown: Vec::new(),
            present: HashMap::new(),
            existing: Vec::new(),
            visited: HashSet::new(),
            read_settings: HashSet::new(),
            searched: HashSet::new(),
            named_paths: 0,
            resolver: Resolver::default(),
        };
        sources.add_catalogue();
        sources.add_declared(&Declared::by(envelope, host, &workspace.path));
        sources.add_declared(&stored.declared);
        sources.add_written_profiles();
        sources.add_host(workspace);
        // Most readers also look in the folders above the one they start in.
        for caller in callers.iter() {
            for folder in caller.folder.ancestors().chain([caller.home.as_path()]) {
                sources.look_in(folder);
            }
        }
        for root in roots {
            sources.look_in(root);
        }
        // These come last, so that a link's target is described by its reader where that is known.
        sources.add_dotfiles();
        stored.add_entries_to(&mut sources);
        sources
    }

    /// What `path` would be a source for, going by the live files.
    pub fn at(&self, path: &Path) -> Option<Source> {
        let names = names_of(path);
        let form = path.symlink_metadata().ok().map(|found| Form::of(&found));
        let in_git = self.in_git_folder(path, &names, &reading::may_exist, Fit::Within);
        let known =
            in_git.map(|(source, _)| source).or_else(|| self.named(&names, form, Fit::Within));
        match known {
            Some(source) if source.care >= Care::Held => Some(source.clone()),
            _ => self.unknown_at(path).or(known).cloned(),
        }
    }

    /// The held sources that exist at known places, and the links that lead to them.
    pub fn present(&self) -> impl Iterator<Item = (&Path, &Source)> {
        self.present.iter().map(|(path, source)| (path.as_path(), &**source))
    }

    /// The live files of the sources at known places, wherever those are, as far as one folder down.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        // Each place was listed when it was added, and a failure was noted then.
        let children = |folder| {
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        self.existing
            .iter()
            .flat_map(move |place| children(place).chain([place.clone()]))
            .filter(|path| path.is_file())
    }

    /// One source for each reader and reason that a new file in `folder` could be held for.
    pub fn possible_in(&self, folder: &Path) -> Vec<&Source> {
        let anywhere = self.written.iter().chain(&self.in_git).map(|(_, entry)| &*entry.source);
        let mut found: Vec<_> = anywhere
            .chain(self.placed_in(folder))
            .filter(|source| source.care >= Care::Held)
            .collect();
        found.sort_by_key(|source| (source.reader.to_lowercase(), &source.reason));
        found.dedup_by(|one, other| one.reader == other.reader && one.reason == other.reason);
        found
    }

    /// The sources that have a known place at, above or in `folder`, whether or not they exist.
    pub fn placed_in(&self, folder: &Path) -> impl Iterator<Item = &Source> + use<'_> {
        let names = names_of(folder);
        let lifted = self.agent_folders_around(&names, Some(Form::Folder));
        self.places
            .iter()
            .filter(move |entry| {
                !lifted.contains(&entry.globs.len())
                    && (entry.fits(&names, None, Fit::Within)
                        || entry.fits(&names, None, Fit::Above))
            })
            .map(|entry| &*entry.source)
    }

    /// The agents' settings that have their own place at or in `folder`.
    pub fn agent_settings_in(&self, folder: &Path) -> Option<&Source> {
        let names = names_of(folder);
        let placed = self.placed_in(folder).find(|source| source.care == Care::SetAside);
        placed.or_else(|| {
            self.named(&names, None, Fit::Within).filter(|source| source.care == Care::SetAside)
        })
    }

    /// The patterns that match at any depth and start with `name`.
    fn starting_with<'a>(&'a self, name: &[u8]) -> impl Iterator<Item = &'a Entry> {
        let globbed = self.by_glob.iter().filter(move |entry| name_fits(&entry.globs[0], name));
        self.by_name.get(name).into_iter().flatten().chain(globbed)
    }

    /// The agents' folders, such as `.claude`, in whose checkouts a path lies. Each is given as the
    /// number of names in its path.
    fn agent_folders_around(&self, names: &Names, form: Option<Form>) -> Vec<usize> {
        // Only a folder is a checkout. A file or link beside the checkouts is the agent's.
        let end =
            if form == Some(Form::Folder) { names.len() } else { names.len().saturating_sub(1) };
        let depths = (1..end).filter(|&depth| self.has_checkouts(&names[..depth]));
        depths.map(|depth| depth - 1).collect()
    }

    fn has_checkouts(&self, folder: &[Vec<u8>]) -> bool {
        self.checkouts.iter().any(|last_names| folder.ends_with(last_names))
    }

    /// The source that needs the most care, among those that a path lies to as `wanted`.
    fn named(&self, names: &Names, form: Option<Form>, wanted: Fit) -> Option<&Source> {
        // A workspace that lies inside some tool's folder is still an ordinary project.
        let top = &self.workspace_names;
        let outside = if names.starts_with(top) { top.len() - 1 } else { 0 };
        // An agent's folder does not reach into its checkouts. A source further out still does, or
        // `.claude/commands/.claude/worktrees/a/b.md` would pass.
        let lifted = self.agent_folders_around(names, form);
        let lifted = &lifted;
        let is_installed = |at: usize| {
            names[outside.min(at)..at].iter().any(|name| DEPENDENCIES.contains(&&name[..]))
        };
        let anywhere = (0..names.len()).flat_map(|at| {
            self.starting_with(&names[at]).filter(move |entry| {
                let end = at + entry.globs.len();
                end > outside
                    && !lifted.contains(&end)
                    && entry.fits(&names[at..], form, wanted)
                    && !(entry.is_projects_own && is_installed(at))
            })
        });
        let places = self.places.iter().filter(|entry| {
            !lifted.contains(&entry.globs.len()) && entry.fits(names, form, wanted)
        });
        // Of equals the last counts: a place says more than a name, and so does one found earlier.
        anywhere
            .chain(places.rev())
            .map(|entry| &*entry.source)
            .max_by_key(|source| (source.care, source.through.is_none()))
    }

    fn add_anywhere(&mut self, entry: Entry) {
        if has_wildcard(String::from_utf8_lossy(&entry.globs[0]).as_ref()) {
            self.by_glob.push(entry);
        } else {
            self.by_name.entry(entry.globs[0].clone()).or_default().push(entry);
        }
    }

    /// The paths that `of` gives for the callers, each once.
    fn of_callers<Paths>(&self, of: impl Fn(&Host) -> Paths) -> BTreeSet<PathBuf>
    where
        Paths: IntoIterator<Item = PathBuf>,
    {
        self.callers.iter().flat_map(of).collect()
    }
}
