//! Brings live edits into a run that is going.
//!
//! A mounted overlay does not notice that a live file has been replaced, and a copy never does. So the
//! flow listens to both sides with inotify, and writes each new live version *through* the run's mount.
//! That is defined behaviour, and gives the run's file watchers real events. The run's baseline then has
//! that version as the path's base, so it is no change of the run's.
//!
//! An event only says where to look. What is done depends on the three versions that are found there,
//! so looking twice is harmless, and a scan can stand in for events that were lost.
//!
//! | Question | File |
//! | --- | --- |
//! | Which paths are due? | `step`, which reads `watches`, and `catch_up` where events are missing |
//! | What did the run change, and from what? | `staged`, `writes` |
//! | What is done about one path? | `paths`, which hands it to `files`, `folders`, `hidden` or `repository` |
//! | Is it a hidden file under a new name? | `secrets` |
//! | How is a file replaced without losing a write? | `replace` |
//! | How does a tool's call reach the run? | `calls` |
//! | How does an undo or a restore reach the run? | `returns`, and `locked` for read-only folders |
//!
//! The caller gives the flow a thread with no capabilities, so it has no more rights than the run.

mod calls;
mod catch_up;
mod files;
mod folders;
mod hidden;
mod locked;
mod paths;
mod replace;
mod repository;
mod returns;
mod secrets;
mod staged;
mod step;
mod watches;
mod writes;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::secrets::Secrets;
use self::watches::Watches;
use crate::baseline::{Given, Standing, Update};
use crate::error::{At, Error, Result};
use crate::files::{Tree, open_live};
use crate::flow_note::FlowNote;
use crate::ignored::Ignored;
use crate::path_map::{PathMap, PathSet};
use crate::project::Project;
use crate::run::Start;
use crate::running::RunningStage;
use crate::staging_method::StagingMethod;

/// A run has no more notes than this. Further ones would only say the same of more paths.
const MOST_NOTES: usize = 20;

/// What the flow has to know of the sandbox that it serves.
pub trait RunView {
    /// Says what the run finds at this path of a staged folder.
    fn reach(&self, path: &Path) -> Reach;

    /// Whether a path that is made in this folder, at any depth, could be one to hide.
    fn may_hide_in(&self, folder: &Path) -> bool;

    /// Has the run's overlays forget each name that no process is using, and so look it up afresh.
    fn forget_names(&self);

    /// Returns the live paths that the run's own tool calls have replaced since this was last called.
    /// Each has the SHA-256 of what was there before, if anything was.
    fn take_replaced(&self) -> Vec<(PathBuf, Option<String>)>;

    /// Is told that the run has these of those paths now.
    fn confirm_shown(&self, paths: Vec<PathBuf>);

    /// Sleeps for this long, or until there are such paths.
    fn pause(&self, time: Duration);

    /// Whether a command is waiting for the flow to catch up.
    fn is_awaited(&self) -> bool;

    /// Whether the run has ended, so that long work should be given up.
    fn has_ended(&self) -> bool;
}

/// What a run finds at a path of a staged folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// It can write there, so the flow may too.
    Staged,
    /// It can only read what is there.
    ReadOnly,
    /// It sees the live file itself, or something of its own.
    Elsewhere,
    /// A mount hides what is there.
    Masked,
    /// It is not to see what is there, and no mount hides that, because it is newer than the run.
    Unmasked,
}

impl Reach {
    fn is_hidden(self) -> bool {
        matches!(self, Self::Masked | Self::Unmasked)
    }
}

/// What one step of the flow has to tell.
#[derive(Debug, Default)]
pub struct Step {
    /// The paths that the run has written since the last step, but for ignored ones.
    pub written: Vec<PathBuf>,
    /// The new ways in which live edits do not reach the run.
    pub notes: Vec<FlowNote>,
    /// Whether nothing could be done, because another command has the stage.
    pub is_blocked: bool,
    /// Whether that is a decision whose command was killed, and that the caller has to recover.
    pub needs_recovery: bool,
}

/// The flow of one run.
pub struct Flow<'a> {
    running: RunningStage,
    run: &'a dyn RunView,
    project: &'a Project,
    roots: &'a PathSet,
    ignored: Ignored<'a>,

    live: Tree,
    /// The stage's tree, which shows what the run has written.
    tree: Tree,
    /// The files as the run sees them. For a copy, those are the stage's tree.
    view: Tree,

    watches: Watches,
    /// The live paths to look at.
    due: PathMap<Cause>,
    /// Those of them that a call has replaced, each with the hash that it had. They are whole, and flow in
    /// even if they are ignored.
    called: PathMap<Option<String>>,
    /// The ignored trees that the baseline has only for such paths.
    trees_of_calls: PathSet,
    /// The staged paths to look at.
    written: PathSet,
    /// The live paths that could not be brought in yet.
    waiting: PathMap<Cause>,
    /// The repositories to look at.
    due_repositories: PathSet,
    /// The repositories in which a decision has taken back a deletion. The run may have deleted objects
    /// and refs with it, and no stage lists those.
    undeleted_repositories: PathSet,
    /// The folders that are open while a decision reaches the run, with the modes that they are to get.
    unlocked: PathMap<u32>,
    /// The paths in each repository that wait for its refs.
    repositories: PathMap<PathSet>,
    /// How often in a row a repository has waited for other live edits.
    postponements: usize,
    /// The repository whose refs are in, while those paths follow.
    current_repository: Option<repository::Current>,
    schedule: Schedule,

    secrets: Secrets,
    /// Whether a draft has failed to move from `.git` to its place, which a mount between the two causes.
    builds_beside: bool,
    /// Roughly how many bytes of bases have been kept since those that are not needed were dropped.
    bytes_of_bases: u64,
    step: Step,
}

