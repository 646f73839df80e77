//! A stage's part in a run: handing it to the floor, and taking in what was written.

mod base;
mod databases;
mod fill;
mod prepare;
mod scan;
mod start;
mod sweep;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;

pub use self::fill::{can_hold_overlay, needs_copy};
use self::scan::Scan;
pub use self::start::Start;
pub(crate) use self::sweep::{WORK, sweep};
use crate::clock::{boot, now};
use crate::error::{At, Result};
use crate::files::{Kind, Tree, Unsynced};
use crate::git::StartingRefs;
use crate::manifest::Manifest;
use crate::path_map::PathSet;
use crate::record::{self, Durability};
use crate::rules::Rules;
use crate::stage::{RUNNING, TREE, UNSWEPT};
use crate::staging_method::StagingMethod;
use crate::{Error, Project, Stage, git};

/// One thing that a run did, whether or not it left a change.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Written {
    /// Where.
    pub path: PathBuf,
    /// What is there now, if anything.
    pub kind: Option<Kind>,
    /// Whether something was there before the run.
    pub existed: bool,
}

impl Written {
    /// Makes a census entry from its fields.
    pub fn new(path: PathBuf, kind: Option<Kind>, existed: bool) -> Self {
        Self { path, kind, existed }
    }
}

impl Start {
    /// A run that begins now, and stages these folders.
    pub fn now<'a>(
        project: &Project,
        roots: impl IntoIterator<Item = &'a Path>,
        method: StagingMethod,
    ) -> Self {
        let index = project.repository.as_ref().and_then(|repository| {
            let (path, live) = (repository.git_folder.join("index"), Tree::live().ok()?);
            live.stat(&path).ok()?.filter(|index| index.kind == Kind::File)?;
            let file = live.open(&path).ok()?;
            Some((path, file))
        });
        let roots = roots.into_iter().map(|root| (root, ())).collect();
        Self {
            roots,
            envelopes: PathSet::default(),
            rules: Rules::default(),
            method,
            time: now(),
            boot: boot(),
            starting_refs: StartingRefs::default(),
            skipped: PathSet::default(),
            is_kept: false,
            index,
        }
    }

    /// Notes the file that the run was given as `--envelope`.
    pub fn under(self, envelope: Option<&Path>) -> Self {
        Self { envelopes: envelope.map(|file| (file, ())).into_iter().collect(), ..self }
    }

    /// Notes that the run's writes are kept, and rules that it is under. If it changes its stage, that
    /// keeps them, even after a kill.
    pub fn with_rules(mut self, rules: Value) -> Self {
        self.rules.add(rules);
        self.is_kept = true;
        self
    }

    /// The start of the run that is using the stage, or was when its hardpan died.
    pub(crate) fn interrupted(stage: &Stage) -> Result<Option<Self>> {
        let marker = stage.folder.join(RUNNING);
        match record::load(&marker) {
            // The record is not synced, so a power failure can leave it empty or cut short.
            Err(Error::Format { .. }) if !record::is_of_unknown_format(&marker)? => {
                let start = Self::now(
                    &stage.project,
                    [stage.project.workspace.as_path()],
                    StagingMethod::Overlay,
                );
                let method = if stage.folder.join(fill::SNAPSHOT).exists() {
                    StagingMethod::Copy
                } else {
                    StagingMethod::Overlay
                };
                Ok(Some(Self { method, boot: String::new(), index: None, ..start }))
            }
            loaded => loaded,
        }
    }

    /// What a run wrote to a store that is about to be dropped.
    pub fn census(&self, store: &Path, project: Arc<Project>) -> Result<Vec<Written>> {
        let stage = Stage::read(store, project)?;
        let mut census = Vec::new();
        Scan::new(&stage, self, &stage.tree()?)?.noting(Some(&mut census)).run()?;
        Ok(census)
    }
}

impl Stage {
    /// Makes the tree ready for the floor. Until [`Self::end`], nothing else may use the stage.
    ///
    /// `covered` are the paths on which something else will be mounted. A copy leaves their content out.
    pub fn begin(&self, start: &mut Start, covered: &[&Path]) -> Result<()> {
        let gone = |root: &&Path| {
            self.manifest.entries.enclosing(root).is_some_and(|(_, e)| !e.is_staged_folder())
        };
        if let Some(root) = start.roots.paths().find(gone) {
            return Err(Error::RootGone(root.to_owned()));
        }
        let live = Tree::live().at("open", Path::new("/"))?;
        if start.is_kept {
            start.starting_refs = StartingRefs::take(self, &live, &start.roots, covered);
        }
        let aside = self.paths_aside()?;
        if let Some(own) = &self.project.repository
            && !aside.is_empty()
            && start.starting_refs.has(&own.common_folder)
        {
            start.skipped = git::to_skip(self, &self.tree()?, &live, &aside)
                .at("read the index of", &own.worktree)?;
        }
        let marker = self.folder.join(UNSWEPT);
        record::save(&marker, start, Durability::Cached)?;
        // File times come from a clock that ticks every few milliseconds. From Linux 6.13 on, changing
        // a file whose time has been read moves that clock up to now, so every later edit is later.
        let _ = File::open(&marker).and_then(|file| {
            file.metadata()?;
            file.set_modified(SystemTime::now())
        });
        prepare::prepare_tree(self, start, covered)?;
        if !self.is_empty() && start.starting_refs.add_staged(self, &self.tree()?, start.method) {
            record::save(&marker, start, Durability::Cached)?;
        }
        record::rename(&marker, &self.folder.join(RUNNING), Durability::Cached)?;
        // Only now would a kill leave the record that gets the bits cleared again.
        self.set_skipped(start, true)
    }

