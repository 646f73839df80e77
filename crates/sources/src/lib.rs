//! Permission sources: paths whose content decides what something may do later, or is run unasked,
//! such as `hardpan.toml`, `.git/hooks` and `~/.bashrc`. A change to one is held until it is adopted by
//! name, so that one run cannot widen the next.
//!
//! # Why a change is held
//!
//! 1. [`Sources::derive`], in `derive/mod.rs`, collects the sources. Some are listed in the catalogue,
//!    `data/sources.txt`. The others are derived from this host, by reading its files and never by
//!    running them.
//! 2. [`Sources::judge_change`], in `judge/mod.rs`, says which source a change touches. That [`Source`]
//!    has the sentence that `hardpan status` shows.
//! 3. [`StoredRules`] keeps a run's sources with its stage, so that what was held stays held.
//!
//! A command that only looks uses [`Sources::recall`], in `cache/mod.rs`, in place of step 1. So each look at
//! the host in `derive/` has to be noted, as `hardpan_host::lookups` explains. A test checks that by strace.
//!
//! Under a `write` grant nothing can be held. There a [`Survey`] detects changes after the run.
//!
//! # Adding a source
//!
//! | The source is | Add it to |
//! | --- | --- |
//! | A fixed path, or a name at any depth | `data/sources.txt`, whose head explains the format. No code changes |
//! | A script that a new agent's settings name | The lists in `derive/agent_settings.rs` |
//! | The code that a tool's program finds, such as by `python3 -m` | `data/launchers.toml`. No code changes |
//! | A path in an environment variable | `derive/variables.rs` |
//! | A path in git's config | `derive/git.rs` |

mod cache;
mod change;
mod derive;
mod digest;
mod entry;
mod files;
mod judge;
mod matching;
pub mod named;
mod shell;
mod source;
mod sources;
mod stored;
mod survey;
mod tool_code;
mod workspace;

pub use self::change::{FileKind, PathChange};
pub use self::judge::Judgement;
pub use self::source::{Handling, Source};
pub use self::sources::Sources;
pub use self::stored::StoredRules;
pub use self::survey::Survey;
pub use self::workspace::Workspace;
