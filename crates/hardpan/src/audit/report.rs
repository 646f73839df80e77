//! An audit's report, and the order of the checks that make it.

use std::cmp::Reverse;
use std::path::PathBuf;

use hardpan_envelope::{Envelope, Flags, Origin};
use hardpan_host::ENVELOPE_FILE;
use hardpan_view::{Access, Reach, Reference, View};

use super::files::{FileChecks, sees_live_content};
use super::finding::{Finding, Protection};
use super::policy;
use super::restrictions::{Restricted, forbidding_rule};
use super::state_paths::{self, StatePath};
use crate::calls::{Tool, tools_in};
use crate::error::Error;
use crate::json::Converter;
use crate::workspace::Workspace;

/// The sentence that introduces [`Audit::excluded`] in a report.
pub const EXCLUSIONS: &str =
    "The receipts, the kill switch and the envelope are excluded: no grant lets a run change them";

/// What an envelope allows, judged by the view that a run would get.
///
/// It serialises as `hardpan audit --json` prints it, and converts to a
/// [SARIF log](crate::protocol::sarif::Log).
#[derive(Debug)]
#[non_exhaustive]
pub struct Audit {
    /// Every place where a run can write.
    pub writable: Vec<Writable>,
    /// The tools that may be called.
    pub tools: Vec<Tool>,
    /// What the run's files and variables lead to outside its grants, whether or not a run gets that.
    pub references: Vec<Reference>,
    /// The risks, the most serious first.
    pub findings: Vec<Finding>,
    /// hardpan's own files, which no grant reaches: what each is, and where.
    pub excluded: Vec<(&'static str, PathBuf)>,
    /// The paths that the envelope itself excludes, with `hide`, `deny_write`, `hold` or `reserved`.
    pub restricted: Vec<Restricted>,
    /// The globs of the tools that `deny` keeps from being called, each with where it was written.
    pub denied_tools: Vec<(String, Origin)>,
    /// Whether a run would be refused until the workspace's envelope is trusted.
    pub needs_trust: bool,
    pub(crate) json: Converter,
    /// The caller's home, which a SARIF log writes as `~`.
    pub(crate) home: PathBuf,
    /// The envelope's file in the workspace, or the place for one.
    pub(crate) envelope_file: PathBuf,
}

impl Audit {
    /// Returns the weakest protection among the findings.
    pub fn weakest_protection(&self) -> Protection {
        let protections = self.findings.iter().map(|finding| finding.protection);
        protections.max().unwrap_or(Protection::Prevented)
    }
}

/// A place where a run can write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Writable {
    /// The file, or the top folder.
    pub path: PathBuf,
    /// Where the writes go.
    pub reach: Reach,
    /// Where the writes go, in words.
    pub meaning: &'static str,
    /// Where the rule that grants it was written.
    pub origin: Origin,
}

impl Workspace {
    /// Audits the envelope that a run with these flags would have. This walks every granted folder.
    pub fn audit(&self, flags: &Flags) -> Result<Audit, Error> {
        let envelope = self.load_envelope(flags)?;
        let view = View::resolve(&envelope, &self.host, &self.working_tree)?;

        let mut writable = self.writable_places(&view);
        let over_live_files = writable.iter().filter(|place| sees_live_content(place.reach));
        let roots: Vec<_> = over_live_files.map(|place| place.path.as_path()).collect();
        let sources = self.explored_sources(&roots, &envelope);
        let files = FileChecks { workspace: self, view: &view, sources };

        let state_paths = state_paths::judge(self, &envelope);
        let findings = self.findings(&envelope, &files, &state_paths)?;
        writable.extend(writable_state_paths(&state_paths));

        Ok(Audit {
            writable,
            tools: tools_in(&envelope),
            restricted: files.restricted(&envelope),
            denied_tools: envelope.restrictions.calls.denied.clone(),
            references: view.references,
            findings,
            excluded: self.own_files(&envelope),
            needs_trust: self.untrusted_in(&envelope).is_some(),
            json: self.json(),
            home: self.home().to_owned(),
            envelope_file: self.envelope_in_workspace(&envelope),
        })
    }

