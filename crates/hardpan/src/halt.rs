//! The kill switch, which ends running work and refuses new work until it is reset.
//!
//! Each workspace has a [`KillSwitch`], which also covers the workspaces below its folder, and one more
//! covers them all. Runs, calls, gates and parts heed each that covers them. Reviewing and adopting still
//! work during a halt.
//!
//! If `XDG_STATE_HOME` names another state folder than the default, and that exists too, a halt and a
//! resume act on both.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hardpan_envelope::{Denial, Origin};
use hardpan_host::{Host, is_absent};
use hardpan_protocol::receipts::Request;
use hardpan_protocol::receipts::halt::{HaltRequest, ResumeRequest, SwitchAsked};
use hardpan_state::{State, Switch, SwitchHandle, Thrown, WorkspaceState};

use crate::receipts::{Durability, write_intent_to};
use crate::text::shell_quoted;
use crate::wake::wake_runs;
use crate::workspace::users_state;
use crate::{Error, Workspace};

/// The key of the rule in a denial by a kill switch.
pub(crate) const RULE: &str = "halt";
/// The most bytes that are kept of a halt's reason.
const LONGEST_REASON: usize = 1000;
/// How long a halt waits for work to end. That takes far less, unless the work's hardpan is suspended or
/// has a large stage to take in.
const WAIT_FOR_WORK: Duration = Duration::from_secs(2);

/// The kill switch of one workspace and those below it, or of all.
pub struct KillSwitch {
    host: Arc<Host>,
    /// The caller's own state folder.
    state: State,
    /// The workspace that it covers, unless it covers all.
    workspace: Option<PathBuf>,
}

/// What came of throwing a kill switch. It serialises as `hardpan halt --json` prints it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Halted {
    /// Whether all work that the switch covers was seen to be over.
    pub has_ended: bool,
    /// Whether it has found work going on, and all of that has ended.
    pub has_stopped_work: bool,
    /// The workspaces that it covers, whose work was not seen to be over.
    pub unended: Vec<PathBuf>,
    /// The workspaces that it does not cover, in which work goes on.
    pub running_elsewhere: Vec<PathBuf>,
    /// What kept the halt from a workspace below, or from the default state folder.
    pub failures: Vec<Error>,
    /// Why the halt has no receipt, if it has none. A halt does not wait for one.
    pub unrecorded: Option<Error>,
}

/// The halts that refuse work somewhere in what a kill switch covers.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Halts {
    /// Whether every workspace is halted.
    pub of_all: bool,
    /// The workspaces whose own switch is thrown, sorted.
    pub workspaces: Vec<PathBuf>,
}

impl Halts {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        !self.of_all && self.workspaces.is_empty()
    }
}

impl Workspace {
    /// The kill switch for this workspace, and for those below its folder.
    pub fn kill_switch(&self) -> KillSwitch {
        KillSwitch {
            host: self.host.clone(),
            state: self.state.clone(),
            workspace: Some(self.path().to_owned()),
        }
    }

    /// Opens the switch for all workspaces and this one's own, for work to hold while it runs. If either
    /// is thrown, or that of a workspace above, the work is denied.
    pub(crate) fn watch_switches(&self) -> Result<[SwitchHandle; 2], Error> {
        let switch = self.state.switch();
        let for_all = switch.watch().map_err(|thrown| {
            denial(&switch, &thrown, "every workspace", "hardpan resume --all")
        })?;

        // This is opened before the look above. A halt up there throws its own switch before it trips
        // those below, so either the look finds the halt, or the halt finds this switch.
        let switch = self.own_state.switch();
        let own = switch.watch();
        require_no_halt_above(&self.state, self.path(), self.home())?;

        let own =
            own.map_err(|thrown| denial(&switch, &thrown, "this workspace", "hardpan resume"))?;
        Ok([for_all, own])
    }
}

impl KillSwitch {
    /// The switch for every workspace of this process's user. It needs no workspace.
    pub fn for_all() -> Result<Self, Error> {
        let state = users_state()?;
        let host = Host::new(Path::new("/"), std::env::vars_os())?;
        Ok(Self { host: Arc::new(host), state, workspace: None })
    }

    /// Whether the switch is thrown. One that cannot be read counts as thrown.
    ///
    /// Other halts can refuse work too: see [`Self::halts_in_force`].
    pub fn is_thrown(&self) -> bool {
        self.switch_in(&self.state).thrown().is_some()
    }

