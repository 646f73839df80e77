//! Detecting, after a run, the changes that could not be prevented under a `write` grant.
//!
//! A mount can only protect a path that exists. So a run can create a new permission source there, or a
//! new match for `deny_write` or `hold`.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Pattern, Restriction};
use hardpan_sources::{Sources, Survey};

use crate::place::Access;
use crate::view::{Baseline, View};

impl View {
    /// The protected paths under `write` grants that have changed since the view was resolved, each with
    /// why it matters. Either a run or the user may have changed them.
    pub fn detect(&self) -> Vec<(PathBuf, String)> {
        let Some(baseline) = &self.baseline else { return Vec::new() };
        let mut detected = self.changed_sources(baseline);
        detected.extend(self.new_matches());
        detected
    }

    /// Adds the sources in the place at `root` to `survey`, leaving out the other places below it.
    /// `visit` is shown each entry on the way.
    pub fn survey(
        &self,
        sources: &Sources,
        root: &Path,
        survey: &mut Survey,
        visit: &mut dyn FnMut(&DirEntry),
    ) {
        sources.survey(root, survey, &mut |entry| {
            // A pinned or write-protected place still shows the files of the place around it.
            let is_other_place = self.places.get(&entry.path()).is_some_and(|place| {
                !matches!(place.access, Access::Pinned | Access::WriteProtected)
            });
            if is_other_place {
                return false;
            }
            visit(entry);
            true
        });
    }

    /// Surveys every place that a run can write to live. `visit` is shown each entry on the way.
    pub(crate) fn survey_write_grants(
        &self,
        sources: &Sources,
        visit: &mut dyn FnMut(&DirEntry),
    ) -> Survey {
        let mut survey = Survey::default();
        for root in self.paths_with(&Access::Write) {
            self.survey(sources, root, &mut survey, visit);
        }
        survey
    }

    fn changed_sources(&self, baseline: &Baseline) -> Vec<(PathBuf, String)> {
        let now = self.survey_write_grants(&baseline.sources, &mut |_| {});
        let mut changed = Vec::new();
        for (path, source) in baseline.sources.changed_between(&baseline.survey, &now) {
            // What was read-only in the run, only the user can have changed.
            if self.is_under_write(&path) {
                changed.push((path, source.to_string()));
            }
        }
        changed
    }

    /// What `deny_write` and `hold` cover under `write` grants, and did not when the view was resolved.
    fn new_matches(&self) -> Vec<(PathBuf, String)> {
        let limits_writes = |pattern: &&Pattern| match pattern.key {
            Restriction::DenyWrite | Restriction::Hold => true,
            // A reserved path is kept from a `write` grant whole, or the run is refused.
            Restriction::Hide | Restriction::Reserved => false,
        };
        let patterns: Vec<_> = self.narrowing.patterns.iter().filter(limits_writes).collect();
        let expansions = match self.expand(&patterns) {
            Ok(expansions) => expansions,
            Err(error) => {
                // A search that failed must not pass for one that found nothing.
                let reason = format!("it was not checked against `deny_write` and `hold`: {error}");
                let roots = self.paths_with(&Access::Write);
                return roots.map(|root| (root.to_owned(), reason.clone())).collect();
            }
        };

        // What matched or was closed at the start was made read-only, so whatever is writable is new.
        let mut new = Vec::new();
        for (pattern, expansion) in patterns.into_iter().zip(expansions) {
            let rule = format!("`{}` at {}", pattern.key.name(), pattern.origin);
            for path in expansion.found {
                if self.is_under_write(&path) && !self.places.contains_key(&path) {
                    new.push((path, format!("{rule} covers it")));
                }
            }
            for folder in expansion.closed {
                if self.is_under_write(&folder) {
                    new.push((
                        folder,
                        format!("hardpan cannot look into it for what {rule} covers"),
                    ));
                }
            }
        }
        new
    }
}
