//! The envelope: hardpan's policy.
//!
//! [`Envelope::load`] reads each scope and merges them into [`Grants`] and [`Restrictions`]. Any file
//! may restrict, and only a trusted one may grant. That boundary is in `envelope.rs`.

mod addresses;
mod denial;
pub mod document;
mod error;
mod granting;
mod grants;
mod key;
mod login;
mod narrowing;
mod network;
mod origin;
mod parts;
mod profile;
mod project_folder;
pub mod quantities;
mod redirect;
mod restrictions;
mod rule;
mod scopes;
mod secret_names;
pub mod tools;

pub use denial::Denial;
pub use document::decode;
pub use error::Error;
pub use granting::Granting;
pub use grants::{Grants, StatePath, Variable, matches_variable};
pub use hardpan_host::Host;
pub use key::{Effect, Grant, Key, Restriction};
pub use login::{LoginSettings, Vetted};
pub use narrowing::{Narrowing, Pattern};
pub use network::{HostName, HostRule, Network};
pub use origin::{Line, Origin, Scope};
pub use parts::PartEntry;
pub use profile::{AgentPath, Profile, Role, profile_for};
pub use redirect::{Redirect, RedirectAccess};
pub use restrictions::Restrictions;
pub use rule::Rule;
pub use scopes::{Envelope, Flags, Floor};
pub use secret_names::is_secret_name;
pub use tools::{Rate, STATE};
