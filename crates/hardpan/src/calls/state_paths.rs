//! `allowed_state_paths`: the paths that a tool may keep its state in.
//!
//! A call's change to its state path becomes live with no review. So there are two checks: that the call's
//! path is on the list, and that nothing on the list could widen a later call or run.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Denial, Envelope, Narrowing, Origin, Restriction, StatePath};
use hardpan_host::{Host, Resolved, Resolver};
use hardpan_sources::{Source, Sources, Survey};

use crate::{Error, Workspace};

const RULE: &str = "calls.allowed_state_paths";
const OUT_OF_REACH: &str =
    "the receipts, the kill switch and the envelope are deliberately out of reach";
/// The most bytes of a caller's path that a message repeats.
const LONGEST_QUOTED_PATH: usize = 512;

/// A call's state path, which the envelope allows.
pub(super) struct AllowedState<'a> {
    /// The path, with links followed.
    pub(super) path: PathBuf,
    /// Where the entry that allows it was written.
    pub(super) origin: &'a Origin,
}

/// Allows a call's state path if it leads where an entry of the list does, and no restriction covers it.
/// This reads links, and no file.
pub(super) fn judge<'a>(
    workspace: &Workspace,
    envelope: &'a Envelope,
    asked: &Path,
) -> Result<AllowedState<'a>, Denial> {
    let entries = &envelope.grants.state_paths;
    let mut resolver = Resolver::default();
    let resolved = resolver.resolve(&workspace.host.anchor(workspace.path(), asked));

    let leads_there = |entry: &&StatePath| {
        resolved.is_certain && resolver.resolve(&entry.path).path == resolved.path
    };
    let Some(entry) = entries.iter().find(leads_there) else {
        return Err(not_listed(asked, entries));
    };

    let narrowing = envelope.narrowing();
    for restriction in [Restriction::Hide, Restriction::DenyWrite] {
        if let Some(origin) = narrowing.rule(restriction, &resolved.path) {
            let key = restriction.name();
            return Err(Denial::new(
                restriction.rule(),
                origin.clone(),
                format!("`{key}` covers the state path {}", entry.written),
                "use another state path".to_owned(),
            ));
        }
    }
    Ok(AllowedState { path: resolved.path, origin: &entry.origin })
}

fn not_listed(asked: &Path, entries: &[StatePath]) -> Denial {
    let asked = asked.to_string_lossy();
    let asked = &asked[..asked.floor_char_boundary(LONGEST_QUOTED_PATH)];
    let list: Vec<_> = entries.iter().map(|entry| &entry.written).collect();
    let message =
        format!("the state path {asked} is not in allowed_state_paths = {list:?}; {OUT_OF_REACH}");

    let Some(last) = entries.last() else {
        let origin = Origin::BuiltIn("a state path has to be listed");
        let hint = "the user can list it under [calls] in hardpan.toml";
        return Denial::new(RULE.to_owned(), origin, message, hint.to_owned());
    };
    Denial::new(RULE.to_owned(), last.origin.clone(), message, "use a listed path".to_owned())
}

/// Fails if any entry of the list is [unsafe](unsafe_state_paths), whichever one a call names.
pub(super) fn require_safe_list(workspace: &Workspace, envelope: &Envelope) -> Result<(), Error> {
    let unsafe_entries = unsafe_state_paths(envelope, &workspace.host, &workspace.working_tree);
    match unsafe_entries.into_iter().next() {
        Some((_entry, error)) => Err(error.into()),
        None => Ok(()),
    }
}

/// Each entry through which a call could widen a later one, with the reason.
pub(crate) fn unsafe_state_paths<'a>(
    envelope: &'a Envelope,
    host: &Host,
    workspace: &hardpan_sources::Workspace,
) -> Vec<(&'a StatePath, hardpan_envelope::Error)> {
    let entries = &envelope.grants.state_paths;
    if entries.is_empty() {
        return Vec::new();
    }

    let mut resolver = Resolver::default();
    let resolved: Vec<_> = entries.iter().map(|entry| resolver.resolve(&entry.path)).collect();
    let mut roots: Vec<_> = resolved.iter().map(|each| each.path.as_path()).collect();
    roots.push(&workspace.path);

    let state_folders = host.state_folders();
    let controls = state_folders.iter().chain(&envelope.files);
    let mut protected = Protected {
        sources: Sources::derive(host, workspace, &roots, envelope),
        narrowing: envelope.narrowing(),
        controls: controls.map(|control| resolver.resolve(control).path).collect(),
        workspace: &workspace.path,
    };

    let mut unsafe_entries = Vec::new();
    for (entry, resolved) in entries.iter().zip(&resolved) {
        if let Some(reason) = protected.reached_by(entry, resolved) {
            let error = hardpan_envelope::Error::new(
                format!("the state path {} {reason}", entry.written),
                "remove it from `allowed_state_paths`",
            );
            unsafe_entries.push((entry, error.at(&entry.origin)));
        }
    }
    unsafe_entries
}

/// What no state path may reach.
struct Protected<'a> {
    sources: Sources,
    narrowing: Narrowing,
    /// hardpan's own state folders and envelope files, with links followed.
    controls: Vec<PathBuf>,
    workspace: &'a Path,
}

impl Protected<'_> {
    /// Why an entry is unsafe, as the rest of a sentence about it. `resolved` is where it leads.
    fn reached_by(&mut self, entry: &StatePath, resolved: &Resolved) -> Option<String> {
        let path = &resolved.path;
        // A settings file in a folder above the path can make it a source.
        for folder in path.ancestors().skip(1) {
            self.sources.look_in(folder);
        }

        let overlaps = |control: &&PathBuf| control.starts_with(path) || path.starts_with(control);
        if let Some(control) = self.controls.iter().find(overlaps) {
            return Some(format!("reaches {}, and {OUT_OF_REACH}", control.display()));
        }

        // A program may know a source by the name of a link, or by where that leads.
        for spelling in [path, &entry.path] {
            if let Some(source) = self.held_source_in(spelling) {
                return Some(format!("reaches a permission source: {source}"));
            }
        }

        let hold = self.narrowing.rule(Restriction::Hold, path);
        if let Some(origin) = hold.or_else(|| self.narrowing.rule_below(Restriction::Hold, path)) {
            return Some(format!("reaches a permission source: `hold` at {origin} covers it"));
        }

        if resolved.leaves(self.workspace) {
            return Some("leaves the workspace through a link, which a run could have made".into());
        }
        None
    }

    /// Describes a held source that is `path` itself, exists below it, or has its known place below it.
    fn held_source_in(&self, path: &Path) -> Option<String> {
        let sources = &self.sources;
        let mut survey = Survey::default();
        sources.survey(path, &mut survey, &mut |_| true);

        if let Some(source) = sources.at(path).filter(Source::is_held) {
            return Some(source.to_string());
        }
        let mut existing = sources.found_by(&survey).into_iter();
        if let Some((found, source)) = existing.find(|(_path, source)| source.is_held()) {
            return Some(format!("{source} ({})", found.display()));
        }
        let held = sources.placed_in(path).find(|source| source.is_held())?;
        Some(held.to_string())
    }
}
