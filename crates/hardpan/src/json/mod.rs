//! Converting the library's values to the JSON that the `hardpan` command prints.
//!
//! The types of that JSON are in [`protocol`](crate::protocol). A report, such as a run's or an
//! audit's, implements `Serialize` and gives exactly the command's output. A value that does not know
//! its workspace, such as a change or an adoption, goes through a [`Converter`], since the paths in
//! JSON are relative to the workspace.
//!
//! ```no_run
//! use hardpan::Workspace;
//! use hardpan::run::Run;
//!
//! hardpan::init();
//! let workspace = Workspace::current()?;
//! let report = workspace.run(&Run::new(["make"]))?;
//! println!("{}", serde_json::to_string(&report)?);
//! println!("{}", serde_json::to_string(&workspace.json().changes(&report.staged))?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

/// Implements `Serialize` for a report, through the protocol type that a reference to it converts to.
macro_rules! serialize_as {
    ($report:ty => $published:ty) => {
        impl serde::Serialize for $report {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let published = <$published>::from(self);
                serde::Serialize::serialize(&hardpan_protocol::to_value(&published), serializer)
            }
        }
    };
}

mod audit;
mod calls;
mod change;
mod converter;
mod error;
mod gate;
mod halt;
mod history;
mod hosts;
mod joining;
mod outcome;
mod parts;
mod rebase;
mod review;
mod run;
mod sarif;
mod stages;
mod trust;
mod why;

pub use self::change::{census_action, file_kind};
pub use self::converter::Converter;
pub use self::error::run_failure;
pub use self::outcome::end;
pub use self::trust::trust;
