//! Takes a checkpoint of a stage, whether or not a run has it.
//!
//! Only the files whose `stat` differs from that in the stage's last checkpoint are read. A run is not
//! frozen meanwhile: each file is stored, and then checked for writes since the scan that found it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};

use super::Timeline;
use super::objects::NewObjects;
use super::record::{Cause, Checkpoint, Event, Record, Summary};
use super::snapshot::{LeftOut, Omission, Snapshot};
use crate::clock::TICK;
use crate::error::{At, Result, is_lack_of_space};
use crate::files::{Digest, FileStat, Kind, Tree, open_live, sqlite};
use crate::git;
use crate::manifest::Conflict;
use crate::path_map::PathSet;
use crate::record::{self, Durability};
use crate::running::{RunningStage, WriteCheck, changed_repositories};
use crate::stage::{Outline, Stage};
use crate::unlisted::Listing;

/// The folder that has each stage's [`Head`], under the stage's name.
pub(super) const HEADS: &str = "heads";
/// A larger file is left out of a checkpoint that nobody has asked for.
const LARGEST_UNASKED: u64 = 256 << 20;
/// A file up to this size is read into memory, and so is not written at all if it is stored already.
const LARGEST_READ_WHOLE: u64 = 1 << 20;
/// How often a run's tree is read, in the hope of a moment at which it is not writing.
const MOST_TRIES: u32 = 5;

/// Why a checkpoint is to be taken.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// What it is taken for.
    pub cause: Cause,
    /// The name that the user gives it.
    pub label: Option<&'a str>,
    /// The command that has made the latest changes, if that is known.
    pub command: &'a [OsString],
}

/// A checkpoint that has been taken.
pub struct Taken {
    /// Its line in the history. There is none if it would only have repeated the last one.
    pub record: Option<Record>,
    /// The paths that it lacks, if the stage had to be read for it.
    pub left_out: Vec<LeftOut>,
}

/// A stage's last checkpoint.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    #[serde(rename = "number")]
    number: u64,
    #[serde(rename = "digest")]
    pub(super) root: Digest,
    /// The stage's stored manifest, if the checkpoint was taken from that.
    #[serde(rename = "manifest")]
    manifest: Option<FileStat>,
}

impl Request<'_> {
    /// Asks for a checkpoint with no label and no command.
    pub fn new(cause: Cause) -> Self {
        Self { cause, label: None, command: &[] }
    }

    /// Whether the checkpoint has to have files of any size, and to outlast a power failure.
    fn is_relied_on(&self) -> bool {
        match self.cause {
            Cause::Asked | Cause::BeforeRewrite | Cause::AfterRestore => true,
            // A discard keeps what it drops in its journal.
            Cause::BeforeRun | Cause::Pause | Cause::AfterRun | Cause::BeforeDiscard => false,
        }
    }

    /// Whether the checkpoint is worth a line even if it is the same as the last.
    fn is_wanted_unchanged(&self) -> bool {
        !matches!(self.cause, Cause::BeforeRun | Cause::Pause)
    }
}

impl Timeline {
    /// Takes a checkpoint of a stage that is at rest, or of the private copy of a running one. The caller
    /// holds its lock.
    pub fn take(&self, stage: &Stage, request: Request) -> Result<Taken> {
        self.take_from(stage, request, || stage.outline())
    }

    /// Does what [`Self::take`] does for the stage in `folder`, of which it reads as little as it can.
    pub fn take_at_rest(&self, folder: &Path, request: Request) -> Result<Taken> {
        if !Stage::has_unfinished_work(folder)
            && let Some((stage, outline)) = Stage::read_outline(folder, self.project.clone())?
        {
            return self.take_from(&stage, request, || Ok(outline));
        }
        self.take(&Stage::open_listing(folder, self.project.clone(), Listing::NONE)?, request)
    }

