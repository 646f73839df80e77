//! `hardpan run`.

mod bad_input;
pub mod boundary;
mod closed_folders;
mod flags;
mod home;
mod lifetime;
mod many_rules;
mod ordinary_work;
pub mod terminal;
