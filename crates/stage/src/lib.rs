//! Stages: where a run's writes wait, and how they are reviewed, adopted and taken back.
//!
//! | Step | Entry point | Module |
//! | --- | --- | --- |
//! | Open a stage, and recover it from a crash | [`Stage::open`] | `open`, `stage`, `manifest` |
//! | Hand it to a run, and take in what that wrote | [`Stage::begin_run`], [`Stage::end_run`] | `run` |
//! | Bring live edits into a run that is going | [`Flow`] | `flow`, `baseline` |
//! | Make a private copy of that run, to decide on | [`RunningStage`] | `running` |
//! | Mark, group and select its changes | [`Review::new`], [`Review::adoptable`] | `review`, `live_state` |
//! | Adopt, discard or undo them | [`Journals`] | `decide` |
//! | Record it in a checkpoint, and write that out again | [`Timeline`] | `history` |
//! | Keep a large ignored tree from slowing all that | [`Review::unlist`], [`Stage::list`] | `unlisted` |
//! | Restore or fork it | [`Stage::plan_restore`], [`Stage::replace_with`] | `replace` |
//!
//! A repository is staged by what it means rather than file by file, so each step also calls on `git`.
//!
//! Staged content is hostile input. It is reached only through the `files` module.

mod access_lists;
mod backup;
mod baseline;
mod cache;
mod clock;
mod decide;
mod error;
mod files;
mod flow;
mod flow_note;
mod git;
mod history;
mod home;
mod ignored;
mod live_files;
mod live_state;
mod lock;
mod manifest;
mod mark;
mod obstacle;
mod open;
mod open_files;
mod overlay;
mod patch;
mod path_map;
mod project;
mod record;
mod replace;
mod review;
mod rules;
mod run;
mod running;
mod stage;
mod staging_method;
mod text;
mod unlisted;
mod untrusted_folder;
mod work_folders;

pub use access_lists::has_access_lists;
pub use backup::Backup;
pub use cache::Cache;
pub use decide::{
    Action, Adoption, Decision, Discard, Journals, Options, Progress, Recovered, Recovery, Since,
    SyncPart,
};
pub use error::{Error, is_lack_of_space};
pub use files::{FileStat, Kind, remove_all};
pub use flow::{Flow, Reach, RunView, Secrets, Step};
pub use flow_note::FlowNote;
pub use git::{Branch, Commit, History, NewBranch, NoRebase, RebasePlan, Resolution};
pub use history::{
    Cause, Checkpoint, Event, Folders, LeftOut, Omission, Record, Request, Summary, Taken,
    Timeline, WrittenOut,
};
pub use home::{keep_home_files, list_home_files};
pub use live_files::{Seen, read_live};
pub use lock::wait_for;
pub use manifest::Conflict;
pub use mark::{Judge, Level, Mark, RulesDigest, Subject};
pub use obstacle::Obstacle;
pub use overlay::can_hold_overlay;
pub use patch::Patch;
pub use project::Project;
pub use replace::{Restore, RestoreScope, RunLimits};
pub use review::Review;
pub use review::change::{Change, ChangeKind};
pub use review::export::Exported;
pub use review::selection::Selection;
pub use review::staleness::Staleness;
pub use run::{PrivateWrite, RunWrites, Start, Written};
pub use running::RunningStage;
pub use stage::{DEFAULT_STAGE, Incoming, Stage, decision_on, name_flag};
pub use staging_method::{StagingMethod, needs_copy};
pub use text::{DiffStyle, Hunk};
pub use unlisted::Listing;
pub use untrusted_folder::{UntrustedFolder, replace_live};
pub use work_folders::release_work_folders;
