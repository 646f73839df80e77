//! The workspace, from which everything in the library starts.
//!
//! This file opens one. Each of the other modules adds the methods for its own job.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hardpan_envelope::{Envelope, Flags};
use hardpan_host::Host;
use hardpan_stage::Project;
use hardpan_state::{State, WorkspaceState};

use crate::error::Error;
use crate::git_pointer::{Pointer, follow_pointer};
use crate::ignore_rules::IgnoreRules;
use crate::inside::{BROKER_IN_RUN, is_inside_a_run, require_outside_a_run};
use crate::notice::Notice;

/// A project, as seen from one folder in it. Threads can share one.
#[derive(Clone)]
pub struct Workspace {
    /// The caller's folder, home and variables.
    pub(crate) host: Arc<Host>,
    /// The workspace's top folder and its git repository.
    pub(crate) working_tree: hardpan_sources::Workspace,
    /// What became of a `.git` whose git directory does not point back.
    pub(crate) pointer: Pointer,
    /// The user's state folder, which all workspaces share.
    pub(crate) state: State,
    /// This workspace's part of the state folder: its stages, journals, cache layer and kept homes.
    pub(crate) own_state: WorkspaceState,
    /// What a stage has to know about the workspace.
    pub(crate) project: Arc<Project>,
    /// Whether it was opened inside a run, so that its calls go to the broker there.
    pub(crate) is_in_run: bool,
    pub(crate) listener: Arc<dyn Fn(Notice) + Send + Sync>,
}

/// Opens the state folder of this process's user, which needs no workspace.
pub(crate) fn users_state() -> Result<State, Error> {
    require_outside_a_run()?;
    let host = Host::new(Path::new("/"), std::env::vars_os())?;
    Ok(State::open(&host.state_folder())?)
}

impl Workspace {
    /// Opens the workspace of this process's current folder.
    pub fn current() -> Result<Self, Error> {
        let workspace = Self::find(Path::new("."), std::env::vars_os())?;
        Ok(Self { is_in_run: is_inside_a_run(), ..workspace })
    }

    /// Opens the workspace of a caller in `folder` with this environment.
    ///
    /// That is the top level of `folder`'s git repository, or else the nearest folder with a
    /// `hardpan.toml`, or else `folder` itself.
    ///
    /// Nothing is taken from this process's own environment. `HOME` has to be given, and `PATH` should
    /// be. hardpan keeps its state and finds the user's envelope under `HOME`, unless `XDG_STATE_HOME`
    /// or `XDG_CONFIG_HOME` is given too. So a scratch `HOME` keeps a harness apart from the user's own
    /// stages, trust and receipts:
    ///
    /// ```no_run
    /// let environment = [("HOME", "/var/tmp/scratch"), ("PATH", "/usr/bin:/bin")];
    /// let environment = environment.map(|(name, value)| (name.into(), value.into()));
    /// let workspace = hardpan::Workspace::find("project".as_ref(), environment)?;
    /// # Ok::<(), hardpan::Error>(())
    /// ```
    pub fn find(
        folder: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        Self::find_on(Host::new(folder, environment)?)
    }

    /// Does what [`Self::find`] does, but reads the system's envelope from `system_envelope`, as
    /// [`Self::standalone`] does.
    pub fn find_under(
        folder: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
        system_envelope: &Path,
    ) -> Result<Self, Error> {
        let mut host = Host::new(folder, environment)?;
        host.system_envelope = system_envelope.to_owned();
        Self::find_on(host)
    }

    /// Stands in for the workspace of the run that this process is in, which only the broker can open.
    pub(crate) fn inside_a_run() -> Self {
        // Nothing can be made below this, since it is no folder.
        let nowhere = PathBuf::from(BROKER_IN_RUN);
        let host = Host {
            folder: nowhere.clone(),
            home: nowhere.clone(),
            variables: Default::default(),
            system_envelope: nowhere.clone(),
        };
        let working_tree = hardpan_sources::Workspace { path: nowhere.clone(), repository: None };
        Self { is_in_run: true, ..Self::new(host, working_tree, State::unopened(nowhere)) }
    }

