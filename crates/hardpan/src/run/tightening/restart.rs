//! Finding the rules that cannot reach a run, because the kernel fixed them at its start.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Floor, Grant, Origin, Restriction, Rule};

use crate::run::envelope_notes::PendingRule;

/// The ways in which `now` is tighter than `started`, and a run that began under `started` is not.
pub(crate) fn pending_rules(
    started: &Envelope,
    now: &Envelope,
    workspace: &Path,
) -> Vec<PendingRule> {
    let mut pending = added_restrictions(started, now);
    pending.extend(narrower_grants(started, now, workspace));
    pending.extend(removed_grants(started, now));

    if started.floor == Floor::Landlock && now.floor != Floor::Landlock {
        let message = format!("`floor` is now `{}`", now.floor.name());
        pending.push(PendingRule { rule: "floor".to_owned(), origin: None, message });
    }
    pending
}

fn added_restrictions(started: &Envelope, now: &Envelope) -> Vec<PendingRule> {
    let writes_live = started.grants.files.iter().any(|rule| rule.key == Grant::Write);
    let mut pending = Vec::new();
    for rule in missing_from(&started.restrictions.files, &now.restrictions.files) {
        let what = match rule.key {
            Restriction::Hide => "is new, and does not hide anything from the run yet",
            Restriction::DenyWrite | Restriction::Reserved => {
                "is new, and keeps changes from being adopted, but not from being written"
            }
            Restriction::Hold if writes_live => {
                "is new, and holds staged changes, but not those under `write`"
            }
            Restriction::Hold => continue,
        };
        pending.push(entry(&rule.key.rule(), rule.shown_path().display(), &rule.origin, what));
    }
    pending
}

/// The most specific grant decides, so a new one can take access away.
fn narrower_grants(started: &Envelope, now: &Envelope, workspace: &Path) -> Vec<PendingRule> {
    let mut granted = vec![(workspace.to_owned(), Grant::Stage)];
    granted.extend(started.grants.files.iter().map(|rule| (full_path(rule), rule.key)));

    let mut pending = Vec::new();
    for rule in missing_from(&started.grants.files, &now.grants.files) {
        let path = full_path(rule);
        let above = granted.iter().filter(|(folder, _)| path.starts_with(folder));
        let deciding = above.max_by_key(|(folder, key)| (folder.components().count(), key.width()));
        let is_file_grant = !matches!(rule.key, Grant::Devices | Grant::Sockets);
        if is_file_grant && deciding.is_some_and(|(_, key)| key.width() > rule.key.width()) {
            let what = "is new, and gives less than the run has there";
            pending.push(entry(&key_of(rule.key), rule.path.display(), &rule.origin, what));
        }
    }
    pending
}

fn removed_grants(started: &Envelope, now: &Envelope) -> Vec<PendingRule> {
    const REMOVED: &str = "was removed, and the run still has it";
    let mut pending = Vec::new();
    // An optional grant has not been removed just because its path has.
    let still_written = [&now.grants.files[..], &now.grants.absent].concat();
    for rule in missing_from(&still_written, &started.grants.files) {
        pending.push(entry(&key_of(rule.key), rule.path.display(), &rule.origin, REMOVED));
    }

    for variable in &started.grants.variables {
        let mut variables = now.grants.variables.iter();
        if !variables.any(|other| other.name == variable.name && other.value == variable.value) {
            let key = if variable.value.is_some() { "env.set" } else { "env.pass" };
            let what = "was removed or changed, and the run still has it";
            pending.push(entry(key, variable.name.display(), &variable.origin, what));
        }
    }

    for profile in &started.grants.profiles {
        let profiles = now.grants.profiles.iter();
        let paths_now: Vec<_> = profiles.flat_map(|profile| &profile.paths).collect();
        for path in &profile.paths {
            if !paths_now.iter().any(|other| other.path == path.path && other.role == path.role) {
                pending.push(entry("agent", path.path.display(), &path.origin, REMOVED));
            }
        }
    }
    pending
}

/// The `rules` that `others` lacks, wherever they were written.
fn missing_from<'a, K: PartialEq>(others: &[Rule<K>], rules: &'a [Rule<K>]) -> Vec<&'a Rule<K>> {
    let is_among_others = |rule: &Rule<K>| {
        others.iter().any(|other| other.key == rule.key && full_path(other) == full_path(rule))
    };
    rules.iter().filter(|rule| !is_among_others(rule)).collect()
}

fn full_path<K>(rule: &Rule<K>) -> PathBuf {
    rule.base.join(&rule.path)
}

fn key_of(grant: Grant) -> String {
    let table = if grant == Grant::Sockets { "network" } else { "files" };
    format!("{table}.{}", grant.name())
}

fn entry(key: &str, entry: impl std::fmt::Display, origin: &Origin, what: &str) -> PendingRule {
    PendingRule {
        rule: key.to_owned(),
        origin: Some(origin.to_string()),
        message: format!("`{entry}` in `{key}` at {origin} {what}"),
    }
}