    /// Lists the places in the view that take writes, those whose writes reach furthest first.
    fn writable_places(&self, view: &View) -> Vec<Writable> {
        let mut paths = Vec::new();
        for (path, place) in &view.places {
            if place.access.takes_writes() || matches!(place.access, Access::Private { .. }) {
                paths.push(path);
            }
        }
        paths.extend(view.agent_files.iter().map(|file| &file.inside));

        let mut writable = Vec::new();
        for path in paths {
            // A private folder, or a cache that the host lacks, keeps its place under a restriction.
            if forbidding_rule(&view.narrowing, path).is_some() {
                continue;
            }
            let verdict = view.verdict(&self.host, path);
            writable.push(Writable {
                path: path.clone(),
                reach: verdict.reach,
                meaning: verdict.meaning,
                origin: verdict.origin,
            });
        }
        writable.sort_by_key(|place| Reverse(place.reach));
        writable
    }

    /// Runs every check, and returns the findings with the least protected first.
    fn findings(
        &self,
        envelope: &Envelope,
        files: &FileChecks,
        state_paths: &[StatePath],
    ) -> Result<Vec<Finding>, Error> {
        let mut findings = files.places();
        findings.extend(files.readable_secrets());
        findings.extend(policy::passed_secrets(self, envelope));
        findings.extend(files.hidden_but_tracked()?);
        findings.extend(files.weakened_restrictions());
        findings.extend(files.state_paths(state_paths));
        findings.extend(files.hard_links(state_paths));
        findings.extend(policy::network(&envelope.network()));

        findings.sort_by(|one, other| {
            other.protection.cmp(&one.protection).then_with(|| one.path.cmp(&other.path))
        });
        findings.dedup_by(|one, other| {
            one.rule == other.rule && one.path == other.path && one.message == other.message
        });
        Ok(findings)
    }

    /// Lists hardpan's own files, each with what it is.
    fn own_files(&self, envelope: &Envelope) -> Vec<(&'static str, PathBuf)> {
        let state = "the receipts, the kill switch, the trust store and the stages";
        let mut files = vec![(state, self.state.path().to_owned())];
        for file in &envelope.files {
            files.push(("the envelope", file.clone()));
        }
        // Without /proc the binary's path is unknown, and the list only says less.
        if let Ok(binary) = std::env::current_exe() {
            files.push(("hardpan's binary", binary));
        }
        files
    }

    fn envelope_in_workspace(&self, envelope: &Envelope) -> PathBuf {
        let named = envelope.named.iter().find(|file| file.starts_with(self.path()));
        named.cloned().unwrap_or_else(|| self.path().join(ENVELOPE_FILE))
    }
}

/// Lists the paths that a tool call may change, which need not be in a run's view.
fn writable_state_paths(state_paths: &[StatePath]) -> Vec<Writable> {
    let usable = state_paths.iter().filter(|state| state.refusal.is_none());
    let writable = usable.map(|state| Writable {
        path: state.resolved.path.clone(),
        reach: Reach::Write,
        meaning: "a state path: a tool's change to it is live once the call succeeds",
        origin: state.entry.origin.clone(),
    });
    writable.collect()
}

#[cfg(test)]
mod tests {
    use hardpan_envelope::Key;

    use super::*;
    use crate::scratch::Scratch;

    #[test]
    fn a_source_is_held_when_staged_and_a_new_one_only_detected_under_a_write_grant() {
        let scratch = Scratch::new();
        let workspace = &scratch.workspace;
        scratch.write(".envrc", "");

        let staged = workspace.audit(&Flags::default()).unwrap();
        let envrc = Some(workspace.path().join(".envrc"));
        let finding = staged.findings.iter().find(|finding| finding.path == envrc).unwrap();
        assert_eq!(finding.protection, Protection::Held);

        let mut flags = Flags::default();
        flags.files.push((Key::Write, ".".into()));
        let live = workspace.audit(&flags).unwrap();
        let worst = &live.findings[0];
        assert_eq!(worst.protection, Protection::DetectedOnly);
        assert!(worst.is_possible_source());
        assert!(worst.fix.as_ref().unwrap().starts_with("[files] stage = [\".\"]"), "{worst:?}");
    }
}
