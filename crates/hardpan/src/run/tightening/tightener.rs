//! Applying each reading of its envelope to a run: to its network, its limits and its stage.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hardpan_egress::Egress;
use hardpan_envelope::{Origin, Restrictions};
use hardpan_floor::SandboxState;
use serde_json::Value;

use super::holds::AddedRules;
use super::hosts;
use super::reading::Reading;
use super::restart::pending_rules;
use super::watch::EnvelopeWatch;
use crate::notice::Notice;
use crate::run::envelope_notes::{EnvelopeNotes, PendingRule};
use crate::run::job::Job;
use crate::run::limits::LimitMonitor;
use crate::workspace::Workspace;

/// Keeps one run to the tightest that its envelope has been.
pub(crate) struct Tightener<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    watch: Arc<EnvelopeWatch<'a>>,
    /// The lowest time limit so far.
    time_limit: Option<(Duration, Origin)>,
    /// Only a run that keeps its writes has these.
    rules: Option<AddedRules>,
    /// What the last reading leaves for the user to do.
    notes: EnvelopeNotes,
    /// What `status` finds.
    published: EnvelopeNotes,
}

impl<'a> Tightener<'a> {
    pub(crate) fn new(workspace: &'a Workspace, job: &'a Job) -> Self {
        Self {
            workspace,
            job,
            watch: Arc::new(EnvelopeWatch::new(workspace, &job.run.flags, job.envelope)),
            time_limit: job.envelope.restrictions.time.clone(),
            rules: None,
            notes: EnvelopeNotes::default(),
            published: EnvelopeNotes::default(),
        }
    }

    /// Has new rules stored with the stage in `folder`.
    pub(crate) fn store_rules_in(&mut self, folder: PathBuf) {
        self.rules = Some(AddedRules::new(folder));
    }

    pub(crate) fn watch(&self) -> Arc<EnvelopeWatch<'a>> {
        self.watch.clone()
    }

    /// Applies what has changed in the envelope's files, if it is time to look.
    pub(crate) fn check(
        &mut self,
        state: &SandboxState,
        egress: &Egress,
        limits: &mut LimitMonitor,
    ) {
        // A call or a leg runs under an envelope that hardpan has made for it.
        if self.job.is_made_by_hardpan || state.has_ended {
            return;
        }
        self.watch().poll(|reading| {
            hosts::tighten(self.workspace, self.job.envelope, reading, egress);
            let unkept = self.lower_limits(&reading.lasting.restrictions, state, limits);
            self.add_rules(reading);

            let mut needs_restart =
                pending_rules(self.job.envelope, &reading.for_now, self.workspace.path());
            needs_restart.extend(unkept);
            self.notes = EnvelopeNotes { needs_restart, problems: reading.problems.clone() };
            // A client that is waiting for this reading is to find it stored.
            self.store();
        });
        self.store();
    }

    /// Whether the next check can wait.
    pub(crate) fn is_quiet(&self) -> bool {
        self.watch.is_quiet()
    }

    /// The lowest time limit that the run has had.
    pub(crate) fn time_limit(&self) -> Option<(Duration, Origin)> {
        self.time_limit.clone()
    }

    /// Returns the rules that a run which has ended came under, for its stage to keep.
    pub(crate) fn into_rules(mut self) -> Vec<Value> {
        // The last edit may have come after the last look.
        if self.rules.is_some() {
            let reading = self.watch.read_at_once();
            self.add_rules(&reading);
        }
        self.rules.map_or_else(Vec::new, AddedRules::into_records)
    }

    /// Returns the limits that cannot be kept from now on.
    fn lower_limits(
        &mut self,
        restrictions: &Restrictions,
        state: &SandboxState,
        limits: &mut LimitMonitor,
    ) -> Vec<PendingRule> {
        if let Some((time, origin)) = &restrictions.time
            && self.time_limit.as_ref().is_none_or(|(known, _)| time < known)
        {
            self.time_limit = Some((*time, origin.clone()));
            state.limit_time(*time);
        }

        let unkept = limits.tighten(restrictions, state).into_iter();
        let pending = unkept.map(|(limit, error)| PendingRule {
            rule: format!("limits.{}", limit.resource.name()),
            origin: Some(limit.origin.to_string()),
            message: error.to_string(),
        });
        pending.collect()
    }

    fn add_rules(&mut self, reading: &Reading) {
        if let Some(rules) = &mut self.rules
            && reading.for_now.texts != self.job.envelope.texts
        {
            rules.add(self.workspace, &reading.for_now);
        }
    }

    /// Stores the rules and notes that have not been stored yet.
    fn store(&mut self) {
        let mut notes = self.notes.clone();
        if let Some(rules) = &mut self.rules {
            let stored = rules.try_store(self.workspace);
            if !rules.are_stored() {
                let cause =
                    stored.map_or_else(|error| error.to_string(), |()| "it is busy".to_owned());
                notes.problems.push(format!("the stage has not stored the new rules yet: {cause}"));
            }
        }

        if notes != self.published
            && let Some(control) = self.job.control
        {
            if let Err(error) = control.publish_notes(&notes) {
                self.workspace.notify(Notice::StatusOutdated(error));
            }
            self.published = notes;
        }
    }
}
