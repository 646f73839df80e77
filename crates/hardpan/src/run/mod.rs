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

// Read `pipeline` first, and then `execute`. The other modules are steps of those two.
mod agent_files;
mod descriptors;
mod execute;
mod explain;
mod job;
mod limits;
mod monitor;
mod network;
mod not_started;
mod pipeline;
mod plan;
mod receipts;
mod report;
mod request;
mod staging;
mod stores;
mod writes;

pub use hardpan_egress::{Contact, Direction};
pub use hardpan_floor::{Captured, End, Prefork, Resource};
pub use hardpan_stage::{StagingMethod, Written};

pub(crate) use self::descriptors::if_made;
pub use self::explain::Hint;
pub(crate) use self::job::{Executed, Finished, Job, prefork_for};
pub use self::limits::{KeptBy, RunLimit};
pub use self::report::Report;
pub use self::request::{Destination, Run, Streams};
