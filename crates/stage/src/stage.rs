//! A stage at rest.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::decide::ASIDE;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Kind, Tree, remove_all};
use crate::manifest::{Entry, Manifest};
use crate::record::{self, Durability};
use crate::run::{self, Start};
use crate::{Project, git};

// The files in a stage's folder. `docs/formats.md` describes them.
pub(crate) const TREE: &str = "tree";
pub(crate) const BASES: &str = "bases";
pub(crate) const MANIFEST: &str = "manifest";
/// Present while the tree may differ from the manifest, which is right.
pub(crate) const UNSWEPT: &str = "unswept";
/// Present while the tree has changes that the manifest lacks.
pub(crate) const RUNNING: &str = "running";

/// Only an answer from the kernel shows that something is absent.
pub(crate) fn may_exist(path: &Path) -> bool {
    path.try_exists().unwrap_or(true)
}

/// The changes that wait in one stage.
pub struct Stage {
    pub(crate) folder: PathBuf,
    pub(crate) project: Arc<Project>,
    pub(crate) manifest: Manifest,
    /// The tree has a run's writes that are not taken in, so this is only a glimpse.
    pub(crate) is_running: bool,
    /// That run has ended.
    is_idle: bool,
}

impl Stage {
    /// Opens the stage in `folder`, whose lock the caller holds. What a killed hardpan left
    /// unfinished there is finished first.
    pub fn open(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let mut stage = Self::read(folder, project)?;
        if let Some(start) = Start::interrupted(&stage)? {
            run::settle(&mut stage, &start, None, &|| serde_json::Value::Null)?;
        } else if may_exist(&folder.join(UNSWEPT)) {
            run::sweep(&stage)?;
        }
        stage.take_back()?;
        if git::migrate(&mut stage)? {
            stage.save_keeping_age()?;
        }
        Ok(stage)
    }

    /// Reads the stage without changing it or needing its lock. If a run is going, this sees what it
    /// has written so far.
    pub fn glimpse(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let mut stage = Self::read(folder, project)?;
        if let Some(start) = Start::interrupted(&stage)? {
            stage.is_running = true;
            stage.manifest = run::glimpse(&stage, &start)?;
        } else {
            git::migrate(&mut stage)?;
        }
        Ok(stage)
    }

    /// The same, for a stage whose lock the caller holds, but which there is no room to open.
    pub fn glimpse_idle(folder: &Path, project: Arc<Project>) -> Result<Self> {
        Ok(Self { is_idle: true, ..Self::glimpse(folder, project)? })
    }

