//! Carrying out a request that takes time, on a thread of its own.

use std::sync::Arc;

use hardpan::protocol::rpc::{Done, Method, RequestId};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::in_flight::Work;
use super::reply::Failure;
use super::sandboxes::Sandboxes;
use super::{Front, commands, files, review};
use crate::wire::LineWriter;

/// What all of a session's threads share.
pub(super) struct Shared {
    pub(super) front: Front,
    pub(super) output: Arc<LineWriter>,
    pub(super) sandboxes: Sandboxes,
}

/// Returns the result of the request `id`, as JSON.
pub(super) fn carry_out(
    shared: &Shared,
    method: Method,
    id: Option<&RequestId>,
    work: &Work,
) -> Result<Box<RawValue>, Failure> {
    let Shared { front, output, sandboxes } = shared;
    let find = |number| sandboxes.find(number);
    work.check()?;

    match method {
        Method::Open(params) => json(sandboxes.open(params, *front)),
        Method::Start(params) => json(find(params.sandbox)?.start(*params)),
        Method::Attach(params) => json(find(params.sandbox)?.attach()),
        Method::Stop(params) => json(find(params.sandbox)?.stop()),
        Method::Remove(params) => json(find(params.sandbox)?.remove()),
        Method::Close(params) => {
            sandboxes.take(params.sandbox)?.close()?;
            json(Ok(Done {}))
        }
        Method::Allow(params) => json(find(params.sandbox)?.allow(&params)),
        Method::Call(params) => json(find(params.sandbox)?.call(params, work)),
        Method::Receipts(params) => json(find(params.sandbox)?.receipts(&params)),

        Method::Exec(params) => {
            // Without an id it could not be cancelled, not even at the session's end.
            let id = id.ok_or_else(|| Failure::bad_params("a command needs an id"))?;
            let sandbox = find(params.sandbox)?;
            if params.stream {
                json(commands::exec_streamed(&sandbox, params, work, id, output))
            } else {
                json(commands::exec(&sandbox, params, work))
            }
        }

        Method::ReadFile(params) => json(files::read(&*find(params.sandbox)?, &params)),
        Method::WriteFile(params) => json(files::write(&*find(params.sandbox)?, params)),
        Method::Stat(params) => json(files::stat(&*find(params.sandbox)?, &params)),
        Method::ListDir(params) => json(files::list(&*find(params.sandbox)?, &params)),
        Method::MakeDir(params) => json(files::make_dir(&*find(params.sandbox)?, &params)),
        Method::RemovePath(params) => json(files::remove(&*find(params.sandbox)?, &params)),
        Method::Rename(params) => json(files::rename(&*find(params.sandbox)?, &params)),
        Method::Realpath(params) => json(files::realpath(&*find(params.sandbox)?, &params)),

        Method::Stages(params) => json(review::stages(&*find(params.sandbox)?)),
        Method::Status(params) => json(review::status(&*find(params.sandbox)?, &params)),
        Method::Diff(params) => json(review::diff(&*find(params.sandbox)?, &params, *front)),
        Method::Adopt(params) => json(review::adopt(&*find(params.sandbox)?, params)),
        Method::Discard(params) => json(review::discard(&*find(params.sandbox)?, &params)),
        Method::Undo(params) => json(review::undo(&*find(params.sandbox)?, &params)),
        Method::Checkpoint(params) => json(review::checkpoint(&*find(params.sandbox)?, &params)),
        Method::Log(params) => json(review::log(&*find(params.sandbox)?)),
        Method::Restore(params) => json(review::restore(&*find(params.sandbox)?, &params)),
        Method::Fork(params) => json(review::fork(&*find(params.sandbox)?, params)),

        Method::Initialize(_)
        | Method::Input(_)
        | Method::Ack(_)
        | Method::Signal(_)
        | Method::Cancel(_) => unreachable!("the thread that reads has answered it"),
    }
}

fn json(result: Result<impl Serialize, Failure>) -> Result<Box<RawValue>, Failure> {
    Ok(to_raw_value(&result?).expect("the keys of published JSON are strings"))
}
