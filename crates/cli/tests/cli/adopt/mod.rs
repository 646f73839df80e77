//! Reviewing, adopting, discarding and undoing what a run staged.

mod commits;
mod conflicts;
mod crashes;
mod git;
mod git_at_work;
mod hostile;
mod ignored;
mod in_use;
mod keeping;
mod large_reviews;
mod long_histories;
mod meanwhile;
mod oracle;
mod progress;
mod questions;
mod rebase;
mod review;
mod turns;
mod undo;
mod unlisted;
