//! hardpan's state folder: receipts, the kill switch, trust, and each workspace's stages and locks.
//!
//! Start from [`State::open`]. What is kept for one workspace is reached through
//! [`State::workspace`]. `docs/formats.md` describes the layout.
//!
//! | What is stored | Type | From |
//! | --- | --- | --- |
//! | The receipts | [`Log`] | [`State::log`] |
//! | How far each export has come | [`Follower`] | [`Log::follow`] |
//! | Approved envelopes | [`Trust`] | [`State::trust`] |
//! | The kill switches | [`Switch`] | [`State::switch`], [`WorkspaceState::switch`] |
//! | When a tool was called | [`CallTimes`] | [`WorkspaceState::call_times`] |
//! | The calls that are under way | [`OpenCall`] | [`State::open_calls`] |
//! | What a part has stored | [`PartState`] | [`WorkspaceState::part_state`] |

mod call_times;
mod error;
mod files;
mod folder;
mod hash;
mod lock;
mod log;
mod open_calls;
mod part_state;
mod switch;
mod trust;

pub use call_times::CallTimes;
pub use error::Error;
pub use files::children;
pub use folder::{State, WorkspaceState};
pub use hash::Hash;
pub use lock::Lock;
pub use log::{Appended, Break, Fault, Follower, LARGEST_RECORD, Link, Log, Unread};
pub use open_calls::{OpenCall, OwnedCall, StateLock};
pub use part_state::PartState;
pub use switch::{Switch, SwitchHandle, Thrown};
pub use trust::Trust;
