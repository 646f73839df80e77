//! `hardpan run`.

mod bad_input;
mod boundary;
mod closed_folders;
mod flags;
mod home;
mod lifetime;
mod ordinary_work;
mod terminal;
