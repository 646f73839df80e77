//! Reads what a run left in the tree, and makes a manifest of it.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::base::Bases;
use super::fill::{SNAPSHOT, Snapshot};
use super::{Start, Written, databases};
use crate::Stage;
use crate::error::{At, Result};
use crate::files::{FileStat, Kind, Tree, is_too_deep};
use crate::manifest::{Conflict, Entry, Manifest};
use crate::overlay::is_opaque;
use crate::path_map::PathSet;
use crate::record;
use crate::staging_method::StagingMethod;

/// Each line has an inode and the mode that it had before it was opened up to be read.
pub(super) const MODES: &str = "modes";

pub(super) struct Scan<'a> {
    stage: &'a Stage,
    start: &'a Start,
    tree: &'a Tree,
    live: Tree,
    snapshot: Option<Snapshot>,
    modes: HashMap<u64, u32>,
    census: Option<&'a mut Vec<Written>>,
    manifest: Manifest,
}

/// One path, as the scan comes to it.
pub(super) struct Visit<'a> {
    pub(super) path: &'a Path,
    pub(super) staged: Option<FileStat>,
    /// What is live now. An error means that it cannot be seen.
    pub(super) live: Result<Option<FileStat>, Conflict>,
    pub(super) above: Above,
}

/// What a folder passes down to its children.
#[derive(Clone, Copy, Default)]
pub(super) struct Above {
    /// The live folder, as the run found it.
    pub(super) live: Option<FileStat>,
    /// The run removed or replaced the folder, so its live children are gone without marks of their own.
    pub(super) is_opaque: bool,
    pub(super) conflict: Option<Conflict>,
    /// The folder appeared during the run, but before the run wrote to it. That may only mean that
    /// another run made it, so the doubt is not extended to new paths, which overwrite nothing.
    pub(super) spares_additions: bool,
}

