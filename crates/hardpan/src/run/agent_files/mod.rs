//! The files of an agent's state that a run has private copies of, and whose changes matter.
//!
//! A login is kept in step with the live one while the run goes on. When the run ends, a change to
//! settings is staged, and the folders of new conversations are copied out.

mod arguments;
mod history;
mod logins;
mod private_copy;
mod settings;

pub(super) use self::logins::Logins;
pub(crate) use self::private_copy::has_changed_copy;
pub(super) use self::settings::WrittenSettings;