    /// Ends running work, keeping its stages, and refuses new work until [`Self::resume`].
    pub fn halt(&self, reason: Option<&str>) -> Result<Halted, Error> {
        // Refusing a long reason would refuse the halt.
        let reason = reason.map(|reason| &reason[..reason.floor_char_boundary(LONGEST_REASON)]);
        let switch = self.switch_in(&self.state);
        let mut had_work = has_work(&switch);
        switch.throw(reason.unwrap_or_default())?;

        // From here on, what fails in one place must not keep the halt from the others.
        let mut halted = Halted::default();
        let mut states = vec![self.state.clone()];
        match self.throw_in_default_folder(reason) {
            Ok(default) => states.extend(default),
            Err(error) => halted.failures.push(error),
        }
        let mut workspaces = Vec::new();
        for state in &states {
            match state.workspaces() {
                Ok(listed) => workspaces.extend(listed),
                // All work holds the switch for all, so the list would only have served to wake it sooner.
                Err(_) if self.workspace.is_none() => {}
                Err(error) => halted.failures.push(error.into()),
            }
        }
        let (covered, others): (Vec<_>, Vec<_>) =
            workspaces.into_iter().partition(|workspace| self.includes(workspace.workspace()));
        for workspace in &covered {
            had_work |= has_work(&workspace.switch());
            if let Err(error) = self.interrupt(workspace) {
                halted.failures.push(error);
            }
        }

        // Unlike any other action, a halt comes before its receipt, so that a full disk cannot stop it.
        for state in &states {
            if let Err(error) =
                self.write_receipt(state, &HaltRequest { asked: self.asked(reason) })
            {
                halted.unrecorded = Some(error);
            }
        }

        let deadline = Instant::now() + WAIT_FOR_WORK;
        let is_released = states.iter().all(|state| self.switch_in(state).wait_for_work(deadline));
        halted.unended = paths_where(&covered, |switch| !self.has_ended_in(switch, deadline));
        halted.has_ended = is_released && halted.unended.is_empty() && halted.failures.is_empty();
        halted.has_stopped_work = had_work && halted.has_ended;
        halted.running_elsewhere = paths_where(&others, has_work);
        Ok(halted)
    }

    /// Lifts the halt that this switch has made. Returns whether there was one.
    ///
    /// The halts of other switches stay, and [`Self::halts_in_force`] lists them.
    pub fn resume(&self) -> Result<bool, Error> {
        let mut was_thrown = self.resume_in(&self.state)?;
        if let Some(default) = self.default_state()? {
            was_thrown |= self.resume_in(&default)?;
        }
        Ok(was_thrown)
    }

    /// The halts that refuse work in any workspace that this switch covers, its own included.
    pub fn halts_in_force(&self) -> Result<Halts, Error> {
        let mut states = vec![self.state.clone()];
        states.extend(self.default_state()?);

        let mut halts = Halts::default();
        for state in &states {
            halts.of_all |= state.switch().thrown().is_some();
            for workspace in state.workspaces()? {
                let path = workspace.workspace();
                let is_above = self.workspace.as_ref().is_some_and(|own| own.starts_with(path));
                // No work starts in a folder that is gone, and nobody could resume it there.
                let is_gone = matches!(path.try_exists(), Ok(false));
                if (is_above || self.includes(path)) && !is_gone && self.has_own_halt(state, path) {
                    halts.workspaces.push(path.to_owned());
                }
            }
        }
        halts.workspaces.sort();
        halts.workspaces.dedup();
        Ok(halts)
    }

