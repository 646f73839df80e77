//! `hardpan rpc`: the protocol that the SDKs speak. [`hardpan::protocol::rpc`] has its messages.
//!
//! One thread reads. It answers only what takes no time, and passes the rest to other threads, so a
//! `cancel` or a `signal` never waits behind the command that it is for.
//!
//! | Module | Job |
//! | --- | --- |
//! | `message` | Taking a line apart into requests |
//! | `reply` | Answering each request exactly once, and the errors |
//! | `backlog` | How much may be unanswered before the server stops reading |
//! | `session` | Which thread a request goes to, and the end of it all |
//! | `workers` | The threads, and the queue in front of them |
//! | `in_flight` | Finding an unanswered request, to cancel or signal it |
//! | `methods` | Which function carries out each method |
//! | `sandboxes` | The open sandboxes, and the methods that start and end them |
//! | `commands`, `streams` | `exec`, and the pipes of a streamed one |
//! | `files`, `review` | The other methods |

mod backlog;
mod commands;
mod files;
mod in_flight;
mod message;
mod methods;
mod reply;
mod review;
mod sandboxes;
mod session;
mod streams;
mod workers;

use std::path::Path;

use hardpan::review::{Change, Review};
use hardpan::{Error, Workspace};

pub use self::session::serve;

/// The most bytes of a file, or of one stream of a command, that one message carries.
const LARGEST_DATA: usize = 128 << 20;
/// The most bytes of a request's line. Base64 adds a third to its data.
const LARGEST_MESSAGE: usize = 192 << 20;

/// What the server leaves to the program that it is part of, which knows how to print.
#[derive(Clone, Copy)]
pub struct Front {
    /// Opens the workspace of a folder.
    pub open: fn(&Path) -> Result<Workspace, Error>,
    /// Writes a change's patch as `git apply` takes it.
    pub patch_text: fn(&Workspace, &Review, &Change) -> String,
}
