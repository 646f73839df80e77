//! The JSON of reviews, adoptions and undos.

use hardpan_protocol::review as published;
use hardpan_stage::{Adoption, Change, ChangeKind, Commit, Obstacle};

use super::converter::Converter;
use crate::decide::Undone;
use crate::review::Review;
use crate::text::resolution_command;

impl Converter {
    /// Converts some of a review's changes to what `hardpan status --json` prints.
    pub fn status(&self, review: &Review, changes: &[Change]) -> published::Status {
        let flow_notes = review.flow_notes().iter().map(|note| published::FlowNote {
            path: self.path(&note.path),
            message: note.message.clone(),
        });
        let notes = review.envelope_notes();
        let needs_restart = notes.needs_restart.into_iter().map(|pending| published::PendingRule {
            rule: pending.rule,
            origin: pending.origin,
            message: pending.message,
        });
        let hosts = review.hosts();
        published::Status {
            stage: review.stage_name(),
            running: review.is_running(),
            changes: changes.iter().map(|change| self.reviewed_change(review, change)).collect(),
            flow_notes: flow_notes.collect(),
            needs_restart: needs_restart.collect(),
            envelope_problems: notes.problems,
            denials: hosts.denied.into_iter().map(super::hosts::denied).collect(),
            waiting: hosts.waiting.into_iter().map(super::hosts::waiting).collect(),
            other_stages: review.other_stages(),
        }
    }

    /// Converts one of a review's changes, with how it compares to the live files now.
    pub fn reviewed_change(&self, review: &Review, change: &Change) -> published::ReviewedChange {
        let obstacle = review.obstacle(change);
        let commits = match change.what {
            ChangeKind::Repository { .. } => {
                Some(review.commits(change).into_iter().map(commit).collect())
            }
            _ => None,
        };
        published::ReviewedChange {
            change: self.change(change),
            lines: review.line_counts(change),
            commits,
            merges: obstacle == Some(Obstacle::Merges),
            conflict: obstacle.as_ref().and_then(conflict),
        }
    }

    /// Converts an adoption to what `hardpan adopt --json` prints.
    pub fn adoption(&self, adoption: &Adoption) -> published::Adoption {
        let conflicts = adoption.conflicts.iter().map(|(path, obstacle)| published::PathConflict {
            path: self.path(path),
            conflict: conflict(obstacle),
        });
        let resolutions = adoption.resolutions.iter().map(|resolution| published::Resolution {
            branch: resolution.branch.clone(),
            command: resolution_command(resolution, &self.workspace),
        });
        let unfinished = adoption.unfinished.iter().map(|(folder, operation)| {
            published::Unfinished { path: self.path(folder), operation: operation.to_string() }
        });

        published::Adoption {
            adopted: self.changes(&adoption.adopted),
            merged: self.paths(&adoption.merged),
            conflicts: conflicts.collect(),
            remaining: self.changes(&adoption.remaining),
            saved_branches: adoption.saved_branches.clone(),
            resolutions: resolutions.collect(),
            unfinished: unfinished.collect(),
            left: self.paths(&adoption.left),
            branch: adoption.branch.as_ref().map(|branch| published::Branch {
                name: branch.name.clone(),
                commit: branch.commit.clone(),
                commits: branch.commits,
            }),
            number: adoption.number,
        }
    }
}

fn commit(commit: Commit) -> published::Commit {
    published::Commit { id: commit.id, author: commit.author, message: commit.message }
}

fn conflict(obstacle: &Obstacle) -> Option<published::Conflict> {
    let Obstacle::Conflict { reason, can_be_forced } = obstacle else { return None };
    Some(published::Conflict { reason: reason.to_string(), can_be_forced: *can_be_forced })
}

serialize_as!(Undone => published::Undone);

impl From<&Undone> for published::Undone {
    fn from(undone: &Undone) -> Self {
        Self {
            undone: undone.noun().to_owned(),
            number: undone.number,
            stage: undone.stage.clone(),
            changes: undone.changes,
            kept: undone.json.paths(&undone.kept),
            left: undone.json.paths(&undone.left),
            call: undone.call.as_ref().map(|call| call.number),
        }
    }
}
