//! What a run can do with one path, and why.

use std::path::{Path, PathBuf};

use super::{Access, View};
use hardpan_envelope::{Origin, Restriction, Role};
use hardpan_host::Host;
use hardpan_host::Resolver;

/// What a run can do with a path. Each is more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reach {
    /// It is not in the view.
    Absent,
    /// It fails to open.
    Hidden,
    /// The run has a place of its own there, and cannot see the host's.
    Private,
    /// It can read it.
    Read,
    /// It can write it, and the writes never become live.
    Scratch,
    /// It can write it, and the writes wait in the stage.
    Stage,
    /// It can write it, live.
    Write,
}

impl Reach {
    /// As reports have it.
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
    /// The same, in words.
    pub meaning: &'static str,
    /// The rule.
    pub origin: Origin,
}

impl View {
    /// The verdict on a path, which starts from the caller's folder.
    pub fn verdict(&self, host: &Host, path: &Path) -> Verdict {
        let resolved = Resolver::default().resolve(&host.folder.join(path));
        let is_lost = |link: &&PathBuf| {
            !matches!(self.access_at(link), Access::Link(_)) && !self.access_at(link).shows_host()
        };
        let path =
            resolved.links.iter().map(|(link, _)| link).find(is_lost).unwrap_or(&resolved.path);
        let (top, place) = self.place_of(path);
        let denial = self
            .narrowing
            .rule(Restriction::DenyWrite, path)
            .filter(|_| place.access == Access::Stage);
        let tended = self.tended.iter().find(|tended| tended.inside == *path);
        let (reach, meaning) = match &place.access {
            _ if let Some(tended) = tended => match tended.role {
                Role::Login => (Reach::Write, "an agent's login: a new token is live at once"),
                _ => (
                    Reach::Stage,
                    "an agent's settings: a change is held, and no later run sees it",
                ),
            },
            Access::Stage if denial.is_some() => {
                (Reach::Scratch, "writable in the stage, and never adopted")
            }
            Access::Stage => (Reach::Stage, "staged: writes wait until they are adopted"),
            Access::Write => (Reach::Write, "writable, and live at once"),
            Access::History => (Reach::Write, "an agent's history: writable, and live at once"),
            Access::Socket => (Reach::Write, "a socket of the host's, which a run can connect to"),
            Access::Device if !matches!(place.origin, Origin::BuiltIn(_)) => {
                (Reach::Write, "a device of the host's")
            }
            Access::Cache => {
                (Reach::Scratch, "a cache: writes are kept for later runs, and never adopted")
            }
            Access::Scratch => (Reach::Scratch, "writable, and the writes are dropped"),
            Access::System | Access::Read | Access::Frozen => (Reach::Read, "read-only"),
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
        };
        // A rule that hides is the reason even where nothing would have shown the path.
        let hiding = self.narrowing.rule(Restriction::Hide, path).filter(|_| reach < Reach::Read);
        Verdict {
            path: path.clone(),
            reach,
            meaning,
            origin: tended
                .map(|tended| &tended.origin)
                .or(denial)
                .or(hiding)
                .unwrap_or(&place.origin)
                .clone(),
        }
    }
}