    /// What the switch covers, for a message: `this workspace` or `every workspace`.
    pub fn covers(&self) -> &'static str {
        if self.workspace.is_some() { "this workspace" } else { "every workspace" }
    }

    /// The command line that resets the switch.
    pub fn resume_command(&self) -> &'static str {
        if self.workspace.is_some() { "hardpan resume" } else { "hardpan resume --all" }
    }

    /// Whether the switch covers the workspace at `path`.
    fn includes(&self, path: &Path) -> bool {
        self.workspace.as_ref().is_none_or(|own| path.starts_with(own))
    }

    fn switch_in(&self, state: &State) -> Switch {
        match &self.workspace {
            Some(path) => state.workspace(path).switch(),
            None => state.switch(),
        }
    }

    /// The default state folder, if it is not the caller's own and work of this user's could be under it.
    fn default_state(&self) -> Result<Option<State>, Error> {
        let own = self.host.state_folder();
        let Some(folder) = self.host.state_folders().into_iter().find(|folder| *folder != own)
        else {
            return Ok(None);
        };
        // No work can start under a folder that is out of reach, or is another user's.
        let is_unreachable =
            |error: io::Error| is_absent(&error) || error.kind() == io::ErrorKind::PermissionDenied;
        if folder.metadata().is_err_and(is_unreachable) {
            return Ok(None);
        }
        match State::open(&folder) {
            Ok(state) if state.path() == self.state.path() => Ok(None),
            Ok(state) => Ok(Some(state)),
            Err(hardpan_state::Error::NotOwned(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Throws the switch in the default state folder too, and returns that folder if there is one.
    fn throw_in_default_folder(&self, reason: Option<&str>) -> Result<Option<State>, Error> {
        let Some(default) = self.default_state()? else { return Ok(None) };
        self.switch_in(&default).throw(reason.unwrap_or_default())?;
        Ok(Some(default))
    }

    /// Makes the work of a workspace that the thrown switch covers notice the halt.
    fn interrupt(&self, workspace: &WorkspaceState) -> Result<(), Error> {
        // All work holds the switch for all, but none holds that of a workspace above its own.
        if self.workspace.is_some() {
            workspace.switch().trip()?;
        }
        wake_runs(workspace);
        Ok(())
    }

    /// Waits for the work that holds the `switch` of a covered workspace. Returns whether it was seen to end.
    fn has_ended_in(&self, switch: &Switch, deadline: Instant) -> bool {
        // Under the switch for all, that one's lock answers for a switch whose own cannot be tried.
        if self.workspace.is_none() && switch.has_work().is_err() {
            return true;
        }
        switch.wait_for_work(deadline)
    }

    fn resume_in(&self, state: &State) -> Result<bool, Error> {
        let is_thrown = match &self.workspace {
            Some(path) => self.has_own_halt(state, path),
            None => state.switch().thrown().is_some(),
        };
        if !is_thrown {
            return Ok(false);
        }

        // The switches below come first, so that a resume which is cut short can be repeated.
        let tripped = self.tripped_below(state)?;
        self.write_receipt(state, &ResumeRequest { asked: self.asked(None) })?;
        for switch in tripped {
            switch.reset()?;
        }
        self.switch_in(state).reset()?;
        Ok(true)
    }

    /// The switches below this workspace that a halt has tripped. Where a halt further down still covers
    /// one, its switch refuses the work.
    fn tripped_below(&self, state: &State) -> Result<Vec<Switch>, Error> {
        let Some(own) = &self.workspace else { return Ok(Vec::new()) };
        let mut tripped = Vec::new();
        for workspace in state.workspaces()? {
            let is_below = workspace.workspace() != own && self.includes(workspace.workspace());
            let switch = workspace.switch();
            if is_below && matches!(switch.thrown(), Some(Thrown::Tripped)) {
                tripped.push(switch);
            }
        }
        Ok(tripped)
    }

    /// Whether the workspace at `path` has a halt that a resume there would lift.
    fn has_own_halt(&self, state: &State, path: &Path) -> bool {
        match state.workspace(path).switch().thrown() {
            None => false,
            Some(Thrown::For(_) | Thrown::Unreadable(_)) => true,
            // A switch stays tripped if the one above was removed by hand.
            Some(Thrown::Tripped) => require_no_halt_above(state, path, &self.host.home).is_ok(),
        }
    }

    fn asked(&self, reason: Option<&str>) -> SwitchAsked {
        SwitchAsked { all: self.workspace.is_none(), reason: reason.map(str::to_owned) }
    }

    /// Writes the one receipt that a halt or a resume has in a state folder.
    fn write_receipt(&self, state: &State, request: &impl Request) -> Result<(), Error> {
        let workspace = self.workspace.as_deref();
        let _has_no_outcome =
            write_intent_to(&state.log(), workspace, request, Durability::Synced)?;
        Ok(())
    }
}

/// Denies work in `workspace` if one above it is halted, and names the topmost.
fn require_no_halt_above(state: &State, workspace: &Path, home: &Path) -> Result<(), Denial> {
    // Home and the folders above it are never workspaces, which leaves most runs one look or none.
    let above: Vec<_> =
        workspace.ancestors().skip(1).take_while(|folder| !home.starts_with(folder)).collect();
    for folder in above.into_iter().rev() {
        let switch = state.workspace(folder).switch();
        match switch.thrown() {
            // A tripped switch is no halt of its own.
            None | Some(Thrown::Tripped) => {}
            Some(thrown) => {
                let covered = format!("the workspace above, {},", folder.display());
                let command =
                    format!("cd {} && hardpan resume", shell_quoted(&folder.to_string_lossy()));
                return Err(denial(&switch, &thrown, &covered, &command));
            }
        }
    }
    Ok(())
}

/// The denial by a thrown `switch`. `covered` says what it halts, and `command` lifts that.
fn denial(switch: &Switch, thrown: &Thrown, covered: &str, command: &str) -> Denial {
    let message = match thrown {
        Thrown::For(reason) if !reason.is_empty() => format!("{covered} is halted: {reason}"),
        Thrown::For(_) | Thrown::Tripped => format!("{covered} is halted"),
        Thrown::Unreadable(error) => {
            let path = switch.path().display();
            format!("{covered} counts as halted, because {path} cannot be read: {error}")
        }
    };
    let hint = format!("only the user can lift that, with `{command}`");
    Denial::new(RULE.to_owned(), Origin::BuiltIn("the kill switch"), message, hint)
}

/// A switch that cannot be read counts as thrown, so no work goes on under it.
fn has_work(switch: &Switch) -> bool {
    switch.has_work().unwrap_or(false)
}

/// The paths of the `workspaces` whose switch passes the `test`, sorted, and each once.
fn paths_where(workspaces: &[WorkspaceState], test: impl Fn(&Switch) -> bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for workspace in workspaces {
        if test(&workspace.switch()) {
            paths.push(workspace.workspace().to_owned());
        }
    }
    paths.sort();
    paths.dedup();
    paths
}
