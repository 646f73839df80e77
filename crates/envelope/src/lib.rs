//! The envelope: hardpan's policy.
//!
//! [`Envelope::load`] reads each scope, and merges them into [`Grants`] and [`Restrictions`]. Any
//! file may restrict, and only one that the user stands behind may grant.
//!
//! A file takes these steps, one source file each:
//!
//! 1. `syntax` has its keys, as serde reads them.
//! 2. `parsed` sorts each key into restrictions or grants.
//! 3. `validate` turns the entries into rules.
//! 4. `envelope` merges the restrictions, and the grants if the file's scope may grant.

mod agent_arguments;
mod agent_path;
mod agent_path_reader;
mod agent_table;
mod call_restrictions;
mod denial;
pub mod document;
mod envelope;
mod error;
mod flags;
mod floor;
mod granting;
mod grants;
mod inherited;
mod json_settings;
mod key;
mod login;
mod mixed_settings;
mod narrowing;
mod network;
mod origin;
mod parsed;
mod parts;
mod path_entry;
mod profile;
mod project_folder;
pub mod quantities;
mod redirect;
mod replacement;
mod restrictions;
mod rule;
mod secret_names;
mod secrets;
mod server_request;
mod syntax;
mod texts;
mod toml_errors;
pub mod tools;
mod tools_offer;
mod validate;

pub use agent_arguments::{AgentArguments, GivenOption};
pub use agent_path::{AgentPath, Role};
pub use call_restrictions::CallRestrictions;
pub use denial::Denial;
pub use document::decode;
pub use envelope::Envelope;
pub use error::Error;
pub use flags::Flags;
pub use floor::Floor;
pub use granting::{GrantingFile, Widening};
pub use grants::{Grants, StatePath, Variable, matches_variable};
pub use json_settings::laid_over;
pub use key::{Effect, Grant, Key, Restriction};
pub use login::{LoginChange, LoginSettings};
pub use mixed_settings::MixedSettings;
pub use narrowing::{Narrowing, Pattern};
pub use network::{Bounds, HostName, HostRule, Network, RequestPath};
pub use origin::{Line, Origin, Scope};
pub use parts::PartEntry;
pub use profile::{Profile, profile_for};
pub use redirect::{Redirect, RedirectAccess};
pub use replacement::Replacement;
pub use restrictions::Restrictions;
pub use rule::Rule;
pub use secret_names::is_secret_name;
pub use secrets::{Secret, SecretCommand, SecretSource, is_known_secret, known_prefix};
pub use server_request::ServerRequest;
pub use texts::FileTexts;
pub use tools::{Rate, STATE};
pub use tools_offer::ToolsOffer;
