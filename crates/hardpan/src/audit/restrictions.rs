//! What the envelope's own `hide`, `deny_write`, `hold` and `reserved` exclude, and where they fall short.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Narrowing, Origin, Pattern, Restriction};
use hardpan_view::{Access, Place, Reach};

use super::checks;
use super::files::FileChecks;
use super::finding::{Finding, Protection};

/// A path that the envelope excludes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restricted {
    /// The path as it was written, but absolute. It may have wildcards.
    pub path: PathBuf,
    /// The rule's key: `hide`, `deny_write`, `hold` or `reserved`.
    pub key: &'static str,
    /// What the rule does under this envelope's grants, in words.
    pub meaning: &'static str,
    /// Where the rule was written.
    pub origin: Origin,
}

/// The rule that keeps both runs and calls from changing `path`, with its key, if there is one.
pub(super) fn forbidding_rule<'a>(
    narrowing: &'a Narrowing,
    path: &Path,
) -> Option<(Restriction, &'a Origin)> {
    let mut keys = [Restriction::Hide, Restriction::DenyWrite].into_iter();
    keys.find_map(|key| Some((key, narrowing.rule(key, path)?)))
}

impl FileChecks<'_> {
    /// Lists each of the envelope's restrictions on files.
    pub(super) fn restricted(&self, envelope: &Envelope) -> Vec<Restricted> {
        // There is one pattern for each rule, in the same order.
        let rules = envelope.restrictions.files.iter().zip(envelope.narrowing().patterns);
        let restricted = rules.map(|(rule, pattern)| Restricted {
            path: rule.base.join(&rule.path).components().collect(),
            key: rule.key.name(),
            meaning: self.meaning_of(&pattern),
            origin: rule.origin.clone(),
        });
        restricted.collect()
    }

    fn meaning_of(&self, pattern: &Pattern) -> &'static str {
        let is_weakened = self.write_grant_with_new_matches(pattern).is_some();
        match pattern.key {
            Restriction::Hide if self.can_be_made(pattern) => {
                "hidden if it exists when a run starts; a run can make a new one"
            }
            Restriction::Hide => "hidden: a run can neither read nor change it",
            Restriction::DenyWrite | Restriction::Hold if is_weakened => {
                "read-only if it exists when a run starts; a new one is only detected"
            }
            Restriction::DenyWrite => "denied: no run or call can change it",
            Restriction::Hold => "held: a change is adopted only when it is named",
            Restriction::Reserved => "reserved: only a guarded call can change it",
        }
    }

    /// Whether a run could make a new path that `pattern` covers.
    fn can_be_made(&self, pattern: &Pattern) -> bool {
        let verdict = self.view.verdict(&self.workspace.host, &pattern.glob.start);
        !pattern.glob.is_literal()
            || matches!(verdict.reach, Reach::Scratch | Reach::Stage | Reach::Write)
    }

    /// A `write` grant under which a run could make a new path that `pattern` covers.
    fn write_grant_with_new_matches(&self, pattern: &Pattern) -> Option<(&Path, &Place)> {
        // What exists has been made read-only, and so has a place of its own.
        let around = self.view.place_of(&pattern.glob.start);
        let places = self.view.places.iter().map(|(path, place)| (path.as_path(), place));
        let within = places.filter(|(path, _)| {
            path.starts_with(&pattern.glob.start) && pattern.glob.may_name_something_in(path)
        });
        within.chain([around]).find(|(_, place)| place.access == Access::Write)
    }

    /// Finds the rules that a `write` grant weakens to detection.
    pub(super) fn weakened_restrictions(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for pattern in &self.view.narrowing.patterns {
            let is_detected = matches!(pattern.key, Restriction::DenyWrite | Restriction::Hold);
            if is_detected && let Some((top, place)) = self.write_grant_with_new_matches(pattern) {
                let message = format!(
                    "a run can make a new path that this `{}` covers, and it is live at once",
                    pattern.key.name()
                );
                let finding =
                    Finding::new(&checks::WEAKENED_RESTRICTION, Protection::DetectedOnly, message);
                let finding = finding.at(&pattern.glob.whole()).caused_by(&pattern.origin);
                findings.push(finding.with_fix(self.stage_instead(top, place)));
            }
        }
        findings
    }
}