    /// Where it is stored.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn read(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let manifest = record::load(&folder.join(MANIFEST))?.unwrap_or_default();
        Ok(Self { folder: folder.to_owned(), project, manifest, is_running: false, is_idle: false })
    }

    /// Whether a run is using the stage in `folder`, or a hardpan was killed while it did.
    pub fn is_unsettled(folder: &Path) -> bool {
        [RUNNING, UNSWEPT, ASIDE].iter().any(|marker| may_exist(&folder.join(marker)))
    }

    /// Whether the stage in `folder` has changes, or cannot be shown to have none.
    pub fn may_have_changes(folder: &Path) -> bool {
        Self::is_unsettled(folder) || may_exist(&folder.join(MANIFEST))
    }

    /// The size of the files that wait in the stage in `folder`, as of its last run's end.
    pub fn size(folder: &Path) -> Result<u64> {
        let manifest: Manifest = record::load(&folder.join(MANIFEST))?.unwrap_or_default();
        let staged = manifest.entries.iter().filter_map(|(_, entry)| entry.staged);
        Ok(staged.filter(|staged| staged.kind == Kind::File).map(|staged| staged.size).sum())
    }

    /// A name that no other run or stage has, and that sorts by time.
    pub fn name_for_run() -> String {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        format!("run-{}-{:09}-{}", now.as_secs(), now.subsec_nanos(), std::process::id())
    }

    /// Whether [`Self::name_for_run`] gave this name.
    pub fn is_named_for_run(name: &str) -> bool {
        let numbers = name.strip_prefix("run-").unwrap_or_default().split('-');
        let digits = numbers.map(|number| number.parse::<u64>().ok().map(|_| number.len()));
        matches!(digits.collect::<Vec<_>>()[..], [Some(10..), Some(9), Some(_)])
    }

    /// Whether it holds no change.
    pub fn is_empty(&self) -> bool {
        self.manifest.entries.is_empty()
    }

    /// Whether a run was still writing to it when it was read.
    pub fn is_running(&self) -> bool {
        self.is_running && !self.is_idle
    }

    /// The folders that its changes are in.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.manifest.roots.paths()
    }

    /// The live folders that lead to its changes.
    pub fn live_folders(&self) -> impl Iterator<Item = &Path> {
        self.manifest.entries.iter().filter(|(_, entry)| entry.was_folder()).map(|(path, _)| path)
    }

    /// The files that its runs were given as `--envelope`.
    pub fn envelopes(&self) -> impl Iterator<Item = &Path> {
        self.manifest.envelopes.paths()
    }

    /// The rules that its runs were made under, as they gave them.
    pub fn rules(&self) -> impl Iterator<Item = &serde_json::Value> {
        self.manifest.rules.iter()
    }

    /// When the changes in the stage in `folder` were last added to or decided on.
    pub fn last_changed(folder: &Path) -> Option<SystemTime> {
        folder.join(MANIFEST).metadata().and_then(|found| found.modified()).ok()
    }

    /// The stage's name.
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn tree(&self) -> Result<Tree> {
        Tree::made_at(&self.folder.join(TREE)).at("open", &self.folder)
    }

    /// Stores the manifest, and brings the tree in line with it. `marker` is the one that has stood
    /// for the old manifest so far.
    pub(crate) fn commit(&self, marker: &str) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        if self.is_empty() {
            remove_all(&path).at("remove", &path)?;
        } else {
            record::save(&path, &self.manifest, Durability::Synced)?;
        }
        record::rename(&self.folder.join(marker), &self.folder.join(UNSWEPT), Durability::Cached)?;
        run::sweep(self)
    }

    fn save_keeping_age(&self) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        let changed = path.metadata().and_then(|found| found.modified()).at("read", &path)?;
        record::save(&path, &self.manifest, Durability::Synced)?;
        fs::File::open(&path).and_then(|file| file.set_modified(changed)).at("write", &path)?;
        run::sweep(self)
    }

    /// Keeps what a file held before a run changed it, for merges and diffs.
    pub(crate) fn save_base(&self, digest: Digest, content: &[u8]) -> io::Result<()> {
        let folder = self.folder.join(BASES);
        let path = folder.join(String::from(digest));
        match fs::write(&path, content) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir(folder)?;
                fs::write(&path, content)
            }
            written => written,
        }
    }

    /// Bases are not synced, so each is checked against its name.
    pub(crate) fn saved_base(&self, path: &Path, entry: &Entry) -> Option<Vec<u8>> {
        let digest = entry.base.digest?;
        let content = fs::read(self.folder.join(BASES).join(String::from(digest))).ok()?;
        (Digest::of_bytes(path, &content) == digest).then_some(content)
    }
}

/// The live files with a manifest's changes on top.
pub(crate) struct Staged<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) tree: &'a Tree,
    pub(crate) live: &'a Tree,
}

impl Staged<'_> {
    pub(crate) fn facts(&self, path: &Path) -> Option<FileStat> {
        match self.manifest.entries.enclosing(path) {
            Some((found, entry)) if found == path => entry.staged,
            Some((_, above)) if !above.is_staged_folder() => None,
            _ => self.live.facts(path).ok()?,
        }
    }

    /// The content of a regular file of at most `most` bytes.
    pub(crate) fn read(&self, path: &Path, most: u64) -> Option<Vec<u8>> {
        self.facts(path).filter(|facts| facts.kind == Kind::File)?;
        let side = if self.manifest.entries.contains(path) { self.tree } else { self.live };
        side.read(path, most).ok()?
    }
}
