//! Says in a few words what a stage does to a repository, such as `main: 2 new commits`.

use std::path::Path;

use hardpan_git::ObjectId;
use hardpan_git::refs::Target;

use super::Repository;
use crate::git::layout::{Role, STASH};
use crate::git::repositories::Presence;
use crate::manifest::RefChange;

impl Repository<'_> {
    /// One phrase for each thing that has happened to the repository. There is at least one.
    pub(crate) fn events(&self) -> Vec<String> {
        let mut events = match self.presence() {
            Presence::New => vec!["new repository".to_owned()],
            Presence::Deleted => return vec!["repository deleted".to_owned()],
            Presence::Both => self.events_in_live_repository(),
        };
        if let Some(operation) = self.unfinished() {
            events.push(format!("unfinished {operation}"));
        }
        events
    }

    fn events_in_live_repository(&self) -> Vec<String> {
        let mut events = Vec::new();
        // A fetch can move thousands of these, so they are only counted.
        let mut remote_refs = 0;
        for (path, change) in self.ref_changes() {
            if self.is_remote(path) {
                remote_refs += 1;
            } else if !self.is_pseudoref(path) {
                let name = self.short_name(path);
                events.push(format!("{name}: {}", self.describe_ref_change(path, change)));
            }
        }

        let stash = self.common_folder.join(STASH);
        if self.record.reflogs.contains(&stash) && !self.has_ref_change(&stash) {
            events.push("stash: an older entry changed or dropped".to_owned());
        }
        if events.is_empty() && self.files_with(Role::Index).next().is_some() {
            events.push("index changed".to_owned());
        }
        if remote_refs > 0 {
            events.push(format!("{} updated", counted(remote_refs, "remote ref")));
        }
        if events.is_empty() {
            events.push("no ref moved".to_owned());
        }
        events
    }

    fn describe_ref_change(&self, path: &Path, change: &RefChange) -> String {
        let Some(value) = &change.staged else { return "deleted".to_owned() };
        let is_new_worktree = self.is_head(path) && change.base.is_none();

        let tip = match Target::parse(value) {
            None => return "unreadable".to_owned(),
            Some(Target::Object(tip)) => tip,
            Some(Target::Symbolic(target)) => {
                let target = String::from_utf8_lossy(&target);
                let branch = target.trim_start_matches("refs/heads/");
                let lead = if is_new_worktree { "new, on" } else { "now" };
                return format!("{lead} {branch}");
            }
        };

        // A tag or a note need not name a commit, so no commits are counted for it.
        if !self.is_branch(path) && !self.is_head(path) {
            return if change.base.is_some() { "changed" } else { "new" }.to_owned();
        }
        if let Some(base) = change.base_object() {
            return self.describe_move(base, tip);
        }
        let lead = if self.is_branch(path) {
            "new branch"
        } else if is_new_worktree {
            "new, detached"
        } else {
            "detached"
        };
        let added = self.objects().commits_beyond(tip, &self.live_refs().head_commits());
        with_new_commits(lead, added.len())
    }

    fn describe_move(&self, base: ObjectId, tip: ObjectId) -> String {
        let added = self.objects().commits_beyond(tip, &[base]).len();
        let dropped = self.objects().commits_beyond(base, &[tip]).len();
        if dropped == 0 {
            return counted(added, "new commit");
        }
        with_new_commits(&format!("{} dropped", counted(dropped, "commit")), added)
    }
}

/// `lead`, followed by the number of new commits if there are any.
fn with_new_commits(lead: &str, count: usize) -> String {
    if count == 0 { lead.to_owned() } else { format!("{lead}, {}", counted(count, "new commit")) }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
