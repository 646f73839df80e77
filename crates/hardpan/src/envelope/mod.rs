//! The envelope: the policy that says which files, hosts, variables and tools a run has.
//!
//! An envelope is merged from several [scopes](Scope): the defaults, the system's and the user's
//! files, the workspace's `hardpan.toml`, profiles, and last the [`Flags`] that a caller passes. Each
//! rule keeps its [`Origin`], so that a [`Denial`] can say where it was written.
//!
//! A harness that makes up its policy as it goes needs no file. [`Flags::envelope_text`] grants in
//! place of the workspace's file, as `--envelope` does, and needs no [trust](crate::trust):
//!
//! ```no_run
//! use hardpan::Workspace;
//! use hardpan::run::Run;
//!
//! hardpan::init();
//! let mut run = Run::new(["cargo", "fetch"]);
//! run.flags.envelope_text = Some("[network]\nallow = ['*.crates.io']\n".to_owned());
//! Workspace::current()?.run(&run)?;
//! # Ok::<(), hardpan::Error>(())
//! ```
//!
//! [`Workspace::init`](crate::Workspace::init) writes a starting `hardpan.toml`.

mod starter;

pub use hardpan_envelope::{Denial, Flags, Floor, HostName, Key, Line, Origin, Scope};
