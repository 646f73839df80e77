//! A run from its envelope to its outcome.

use std::path::Path;
use std::time::Instant;

use hardpan_envelope::{Envelope, profile_for};
use hardpan_floor::End;
use hardpan_host::path_of;
use hardpan_stage::{Stage, keep_home_files};
use hardpan_view::{Reference, View, make_agent_state};

use super::control::socket::ControlSocket;
use super::execute::SHORT_COMMAND;
use super::job::{Executed, Finished, First, Job};
use super::network::refuse_unanswerable;
use super::prefork::{Prefork, prefork_for};
use super::receipts::RunReceipts;
use super::report::Report;
use super::request::Run;
use crate::broker::socket::BrokerSocket;
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

impl Workspace {
    /// Runs a command on the floor, and waits until all of its processes are gone.
    ///
    /// After an error the command has not started, unless the error's kind is
    /// [`AfterTheCommand`](crate::ErrorKind::AfterTheCommand).
    pub fn run(&self, run: &Run) -> Result<Report, Error> {
        self.run_with(run, First::Command)
    }

    /// Carries out a run that begins with `first`, between its receipts.
    pub(super) fn run_with(&self, run: &Run, first: First) -> Result<Report, Error> {
        let began = Instant::now();
        let prefork = prefork_for(&run.flags);
        let name = Stage::name_for_run();
        let mut receipts = RunReceipts::new(self, run, &name, first);
        let mut control = None;
        let result =
            self.run_to_outcome(run, first, &name, prefork.as_ref(), &mut receipts, &mut control);
        let result = receipts.write_last(result);
        if began.elapsed() > SHORT_COMMAND {
            self.notify(Notice::Progress(1, 1));
        }

        // Whoever asked the run to stop hears only now, when the stage is free and the log complete.
        if let Some(control) = control {
            control.answer_stops(result.as_ref());
        }
        result
    }

    /// Every step of a run, in order. `name` is made up for this run, and names what is kept of it.
    fn run_to_outcome(
        &self,
        run: &Run,
        first: First,
        name: &str,
        prefork: Option<&Prefork>,
        receipts: &mut RunReceipts,
        control: &mut Option<ControlSocket>,
    ) -> Result<Report, Error> {
        // Nothing starts while the kill switch is thrown, or on top of a half-done adoption.
        let switches = self.watch_switches()?;
        self.recover()?;

        // The envelope: what the user allows.
        let mut envelope = self.trusted_envelope(&run.flags)?;
        receipts.note_envelope(&envelope, run);
        refuse_unanswerable(run, &envelope)?;
        self.suggest_profile(run, &envelope);
        self.warn_of_own_sandbox(run, &envelope);

        // A profile's folders are mount points, so those that are missing are made on the host, empty.
        make_agent_state(&envelope, &self.host, &self.working_tree)?;

        // The view: what the envelope comes to on this host.
        let on_draft = |draft: &View| {
            if let Some(prefork) = prefork {
                prefork.draft(self, run, &envelope, draft);
            }
        };
        let mut view =
            View::prepare_for(&run.command, &envelope, &self.host, &self.working_tree, on_draft)?;
        self.announce_closed_folders(&view);
        self.announce_withheld(&view);
        if let Some(folder) = self.unproven_git_directory()
            && !view.place_of(folder).1.access.shows_host()
        {
            self.notify(Notice::GitDirectoryNotShown(folder.to_owned()));
        }

        // The secrets: the run gets stand-ins, even where its caller's shell has put a value into the command.
        let interception = self.intercept(&envelope, &mut view)?;
        let concealed = interception
            .as_ref()
            .map(|each| Run { command: each.conceal_all(&run.command), ..run.clone() });
        let run = concealed.as_ref().unwrap_or(run);
        receipts.note_command(&run.command);

        let merged = self.with_merged_settings(run, &envelope, &mut view);
        let run = merged.as_ref().unwrap_or(run);

        // The broker: how its commands make guarded calls.
        let mut broker = None;
        if let Some(tools) = &run.tools {
            self.offer_tools(tools, &mut envelope, &mut view);
            broker = Some(BrokerSocket::bind(&self.own_state, name)?);
        }

        // The stage: where the writes will wait.
        let stage = self.stage_for(run, &view, name)?;
        self.adjust_hook_index(&mut view, stage.as_ref().map(|(stage, _lock)| stage), first);

        // The control socket: how further commands join. Only the holder of a stage may bind its socket.
        *control = self.listen_for(run, first, name)?;

        // The first receipt comes before the command, so that no run goes unrecorded.
        let receipt = receipts.write_intent()?;

        // The floor: the kernel holds the command to the view.
        let job = Job {
            run,
            name,
            envelope: &envelope,
            view: &view,
            interception: interception.as_ref(),
            switches: &switches,
            receipt,
            is_made_by_hardpan: false,
            control: control.as_ref(),
            broker: broker.as_ref(),
            first,
            leg: None,
        };
        let executed = self.execute(&job, stage, |finished| self.complete_report(&job, finished));

        // The review, and the adoption if it was asked for.
        self.conclude(&job, executed)
    }

