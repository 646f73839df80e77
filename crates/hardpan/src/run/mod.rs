//! Running a command in the sandbox.
//!
//! Describe the command with a [`Run`], and give it to [`Workspace::run`](crate::Workspace::run).
//! That returns a [`Report`] once every process of the run is gone. By default the command's writes
//! wait in a stage, for you to [review](crate::review) and [decide](crate::decide) on.
//!
//! ```no_run
//! use hardpan::Workspace;
//! use hardpan::run::{Destination, End, Run, Streams};
//!
//! hardpan::init();
//! let mut run = Run::new(["sort"]);
//! run.streams = Streams::Piped { input: b"b\na\n".to_vec(), most_output: 1 << 20 };
//! run.destination = Destination::Dropped { census: false };
//! let report = Workspace::current()?.run(&run)?;
//! assert_eq!(report.end, End::Exited(0));
//! assert_eq!(report.stdout.bytes, b"a\nb\n");
//! # Ok::<(), hardpan::Error>(())
//! ```
//!
//! # Joining a run
//!
//! While a run has a stage, [`Workspace::exec`](crate::Workspace::exec) starts further commands in it,
//! from any thread or process of the user's. [`Workspace::start`](crate::Workspace::start) begins a run
//! that is only there to be joined, and [`Workspace::stop`](crate::Workspace::stop) ends either kind.
//! [`Workspace::files`](crate::Workspace::files) reads and writes files in it.
//!
//! ```no_run
//! use hardpan::run::{Exec, Run, Streams};
//! use hardpan::{DEFAULT_STAGE, Workspace};
//!
//! hardpan::init();
//! let workspace = Workspace::current()?;
//! let running = workspace.start(&Run::without_command())?;
//! workspace.exec(&Exec::new(["sh", "-c", "echo kept > /tmp/note"]))?;
//!
//! let mut exec = Exec::new(["cat", "/tmp/note"]);
//! exec.streams = Streams::Captured(1 << 20);
//! assert_eq!(workspace.exec(&exec)?.stdout.bytes, b"kept\n");
//!
//! workspace.stop(DEFAULT_STAGE)?;
//! println!("{} changes wait", running.wait()?.staged.len());
//! # Ok::<(), hardpan::Error>(())
//! ```

// Read `pipeline` first, and then `execute`. The other modules are steps of those two.
mod agent_files;
mod closing;
pub(crate) mod control;
mod descriptors;
mod envelope_notes;
mod exec;
mod execute;
mod explain;
mod files;
mod flow;
mod git_hook;
mod job;
mod limits;
mod monitor;
mod network;
mod not_started;
mod pipeline;
mod pipes;
mod plan;
mod prefork;
mod receipts;
mod report;
mod request;
mod secrets;
mod staging;
mod start;
mod stop;
mod stores;
mod tightening;
mod tools;
mod writes;

pub use hardpan_egress::{Contact, Direction};
pub use hardpan_floor::{
    Captured, End, FileInfo, Resource, Signaller, Starter, raise_open_file_limit,
};
pub use hardpan_stage::{StagingMethod, Written};

pub(crate) use self::agent_files::has_changed_copy;
pub(crate) use self::descriptors::if_made;
pub use self::envelope_notes::{EnvelopeNotes, PendingRule};
pub use self::exec::{Exec, ExecReport};
pub use self::explain::Hint;
pub use self::files::Files;
pub(crate) use self::job::{Executed, Finished, First, Job, LegWatch};
pub use self::limits::{KeptBy, RunLimit};
pub use self::pipes::{Pipes, WithheldDescriptor};
pub(crate) use self::plan::is_copy_of_system_settings;
pub use self::prefork::Prefork;
pub(crate) use self::prefork::prefork_for;
pub use self::report::{Report, Started};
pub use self::request::{Destination, Run, Streams, Tools};
pub use self::start::{Running, detach};
pub use self::stop::Stopped;
pub(crate) use self::tightening::pending_rules;
pub use crate::inside::{is_inside_a_run, require_outside_a_run};
