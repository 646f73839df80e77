//! The files of an agent's state that a run has private copies of, and whose changes matter.
//!
//! A login is kept in step with the live one while the run goes on. A change to settings is staged
//! when the run ends.

mod logins;
mod private_copy;
mod settings;

pub(super) use self::logins::Logins;
pub(super) use self::settings::changed_settings;
