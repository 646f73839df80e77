//! The methods that review a stage and decide on it.

use hardpan::decide::Adopt;
use hardpan::protocol::review::{Adoption, Diff, Discarded, PatchedChange, Status, Undone};
use hardpan::protocol::rpc::review as rpc;
use hardpan::protocol::{history, stages};
use hardpan::review::Side;

use super::Front;
use super::reply::Failure;
use super::sandboxes::{Sandbox, new_stage_name};

pub(super) fn stages(sandbox: &Sandbox) -> Result<stages::Stages, Failure> {
    let stages = sandbox.workspace.stages()?;
    Ok(stages::Stages { stages: stages.iter().map(Into::into).collect() })
}

pub(super) fn status(sandbox: &Sandbox, params: &rpc::Status) -> Result<Status, Failure> {
    let side = Side { stage: &sandbox.stage, checkpoint: params.at.as_deref() };
    let review = sandbox.workspace.review_paths(None, side, &params.paths.0)?;
    let changes = review.changes(&params.paths.0)?;
    Ok(sandbox.workspace.json().status(&review, &changes))
}

pub(super) fn diff(sandbox: &Sandbox, params: &rpc::Diff, front: Front) -> Result<Diff, Failure> {
    let Sandbox { workspace, stage, .. } = sandbox;
    let old = Side::old(stage, params.against.as_deref(), params.since.as_deref());
    let new = Side { stage, checkpoint: params.at.as_deref() };
    let review = workspace.review_paths(old, new, &params.paths.0)?;

    let converter = workspace.json();
    let changes = review.changes(&params.paths.0)?;
    let patched = changes.iter().map(|change| PatchedChange {
        change: converter.reviewed_change(&review, change),
        patch: (front.patch_text)(workspace, &review, change),
    });
    Ok(Diff { stage: stage.clone(), changes: patched.collect() })
}

pub(super) fn adopt(sandbox: &Sandbox, params: rpc::Adopt) -> Result<Adoption, Failure> {
    let Sandbox { workspace, stage, .. } = sandbox;
    if params.branch.is_some() && (params.force || params.ignored) {
        return Err(Failure::bad_params("`branch` goes with neither `force` nor `ignored`"));
    }
    if params.message.is_some() && params.branch.is_none() {
        return Err(Failure::bad_params("`message` needs `branch`"));
    }

    let mut request = Adopt::default();
    request.paths = params.paths.0;
    request.ignored = params.ignored;
    request.force = params.force;
    request.branch = params.branch;
    request.message = params.message;
    request.dry_run = params.dry_run;

    let deciding = match &params.at {
        Some(checkpoint) => workspace.decide_at(stage, checkpoint)?,
        None => workspace.decide_to_adopt(stage, &request)?,
    };
    Ok(workspace.json().adoption(&deciding.adopt(&request)?))
}

pub(super) fn discard(sandbox: &Sandbox, params: &rpc::Discard) -> Result<Discarded, Failure> {
    let paths = &params.paths.0;
    let discarded = sandbox.workspace.decide_to_discard(&sandbox.stage, paths)?.discard(paths)?;
    Ok(Discarded { discarded: sandbox.workspace.json().changes(&discarded) })
}

pub(super) fn undo(sandbox: &Sandbox, params: &rpc::Undo) -> Result<Undone, Failure> {
    Ok(Undone::from(&sandbox.workspace.undo_decision(params.number)?))
}

pub(super) fn checkpoint(
    sandbox: &Sandbox,
    params: &rpc::Checkpoint,
) -> Result<history::Checkpointed, Failure> {
    let taken = sandbox.workspace.checkpoint(&sandbox.stage, params.label.as_deref())?;
    Ok((&taken).into())
}

pub(super) fn log(sandbox: &Sandbox) -> Result<history::Log, Failure> {
    Ok((&sandbox.workspace.log(&sandbox.stage)?).into())
}

pub(super) fn restore(
    sandbox: &Sandbox,
    params: &rpc::Restore,
) -> Result<history::Restored, Failure> {
    let restored =
        sandbox.workspace.restore(&sandbox.stage, &params.checkpoint, &params.paths.0)?;
    Ok((&restored).into())
}

pub(super) fn fork(sandbox: &Sandbox, params: rpc::Fork) -> Result<history::Forked, Failure> {
    let name = params.name.unwrap_or_else(new_stage_name);
    let forked = sandbox.workspace.fork(&sandbox.stage, &name, params.at.as_deref())?;
    Ok((&forked).into())
}
