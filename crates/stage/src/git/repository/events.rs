//! Says in a few words what a stage does to a repository, such as `main: 2 new commits`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hardpan_git::ObjectId;
use hardpan_git::refs::Target;

use super::Repository;
use crate::git::layout::{Role, STASH};
use crate::git::repositories::Presence;
use crate::manifest::RefChange;

/// More refs of one kind than this are counted, unless they lose work or gain commits.
const MOST_LISTED: usize = 5;

/// The kinds of change to a ref, from those that matter most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A branch is deleted, or no longer has a commit that it had.
    LosesWork,
    /// A branch or a `HEAD` has moved, or the stash has.
    Moves,
    NewBranch,
    /// A tag or a note has moved, or is deleted.
    ChangesOther,
    NewTag,
    NewOther,
}

impl Rank {
    /// What many such refs are counted as.
    fn noun(self) -> Option<&'static str> {
        match self {
            Self::LosesWork | Self::Moves => None,
            Self::NewBranch => Some("new branches"),
            Self::ChangesOther => Some("tags or other refs changed or deleted"),
            Self::NewTag => Some("new tags"),
            Self::NewOther => Some("other new refs"),
        }
    }
}

impl Repository<'_> {
    /// One phrase for each way in which two stages have the repository differently. A stage that does not
    /// change it is `None`.
    pub(crate) fn events_between(old: Option<&Self>, new: Option<&Self>) -> Vec<String> {
        let Some(either) = new.or(old) else { return Vec::new() };
        let is_live = either.review.live.has_folder(either.common_folder);
        let exists =
            |side: Option<&Self>| side.map_or(is_live, |side| side.presence() != Presence::Deleted);
        match (exists(old), exists(new)) {
            (true, true) => {}
            (false, true) => return vec!["new repository".to_owned()],
            (true, false) => return vec!["repository deleted".to_owned()],
            (false, false) => return Vec::new(),
        }

        let [before, after] =
            [old, new].map(|side| side.map(Self::staged_values).unwrap_or_default());
        let mut events = Vec::new();
        for path in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let [from, to] = [&before, &after].map(|side| match side.get(path) {
                Some(staged) => staged.as_ref(),
                None => either.live_refs().get(path),
            });
            if from != to && either.can_hold_work(path) {
                events.push(format!(
                    "{}: {} -> {}",
                    either.short_name(path),
                    describe_value(from),
                    describe_value(to)
                ));
            }
        }
        if events.len() > 2 * MOST_LISTED {
            let more = events.split_off(2 * MOST_LISTED).len();
            events.push(counted(more, "more ref"));
        }

        let path = either.own_git_folder().join("index");
        let index = |side: Option<&Self>| {
            side.map_or_else(|| either.live_index(&path), |side| side.staged_index(&path))
        };
        if events.is_empty() && index(old) != index(new) {
            events.push("index changed".to_owned());
        }
        events
    }

    /// The value of each ref that the stage changes.
    fn staged_values(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        if self.presence() == Presence::New {
            // Refs that cannot be read hold the repository, with that reason.
            let refs = self.refs_of_new_repository().unwrap_or_default();
            return refs.paths().map(|path| (path.to_owned(), refs.get(path).cloned())).collect();
        }
        self.ref_changes().map(|(path, change)| (path.to_owned(), change.staged.clone())).collect()
    }

    fn rank(&self, path: &Path, change: &RefChange) -> Rank {
        let is_new = change.base.is_none();
        if !self.is_local(path) {
            let is_tag = path.starts_with(self.common_folder.join("refs/tags"));
            return match (is_new, is_tag) {
                (false, _) => Rank::ChangesOther,
                (true, true) => Rank::NewTag,
                (true, false) => Rank::NewOther,
            };
        }
        if !self.is_branch(path) {
            return Rank::Moves;
        }
        match (change.base_object(), change.staged_object()) {
            _ if is_new => Rank::NewBranch,
            (Some(base), Some(tip)) if self.contains(tip, base) => Rank::Moves,
            _ => Rank::LosesWork,
        }
    }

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
        self.save_walks();
        events
    }

    fn events_in_live_repository(&self) -> Vec<String> {
        // A fetch can bring thousands of refs, so those of which there are many are only counted.
        let mut remote_refs = 0;
        let mut by_rank = BTreeMap::<Rank, Vec<(&Path, &RefChange)>>::new();
        for (path, change) in self.ref_changes() {
            if self.is_remote(path) {
                remote_refs += 1;
            } else if !self.is_pseudoref(path) {
                by_rank.entry(self.rank(path, change)).or_default().push((path, change));
            }
        }
        let mut events = Vec::new();
        for (rank, listed) in by_rank {
            match rank.noun() {
                Some(noun) if listed.len() > MOST_LISTED => {
                    events.push(format!("{} {noun}", listed.len()))
                }
                Some(_) | None => {
                    for (path, change) in listed {
                        let what = self.describe_ref_change(path, change);
                        events.push(format!("{}: {what}", self.short_name(path)));
                    }
                }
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
        let added = self.count_beyond(tip, &self.live_refs().head_commits());
        with_new_commits(lead, added)
    }

    fn describe_move(&self, base: ObjectId, tip: ObjectId) -> String {
        let added = self.count_beyond(tip, &[base]);
        let dropped = self.count_beyond(base, &[tip]);
        describe_commits(dropped, added)
    }
}

/// Says how many commits have gone, and how many have come.
pub(crate) fn describe_commits(dropped: usize, added: usize) -> String {
    if dropped == 0 {
        return counted(added, "new commit");
    }
    with_new_commits(&format!("{} dropped", counted(dropped, "commit")), added)
}

/// Names what a ref with this value leads to.
fn describe_value(value: Option<&Vec<u8>>) -> String {
    match value.map(|value| Target::parse(value)) {
        None => "none".to_owned(),
        Some(None) => "unreadable".to_owned(),
        Some(Some(Target::Object(id))) => id.to_hex_with_len(7).to_string(),
        Some(Some(Target::Symbolic(name))) => {
            String::from_utf8_lossy(&name).trim_start_matches("refs/heads/").to_owned()
        }
    }
}

/// `lead`, followed by the number of new commits if there are any.
fn with_new_commits(lead: &str, count: usize) -> String {
    if count == 0 { lead.to_owned() } else { format!("{lead}, {}", counted(count, "new commit")) }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
