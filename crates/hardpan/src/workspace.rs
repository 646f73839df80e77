//! A workspace, with what hardpan keeps for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hardpan_host::Host;
use hardpan_stage::{Journals, Project, Recovered, Recovery, Stage};
use hardpan_state::{Lock, State, WorkspaceState};

use crate::{Error, Origin};

/// The stage that is used when none is named.
pub const DEFAULT_STAGE: &str = "default";
const LONGEST_NAME: usize = 64;

/// Something that the user should hear of before the call returns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// An interrupted adoption, discard or undo was dealt with.
    Recovered(Recovery),
    /// That rollback left these paths with the new version, because they had been edited since.
    StayedChanged(Vec<PathBuf>),
    /// The disk is too full to keep these changes for `undo`. With no paths, it is all of a decision's.
    Forfeited(Vec<PathBuf>),
    /// The repository at this path is held from now on, since it carries changes that were discarded.
    CarriesDiscarded(PathBuf),
    /// Runs have left many stages, or old ones, that nobody has decided on.
    StagesPileUp {
        /// How many hardpan has named.
        count: usize,
        /// The size of their files.
        bytes: u64,
    },
    /// The run will see the staged version of these files, though the live one has moved on.
    Outdated(Vec<PathBuf>),
    /// The host has written to these ignored trees, so their staged versions were moved to another stage.
    Superseded {
        /// The trees.
        trees: Vec<PathBuf>,
        /// The stage that has them now.
        stage: String,
    },
    /// The run will not see these held settings, although the staged repository may have them.
    SetAside(Vec<PathBuf>),
    /// The run changed held settings that it could not see, so their earlier version was moved.
    Replaced {
        /// The stage that has it now.
        stage: String,
    },
    /// The command is an agent that has a profile of this name, and the run has none.
    HasProfile(&'static str),
    /// The agent has refreshed its login, and the live file could not be replaced.
    LoginNotSaved(Error),
    /// The run's copy of an agent's settings could not be read, so a change to it is lost.
    SettingsNotStaged(Error),
    /// hardpan cannot look into a folder that a rule may protect something in, so the rule covers all of it.
    Unsearched {
        /// The folder.
        folder: PathBuf,
        /// Whether it is hidden. Otherwise it is read-only.
        is_hidden: bool,
        /// The rule.
        origin: Origin,
    },
    /// What the run has stored cannot be measured, so it counts as having reached its limit on disk.
    Unmeasured(std::io::Error),
    /// Something was done or denied, and its receipt could not be written.
    Unrecorded(Error),
    /// So many of so many files, legs or cards are done.
    Progress(usize, usize),
}

/// A project, as seen from one folder in it. Threads can share one.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) host: Arc<Host>,
    pub(crate) found: hardpan_sources::Workspace,
    pub(crate) state: State,
    pub(crate) kept: WorkspaceState,
    pub(crate) project: Arc<Project>,
    listener: Arc<dyn Fn(Notice) + Send + Sync>,
}

/// The state folder of this process's user, wherever the process is.
pub(crate) fn users_state() -> Result<State, Error> {
    Ok(State::open(&Host::new(Path::new("/"), std::env::vars_os())?.state_folder())?)
}

impl Workspace {
    /// The workspace of this process's current folder.
    pub fn current() -> Result<Self, Error> {
        Self::find(Path::new("."), std::env::vars_os())
    }

    /// The workspace of a caller in `folder` with this environment.
    pub fn find(
        folder: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let host = Host::new(folder, environment)?;
        let found = hardpan_sources::Workspace::find(&host)?;
        Self::new(host, found)
    }

    pub(crate) fn new(host: Host, found: hardpan_sources::Workspace) -> Result<Self, Error> {
        let (state, host) = (State::open(&host.state_folder())?, Arc::new(host));
        let project = Arc::new(Project {
            workspace: found.path.clone(),
            repository: found.repository.clone(),
            exclude_files: Box::new({
                let (found, host) = (found.clone(), host.clone());
                move || found.exclude_files(&host)
            }),
            has_writers: hardpan_floor::has_writers,
        });
        Ok(Self {
            kept: state.workspace(&found.path),
            host,
            found,
            state,
            project,
            listener: Arc::new(drop),
        })
    }