impl<'a> Scan<'a> {
    pub(super) fn new(stage: &'a Stage, start: &'a Start, tree: &'a Tree) -> Result<Self> {
        let live = Tree::live().at("open", Path::new("/"))?;
        let snapshot = match start.method {
            StagingMethod::Copy => {
                Some(record::load(&stage.folder.join(SNAPSHOT))?.unwrap_or_default())
            }
            StagingMethod::Overlay => None,
        };
        let log = match std::fs::read_to_string(stage.folder.join(MODES)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.at("read", &stage.folder.join(MODES))?,
        };
        let lines =
            log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(' '));
        let modes =
            lines.filter_map(|(inode, mode)| inode.parse().ok().zip(mode.parse().ok())).collect();
        // The run could not see the entries under other roots, so they stay as they are.
        let mut manifest = Manifest { roots: stage.manifest.roots.clone(), ..Manifest::default() };
        if !stage.is_empty() {
            manifest.rules = stage.manifest.rules.clone();
            manifest.discarded = stage.manifest.discarded.clone();
        }
        manifest.envelopes.extend(
            stage.manifest.envelopes.paths().chain(start.envelopes.paths()).map(|file| (file, ())),
        );
        let elsewhere =
            stage.manifest.entries.iter().filter(|(path, _)| start.roots.enclosing(path).is_none());
        manifest.entries.extend(elsewhere.map(|(path, entry)| (path, entry.clone())));
        manifest.roots.extend(start.roots.paths().map(|root| (root, ())));
        Ok(Self { stage, start, tree, live, snapshot, modes, census: None, manifest })
    }

    pub(super) fn noting(self, census: Option<&'a mut Vec<Written>>) -> Self {
        Self { census, ..self }
    }

    pub(super) fn run(mut self) -> Result<Manifest> {
        let (start, roots, snapshot) =
            (self.start, self.manifest.roots.clone(), self.snapshot.take());
        let bases = Bases::new(self.stage, start, self.tree, &roots, snapshot.as_ref())?;
        let is_outermost =
            |root: &&Path| root.parent().and_then(|parent| start.roots.enclosing(parent)).is_none();
        for root in start.roots.paths().filter(is_outermost) {
            if let Some(staged) = self.staged(root).at("read the staged", root)? {
                self.visit(&bases, root, Some(staged), Above::default())?;
                self.connect(root, &roots);
            }
        }
        self.keep_unseen_deletions();
        databases::record_run(&mut self.manifest, self.tree, &self.live);
        if let Some(census) = self.census {
            let vanished = self.stage.manifest.entries.iter().filter(|(path, old)| {
                old.staged.is_some()
                    && !self.manifest.entries.contains(path)
                    && !self.tree.has(path)
            });
            census.extend(vanished.map(|(path, _)| Written {
                path: path.to_owned(),
                kind: None,
                existed: true,
            }));
            census.sort_by(|one, other| one.path.cmp(&other.path));
            census.dedup_by(|one, other| one.path == other.path);
        }
        self.manifest.drop_dead_ends();
        Ok(self.manifest)
    }

    /// A deletion gets no mark while its live path is away, so the scan does not come to it. A run can
    /// only take it back by putting something there.
    fn keep_unseen_deletions(&mut self) {
        let deletions = self.stage.manifest.entries.iter().filter(|(_, old)| old.staged.is_none());
        for (path, old) in deletions {
            let entries = &mut self.manifest.entries;
            let has_parent = path.parent().is_some_and(|parent| entries.contains(parent));
            if has_parent && !entries.contains(path) && !self.tree.has(path) {
                entries.insert(path, old.clone());
            }
        }
    }

    /// Lists the folders between this root and an earlier run's root above it.
    fn connect(&mut self, root: &Path, roots: &PathSet) {
        for above in root.ancestors().skip(1).filter(|above| roots.enclosing(above).is_some()) {
            if let (None, Ok(Some(live))) =
                (self.manifest.entries.get(above), self.live.stat(above))
            {
                self.manifest.entries.insert(above, Entry::unchanged_folder(live));
            }
        }
    }

    /// What the run left at `path`, which is made readable if the run made it otherwise.
    fn staged(&mut self, path: &Path) -> io::Result<Option<FileStat>> {
        let Some(mut stat) = self.tree.stat(path)?.filter(|stat| stat.kind != Kind::Special) else {
            return Ok(None);
        };
        stat.mode = self.modes.get(&stat.inode).copied().unwrap_or(stat.mode);
        if let Some(mode) = stat.locked_mode().filter(|_| !self.stage.is_running) {
            // Noted first, so that a kill cannot turn our own chmod into the run's.
            let mut log = std::fs::File::options()
                .append(true)
                .create(true)
                .open(self.stage.folder.join(MODES))?;
            log.write_all(format!("{} {mode}\n", stat.inode).as_bytes())?;
            self.modes.insert(stat.inode, mode);
            self.tree.set_mode(path, stat.open_mode())?;
        }
        Ok(Some(stat))
    }

    fn visit(
        &mut self,
        bases: &Bases,
        path: &Path,
        staged: Option<FileStat>,
        above: Above,
    ) -> Result<()> {
        let visit = Visit {
            path,
            staged,
            live: self.live.stat(path).map_err(|_| Conflict::Unreadable),
            above,
        };
        if bases.is_untouched_copy(&visit) {
            return Ok(());
        }
        let (mut entry, is_change) = match bases.entry(&visit) {
            Ok(found) => found,
            // A running command may change a file while it is being read.
            Err(_) if self.stage.is_running => return Ok(()),
            Err(error) => return Err(error).at("record the change to", path),
        };
        self.note(path, &entry);
        let live_folder = visit.live.ok().flatten().filter(FileStat::is_folder);
        let mut below = bases.below(&visit, &entry);
        below.is_opaque = !entry.is_staged_folder()
            || above.is_opaque
            || self.start.method == StagingMethod::Overlay && is_opaque(self.tree, path);

        let mut children = BTreeSet::new();
        if entry.is_staged_folder() {
            match self.tree.children(path) {
                Err(_) if self.stage.is_running => {}
                found => children.extend(found.at("read the staged", path)?),
            }
        }
        let own = children.len();
        if live_folder.is_some() && (below.is_opaque || self.start.method == StagingMethod::Copy) {
            match bases.seen_children(path, &self.live) {
                Ok(seen) => children.extend(seen),
                Err(_) => entry.base.conflict = Some(Conflict::Unreadable),
            }
        }
        if is_too_deep(path) && !children.is_empty() {
            entry.base.conflict = Some(Conflict::TooDeep);
            children.clear();
        }
        if is_change || entry.is_staged_folder() {
            self.manifest.entries.insert(path, entry);
        }
        children.into_iter().try_for_each(|child: PathBuf| {
            let staged = match own {
                0 => None,
                _ => match self.staged(&child) {
                    Err(_) if self.stage.is_running => return Ok(()),
                    found => found.at("read the staged", &child)?,
                },
            };
            self.visit(bases, &child, staged, below)
        })
    }

    fn note(&mut self, path: &Path, entry: &Entry) {
        let before =
            self.stage.manifest.entries.get(path).map_or(entry.base.stat, |old| old.staged);
        let is_written = match (before, entry.staged) {
            (None, None) => false,
            (Some(before), Some(after)) if before.is_folder() && after.is_folder() => {
                before.mode != after.mode && !entry.is_unchanged_folder()
            }
            (Some(before), Some(after)) => !before.is_same_version(&after),
            _ => true,
        };
        if let Some(census) = self.census.as_mut().filter(|_| is_written) {
            let kind = entry.staged.map(|staged| staged.kind);
            census.push(Written { path: path.to_owned(), kind, existed: before.is_some() });
        }
    }
}
