//! Everything that hardpan prints.
//!
//! Whatever a run or a file could have written is escaped before it reaches a terminal: [`Output`]
//! does that for stdout, [`say`] for stderr, and [`json`] for JSON.

mod adoption;
pub(crate) mod audit;
mod change;
pub(crate) mod doctor;
mod escape;
pub(crate) mod gate;
pub(crate) mod halt;
pub(crate) mod history;
mod hosts;
pub(crate) mod json;
mod junit;
mod listing;
mod notices;
mod output;
mod patch;
mod paths;
pub(crate) mod progress;
pub(crate) mod prove;
pub(crate) mod receipts;
pub(crate) mod references;
mod stderr;
mod style;
mod summary;
mod words;

pub(crate) use self::adoption::{adoption, left_beside, planned_adoption};
pub(crate) use self::change::staged_counts;
pub(crate) use self::escape::{escaped, escaped_lines};
pub(crate) use self::hosts::hosts;
pub(crate) use self::listing::{listing, names, stat};
pub(crate) use self::notices::{Notices, flow_note};
pub(crate) use self::output::{Colour, Output};
pub(crate) use self::patch::{hunk, patch, patch_text};
pub(crate) use self::paths::Paths;
pub(crate) use self::progress::Progress;
pub(crate) use self::stderr::{error, say, say_more};
pub(crate) use self::summary::{detected_changes, hints, likely_cause, summary};
pub(crate) use self::words::{ago, counted, some_of};
