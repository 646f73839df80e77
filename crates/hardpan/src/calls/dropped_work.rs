//! Naming what a tool's command did that no call can keep.

use std::path::Path;

use hardpan_host::path_of;
use hardpan_stage::list_home_files;
use hardpan_view::{Access, View};

use super::report::MOST_NAMED;
use crate::Error;
use crate::run::{Finished, has_changed_copy, is_copy_of_system_settings};
use crate::text::some_of;

/// A sentence for each kind of work that ends with its sandbox.
pub(super) fn dropped_work(
    finished: &Finished,
    view: &View,
    home: &Path,
) -> Result<Vec<String>, Error> {
    let mut dropped = Vec::new();

    if let Some(private_home) = &finished.home {
        let is_placed = |path: &Path| {
            is_copy_of_system_settings(path) || is_as_placed(&home.join(path), finished, view)
        };
        let files = list_home_files(&path_of(private_home), &is_placed)?;
        if !files.is_empty() {
            let names = files.iter().map(|file| format!("~/{}", file.display()));
            let named = some_of(MOST_NAMED, names);
            dropped.push(format!("the command wrote {named}, and its home is thrown away"));
        }
    }

    let background = &finished.report.background;
    if !background.is_empty() {
        let named = some_of(MOST_NAMED, background.iter().cloned());
        dropped.push(format!("the command left {named} running, and that was killed"));
    }
    Ok(dropped)
}

/// Whether what is at `path` is the floor's doing, and not the command's.
fn is_as_placed(path: &Path, finished: &Finished, view: &View) -> bool {
    match view.places.get(path).map(|place| &place.access) {
        // This is a copy, such as of `~/.gitconfig`, and can be written.
        Some(Access::Settings(content)) => !has_changed_copy(path, content, view, &finished.tmpfs),
        Some(_) => true,
        None => false,
    }
}
