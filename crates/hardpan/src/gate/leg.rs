//! Running one leg, with the witness around each of its runs.

use std::path::{Path, PathBuf};

use super::file::{Fence, Leg};
use hardpan_envelope::Redirect;
use hardpan_stage::{Remains, Stage};
use hardpan_view::{Access, Place, View};
use serde_json::json;

use super::setup::SCRATCH;
use super::{LegReport, Legs, Setup, checks, compare, witness};
use crate::receipts::{self, Urgency, list, merged, text};
use crate::run::{Finished, Job, if_made, path_of, standby_for};
use crate::stages::remove_locked;
use crate::{Destination, End, Error, ErrorKind, Kind, Origin, Report, Run, Streams, Written};

/// Of a leg's output, of its errors, and of each file that is checked.
pub(super) const MOST_BYTES: usize = 64 << 20;

/// One run of a leg's command.
pub(super) struct Ran {
    pub(super) report: Report,
    /// The content of each of the leg's `files`, if the run wrote it.
    pub(super) files: Vec<Option<Vec<u8>>>,
}

/// Which command to run, and how.
struct Side<'a> {
    run: &'a [String],
    subject: Option<&'a Path>,
    fence: Fence,
    /// The stage to keep its writes in.
    kept: Option<&'a str>,
}

pub(super) fn run(setup: &Setup, leg: &Leg) -> Result<LegReport, Error> {
    let (mut report, kept) = (LegReport::new(leg), setup.gate.keep.then(Stage::name_for_run));
    let own = Side {
        run: &leg.run,
        subject: setup.file.subject.as_deref(),
        fence: leg.fence,
        kept: kept.as_deref(),
    };
    let result = check(setup, leg, &own, &mut report);
    if let Some(name) = kept {
        let folder = setup.workspace.kept.stages().join(&name);
        let (stage, _lock) = setup.workspace.lock_stage(&name)?;
        if stage.is_empty() || result.is_ok() && report.has_passed() {
            remove_locked(&folder)?;
        } else {
            report.stage = Some(name);
            setup.workspace.bound_leftovers()?;
        }
    }
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotExecutable) => {
            report.failures.push(format!("{error}; {}", error.hint()));
        }
        result => result?,
    }
    Ok(report)
}

fn check(setup: &Setup, leg: &Leg, own: &Side, report: &mut LegReport) -> Result<(), Error> {
    let first = witnessed(setup, leg, own, report)?;
    report.failures = checks::failures(setup, leg, &first);
    let again = Side { kept: None, ..*own };
    if let Some(other) = leg.same_as.as_ref().filter(|_| report.refusals.is_empty()) {
        let (run, subject) =
            (other.run.as_ref().unwrap_or(&leg.run), other.subject.as_deref().or(own.subject));
        let second = witnessed(
            setup,
            leg,
            &Side { run, subject, fence: Fence::Redirected, ..again },
            report,
        )?;
        report.failures.extend(
            compare::difference(&first.report, &second.report, &leg.scrub)
                .map(|what| format!("`same_as` differs in {what}")),
        );
    }
    for round in 2..=setup.gate.repeat.get() {
        if !report.refusals.is_empty()
            || report.repeats_agree == Some(false) && !report.failures.is_empty()
        {
            break;
        }
        let repeated = witnessed(setup, leg, &again, report)?;
        let failures = checks::failures(setup, leg, &repeated)
            .into_iter()
            .filter(|failure| !report.failures.contains(failure));
        report
            .failures
            .extend(Vec::from_iter(failures.map(|failure| format!("in run {round}, {failure}"))));
        let difference = compare::difference(&first.report, &repeated.report, &leg.scrub)
            .filter(|_| report.repeats_agree != Some(false));
        report.repeats_agree = Some(report.repeats_agree.unwrap_or(true) && difference.is_none());
        report
            .notes
            .extend(difference.map(|what| format!("run {round} differs from the first in {what}")));
    }
    report.take_in(setup, first.report);
    Ok(())
}

fn witnessed(setup: &Setup, leg: &Leg, side: &Side, report: &mut LegReport) -> Result<Ran, Error> {
    let work = || execute(setup, leg, side);
    if side.fence == Fence::Unfenced {
        witness::unfenced(setup, report, work)
    } else {
        witness::fenced(setup, report, work)
    }
}

