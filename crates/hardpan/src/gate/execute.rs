//! Runs a leg's command once, in a sandbox that has the protected paths behind the leg's fence.

use std::os::fd::BorrowedFd;
use std::path::Path;

use hardpan_envelope::{Envelope, Origin, Redirect, RedirectAccess};
use hardpan_floor::End;
use hardpan_stage::Stage;
use hardpan_view::{Access, Place, View};

use super::census::{self, LegRun};
use super::leg::{Fence, Leg, MOST_BYTES};
use super::placeholders::SCRATCH_FOLDER;
use super::receipts;
use super::request::Legs;
use super::setup::Setup;
use super::subject::hide_bytecode;
use super::witness::Witness;
use crate::Error;
use crate::calls::watch_signals;
use crate::run::{Destination, First, Job, LegWatch, Run, Streams, prefork_for};

/// What can differ between the runs of one leg.
#[derive(Clone, Copy)]
pub(super) struct Invocation<'a> {
    /// The command, with placeholders.
    pub(super) command: &'a [String],
    pub(super) subject: Option<&'a Path>,
    pub(super) fence: Fence,
    /// The stage to keep its writes in. With none, they are dropped.
    pub(super) stage_name: Option<&'a str>,
}

/// What the watch around a run gives it.
#[derive(Clone, Copy)]
pub(super) enum Watch<'a> {
    /// A fenced run has the witnesses from before it.
    Fenced(&'a [Witness]),
    /// An unfenced run has the file in which its sandbox notes its life.
    Unfenced(BorrowedFd<'a>),
}

/// Makes one run, between its two receipts.
pub(super) fn execute(
    setup: &Setup,
    leg: &Leg,
    invocation: Invocation,
    watch: Watch,
) -> Result<LegRun, Error> {
    let workspace = setup.workspace;
    let _prefork = prefork_for(&setup.gate.flags);
    let mut switches = Vec::from(workspace.watch_switches()?);
    switches.extend(watch_signals()?);

    let (before, life_mark) = match watch {
        Watch::Fenced(before) => (before, None),
        Watch::Unfenced(life_mark) => (&[][..], Some(life_mark)),
    };
    let subject = invocation.subject.map(|path| workspace.host.resolve(path));
    let envelope = envelope_for(setup, leg, invocation.fence);
    let mut view = view_for(setup, leg, &envelope, invocation.subject)?;
    let interception = workspace.intercept(&envelope, &mut view)?;
    let run = request_for(setup, invocation);

    let intent = receipts::record_leg_request(setup, leg, &run, &envelope)?;
    let job = Job {
        run: &run,
        name: &Stage::name_for_run(),
        envelope: &envelope,
        view: &view,
        interception: interception.as_ref(),
        switches: &switches,
        receipt: intent.number,
        is_made_by_hardpan: true,
        control: None,
        broker: None,
        first: First::Command,
        leg: Some(LegWatch { subject: subject.as_deref(), life_mark }),
    };
    let result = run_job(setup, leg, &job, invocation.stage_name, before);
    receipts::record_leg_outcome(workspace, &intent, &result);

    let leg_run = result?;
    if leg_run.report.end == End::Halted {
        // While the kill switch is thrown this fails, and so ends the whole gate as halted.
        workspace.watch_switches()?;
    }
    if hardpan_floor::is_thrown(&watch_signals()?) {
        return Err(Error::refused("a signal has ended the gate", "run it again"));
    }
    Ok(leg_run)
}

fn run_job(
    setup: &Setup,
    leg: &Leg,
    job: &Job,
    stage_name: Option<&str>,
    before: &[Witness],
) -> Result<LegRun, Error> {
    let workspace = setup.workspace;
    let stage = stage_name.map(|name| workspace.lock_stage(name)).transpose()?;
    let executed = workspace
        .execute(job, stage, |finished| census::collect(setup, leg, job.view, before, finished));
    executed.stage?;
    executed.result
}

/// The gate's envelope, with the protected paths behind `fence`, and the leg's own time limit.
fn envelope_for(setup: &Setup, leg: &Leg, fence: Fence) -> Envelope {
    let access = match fence {
        Fence::Redirected => RedirectAccess::Stage,
        Fence::ReadOnly => RedirectAccess::Read,
        Fence::Unfenced => RedirectAccess::Write,
    };

    let mut envelope = setup.envelope.clone();
    for protected in &setup.file.protect {
        envelope.grants.redirects.push(Redirect {
            path: protected.path.clone(),
            access,
            shows_neighbours: true,
            origin: protected.origin.clone(),
        });
    }
    if let Some(limit) = &leg.time_limit {
        envelope.restrictions.limit_time(limit.clone());
    }
    envelope
}

/// The envelope's view, with the leg's scratch folder and variables.
fn view_for(
    setup: &Setup,
    leg: &Leg,
    envelope: &Envelope,
    subject: Option<&Path>,
) -> Result<View, Error> {
    let workspace = setup.workspace;
    let mut view = View::prepare(envelope, &workspace.host, &workspace.working_tree)?;

    let scratch = Place {
        access: Access::Private { mode: 0o700 },
        origin: Origin::BuiltIn("a leg's own folder"),
    };
    view.places.insert(SCRATCH_FOLDER.into(), scratch);

    if let Some(subject) = subject {
        hide_bytecode(&workspace.host.resolve(subject), &mut view);
    }
    // Otherwise every module that Python imports would be in the census.
    view.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    for (name, value) in &leg.env {
        view.environment.insert(name.into(), setup.expand(value, subject));
    }
    Ok(view)
}

fn request_for(setup: &Setup, invocation: Invocation) -> Run {
    let words = invocation.command.iter().map(|word| setup.expand(word, invocation.subject));
    let mut run = Run::new(words);
    run.folder = Some(setup.folder.clone());
    run.explains = setup.gate.explains;
    run.streams = Streams::Captured(MOST_BYTES);
    run.destination = match invocation.stage_name {
        Some(name) => Destination::Stage(name.to_owned()),
        None => Destination::Dropped { census: true },
    };

    // A test runner's words are the caller's own, and have no placeholders.
    if let Legs::Runner { command, inherits } = &setup.gate.legs {
        run.command.clone_from(command);
        if *inherits {
            run.streams = Streams::Inherited;
        }
    }
    run
}