/// When the flow has work to do that no event will announce.
#[derive(Default)]
struct Schedule {
    /// When to scan both sides.
    scan: Option<Instant>,
    /// When the last scan began, in nanoseconds since 1970.
    last_scan: i64,
    /// Whether a scan has found the paths that are due, so that nothing says when each changed.
    has_scanned: bool,
    /// Whether the kernel has dropped events, and the user has yet to be told.
    has_overflowed: bool,
    /// When to try the paths that wait again, and how long the wait before that was.
    retry: Option<(Instant, Duration)>,
    /// When to have the overlays forget their names, because an ignored tree has changed.
    forget: Option<Instant>,
}

/// Why a live path is looked at.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    /// Its content or mode has changed.
    Changed,
    /// It has been made, or moved there.
    Created,
    /// It has been removed or moved away. Something else may be there by now.
    Removed,
    /// A scan or a decision has pointed to it.
    Found,
    /// It is in a new folder that is too large to copy for the sake of events.
    InLargeFolder,
    /// It is in a folder that is being removed, so it counts as absent whatever is live.
    InRemovedFolder,
}

impl Cause {
    /// Returns the one cause that stands for this and a `later` one.
    fn followed_by(self, later: Cause) -> Cause {
        match (self, later) {
            (Cause::Created, Cause::Changed) => Cause::Created,
            (Cause::Removed, _) => Cause::Removed,
            (earlier, Cause::Found) => earlier,
            (_, later) => later,
        }
    }
}

/// Why one path could not be brought in.
enum Setback {
    /// One side is in the middle of a write.
    Busy,
    /// A system call failed, which concerns this path alone.
    Io(io::Error),
    /// The baseline cannot be kept, so the flow has to end.
    Fatal(Error),
}

type Tried<T = ()> = Result<T, Setback>;

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl<'a> Flow<'a> {
    /// Serves the run that began at `start`. `root` is its root folder, which only an overlay needs.
    ///
    /// Until [`Self::follow_live_edits`] is called, the run is only given what decisions leave.
    pub fn new(
        running: RunningStage,
        project: &'a Project,
        start: &'a Start,
        run: &'a dyn RunView,
        secrets: Secrets,
        root: Option<&Path>,
    ) -> Result<Self> {
        let view = match root {
            Some(root) if start.method == StagingMethod::Overlay => {
                Tree::at(root).at("open", root)?
            }
            Some(_) | None => running.stage.tree()?,
        };
        Ok(Self {
            run,
            project,
            roots: &start.roots,
            ignored: Ignored::new(project, &start.roots, &start.envelopes),
            live: open_live()?,
            tree: running.stage.tree()?,
            view,
            running,
            watches: Watches::default(),
            due: PathMap::default(),
            called: PathMap::default(),
            trees_of_calls: PathSet::default(),
            written: PathSet::default(),
            waiting: PathMap::default(),
            due_repositories: PathSet::default(),
            undeleted_repositories: PathSet::default(),
            unlocked: PathMap::default(),
            repositories: PathMap::default(),
            postponements: 0,
            current_repository: None,
            schedule: Schedule { last_scan: start.time, ..Schedule::default() },
            secrets,
            builds_beside: false,
            bytes_of_bases: 0,
            step: Step::default(),
        })
    }

    fn has_overlay(&self) -> bool {
        self.running.state.snapshot.is_none()
    }

    fn start(&self) -> &Start {
        &self.running.state.start
    }

    fn given(&self, path: &Path) -> Option<Given> {
        self.running.state.given(&self.running.stage, path)
    }

    /// Whether the run's version of `path` has been adopted or discarded, and the live one has yet to flow in.
    fn is_decided(&self, path: &Path) -> bool {
        self.given(path).is_some_and(|given| given.standing == Standing::Decided)
    }

    fn give(&mut self, path: &Path, given: Given) -> Result<()> {
        self.running.state.give(path, given)
    }

    /// Lets go of the folders that were used last. Either side may have replaced one since.
    fn forget_folders(&self) {
        for tree in [&self.live, &self.tree, &self.view] {
            tree.forget();
        }
    }

    /// Has an overlay look its names up afresh. That costs the run its warm cache.
    fn forget_names(&self) {
        self.forget_folders();
        if self.has_overlay() {
            self.run.forget_names();
        }
    }

    /// Whether the run's view `is_right`, at once or after an overlay has forgotten its names.
    fn view_comes_right(&self, is_right: impl Fn() -> io::Result<bool>) -> io::Result<bool> {
        if is_right()? {
            return Ok(true);
        }
        self.forget_names();
        is_right()
    }

    /// Tells the user, once, that the run does not see `path` as it should.
    fn note(&mut self, path: &Path, message: impl Into<String>) -> Result<()> {
        self.mark_unshown(path);
        let note = FlowNote { path: path.to_owned(), message: message.into() };
        let notes = &self.running.state.baseline().notes;
        if notes.contains(&note) || notes.len() >= MOST_NOTES {
            return Ok(());
        }
        self.step.notes.push(note.clone());
        self.running.state.log.add(Update::Note(note))
    }

    /// Takes back the notes about `path`.
    fn note_mended(&mut self, path: &Path) -> Result<()> {
        let has_note = self.running.state.baseline().notes.iter().any(|note| note.path == path);
        // The notes about the whole run stay.
        if !has_note || path == self.project.workspace {
            return Ok(());
        }
        self.running.state.log.add(Update::Mended(path.to_owned()))
    }
}