    fn take_from(
        &self,
        stage: &Stage,
        request: Request,
        outline: impl FnOnce() -> Result<Outline>,
    ) -> Result<Taken> {
        let _objects = self.hold_objects()?;
        let mut taking = Taking::begin(self, stage, request)?;
        let manifest = stage.stored_manifest()?.filter(|_| !stage.is_private_copy());

        // Most runs change nothing, and none does between its end and the next one's start.
        if let Some(head) = &taking.head
            && head.manifest.is_some()
            && head.manifest == manifest
            && !request.is_relied_on()
        {
            let root = head.root;
            return Ok(Taken {
                record: taking.add_line(root, manifest, Summary::default())?,
                left_out: vec![],
            });
        }

        let outline = outline()?;
        if manifest.is_some() {
            stage.keep_outline(&outline)?;
        }
        let mut snapshot = taking.snapshot_of(outline)?;
        if !stage.is_empty() {
            let tree = stage.tree()?;
            let mut unread = taking.store_files(&mut snapshot, &tree, &PathSet::default())?;
            // A private copy lacks the content of what a run was writing, and of its ignored trees.
            let entries = &snapshot.manifest.entries;
            let is_unsettled =
                |path: &&Path| entries.get(path).is_some_and(|entry| entry.staged.is_some());
            unread.extend(stage.mid_write.paths().filter(is_unsettled).map(|path| (path, ())));
            leave_out_unsettled(&mut snapshot, &unread, &tree)?;
        }
        taking.finish(&snapshot, manifest)
    }

    /// Takes a checkpoint of a stage that a run is using. The caller holds the flow's lock.
    pub fn take_running(&self, running: &RunningStage, request: Request) -> Result<Taken> {
        let _objects = self.hold_objects()?;
        let stage = &running.stage;
        let tree = stage.tree()?;
        let mut taking = Taking::begin(self, stage, request)?;
        let mut tries = 1;
        loop {
            let check = WriteCheck::from_now(&self.project, &tree);
            tree.forget();
            let mut snapshot = taking.snapshot_of(running.state.outline_so_far(stage, &tree)?)?;
            let mut unsettled =
                taking.store_files(&mut snapshot, &tree, &running.state.start.skipped)?;
            unsettled.insert_all(&taking.written_meanwhile(&snapshot, &tree, &check)?);
            if unsettled.is_empty() || tries == MOST_TRIES {
                leave_out_unsettled(&mut snapshot, &unsettled, &tree)?;
                return taking.finish(&snapshot, None);
            }
            std::thread::sleep(TICK * tries);
            tries += 1;
        }
    }

    pub(super) fn head_file(&self, stage: &str) -> PathBuf {
        // A record's draft has another extension, and a stage's name can have one of its own.
        self.path(HEADS).join(format!("{stage}.head"))
    }
}

/// One checkpoint, while it is being taken.
struct Taking<'a> {
    history: &'a Timeline,
    stage: &'a Stage,
    request: Request<'a>,
    head: Option<Head>,
    /// The head's snapshot, once that has been needed.
    last: Option<Snapshot>,
    objects: NewObjects<'a>,
    /// What earlier tries have stored of the files that have not been written since.
    stored: HashMap<PathBuf, (FileStat, Digest)>,
}

impl<'a> Taking<'a> {
    fn begin(history: &'a Timeline, stage: &'a Stage, request: Request<'a>) -> Result<Self> {
        Ok(Self {
            history,
            stage,
            request,
            head: record::load_unsynced(&history.head_file(&stage.name()))?,
            last: None,
            objects: NewObjects::new(history),
            stored: HashMap::new(),
        })
    }

    fn load_last(&mut self) {
        if self.last.is_none() {
            // One that is damaged must not stand in the way of new ones. It only saves work.
            let last = self.head.as_ref().and_then(|head| self.history.load(head.root).ok());
            self.last = Some(last.unwrap_or_default());
        }
    }

    /// Begins a snapshot, which has no content yet.
    fn snapshot_of(&self, outline: Outline) -> Result<Snapshot> {
        let mut snapshot = Snapshot { manifest: outline.manifest, ..Snapshot::default() };
        snapshot.left_out.extend(outline.ignored_trees.paths().map(|top| (top, Omission::Ignored)));
        for path in self.stage.paths_aside()? {
            if !snapshot.manifest.entries.contains(&path) {
                snapshot.left_out.insert(path, Omission::SetAside);
            }
        }

        let most = if self.request.is_relied_on() { u64::MAX } else { LARGEST_UNASKED };
        let too_large = snapshot.manifest.entries.iter().filter(|(_, entry)| {
            entry.base.conflict == Some(Conflict::TooDeep)
                || entry.staged.is_some_and(|staged| staged.is_file() && staged.size > most)
        });
        let too_large = PathSet::of(too_large.map(|(path, _)| path));
        if !too_large.is_empty() {
            leave_out_whole(&mut snapshot, &too_large, &self.stage.tree()?, Omission::TooLarge)?;
        }
        Ok(snapshot)
    }

