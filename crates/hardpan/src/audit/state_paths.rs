//! The audit's checks of `allowed_state_paths`: which entries a call can change, and which a run can
//! change without one.

use std::path::Path;

use hardpan_envelope::{Envelope, Origin, Redirect, Restriction};
use hardpan_host::{Resolved, Resolver};
use hardpan_view::{Access, Place, Reach, View};

use super::checks;
use super::files::FileChecks;
use super::finding::{Finding, Protection};
use super::restrictions::forbidding_rule;
use crate::calls::state_paths::unsafe_state_paths;
use crate::text::toml_quoted;
use crate::workspace::Workspace;

pub(super) const RESERVE: &str = "[calls] reserved = true";

/// An entry of `allowed_state_paths`.
pub(super) struct StatePath<'a> {
    pub(super) entry: &'a hardpan_envelope::StatePath,
    /// Where it leads.
    pub(super) resolved: Resolved,
    /// Why no call can change it, if none can.
    pub(super) refusal: Option<Refusal>,
}

pub(super) enum Refusal {
    /// A call could widen a later one through it, for this reason.
    Unsafe(String),
    /// The rule that was written here keeps it from being changed.
    Restricted(Origin),
}

/// Works out what a call could do with each entry.
pub(super) fn judge<'a>(workspace: &Workspace, envelope: &'a Envelope) -> Vec<StatePath<'a>> {
    let unsafe_entries = unsafe_state_paths(envelope, &workspace.host, &workspace.working_tree);
    let mut resolver = Resolver::default();

    let mut judged = Vec::new();
    for entry in &envelope.grants.state_paths {
        let resolved = resolver.resolve(&entry.path);
        let refusal = match unsafe_entries.iter().find(|(other, _)| other.path == entry.path) {
            Some((_, error)) => Some(Refusal::Unsafe(error.to_string())),
            None => restriction_on(workspace, envelope, &resolved.path, &entry.origin)
                .map(Refusal::Restricted),
        };
        judged.push(StatePath { entry, resolved, refusal });
    }
    judged
}

/// The rule that keeps a call from changing the state path at `path`, if there is one.
fn restriction_on(
    workspace: &Workspace,
    envelope: &Envelope,
    path: &Path,
    listed_at: &Origin,
) -> Option<Origin> {
    if let Some((_key, origin)) = forbidding_rule(&envelope.narrowing(), path) {
        return Some(origin.clone());
    }

    // A glob that names a symlink also restricts its target, which only a call's view shows.
    let Workspace { host, working_tree, .. } = workspace;
    let mut for_call = envelope.fenced(host);
    for_call.restrictions.release_state_paths();
    for_call.grants.redirects.push(Redirect::staged(path.to_owned(), listed_at));
    // What stops this view, such as a missing folder, may be gone by the time of a call.
    let view = View::resolve(&for_call, host, working_tree).ok()?;
    let verdict = view.verdict(host, path);
    matches!(verdict.reach, Reach::Hidden | Reach::Read).then_some(verdict.origin)
}

