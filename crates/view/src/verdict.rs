//! What a run can do with one path, and why: the answer of `hardpan why`.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Origin, Restriction, Role};
use hardpan_host::{Host, Resolver};

use crate::place::Access;
use crate::view::View;

/// What a run can do with a path. Each variant allows more than the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reach {
    /// The path is not in the view.
    Absent,
    /// The path fails to open.
    Hidden,
    /// The run has a place of its own there, and cannot see the host's.
    Private,
    /// The run can read the path.
    Read,
    /// The run can write to the path, and the writes never become live.
    Scratch,
    /// The run can write to the path, and the writes wait in the stage.
    Stage,
    /// The run can write to the path, and the writes are live at once.
    Write,
}

impl Reach {
    /// The word for this in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Hidden => "hidden",
            Self::Private => "private",
            Self::Read => "read",
            Self::Scratch => "scratch",
            Self::Stage => "stage",
            Self::Write => "write",
        }
    }
}

/// What a run can do with a path, and the rule that decided it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Where the path leads, as far as a run can follow it.
    pub path: PathBuf,
    /// What the run can do there.
    pub reach: Reach,
    /// What the run can do there, in words.
    pub meaning: &'static str,
    /// The rule that decided it.
    pub origin: Origin,
}

impl View {
    /// The verdict on `path`. A relative path starts from the caller's folder.
    pub fn verdict(&self, host: &Host, path: &Path) -> Verdict {
        let path = self.follow_as_run(&host.folder.join(path));
        let (reach, meaning) = self.describe(&path);
        let (_, place) = self.place_of(&path);
        let mut verdict = Verdict { path, reach, meaning, origin: place.origin.clone() };

        if let Some(file) = self.agent_files.iter().find(|file| file.covers(&verdict.path))
            && matches!(reach, Reach::Private | Reach::Scratch)
        {
            verdict.origin = file.origin.clone();
            if file.role == Role::Login {
                verdict.reach = Reach::Write;
                verdict.meaning = "an agent's login: a new token is live at once";
            } else {
                verdict.reach = Reach::Stage;
                verdict.meaning = "an agent's settings: a change is held, and no later run sees it";
            }
        } else if place.access == Access::Stage
            && let Some(origin) = self.narrowing.rule(Restriction::DenyWrite, &verdict.path)
        {
            // What `deny_write` matched at the start has a place of its own, so this path is new.
            verdict.origin = origin.clone();
            verdict.reach = Reach::Scratch;
            verdict.meaning = "writable in the stage, and never adopted";
        } else if place.access == Access::Stage
            && let Some(origin) = self.narrowing.rule(Restriction::Reserved, &verdict.path)
        {
            verdict.origin = origin.clone();
            verdict.reach = Reach::Scratch;
            verdict.meaning = "reserved for guarded calls: a run's own write is never adopted";
        } else if matches!(reach, Reach::Absent | Reach::Hidden | Reach::Private)
            && let Some(origin) = self.narrowing.rule(Restriction::Hide, &verdict.path)
        {
            // A rule that hides is the reason even where nothing would have shown the path.
            verdict.origin = origin.clone();
        }
        verdict
    }

    /// Follows the symlinks in an absolute path, as far as the first one that is not in the view.
    fn follow_as_run(&self, path: &Path) -> PathBuf {
        let resolved = Resolver::default().resolve(path);
        for (link, _) in resolved.links {
            let access = self.access_at(&link);
            let is_in_view = access.shows_host() || matches!(access, Access::Link(_));
            if !is_in_view {
                return link;
            }
        }
        resolved.path
    }

    /// What the place that decides `path` lets a run do, as a [`Reach`] and in words.
    fn describe(&self, path: &Path) -> (Reach, &'static str) {
        let (top, place) = self.place_of(path);
        let is_granted = !matches!(place.origin, Origin::BuiltIn(_));
        match &place.access {
            Access::Stage => (Reach::Stage, "staged: writes wait until they are adopted"),
            Access::Write => (Reach::Write, "writable, and live at once"),
            Access::History => (Reach::Write, "an agent's history: writable, and live at once"),
            Access::Socket => (Reach::Write, "a socket of the host's, which a run can connect to"),
            Access::Device if is_granted => (Reach::Write, "a device of the host's"),
            Access::Cache => {
                (Reach::Scratch, "a cache: writes are kept for later runs, and never adopted")
            }
            Access::Scratch => (Reach::Scratch, "writable, and the writes are dropped"),
            Access::System | Access::Read | Access::WriteProtected => (Reach::Read, "read-only"),
            Access::Hidden if self.replacements.contains_key(top) => {
                (Reach::Hidden, "replaced: a run finds another file there, which it cannot change")
            }
            Access::Hidden => (Reach::Hidden, "hidden: it fails to open"),
            Access::Settings(_) => (Reach::Private, "a copy, which is dropped after the run"),
            Access::Private { .. } => {
                (Reach::Private, "private: the run has its own, and cannot see the host's")
            }
            Access::Device | Access::Kernel | Access::Link(_) => (Reach::Private, "the run's own"),
            Access::Absent | Access::Pinned if path == top || self.leads_to_a_place(path) => {
                (Reach::Absent, "a read-only folder that holds only what is granted below it")
            }
            Access::Absent | Access::Pinned => (Reach::Absent, "not in the run's view"),
        }
    }
}