    /// Stores the content and the bases of the snapshot. Returns the paths that cannot be read.
    /// `skipped` are the files that only a run's own index is to skip.
    fn store_files(
        &mut self,
        snapshot: &mut Snapshot,
        tree: &Tree,
        skipped: &PathSet,
    ) -> Result<PathSet> {
        self.load_last();
        let mut new = Vec::new();
        for (path, entry) in snapshot.manifest.entries.iter() {
            let has_content = |staged: &FileStat| matches!(staged.kind, Kind::File | Kind::Link);
            let Some(staged) = entry.staged.filter(has_content) else { continue };
            match self.known_content(path, &staged) {
                Some(digest) => snapshot.contents.insert(path, digest),
                None => new.push((path, staged)),
            }
        }
        self.check_room(new.iter().map(|(_, staged)| staged.size).sum())?;

        let mut unread = PathSet::default();
        for (path, staged) in new {
            match self.store_file(tree, path, &staged, skipped) {
                Ok(digest) => {
                    snapshot.contents.insert(path, digest);
                    self.stored.insert(path.to_owned(), (staged, digest));
                }
                // A run has removed, replaced or locked it since the scan.
                Err(error) if self.can_be_written() && !is_lack_of_space(&error) => {
                    unread.insert(path, ());
                }
                Err(error) => return Err(error).at("record the staged", path),
            }
        }

        for (path, entry) in snapshot.manifest.entries.iter() {
            if let Some(digest) = entry.base.digest
                && entry.is_staged_file()
                && !self.objects.has(digest)
                && let Some(content) = self.stage.saved_base(path, &entry.base)
            {
                self.objects.add_as(digest, &content).at("record the base of", path)?;
            }
        }
        Ok(unread)
    }

    fn can_be_written(&self) -> bool {
        self.stage.is_running || self.stage.is_private_copy()
    }

    /// Returns the object of a file that has been stored before, and not written since.
    fn known_content(&self, path: &Path, staged: &FileStat) -> Option<Digest> {
        if let Some((stat, digest)) = self.stored.get(path) {
            return (stat == staged).then_some(*digest);
        }
        let last = self.last.as_ref()?;
        let is_unchanged = last.manifest.entries.get(path)?.staged == Some(*staged);
        last.contents.get(path).copied().filter(|_| is_unchanged)
    }

    /// A checkpoint that nobody has asked for must not be what fills the disk.
    fn check_room(&self, bytes: u64) -> Result<()> {
        if self.request.is_relied_on() || bytes == 0 {
            return Ok(());
        }
        let folder = &self.history.folders.history;
        let disk = rustix::fs::statvfs(folder).at("look at", folder)?;
        if bytes > disk.f_bavail * disk.f_frsize / 2 {
            return Err(rustix::io::Errno::NOSPC).at("write to", folder);
        }
        Ok(())
    }

    fn store_file(
        &mut self,
        tree: &Tree,
        path: &Path,
        staged: &FileStat,
        skipped: &PathSet,
    ) -> io::Result<Digest> {
        let repository = self.history.project.repository.as_ref();
        let skipping =
            repository.filter(|own| !skipped.is_empty() && path == own.git_folder.join("index"));
        if staged.size > LARGEST_READ_WHOLE && skipping.is_none() {
            return self.objects.add_file(&tree.open(path)?);
        }
        let content = tree.read(path, LARGE_FILE)?.ok_or(io::ErrorKind::NotFound)?;
        let unskipped = match skipping {
            Some(own) => git::with_skipped(own, &content, &[&Tree::live()?, tree], skipped, false),
            None => None,
        };
        self.objects.add(&unskipped.unwrap_or(content))
    }