impl FileChecks<'_> {
    /// Reports each entry that no call can use, and each way to the others that needs no call.
    pub(super) fn state_paths(&self, state_paths: &[StatePath]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for state in state_paths {
            let found = match &state.refusal {
                Some(refusal) => vec![refused(state, refusal).at(&state.entry.path)],
                None => self.ways_without_a_call(&state.resolved),
            };
            findings.extend(found.into_iter().map(|found| found.caused_by(&state.entry.origin)));
        }
        findings
    }

    fn ways_without_a_call(&self, state: &Resolved) -> Vec<Finding> {
        // A part of a state folder can have a grant of its own.
        let places = self.view.places.keys();
        let agent_files = self.view.agent_files.iter().map(|file| &file.inside);
        let parts = places.chain(agent_files).filter(|path| path.starts_with(&state.path));

        let mut findings = Vec::new();
        for path in [&state.path].into_iter().chain(parts) {
            findings.extend(self.own_write_to(path, &state.path));
        }
        for (link, _target) in &state.links {
            findings.extend(self.change_to_link(link, &state.path));
        }
        findings
    }

    /// Reports what comes of a run's own write to `path`, which is the path `state` or is in it.
    fn own_write_to(&self, path: &Path, state: &Path) -> Option<Finding> {
        let verdict = self.view.verdict(&self.workspace.host, path);
        let (top, place) = self.view.place_of(path);
        let reserved = self.view.narrowing.rule(Restriction::Reserved, path);

        let finding = match verdict.reach {
            Reach::Write => {
                let message = "a run can change this state with no call, and that is live at once";
                Finding::open(&checks::UNGUARDED_STATE, message, self.reserve(state, top, place))
            }
            Reach::Stage => staged("a run can change this state with no call"),
            Reach::Scratch if place.access == Access::Cache => {
                let message = "a run can change this state in a cache, with no call. The live one \
                               stays as it is, but later runs see the cache's";
                let fix = if place.origin.is_built_in() {
                    "keep the state outside the cache".to_owned()
                } else {
                    format!("{}; {RESERVE}", self.stage_instead(top, place))
                };
                Finding::open(&checks::UNGUARDED_STATE, message, fix)
            }
            _ if reserved.is_some() && path == state => {
                let message = "this state is reserved: a run's own write to it never becomes live";
                Finding::new(&checks::UNGUARDED_STATE, Protection::Prevented, message)
            }
            _ => return None,
        };
        Some(finding.at(path))
    }

    /// Reports what comes of a run's pointing `link` elsewhere, which is on the way to `state`.
    fn change_to_link(&self, link: &Path, state: &Path) -> Option<Finding> {
        let narrowing = &self.view.narrowing;
        let is_guarded = [Restriction::Reserved, Restriction::DenyWrite, Restriction::Hold]
            .into_iter()
            .any(|key| narrowing.rule(key, link).or(narrowing.rule_below(key, link)).is_some());
        if is_guarded {
            return None;
        }

        let way = "a run can point this symlink at a state of its own, with no call";
        let (top, place) = self.view.place_of(link);
        let finding = match place.access {
            Access::Stage => staged(way),
            Access::Write | Access::History if !self.view.places.contains_key(link) => {
                Finding::open(&checks::UNGUARDED_STATE, way, self.reserve(state, top, place))
            }
            _ => return None,
        };
        Some(finding.at(link))
    }

    /// Returns the fix for a state path that can be reached through the `write` grant at `top`.
    fn reserve(&self, state: &Path, top: &Path, place: &Place) -> String {
        // `reserved` can keep only a folder from a grant around it.
        if state.is_dir() || top == state {
            return RESERVE.to_owned();
        }
        format!("{RESERVE}, and {}", self.stage_instead(top, place))
    }
}

/// The finding for a change that waits in the stage. It is shown there, but nothing holds it.
fn staged(way: &str) -> Finding {
    let message = format!("{way}. The review shows that, but a plain `adopt` or `--sync` takes it");
    Finding::new(&checks::UNGUARDED_STATE, Protection::DetectedOnly, message)
        .with_fix(RESERVE.to_owned())
}

fn refused(state: &StatePath, refusal: &Refusal) -> Finding {
    match refusal {
        Refusal::Unsafe(reason) => {
            let fix = format!(
                "[calls] remove {} from `allowed_state_paths` at {}",
                toml_quoted(&state.entry.written),
                state.entry.origin
            );
            Finding::open(
                &checks::STATE_PATH,
                format!("{reason}. `call` refuses this envelope"),
                fix,
            )
        }
        Refusal::Restricted(origin) => {
            let message =
                format!("this state path is listed, but no call can change it ({origin})");
            Finding::new(&checks::STATE_PATH, Protection::Prevented, message)
        }
    }
}
