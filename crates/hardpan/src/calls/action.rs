//! Carrying a call out, as a transaction on its state path.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hardpan_envelope::{Envelope, Redirect};
use hardpan_stage::{Options, Stage};
use hardpan_state::{Armed, Lock};
use hardpan_view::View;
use serde_json::{Value, json};

use super::verdict::Allowed;
use super::{Called, KIND, only_checked};
use crate::receipts::{self, Urgency, list, merged, text};
use crate::run::Job;
use crate::spelling::some_of;
use crate::stages::remove_locked;
use crate::{
    Captured, Change, ChangeKind, Destination, End, Error, Kind, Origin, Report, Run, Streams,
    Workspace,
};

/// Of its output, and of its errors.
const MOST_OUTPUT: usize = 4 << 20;
const MOST_NAMED: usize = 10;
const DEFAULT_TIME: (Duration, Origin) =
    (Duration::from_secs(600), Origin::BuiltIn("a tool has no `time` of its own"));

/// What a tool's command did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Action {
    /// How it ended.
    pub end: End,
    /// Its standard output, up to 4 MiB.
    pub stdout: Captured,
    /// The same of its standard error.
    pub stderr: Captured,
    /// What it changed besides its state path.
    pub strays: Vec<PathBuf>,
    /// Why the call failed, if it did. Then nothing live has changed.
    pub failure: Option<String>,
}

/// Takes `fields` for the call's first receipt, once it gets that far.
pub(super) fn perform(
    workspace: &Workspace,
    allowed: &Allowed,
    switches: &[Armed],
    fields: &mut Value,
) -> Result<Called, Error> {
    let state = allowed.state.as_ref().map(|(path, _)| path.as_path());
    let _lock = state.map(|path| Lock::wait_on(&workspace.state.lock_for(path))).transpose()?;
    // The wait may have been long, and the last holder may have died in the middle of its adoption.
    workspace.arm()?;
    workspace.recover()?;
    let before = state.map(hardpan_stage::witness).transpose()?;
    let mut intent = merged(fields.clone(), allowed.rule.clone());
    intent["state"] = before
        .as_ref()
        .map(|before| json!({ "path": text(before.path()), "before": receipts::witness(before) }))
        .into();
    let intent = workspace.intend(
        KIND,
        if allowed.command.is_some() { intent } else { merged(intent, only_checked()) },
        Urgency::Synced,
    )?;
    fields.take();
    let Some(command) = allowed.command.clone() else {
        return Ok(Called {
            receipt: intent.number,
            state: before.clone().zip(before),
            action: None,
        });
    };
    let result = transact(workspace, allowed, command, (switches, intent.number))
        .and_then(|done| Ok((done, state.map(hardpan_stage::witness).transpose()?)));
    let outcome = result.as_ref().map(|((action, report), after)| {
        let outcome = json!({
            "failure": action.failure.as_ref().map(text),
            "strays": list(&action.strays, text),
            "network": report.contact_fields(),
        });
        json!({
            "outcome": merged(receipts::end(action.end), outcome),
            "protections": receipts::protections(report),
            "state": after.as_ref().map(|after| json!({
                "path": text(after.path()),
                "after": receipts::witness(after),
            })),
        })
    });
    workspace.conclude(&intent, outcome);
    let ((action, _), after) = result?;
    Ok(Called { receipt: intent.number, state: before.zip(after), action: Some(action) })
}

fn transact(
    workspace: &Workspace,
    allowed: &Allowed,
    command: Vec<OsString>,
    (switches, receipt): (&[Armed], u64),
) -> Result<(Action, Report), Error> {
    let mut envelope = allowed.envelope.fenced(&workspace.host);
    envelope.grants.redirects.extend(
        allowed.state.as_ref().map(|(path, origin)| Redirect::staged(path.clone(), origin)),
    );
    envelope.restrictions.limit_time(allowed.time.clone().unwrap_or(DEFAULT_TIME));
    let mut view = View::resolve(&envelope, &workspace.host, &workspace.found)?;
    // Otherwise any import would count as a write beside the state.
    view.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());

    let name = Stage::name_for_run();
    let run = Run {
        destination: Destination::Adopted,
        streams: Streams::Captured(MOST_OUTPUT),
        folder: Some(workspace.path().to_owned()),
        ..Run::new(command)
    };
    let job = Job {
        run: &run,
        name: &name,
        envelope: &envelope,
        view: &view,
        switches,
        receipt,
        is_composed: true,
    };
    let (report, stage) =
        workspace.execute(&job, Some(workspace.lock_stage(&name)?), |finished| Ok(finished.report));
    let (stage, _lock) = stage?.expect("it was given a stage");
    let state = allowed.state.as_ref().map(|(path, _)| path.as_path());
    let settled = report.and_then(|report| settle(workspace, (stage, &envelope), state, report));
    // A halt keeps every stage, and an adoption that broke off needs its own to recover.
    let is_kept = settled.as_ref().is_ok_and(|(action, _)| action.end == End::Halted);
    if !is_kept && !workspace.journals().is_interrupted() {
        remove_locked(&workspace.kept.stages().join(&name))?;
    }
    settled
}

/// Adopts the state path if the command succeeded and changed nothing else.
fn settle(
    workspace: &Workspace,
    (stage, envelope): (Stage, &Envelope),
    state: Option<&Path>,
    mut report: Report,
) -> Result<(Action, Report), Error> {
    let _journals = (!stage.is_empty()).then(|| workspace.lock_journals()).transpose()?;
    let review = workspace.judge_under(stage, envelope)?;
    let (strays, changes) = (review.changed_outside(state), review.changes(&review.everything()));
    let shown = |path: &Path| workspace.shorten(path).display().to_string();
    let overtaken =
        |path: &Path| format!("changed {}, but so did somebody else meanwhile", shown(path));

    let mut faults = Vec::from_iter(report.failure());
    if !strays.is_empty() {
        let named = some_of(MOST_NAMED, strays.iter().map(|path| shown(path)));
        let why = if state.is_some() { "outside its state path" } else { "and has no state path" };
        faults.push(format!("wrote {named}, {why}"));
    }
    let fault_in = |change: &Change| match (&change.what, &change.mark) {
        (_, Some(mark)) if change.is_withheld() => {
            Some(format!("changed {}: {}", shown(&change.path), mark.reason))
        }
        // A link there would lead the next call to another file.
        (ChangeKind::Added(after) | ChangeKind::Modified { after, .. }, _)
            if after.kind == Kind::Link && state == Some(&change.path) =>
        {
            Some("made its state path a link".to_owned())
        }
        _ => review.obstacle(change).map(|_| overtaken(&change.path)),
    };
    if faults.is_empty() {
        faults.extend(changes.iter().find_map(fault_in));
    }
    if faults.is_empty() && !changes.is_empty() {
        let (selection, options) = (
            review.adoptable(review.everything(), true),
            Options { force: false, keeps_times: true },
        );
        let adoption = workspace.journals().adopt(review, &selection, options, &|_, _| {})?;
        faults.extend(adoption.conflicts.first().map(|(path, _)| overtaken(path)));
    }
    let [stdout, stderr] = [&mut report.stdout, &mut report.stderr].map(std::mem::take);
    let failure = (!faults.is_empty()).then(|| format!("the command {}", faults.join(", and ")));
    Ok((Action { end: report.end, stdout, stderr, strays, failure }, report))
}