    /// Makes the control socket of a run that has a stage.
    fn listen_for(
        &self,
        run: &Run,
        first: First,
        name: &str,
    ) -> Result<Option<ControlSocket>, Error> {
        let Some(stage) = run.destination.stage(name) else { return Ok(None) };
        match (ControlSocket::bind(&self.own_state, stage), first) {
            (Ok(socket), _) => Ok(Some(socket)),
            // Some file systems hold no sockets, and the command needs none.
            (Err(error), First::Command) => {
                self.notify(Notice::NotJoinable(error));
                Ok(None)
            }
            (Err(error), First::Nothing(_)) => Err(error),
        }
    }

    /// Closes the run's stage, whether or not the run has a report.
    fn conclude(&self, job: &Job, executed: Executed<Report>) -> Result<Report, Error> {
        // Once the stage is unlocked, the socket's name may be the next run's.
        if let Some(control) = job.control {
            control.unlink();
        }
        match executed.result {
            Ok(mut report) => {
                let stage = executed.stage.map_err(Error::after_the_command)?;
                self.close_stage(job, stage, Some(&mut report))
                    .map_err(Error::after_the_command)?;
                Ok(report)
            }
            Err(error) => {
                // The first error is the one to report. A stage that cannot be closed now keeps its
                // markers, so the next command to open it finishes that, or reports why it cannot.
                if let Ok(stage) = executed.stage {
                    let _ = self.close_stage(job, stage, None);
                }
                Err(error)
            }
        }
    }

    /// Points out the built-in profile of an agent that is run with none.
    fn suggest_profile(&self, run: &Run, envelope: &Envelope) {
        if envelope.grants.profiles.is_empty()
            && let Some(program) = run.command.first()
            && let Some(profile) = profile_for(program)
        {
            self.notify(Notice::HasProfile(profile));
        }
    }

    /// Tells of each folder that a rule covers whole because it could not be searched.
    fn announce_closed_folders(&self, view: &View) {
        for closed in &view.closed {
            // A later rule may have covered it too.
            if view.places.get(&closed.path).is_some_and(|place| place.origin == closed.origin) {
                self.notify(Notice::Unsearched {
                    folder: closed.path.clone(),
                    is_hidden: closed.is_hidden,
                    origin: closed.origin.clone(),
                });
            }
        }
    }

    /// Tells of each hook, include or instruction that a run will go without, since nothing else would.
    fn announce_withheld(&self, view: &View) {
        let is_missed = |reference: &&Reference| {
            reference.withheld.is_some() && reference.kind.is_skipped_silently()
        };
        let missed: Vec<_> = view.references.iter().filter(is_missed).cloned().collect();
        if !missed.is_empty() {
            self.notify(Notice::Withheld(missed));
        }
    }

    /// Adds what changed under `write` grants, and keeps the files that the run left in its home.
    fn complete_report(&self, job: &Job, finished: Finished) -> Result<Report, Error> {
        let mut report = finished.report;
        report.detected = job.view.detect();
        // Git fails with 128. Above that, a shell's status stands for a signal.
        if matches!(report.end, End::Exited(1..=128)) {
            report.likely_cause = self.likely_cause(&job.run.command, job.envelope, job.view);
        }

        if job.run.destination.keeps_writes()
            && let Some(home) = finished.home
        {
            self.keep_home(job, &path_of(&home), &mut report).map_err(Error::after_the_command)?;
        }
        Ok(report)
    }

    /// Copies the ordinary files out of a run's private `home`, which is about to be dropped.
    fn keep_home(&self, job: &Job, home: &Path, report: &mut Report) -> Result<(), Error> {
        let kept = self.own_state.homes().join(job.name);
        let is_placed = |path: &Path| job.view.places.contains_key(&self.home().join(path));
        report.home_files = keep_home_files(home, &kept, &is_placed)?;
        if !report.home_files.is_empty() {
            report.kept_home = Some(kept);
            self.remove_oldest_leftovers()?;
        }
        Ok(())
    }
}
