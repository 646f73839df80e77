//! Why a staged change is held, denied or flagged.
//!
//! Every change is passed to [`HoldRules::mark`], which asks four questions in order. The first yes
//! gives the change its [`Mark`], and the reason that `hardpan status` prints.
//!
//! 1. Does `reserved`, `deny_write` or `hold` in the envelope cover the path?
//! 2. Is it a symlink that a `hide` rule leads through, or the deletion of a hidden file?
//! 3. Is it in the scratch working tree of a rebase?
//! 4. Is it a permission source? The `sources` crate answers that, from its catalogue in
//!    `data/sources.txt` and from this host's configuration.
//!
//! A change is judged by today's rules and also by those that it was made under, which its stage
//! stores. So removing a rule after a run does not release what that run wrote.
//!
//! The `stage` crate acts on the marks. It also holds a repository whose staged commits or index
//! carry a held path, and one whose own refs, objects or index are held.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use hardpan_envelope::{Envelope, Flags, Narrowing, Restriction};
use hardpan_sources::{FileKind, Handling, Judgement, PathChange, Source, Sources, StoredRules};
use hardpan_stage::{Kind, Level, Mark, Review, Stage, Subject};
use hardpan_view::{Access, View};
use serde_json::Value;

use crate::error::Error;
use crate::rebase::side_folder;
use crate::workspace::Workspace;

/// How much of the workspace is searched for nested sources. Without a bound, `status` would get
/// slower as the workspace grows.
pub(crate) const MOST_EXPLORED: usize = 3000;

/// What a review is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// Nothing is adopted from it, so it may recall the permission sources from an earlier command.
    Looking,
    /// It may make changes live, and derives the sources afresh.
    Deciding,
}

/// All the rules that decide whether one stage's changes are held.
struct HoldRules<'a> {
    workspace: &'a Workspace,
    /// The envelope's `reserved`, `deny_write`, `hold` and `hide` rules.
    narrowing: Narrowing,
    sources: Sources,
}

impl HoldRules<'_> {
    /// Returns the mark of a change, or `None` if it can be adopted without remark.
    fn mark(&self, change: &Subject) -> Option<Mark> {
        let by_source = self.mark_as_permission_source(change);
        // Later runs must not see an agent's staged settings, whichever reason is given for holding them.
        let is_set_aside = by_source.as_ref().is_some_and(|mark| mark.is_set_aside);

        let by_rule = self.mark_by_rule(change, is_set_aside);
        let by_link = self.mark_as_link_to_hidden(change, is_set_aside);
        let by_hiding = self.mark_as_deletion_of_hidden(change, is_set_aside);
        let by_rebase = self.mark_as_part_of_rebase(change, is_set_aside);
        by_rule.or(by_link).or(by_hiding).or(by_rebase).or(by_source)
    }

    /// Returns a digest of all that [`Self::mark`] goes by for a new path in `folder`.
    ///
    /// Another build may hash differently, which only has the folder judged again. No run chooses what
    /// is hashed, so 64 bits are enough.
    fn digest_in(&self, folder: &Path) -> String {
        let mut hasher = DefaultHasher::new();
        env!("CARGO_PKG_VERSION").hash(&mut hasher);
        self.sources.hash_rules_in(folder, &mut hasher);
        let patterns = self.narrowing.patterns.iter();
        let rules = patterns.map(|rule| (rule.key.name(), rule.glob.whole(), &rule.glob.links));
        BTreeSet::from_iter(rules).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// Marks a change that `reserved`, `deny_write` or `hold` covers.
    fn mark_by_rule(&self, change: &Subject, is_set_aside: bool) -> Option<Mark> {
        // A symlink in place of a folder would lead around a rule for what is in that folder.
        let is_link = change.before == Some(Kind::Link) || change.after == Some(Kind::Link);

        let strictest_first = [
            (Restriction::Reserved, Level::Denied),
            (Restriction::DenyWrite, Level::Denied),
            (Restriction::Hold, Level::Held),
        ];
        for (restriction, level) in strictest_first {
            let mut origin = self.narrowing.rule(restriction, change.path);
            if origin.is_none() && is_link {
                origin = self.narrowing.rule_below(restriction, change.path);
            }
            if let Some(origin) = origin {
                let reason = format!("`{}` at {origin} covers it", restriction.name());
                return Some(Mark::new(level, reason, is_set_aside, None));
            }
        }
        None
    }

    /// Holds a change to a live symlink that a `hide` rule leads through. Without the symlink, the
    /// next run would see what it pointed to.
    fn mark_as_link_to_hidden(&self, change: &Subject, is_set_aside: bool) -> Option<Mark> {
        if change.before != Some(Kind::Link) {
            return None;
        }
        let origin = self.narrowing.rule_below(Restriction::Hide, change.path)?;
        let reason = format!("`hide` at {origin} follows this link");
        Some(Mark::new(Level::Held, reason, is_set_aside, None))
    }

    /// Holds the deletion of a hidden file. One that is newer than the run is missing there, so
    /// `git commit -a` deletes it though nobody meant to.
    fn mark_as_deletion_of_hidden(&self, change: &Subject, is_set_aside: bool) -> Option<Mark> {
        if change.after.is_some() {
            return None;
        }
        let origin = self.narrowing.rule(Restriction::Hide, change.path)?;
        let reason = format!("`hide` at {origin} covers it, so a run cannot see what it deletes");
        Some(Mark::new(Level::Held, reason, is_set_aside, None))
    }

    /// Holds the copy of the project in which a rebase is resolved. It is not meant to go live.
    fn mark_as_part_of_rebase(&self, change: &Subject, is_set_aside: bool) -> Option<Mark> {
        let folder = side_folder::around(change.path, self.workspace.path())?;
        let reason = "a rebase is being resolved here, and `hardpan rebase` finishes it";
        Some(Mark::new(Level::Held, reason.to_owned(), is_set_aside, Some(folder)))
    }

    /// Marks a change to a path that decides what some program may do later.
    fn mark_as_permission_source(&self, change: &Subject) -> Option<Mark> {
        let change = PathChange {
            path: change.path,
            before: change.before.map(file_kind_of),
            after: change.after.map(file_kind_of),
            is_mode_changed: change.is_mode_changed,
            exists_after: change.exists_after,
            new_content: change.new_content,
            old_content: change.old_content,
        };
        let Judgement { source, whole_folder } = self.sources.judge_change(&change)?;

        let level = match source.handling {
            Handling::Flagged => Level::Flagged,
            Handling::Held | Handling::SetAside => Level::Held,
        };
        let is_set_aside = source.is_set_aside();
        Some(Mark::new(level, self.workspace.describe(&source), is_set_aside, whole_folder))
    }
}

