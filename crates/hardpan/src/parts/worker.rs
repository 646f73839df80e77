//! The confined process that a part's engine runs in.

use std::os::unix::net::UnixStream;

use hardpan_floor::{WORKER_STACK, Worker};
use hardpan_parts::{Scope, engine};

use crate::Error;

/// The bytes of memory that the process needs besides the engine's own heap.
const MEMORY_OVERHEAD: u64 = 64 << 20;

/// Starts this program afresh as a part's worker, and returns that with the socket to it.
pub(super) fn start(scope: &Scope) -> Result<(Worker, UnixStream), Error> {
    Ok(Worker::start(scope.memory + MEMORY_OVERHEAD)?)
}

/// Runs the engine, and never returns, if this process was started as a worker.
pub(crate) fn serve_if_worker() {
    if let Some((socket, floor)) = Worker::enter() {
        let floor = floor.map_err(|error| error.to_string());
        engine::serve(socket, &floor, WORKER_STACK);
    }
}