fn execute(setup: &Setup, leg: &Leg, side: &Side) -> Result<Ran, Error> {
    let (workspace, _standby) = (setup.workspace, standby_for(&setup.gate.flags));
    let (switches, mut envelope) = (workspace.arm()?, setup.envelope.clone());
    let access = match side.fence {
        Fence::ReadOnly => hardpan_envelope::RedirectAccess::Read,
        Fence::Unfenced => hardpan_envelope::RedirectAccess::Write,
        _ => hardpan_envelope::RedirectAccess::Stage,
    };
    let redirect = |(path, origin): &(PathBuf, Origin)| Redirect {
        access: access,
        shows_neighbours: true,
        ..Redirect::staged(path.clone(), origin)
    };
    envelope.grants.redirects.extend(setup.file.protect.iter().map(redirect));
    leg.time.clone().into_iter().for_each(|limit| envelope.restrictions.limit_time(limit));
    let mut view = View::resolve(&envelope, &workspace.host, &workspace.found)?;
    view.places.insert(
        SCRATCH.into(),
        Place {
            access: Access::Private { mode: 0o700 },
            origin: Origin::BuiltIn("a leg's own folder"),
        },
    );
    // Otherwise every import would be in the census.
    view.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    view.environment.extend(
        leg.env.iter().map(|(name, value)| (name.into(), setup.expand(value, side.subject))),
    );

    let mut run = Run::new(side.run.iter().map(|word| setup.expand(word, side.subject)));
    (run.streams, run.folder) = (Streams::Captured(MOST_BYTES), Some(setup.folder.clone()));
    run.destination = side
        .kept
        .map_or(Destination::Dropped { census: true }, |name| Destination::Stage(name.to_owned()));
    if let Legs::Runner { command, inherits } = &setup.gate.legs {
        run.command.clone_from(command);
        run.streams = if *inherits { Streams::Inherited } else { run.streams };
    }
    let asked = json!({
        "leg": text(&leg.name),
        "command": list(&run.command, text),
        "folder": text(&setup.folder),
    });
    let intent = workspace.intend(
        "run",
        json!({ "asked": asked, "envelope": receipts::hash_of(&envelope) }),
        Urgency::Cached,
    )?;
    let job = Job {
        run: &run,
        name: &Stage::name_for_run(),
        envelope: &envelope,
        view: &view,
        switches: &switches,
        receipt: intent.number,
        is_composed: true,
    };
    let ran = side.kept.map(|name| workspace.lock_stage(name)).transpose().and_then(|stage| {
        let (ran, stage) =
            workspace.execute(&job, stage, |finished| collect(setup, leg, &view, finished));
        stage.and(ran)
    });
    let outcome = |Ran { report, .. }: &Ran| {
        let work = json!({ "written": report.census.len(), "network": report.contact_fields() });
        json!({
            "outcome": merged(receipts::end(report.end), work),
            "protections": receipts::protections(report),
        })
    };
    workspace.conclude(&intent, ran.as_ref().map(outcome));
    if ran.as_ref().is_ok_and(|ran| ran.report.end == End::Halted) {
        workspace.arm()?;
    }
    ran
}

/// Adds the private folders to the census, and reads the files that the leg checks.
fn collect(
    setup: &Setup,
    leg: &Leg,
    view: &View,
    Finished { mut report, memory, store, .. }: Finished,
) -> Result<Ran, Error> {
    let mut private = Vec::new();
    for top in view.places.keys() {
        let Some(folder) = if_made(memory.private_folder(top), "a private folder")? else {
            continue;
        };
        let (remains, inside) = (Remains::at(&path_of(&folder))?, |path: &Path| {
            top.join(path.strip_prefix("/").unwrap_or(path))
        });
        let found = remains.list(&|path| view.leads_to_a_place(&inside(path)))?;
        report.census.extend(
            found.into_iter().map(|(path, kind)| Written::new(inside(&path), Some(kind), false)),
        );
        private.push((top, remains));
    }
    report.census.sort_by(|one, other| one.path.cmp(&other.path));
    // A new folder says no more than what is in it.
    report.census.reverse();
    report.census.dedup_by(|folder, inside| {
        folder.kind == Some(Kind::Folder)
            && !folder.existed
            && inside.path.starts_with(&folder.path)
    });
    report.census.reverse();

    let read = |path: &PathBuf| {
        report.census.iter().find(|written| written.path == *path)?;
        match private.iter().find(|(top, _)| *top == view.place_of(path).0) {
            Some((top, remains)) => {
                remains.read(&Path::new("/").join(path.strip_prefix(top).ok()?), MOST_BYTES as u64)
            }
            None => {
                Remains::of_store(&path_of(store.as_ref()?)).ok()?.read(path, MOST_BYTES as u64)
            }
        }
    };
    let files =
        leg.files.iter().map(|(path, _)| setup.places_of(path).iter().find_map(read)).collect();
    Ok(Ran { report, files })
}
