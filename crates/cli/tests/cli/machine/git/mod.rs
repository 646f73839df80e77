//! Repositories are read as git reads them.

mod access_lists;
mod envelope_keys;
mod formats;
mod hidden;
mod hooks;
mod layouts;
mod settings;

use crate::fixture::{Fixture, ordinary};

/// A repository of an ordinary user's, for each staging method.
fn each_method() -> impl Iterator<Item = Fixture> {
    ["overlay", "copy"].into_iter().map(|staging| {
        eprintln!("staging {staging}");
        let mut fixture = ordinary().with_repository();
        fixture.staging = staging;
        fixture
    })
}