    /// Sends notices to `listener`. Otherwise they are dropped.
    pub fn on_notice(self, listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// The workspace's top, with links resolved.
    pub fn path(&self) -> &Path {
        &self.found.path
    }

    /// The caller's folder, with links resolved.
    pub fn folder(&self) -> &Path {
        &self.host.folder
    }

    /// The caller's home, with links resolved.
    pub fn home(&self) -> &Path {
        &self.host.home
    }

    /// As it could be written in the workspace's envelope.
    pub(crate) fn shorten(&self, path: &Path) -> PathBuf {
        let in_home = || {
            path.strip_prefix(self.home()).map_or(path.to_owned(), |rest| Path::new("~").join(rest))
        };
        path.strip_prefix(self.path()).map_or_else(|_| in_home(), Path::to_owned)
    }

    pub(crate) fn notify(&self, notice: Notice) {
        (self.listener)(notice);
    }

    pub(crate) fn journals(&self) -> Journals {
        Journals::new(self.kept.journals(), self.kept.stages(), self.project.clone())
    }

    /// Waits for any other decision, and deals with one that was interrupted.
    pub(crate) fn lock_journals(&self) -> Result<Lock, Error> {
        self.kept.make()?;
        let lock = Lock::wait_on(&self.kept.journals())?;
        if let Some(Recovered { recovery, stayed, is_forfeited }) = self.journals().recover()? {
            self.notify(Notice::Recovered(recovery));
            if !stayed.is_empty() {
                self.notify(Notice::StayedChanged(stayed));
            }
            if is_forfeited {
                self.notify(Notice::Forfeited(Vec::new()));
            }
        }
        Ok(lock)
    }

    /// Makes sure that no decision is half done.
    pub(crate) fn recover(&self) -> Result<(), Error> {
        if self.journals().is_interrupted() { self.lock_journals().map(drop) } else { Ok(()) }
    }

    pub(crate) fn stage_folder(&self, name: &str) -> Result<PathBuf, Error> {
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
        if name.len() > LONGEST_NAME
            || !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(is_plain)
        {
            let hint = format!(
                "use up to {LONGEST_NAME} letters, digits, dots, dashes and underscores, starting with a letter or digit"
            );
            return Err(Error::refused(format!("`{name}` cannot name a stage"), hint));
        }
        Ok(self.kept.stages().join(name))
    }

    /// The folder of a stage that a run has used. The default stage always counts as used.
    pub(crate) fn existing_stage(&self, name: &str) -> Result<PathBuf, Error> {
        let folder = self.stage_folder(name)?;
        if name != DEFAULT_STAGE && matches!(folder.try_exists(), Ok(false)) {
            return Err(Error::refused(
                format!("this workspace has no stage `{name}`"),
                "`hardpan status --all` lists the stages",
            ));
        }
        Ok(folder)
    }

    /// `None` if another command has the stage.
    pub(crate) fn try_stage_lock(&self, folder: &Path) -> Result<Option<Lock>, Error> {
        self.kept.make()?;
        let Some(lock) = Lock::try_on(folder)? else { return Ok(None) };
        // Only with the lock held is it certain that no decision on this stage dies later.
        self.recover()?;
        Ok(Some(lock))
    }

    pub(crate) fn stage_lock(&self, name: &str) -> Result<Lock, Error> {
        self.try_stage_lock(&self.stage_folder(name)?)?.ok_or_else(|| {
            let hint = "wait for it to end, or run with `--name NAME`, `--rm` or `--adopt`";
            Error::refused(format!("the stage `{name}` is in use by another hardpan"), hint)
        })
    }

    pub(crate) fn lock_stage(&self, name: &str) -> Result<(Stage, Lock), Error> {
        let lock = self.stage_lock(name)?;
        // A discard needs this lock, and after a run there may be no room to make it.
        if !self.kept.journals().exists() {
            Lock::try_on(&self.kept.journals())?;
        }
        let stage = Stage::open(&self.stage_folder(name)?, self.project.clone());
        Ok((stage.map_err(|error| Error::from(error).with_work_in(name))?, lock))
    }
}
