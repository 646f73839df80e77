//! A stage at rest.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::Project;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Kind, Tree};
use crate::manifest::{Entry, Manifest};
use crate::record;

// The files in a stage's folder. `docs/formats.md` describes them.
pub(crate) const TREE: &str = "tree";
pub(crate) const BASES: &str = "bases";
pub(crate) const MANIFEST: &str = "manifest";
/// The folder in a stage that has them meanwhile.
pub(crate) const ASIDE: &str = "aside";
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
    pub(crate) is_idle: bool,
}

impl Stage {
    /// Where it is stored.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn read(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let manifest = record::load(&folder.join(MANIFEST))?.unwrap_or_default();
        Ok(Self { folder: folder.to_owned(), project, manifest, is_running: false, is_idle: false })
    }

    /// Whether a run is using the stage in `folder`, or a hardpan was killed while it did.
    pub fn has_unfinished_work(folder: &Path) -> bool {
        [RUNNING, UNSWEPT, ASIDE].iter().any(|marker| may_exist(&folder.join(marker)))
    }

    /// Whether the stage in `folder` has changes, or cannot be shown to have none.
    pub fn may_have_changes(folder: &Path) -> bool {
        Self::has_unfinished_work(folder) || may_exist(&folder.join(MANIFEST))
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
        Tree::open_or_create(&self.folder.join(TREE)).at("open", &self.folder)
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
pub(crate) struct StagedView<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) tree: &'a Tree,
    pub(crate) live: &'a Tree,
}

impl StagedView<'_> {
    pub(crate) fn stat(&self, path: &Path) -> Option<FileStat> {
        match self.manifest.entries.enclosing(path) {
            Some((found, entry)) if found == path => entry.staged,
            Some((_, above)) if !above.is_staged_folder() => None,
            _ => self.live.stat(path).ok()?,
        }
    }

    /// The content of a regular file of at most `most` bytes.
    pub(crate) fn read(&self, path: &Path, most: u64) -> Option<Vec<u8>> {
        self.stat(path).filter(|stat| stat.kind == Kind::File)?;
        let side = if self.manifest.entries.contains(path) { self.tree } else { self.live };
        side.read(path, most).ok()?
    }
}
