//! Auditing an envelope: what a run could write, and how that could widen a later run.
//!
//! [`Workspace::audit`](crate::Workspace::audit) examines the view that a run would get, and runs
//! nothing. Each [`Finding`] is one risk, with the [`Protection`] that hardpan has against it.
//!
//! ```no_run
//! use hardpan::Workspace;
//! use hardpan::audit::Protection;
//! use hardpan::envelope::Flags;
//!
//! let audit = Workspace::current()?.audit(&Flags::default())?;
//! for finding in audit.findings.iter().filter(|finding| finding.protection == Protection::Open) {
//!     println!("{:?}: {:?}", finding.path, finding.message);
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```

pub(crate) mod checks;
mod files;
mod finding;
mod hard_links;
mod policy;
mod report;
mod restrictions;
mod state_paths;

pub use self::finding::{Finding, Protection};
pub use self::report::{Audit, EXCLUSIONS, Writable};
pub use self::restrictions::Restricted;
