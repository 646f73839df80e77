//! The messages of `hardpan rpc`, which is JSON-RPC 2.0. `docs/rpc.md` describes the protocol.
//!
//! Parameters are given by name, and an unknown one is an error. A `sandbox` is a number from `open`.

pub mod commands;
pub mod files;
pub mod review;
pub mod sandboxes;
mod values;

use serde::Serialize;

pub use self::values::{Bytes, Done, Paths, RequestId, Seconds};
#[cfg(test)]
use crate::schemas::Schema;

/// The version of the protocol. Adding a method, an optional parameter or a field of a result keeps it.
pub const VERSION: u32 = 1;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    // A request is what hardpan reads, so a parameter that has a default is not required.
    let generator =
        schemars::generate::SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let request = generator.into_root_schema_for::<Method>().to_value();
    vec![
        Schema { name: "rpc-request", schema: request },
        Schema::of::<Results>("rpc-results"),
        Schema::of::<Notification>("rpc-notification"),
        Schema::of::<Error>("rpc-error"),
    ]
}

/// Lists each method once, with its parameters and its result.
macro_rules! methods {
    ($($(#[doc = $doc:literal])+ $name:ident: $variant:ident($params:ty) -> $result:ty,)+) => {
        /// The `method` and `params` of a request.
        #[derive(Debug)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[cfg_attr(test, schemars(tag = "method", content = "params", rename_all = "snake_case"))]
        pub enum Method {
            $($(#[doc = $doc])+ $variant($params),)+
        }

        /// The `result` of each method, under the method's name.
        #[cfg(test)]
        #[derive(schemars::JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Results {
            $($name: $result,)+
        }

        impl Method {
            /// Reads the `params` of the method with this `name`. Returns `None` if there is no such method.
            pub fn parse(name: &str, params: &str) -> Option<serde_json::Result<Self>> {
                match name {
                    $(stringify!($name) => Some(serde_json::from_str(params).map(Self::$variant)),)+
                    _ => None,
                }
            }
        }
    };
}

methods! {
    /// Agrees on the version. This has to come first.
    initialize: Initialize(sandboxes::Initialize) -> sandboxes::Initialized,
    /// Names a stage of a workspace, for the other methods. It starts nothing.
    open: Open(sandboxes::Open) -> sandboxes::Opened,
    /// Begins a run on the stage. It ends with this server at the latest.
    start: Start(Box<sandboxes::Start>) -> crate::joining::Started,
    /// Finds the run that has the stage already, whoever began it.
    attach: Attach(sandboxes::Attach) -> crate::joining::Started,
    /// Ends the run that has the stage, and keeps the stage.
    stop: Stop(sandboxes::Stop) -> crate::joining::Stopped,
    /// Ends any run that has the stage, and removes the stage with its checkpoints. This cannot be undone.
    remove: Remove(sandboxes::Remove) -> Done,
    /// Gives up the sandbox's number, and ends its run if `start` began that. The stage stays.
    close: Close(sandboxes::Close) -> Done,
    /// Lets the run reach a host, or takes that back.
    allow: Allow(sandboxes::Allow) -> crate::network::Allowed,
    /// Makes a guarded call to one of the envelope's tools. That happens outside the run.
    call: Call(sandboxes::Call) -> crate::calls::Called,
    /// Lists the receipts of the stage's runs, their commands and its decisions.
    receipts: Receipts(sandboxes::Receipts) -> crate::receipts::output::Receipts,

    /// Runs a command, and answers when it has ended.
    exec: Exec(commands::Exec) -> commands::Ended,
    /// Adds to the input of a streamed command, and answers once the pipe has taken it.
    input: Input(commands::Input) -> Done,
    /// Says that pieces of a streamed command's output have been dealt with, so that more may come.
    ack: Ack(commands::Ack) -> Done,
    /// Sends a signal to a command's process group.
    signal: Signal(commands::Signal) -> Done,
    /// Drops a request that is waiting, kills a command, or cancels a call. Other work goes on to its end.
    cancel: Cancel(commands::Cancel) -> Done,

    /// Reads a regular file.
    read_file: ReadFile(files::ReadFile) -> files::Content,
    /// Writes a regular file, and makes the folders that are missing above it.
    write_file: WriteFile(files::WriteFile) -> Done,
    /// Says what a path leads to.
    stat: Stat(files::Stat) -> files::FileInfo,
    /// Lists a folder.
    list_dir: ListDir(files::ListDir) -> files::Listing,
    /// Makes a folder, and those that are missing above it.
    make_dir: MakeDir(files::MakeDir) -> Done,
    /// Removes a file, a symlink itself, or a folder with all that is in it.
    remove_path: RemovePath(files::RemovePath) -> Done,
    /// Renames a file or a folder.
    rename: Rename(files::Rename) -> Done,
    /// Follows the symlinks in a path, which need not exist.
    realpath: Realpath(files::Realpath) -> crate::path::PathFields,

    /// Lists the workspace's stages that have changes or a run.
    stages: Stages(review::Stages) -> crate::stages::Stages,
    /// Lists what is staged.
    status: Status(review::Status) -> crate::review::Status,
    /// Lists what is staged, each change with its patch.
    diff: Diff(review::Diff) -> crate::review::Diff,
    /// Makes staged changes live.
    adopt: Adopt(review::Adopt) -> crate::review::Adoption,
    /// Drops staged changes.
    discard: Discard(review::Discard) -> crate::review::Discarded,
    /// Takes back a decision.
    undo: Undo(review::Undo) -> crate::review::Undone,
    /// Records the stage as it is now.
    checkpoint: Checkpoint(review::Checkpoint) -> crate::history::Checkpointed,
    /// Lists the stage's checkpoints and decisions.
    log: Log(review::Log) -> crate::history::Log,
    /// Takes the stage back to a checkpoint.
    restore: Restore(review::Restore) -> crate::history::Restored,
    /// Copies the stage to a new one.
    fork: Fork(review::Fork) -> crate::history::Forked,
}

/// The `method` and `params` of what the server says unasked. It all comes before that request's answer.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Notification {
    /// A streamed command has been executed.
    Started {
        /// The id of its `exec`.
        request: RequestId,
    },
    /// A streamed command has printed something. Each of these wants an `ack`.
    Output {
        /// The id of its `exec`.
        request: RequestId,
        /// Where it has printed.
        stream: commands::Stream,
        /// What it has printed.
        data: Bytes,
    },
}

/// The `error` of an answer.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Error {
    /// JSON-RPC's own code for a message that is at fault, and otherwise -32000.
    pub code: i32,
    /// The cause, for a person.
    pub message: String,
    /// The rest, for a program.
    pub data: ErrorData,
}

/// What an error says to a program.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorData {
    /// What sort of error it is. Later versions may add some.
    pub kind: ErrorKind,
    /// What to do next.
    pub hint: String,
    /// The key of the rule that denied it, if one did.
    pub rule: Option<String>,
    /// Where that rule was written, or the line of an envelope that is at fault.
    pub origin: Option<String>,
    /// The kernel's reason, if it has refused a file operation, a program or a command's folder.
    pub errno: Option<i32>,
}

/// What sort of error it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The message is malformed or too large, or names no method.
    Invalid,
    /// The message is well formed, but what it refers to has not begun or is over.
    OutOfOrder,
    /// The request was cancelled before it began.
    Cancelled,
    /// The request, a file or the host stood in the way.
    Refused,
    /// A rule forbids it, or the kill switch does.
    Denied,
    /// Going on would have overwritten newer work.
    Conflict,
    /// The stage is in use, or a limit of the server's has been reached. A later try can succeed.
    Busy,
    /// The workspace's envelope grants something that the user has not approved.
    Untrusted,
    /// No run has the stage.
    NoRun,
    /// The program does not exist in the run.
    NotFound,
    /// The program cannot be executed.
    NotExecutable,
    /// The kernel has refused a file operation.
    File,
    /// A command has run, or may have, and then hardpan failed.
    AfterTheCommand,
    /// A call's adoption broke off, and some of its changes may be live.
    Unfinished,
    /// hardpan has a bug.
    Internal,
}