    fn find_on(host: Host) -> Result<Self, Error> {
        let mut working_tree = hardpan_sources::Workspace::find(&host)?;
        let state = State::open(&host.state_folder())?;
        let own_state = state.workspace(&working_tree.path);
        let pointer = follow_pointer(&mut working_tree, &own_state)?;
        Ok(Self { pointer, ..Self::new(host, working_tree, state) })
    }

    /// Opens exactly `folder` as a workspace, for a test that must not depend on this machine's setup.
    ///
    /// No folder above it is considered, and it counts as having no git repository. The system's
    /// envelope is read from `system_envelope`, in place of `/etc/hardpan/hardpan.toml`.
    /// As with that file, no run can be granted writes in its folder.
    pub fn standalone(
        folder: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
        system_envelope: &Path,
    ) -> Result<Self, Error> {
        let mut host = Host::new(folder, environment)?;
        host.system_envelope = system_envelope.to_owned();
        let working_tree =
            hardpan_sources::Workspace { path: host.folder.clone(), repository: None };
        let state = State::open(&host.state_folder())?;
        Ok(Self::new(host, working_tree, state))
    }

    pub(crate) fn new(host: Host, working_tree: hardpan_sources::Workspace, state: State) -> Self {
        let host = Arc::new(host);
        let own_state = state.workspace(&working_tree.path);

        let rules = IgnoreRules {
            host: host.clone(),
            working_tree: working_tree.clone(),
            state: state.clone(),
        };
        let project = Arc::new(Project {
            workspace: working_tree.path.clone(),
            repository: working_tree.repository.clone(),
            host: host.clone(),
            ignored_by_envelope: Arc::new(move |named| rules.globs(named)),
            has_writers: hardpan_floor::has_writers,
            on_wait: Arc::new(|_| {}),
        });

        let listener = Arc::new(drop);
        Self {
            host,
            working_tree,
            pointer: Pointer::Settled,
            state,
            own_state,
            project,
            is_in_run: false,
            listener,
        }
    }

    /// Sends notices to `listener`. Without one, they are dropped.
    pub fn on_notice(self, listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        let listener = Arc::new(listener);
        let of_waits = listener.clone();
        let on_wait = Arc::new(move |what: &str| of_waits(Notice::Waiting(what.to_owned())));
        let project = Arc::new(Project { on_wait, ..Project::clone(&self.project) });
        Self { listener, project, ..self }
    }

    /// Returns the workspace's top folder, with symlinks resolved.
    pub fn path(&self) -> &Path {
        &self.working_tree.path
    }

    /// Returns the caller's folder, with symlinks resolved.
    pub fn folder(&self) -> &Path {
        &self.host.folder
    }

    /// Returns the caller's home, with symlinks resolved.
    pub fn home(&self) -> &Path {
        &self.host.home
    }

    /// Returns the shell command that the user's git would page the output of its `command` with, such as
    /// `diff`. It is empty if there is to be no pager, and `None` if nothing names one. Only live settings count.
    pub fn pager(&self, command: &str) -> Option<OsString> {
        hardpan_git::pager(&self.host, self.working_tree.repository.as_ref(), command)
    }

    /// Merges every scope's envelope with `flags`, whether or not the workspace's is trusted.
    ///
    /// This is for looking at an envelope. Whatever acts on its grants calls `trusted_envelope`.
    pub(crate) fn load_envelope(&self, flags: &Flags) -> Result<Envelope, Error> {
        Ok(Envelope::load(&self.host, self.path(), flags)?)
    }

    /// Returns `path` as the workspace's envelope would have it: relative, or from `~`, or absolute.
    pub(crate) fn shorten(&self, path: &Path) -> PathBuf {
        if let Ok(rest) = path.strip_prefix(self.path()) {
            rest.to_owned()
        } else if let Ok(rest) = path.strip_prefix(self.home()) {
            Path::new("~").join(rest)
        } else {
            path.to_owned()
        }
    }

    /// Returns the workspace for work whose notices are of no interest if `is_dropped` says so.
    pub(crate) fn without_notices(&self, is_dropped: fn(&Notice) -> bool) -> Self {
        let listener = self.listener.clone();
        self.clone().on_notice(move |notice| {
            if !is_dropped(&notice) {
                listener(notice);
            }
        })
    }

    pub(crate) fn notify(&self, notice: Notice) {
        (self.listener)(notice);
    }
}