fn file_kind_of(kind: Kind) -> FileKind {
    match kind {
        Kind::File => FileKind::File,
        Kind::Folder => FileKind::Folder,
        Kind::Link | Kind::Fifo | Kind::Special => FileKind::Other,
    }
}

impl Workspace {
    /// Marks a stage's changes, by today's envelope and the rules that they were made under.
    pub(crate) fn judge(&self, stage: Stage, flags: &Flags) -> Result<Review, Error> {
        self.judge_for(Purpose::Deciding, stage, flags)
    }

    /// Does what [`Self::judge`] does, for a review from which nothing is adopted.
    pub(crate) fn judge_to_look(&self, stage: Stage, flags: &Flags) -> Result<Review, Error> {
        self.judge_for(Purpose::Looking, stage, flags)
    }

    fn judge_for(&self, purpose: Purpose, stage: Stage, flags: &Flags) -> Result<Review, Error> {
        // An empty stage can be looked at even while the envelope has an error.
        let envelope =
            if stage.is_empty() { Envelope::default() } else { self.envelope_for(&stage, flags)? };
        self.judge_under(purpose, stage, &envelope)
    }

    /// Loads today's envelope, restricted by the envelope files that the stage's runs were given.
    pub(crate) fn envelope_for(&self, stage: &Stage, flags: &Flags) -> Result<Envelope, Error> {
        let mut envelope = self.load_envelope(flags)?;
        for file in stage.envelopes() {
            envelope.narrow_by(file, &self.host, self.path())?;
        }
        Ok(envelope)
    }

    /// Returns the envelope that a run's changes are adopted under without a person: today's, so that a
    /// rule which was added meanwhile counts. If a file is half edited and cannot be read, it is the one
    /// that the run `started` under.
    pub(crate) fn envelope_for_run(
        &self,
        stage: &Stage,
        flags: &Flags,
        started: &Envelope,
    ) -> Envelope {
        self.envelope_for(stage, flags).unwrap_or_else(|_| started.clone())
    }

