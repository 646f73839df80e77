//! The view: the files and environment that a run sees, which is an envelope resolved on this host.
//!
//! A [`View`] is a map from paths to [`Place`]s, and each place becomes one mount. Start at
//! [`View::resolve`] in `resolve.rs`, which lists the steps that build the map.
//!
//! | To find | Read |
//! | --- | --- |
//! | What a run sees with no configuration | `data/view.txt` and `data/environment.txt` |
//! | How a grant is checked and placed | `show/grants.rs` |
//! | Whether what a shown thing leads to is shown | `references/follow.rs` |
//! | Where a hidden file is hidden | `restrict/hide.rs` |
//! | What `deny_write` and `hold` make read-only | `restrict/write_protect.rs` |
//! | Why no grant reaches hardpan's own files | `restrict/own_files.rs` |
//! | How logins are taken out of settings files | `credentials/` |
//! | What is true of every view | `invariants.rs` |
//! | What `hardpan why` says of a path | `verdict.rs` |
//!
//! Only `prepare.rs` writes to disk. A view has logins and variables' values in it, so it is never
//! stored.

mod agent_paths;
mod builder;
mod certificates;
mod credentials;
mod defaults;
mod detect;
mod environment;
mod git_hook;
mod invariants;
mod place;
mod prepare;
mod reference;
mod references;
mod resolve;
mod restrict;
mod secrets;
mod show;
mod verdict;
mod view;

pub use self::agent_paths::{agent_paths, repository_top};
pub use self::credentials::detect::holds_credentials;
pub use self::git_hook::INDEX_VARIABLE;
pub use self::place::{Access, Place};
pub use self::prepare::make_agent_state;
pub use self::reference::{Reference, ReferenceKind, Withheld};
pub use self::references::missing_for_program;
pub use self::verdict::{Reach, Verdict};
pub use self::view::{AgentFile, ClosedFolder, MAX_AGENT_FILE_SIZE, View, place_among};