    /// Lists the files and repositories that a run has written since it was scanned, or is about to.
    fn written_meanwhile(
        &mut self,
        snapshot: &Snapshot,
        tree: &Tree,
        check: &WriteCheck,
    ) -> Result<PathSet> {
        let mut written = PathSet::default();
        for (path, entry) in snapshot.manifest.entries.iter() {
            // What was not read is of the moment of the scan. A database's files have to be of one moment.
            let was_read = self.stored.contains_key(path) || sqlite::database_of(path).is_some();
            if (was_read || entry.is_staged_folder()) && check.has_file_moved(path, entry) {
                self.stored.remove(path);
                written.insert(path, ());
            }
        }
        let repositories = changed_repositories(&snapshot.manifest, tree)?;
        let at_work =
            repositories.paths().filter(|folder| check.is_repository_in_mid_write(folder));
        written.extend(at_work.map(|folder| (folder, ())));
        Ok(written)
    }

    /// Stores the snapshot itself, and gives it its line. `manifest` is the file that it was taken from.
    fn finish(mut self, snapshot: &Snapshot, manifest: Option<FileStat>) -> Result<Taken> {
        let history = self.history;
        let folder = &history.folders.history;
        let root = snapshot.store(&mut self.objects).at("write to", folder)?;
        self.objects.commit().at("write to", folder)?;
        if self.request.is_relied_on() {
            record::sync_folder_of(&history.object_file(root))?;
        }

        // What a run begins with is the work of a decision, whose own line says so.
        let mut summary = Summary::default();
        let is_same = self.head.as_ref().is_some_and(|head| head.root == root);
        if !is_same && !matches!(self.request.cause, Cause::BeforeRun | Cause::AfterRestore) {
            self.load_last();
            let last = self.last.as_ref().expect("it has been loaded");
            summary = Summary::of(history.news(last, snapshot, &open_live()?)?.paths());
        }
        let record = self.add_line(root, manifest, summary)?;
        let left_out = snapshot.left_out.iter().map(|(path, &why)| (path.to_owned(), why));
        Ok(Taken { record, left_out: left_out.collect() })
    }

    /// Gives the checkpoint its line, unless that would say nothing new, and makes it the stage's head.
    fn add_line(
        &self,
        root: Digest,
        manifest: Option<FileStat>,
        summary: Summary,
    ) -> Result<Option<Record>> {
        let Request { cause, label, command } = self.request;
        if let Some(head) = self.head.as_ref().filter(|head| head.root == root)
            && !self.request.is_wanted_unchanged()
            // After an adoption, the same changes show a run other files.
            && self.history.journal_numbers()?.last() < Some(&head.number)
        {
            return Ok(None);
        }

        let event = Event::Checkpoint(Checkpoint { root, label: label.map(Into::into), cause });
        let durability =
            if self.request.is_relied_on() { Durability::Synced } else { Durability::Cached };
        let stage = self.stage.name();
        let bytes = self.objects.bytes;
        let record =
            self.history.add_storing(&stage, event, summary.by(command), bytes, durability)?;

        // A head keeps no object from being freed, so its line comes first.
        let file = self.history.head_file(&stage);
        std::fs::create_dir_all(self.history.path(HEADS)).at("write", &file)?;
        record::overwrite(&file, &Head { number: record.number, root, manifest })?;
        Ok(Some(record))
    }
}

fn leave_out_unsettled(snapshot: &mut Snapshot, paths: &PathSet, tree: &Tree) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    leave_out_whole(snapshot, paths, tree, Omission::MidWrite)
}

/// Leaves out each of `paths`, with the repository or database that it is part of.
fn leave_out_whole(
    snapshot: &mut Snapshot,
    paths: &PathSet,
    tree: &Tree,
    why: Omission,
) -> Result<()> {
    let repositories = changed_repositories(&snapshot.manifest, tree)?;
    let mut wholes = PathSet::default();
    for path in paths.paths() {
        let database = sqlite::database_of(path).unwrap_or(path);
        if let Some((folder, ())) = repositories.enclosing(path) {
            wholes.insert(folder, ());
        } else if sqlite::is_database(tree, database) {
            wholes.extend(sqlite::files_of(database).map(|file| (file, ())));
        } else {
            wholes.insert(path, ());
        }
    }
    for path in wholes.paths().rev() {
        snapshot.leave_out(path, why);
    }
    snapshot.manifest.drop_dead_ends();
    Ok(())
}