    fn set_skipped(&self, start: &Start, is_skipped: bool) -> Result<()> {
        if start.skipped.is_empty() {
            return Ok(());
        }
        git::set_skipped(self, &self.tree()?, &start.skipped, is_skipped)
            .at("write the index in", &self.folder)
    }

    /// Stages files that the run which began at `start` wrote to private copies. Call this after [`Self::end`].
    pub fn take_in(
        &mut self,
        start: &Start,
        files: &[(PathBuf, Vec<u8>)],
        more_rules: &dyn Fn() -> Value,
    ) -> Result<Vec<Written>> {
        let folders = files
            .iter()
            .filter_map(|(path, _)| path.ancestors().skip(1).find(|above| above.is_dir()));
        let own = Start::now(&self.project, folders, StagingMethod::Overlay);
        let mut start =
            Start { time: start.time, rules: start.rules.clone(), is_kept: true, ..own };
        self.begin(&mut start, &[])?;
        let (tree, live) = (self.tree()?, Tree::live().at("open", Path::new("/"))?);
        let written = files.iter().try_for_each(|(path, content)| {
            let put = || {
                tree.make_folders(path.parent().unwrap_or(path), &live)?;
                tree.stat(path)?.map_or(Ok(()), |_| tree.remove(path))?;
                tree.create(path)?.write_all(content)?;
                tree.set_mode(path, live.stat(path)?.map_or(0o644, |stat| stat.mode))
            };
            put().at("stage", path)
        });
        let (census, _) = self.end(&start, more_rules)?;
        written.map(|()| census)
    }

    /// Where a copy of `root` is, for [`StagingMethod::Copy`].
    pub fn copy_of(folder: &Path, root: &Path) -> PathBuf {
        folder.join(TREE).join(root.strip_prefix("/").unwrap_or(root))
    }

    /// Takes in what the run wrote, and drops what is no change. Returns the run's census, and whether
    /// it changed the stage. Only then is `more_rules` asked for rules to keep beside the start's.
    pub fn end(
        &mut self,
        start: &Start,
        more_rules: &dyn Fn() -> Value,
    ) -> Result<(Vec<Written>, bool)> {
        let mut census = Vec::new();
        let entries_before = self.manifest.entries.len();
        let refs_before = self.manifest.refs.clone();
        record_run(self, start, Some(&mut census), more_rules)?;
        // The run's copy of a stack is hardpan's own writing.
        let have_refs_moved = self.manifest.refs != refs_before;
        census.retain(|written| {
            !start.starting_refs.is_table(&written.path)
                || have_refs_moved && self.manifest.entries.contains(&written.path)
        });
        let is_change = |written: &Written| {
            self.manifest
                .entries
                .get(&written.path)
                .is_some_and(|entry| !entry.is_unchanged_folder())
        };
        let has_changed =
            self.manifest.entries.len() != entries_before || census.iter().any(is_change);
        Ok((census, has_changed))
    }
}

pub(crate) fn record_run(
    stage: &mut Stage,
    start: &Start,
    census: Option<&mut Vec<Written>>,
    more_rules: &dyn Fn() -> Value,
) -> Result<()> {
    stage.set_skipped(start, false)?;
    let tree = stage.tree()?;
    let mut manifest = Scan::new(stage, start, &tree)?.noting(census).run()?;
    git::scan_repositories(&mut manifest, stage, start, &tree)?;
    if manifest == stage.manifest || manifest.entries.is_empty() && stage.is_empty() {
        record::rename(
            &stage.folder.join(RUNNING),
            &stage.folder.join(UNSWEPT),
            Durability::Cached,
        )?;
        return sweep(stage);
    }
    manifest.rules.add_all(&start.rules);
    manifest.rules.add(more_rules());
    // The floor syncs nothing, and the manifest must not promise content that a crash could lose.
    let mut unsynced = Unsynced::default();
    for (path, entry) in manifest.entries.iter() {
        let is_new = stage.manifest.entries.get(path).is_none_or(|old| old.staged != entry.staged);
        if is_new
            && !unsynced.is_wholesale()
            && entry.staged.is_some_and(|staged| staged.kind == Kind::File)
        {
            tree.open(path).and_then(|file| unsynced.add(file)).at("sync the staged", path)?;
        }
    }
    unsynced.sync().at("sync", &stage.folder)?;
    stage.manifest = manifest;
    stage.commit(RUNNING)
}

/// The manifest that the stage would get if its run ended now.
pub(crate) fn open_read_only(stage: &Stage, start: &Start) -> Result<Manifest> {
    let Ok(tree) = Tree::at(&stage.folder.join(TREE)) else { return Ok(stage.manifest.clone()) };
    let mut manifest = Scan::new(stage, start, &tree)?.run()?;
    git::scan_repositories(&mut manifest, stage, start, &tree)?;
    manifest.rules.add_all(&start.rules);
    Ok(manifest)
}