    /// Marks a stage's changes, by `envelope` and the rules that they were made under.
    pub(crate) fn judge_under(
        &self,
        purpose: Purpose,
        stage: Stage,
        envelope: &Envelope,
    ) -> Result<Review, Error> {
        if stage.is_empty() {
            return Ok(Review::new(stage, &|_| None)?);
        }

        let stored = StoredRules::read(stage.rules(), stage.folder())?;
        let narrowing = envelope.narrowing().and(stored.narrowing());

        // Commits can carry the workspace's files even if none of those is staged.
        let roots: Vec<_> = stage.roots().chain([self.path()]).collect();
        let mut sources = match purpose {
            Purpose::Looking => self.recall_sources(&roots, envelope, &stored, MOST_EXPLORED),
            Purpose::Deciding => {
                let Self { host, working_tree, .. } = self;
                let mut sources =
                    Sources::derive_with(host, working_tree, &roots, envelope, &stored);
                sources.explore(MOST_EXPLORED);
                sources
            }
        };
        // The search is bounded, but a folder with a change in it is always looked at.
        for folder in stage.live_folders() {
            sources.look_in(folder);
        }

        let rules = HoldRules { workspace: self, narrowing, sources };
        let digest = |folder: &Path| rules.digest_in(folder);
        Ok(Review::keeping_unlisted(stage, &|change| rules.mark(change), &digest)?)
    }

    /// Returns the restrictions of `envelope`, with those that a stage's changes were made under.
    pub(crate) fn narrowing_for(
        &self,
        stage: &Stage,
        envelope: &Envelope,
    ) -> Result<Narrowing, Error> {
        let stored = StoredRules::read(stage.rules(), stage.folder())?;
        Ok(envelope.narrowing().and(stored.narrowing()))
    }

    /// Returns the rules that a stage stores before a run starts, in case hardpan is killed.
    pub(crate) fn rules_at_start(&self, envelope: &Envelope) -> Value {
        StoredRules::record_given(envelope, &self.host, &self.working_tree)
    }

    /// Returns the rules that take longer to work out, which a stage stores if a run has changed it.
    pub(crate) fn rules_at_end(&self, envelope: &Envelope, view: &View) -> Value {
        let settings = view.agent_files.iter().map(|file| file.live.as_path());
        let roots: Vec<_> = view.paths_with(&Access::Stage).chain(settings).collect();
        let sources = self.recall_sources(&roots, envelope, &StoredRules::default(), MOST_EXPLORED);
        StoredRules::record_found(&sources)
    }

    /// Derives the permission sources in `roots`, without searching for nested ones.
    pub(crate) fn sources(&self, roots: &[&Path], envelope: &Envelope) -> Sources {
        Sources::derive(&self.host, &self.working_tree, roots, envelope)
    }

    /// Derives the permission sources in `roots`, and searches the workspace for nested ones.
    pub(crate) fn explored_sources(&self, roots: &[&Path], envelope: &Envelope) -> Sources {
        let mut sources = self.sources(roots, envelope);
        sources.explore(MOST_EXPLORED);
        sources
    }

    /// Recalls the permission sources in `roots`, as [`Sources::recall`] does.
    pub(crate) fn recall_sources(
        &self,
        roots: &[&Path],
        envelope: &Envelope,
        stored: &StoredRules,
        most_explored: usize,
    ) -> Sources {
        Sources::recall(&self.host, &self.working_tree, roots, envelope, stored, most_explored)
    }

    /// Returns the sources that could cover `path`, and searches this much of the workspace for nested ones.
    pub(crate) fn sources_about(
        &self,
        path: &Path,
        envelope: &Envelope,
        most_explored: usize,
    ) -> Sources {
        // All paths in the workspace share one record. Another is seldom asked about twice.
        let mut sources = if path.starts_with(self.path()) {
            self.recall_sources(&[self.path()], envelope, &StoredRules::default(), most_explored)
        } else {
            let mut sources = self.sources(&[self.path(), path], envelope);
            sources.explore(most_explored);
            sources
        };
        // A settings file in a folder above the path can make it a source.
        for folder in path.ancestors() {
            sources.look_in(folder);
        }
        sources
    }

    /// Says which program reads a source, and when, with paths as short as they can be.
    pub(crate) fn describe(&self, source: &Source) -> String {
        let through = source.through.as_deref().map(|path| self.shorten(path));
        Source { through, ..source.clone() }.to_string()
    }
}
