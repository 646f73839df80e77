//! What the library has to tell the user while it works.

use std::path::PathBuf;

use hardpan_envelope::Origin;
use hardpan_stage::{Cause, FlowNote, Recovery};
use hardpan_view::Reference;

use crate::error::Error;

/// Something that the user should hear of before the call returns.
///
/// The library prints nothing. It passes these to the listener that was given to
/// [`Workspace::on_notice`](crate::Workspace::on_notice).
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// An interrupted adoption, discard or undo was finished or rolled back.
    Recovered(Recovery),
    /// The rollback of an interrupted decision left these paths with the new version, because they had been edited since.
    StayedChanged(Vec<PathBuf>),
    /// An unfenced leg was cut short, and what it had written has been put back.
    LegRestored {
        /// The live paths that have their earlier versions again.
        paths: Vec<PathBuf>,
        /// The folder that has the leg's versions.
        displaced: PathBuf,
    },
    /// A gate of another workspace was killed in an unfenced leg, and not all that it wrote can be put back.
    LegNotRestored(Error),
    /// The disk is too full to keep these changes for `undo`. With no paths, the whole decision cannot be undone.
    Forfeited(Vec<PathBuf>),
    /// The repository at this path is held from now on, since it carries changes that were discarded.
    CarriesDiscarded(PathBuf),
    /// Runs have left many stages, or old ones, that nobody has decided on.
    StagesPileUp {
        /// How many stages hardpan has named for runs.
        count: usize,
        /// The size of their files.
        bytes: u64,
    },
    /// The run will see the staged version of these files, though the live one has moved on.
    Outdated(Vec<PathBuf>),
    /// A run begins, or ends, with a staged repository that lacks some of what the live one has.
    Behind {
        /// Its git directory.
        repository: PathBuf,
        /// The name of the run's stage.
        stage: String,
        /// The branch that both sides have committed on, if a [rebase](crate::Workspace::rebase) can join them.
        branch: Option<String>,
    },
    /// The host has written to these ignored trees, so their staged versions were moved to another stage.
    Superseded {
        /// The ignored trees.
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
    /// This `hide` rule could match a file that is made during the run, which an overlay shows for a moment.
    HideHasGap(Origin),
    /// A live edit does not reach the run as it should.
    Flow(FlowNote),
    /// No more live edits flow into the run.
    FlowEnded(Error),
    /// A synced run's changes could not be adopted just now. That is tried again.
    NotSynced(Error),
    /// The stage of a synced run has changes from earlier runs, which it does not adopt.
    EarlierChangesWait,
    /// These changes were not discarded, because the run is in the middle of writing them.
    MidWrite(Vec<PathBuf>),
    /// An undo or a restore came too late for the run, so what it brought back was moved.
    ReturnedElsewhere {
        /// The stage that has it now.
        stage: String,
    },
    /// The workspace's `.git` names this git directory, and nothing shows that it belongs here.
    GitDirectoryNotShown(PathBuf),
    /// A connection is waiting for the user's answer. This says so, and how to give that. The run's
    /// terminal is told too, if it has one.
    Asking(String),
    /// The command is an agent that has a profile of this name, and the run has none.
    HasProfile(&'static str),
    /// The agent has refreshed its login, and the live file could not be replaced.
    LoginNotSaved(Error),
    /// The run's copy of an agent's settings could not be read, so a change to it is lost.
    SettingsNotStaged(Error),
    /// A folder of conversations that the agent made in the run could not be saved on the host.
    HistoryNotKept(Error),
    /// The run has the envelope's tools, but its agent has not been told of them, for this reason.
    ToolsNotOffered(String),
    /// The run was granted this state file by itself, and so will not see a call replace it.
    StateNotFollowed(PathBuf),
    /// This argument turns on the agent's own sandbox, which cannot start inside a run.
    OwnSandbox(String),
    /// hardpan cannot look into a folder that a rule may protect something in, so the rule covers all of it.
    Unsearched {
        /// The folder that could not be searched.
        folder: PathBuf,
        /// Whether it is hidden. Otherwise it is read-only.
        is_hidden: bool,
        /// Where the rule was written.
        origin: Origin,
    },
    /// The run will lack these hooks, includes or instructions, and their readers would not say so.
    Withheld(Vec<Reference>),
    /// What the run has stored cannot be measured, so it counts as having reached its limit on disk.
    Unmeasured(std::io::Error),
    /// Something was done or denied, and its receipt could not be written.
    Unrecorded(Error),
    /// The run could not tell `status` what has become of a changed envelope.
    StatusOutdated(Error),
    /// The run goes on without a control socket, for this reason, so nothing can join or stop it.
    NotJoinable(Error),
    /// A checkpoint that hardpan takes by itself, for this cause, could not be taken.
    NoCheckpoint(Cause, Error),
    /// Old checkpoints could not be freed. That is tried again.
    NotThinned(Error),
    /// A checkpoint has been adopted, and the stage's later changes to those files could not be given
    /// their new bases. They are all still staged, and may be in conflict.
    BasesOutdated(Error),
    /// The call is waiting for this, which has a lock that it needs.
    Waiting(String),
    /// The first number of files, legs or cards are done, out of the second. A run also reports copying the
    /// workspace, and taking in its command's writes, as one step each.
    Progress(usize, usize),
}
