//! Stages: where a run's writes wait, and how they are reviewed, adopted and taken back.
//!
//! A [`Stage`] is handed to a run ([`Stage::begin`]) and takes in what it wrote ([`Stage::end`]). A
//! [`Review`] shows the changes, and [`Journals`] carries out decisions about them.
//!
//! Staged content is hostile input. It is reached only through the `files` module.

mod backup;
mod cache;
mod clock;
mod decide;
mod error;
mod files;
mod git;
mod home;
mod ignored;
mod live_files;
mod live_state;
mod manifest;
mod mark;
mod obstacle;
mod open;
mod overlay;
mod patch;
mod path_map;
mod record;
mod review;
mod rules;
mod run;
mod stage;
mod staging_method;
mod text;
mod transitional;
mod untrusted_folder;
mod witness;

pub use backup::Backup;
pub use cache::Cache;
pub use decide::{Action, Adoption, Decision, Journals, Options, Progress, Recovered, Recovery};
pub use error::{Error, is_lack_of_space};
pub use files::{FileStat, Kind, hex, remove_all};
pub use git::{Commit, History, Resolution};
pub use home::keep_home_files;
pub use ignored::Project;
pub use live_files::{Seen, read_live};
pub use manifest::Conflict;
pub use mark::{Judge, Level, Mark, Subject};
pub use obstacle::Obstacle;
pub use patch::Patch;
pub use review::Review;
pub use review::changes::{Change, ChangeKind};
pub use review::selection::Selection;
pub use review::staleness::Staleness;
pub use run::{Start, Written, can_hold_overlay, needs_copy};
pub use stage::Stage;
pub use staging_method::StagingMethod;
pub use text::Hunk;
pub use transitional::*;
pub use untrusted_folder::{UntrustedFolder, replace_live};
pub use witness::{Witness, witness};
