//! Stages: where a run's writes wait, and how they are reviewed, adopted and taken back.
//!
//! A [`Stage`] is handed to a run ([`Stage::begin`]) and takes in what it wrote ([`Stage::end`]). A
//! [`Review`] shows the changes, and [`Journals`] carries out decisions about them.
//!
//! Staged content is hostile input. It is reached only through the `files` module.

mod backup;
mod cache;
mod decide;
mod error;
mod files;
mod git;
mod home;
mod ignored;
mod manifest;
mod path_map;
mod record;
mod remains;
mod review;
mod rules;
mod run;
mod stage;
mod witness;

pub use backup::Backup;
pub use cache::Cache;
pub use decide::{Action, Adoption, Decision, Journals, Options, Progress, Recovered, Recovery};
pub use error::Error;
pub use files::{FileStat, Kind, remove_all};
pub use git::{Commit, History, Resolution};
pub use home::keep_home_files;
pub use ignored::Project;
pub use manifest::Conflict;
pub use remains::{Remains, replace_live};
pub use review::{
    Change, ChangeKind, Hunk, Judge, Level, Mark, Obstacle, Patch, Review, Selection, Staleness,
    Subject,
};
pub use run::{StagingMethod, Start, Written, can_hold_overlay, needs_copy};
pub use stage::Stage;
pub use witness::{Seen, Witness, witness};
