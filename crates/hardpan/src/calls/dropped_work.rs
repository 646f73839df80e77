//! Naming what a tool's command did that no call can keep.

use std::path::Path;

use hardpan_host::path_of;
use hardpan_stage::list_home_files;
use hardpan_view::View;

use crate::Error;
use crate::run::Finished;
use crate::text::some_of;

/// The most files, and the most processes, that are named.
const MOST_NAMED: usize = 10;

/// A sentence for each kind of work that ends with its sandbox.
pub(super) fn dropped_work(
    finished: &Finished,
    view: &View,
    home: &Path,
) -> Result<Vec<String>, Error> {
    let mut dropped = Vec::new();

    if let Some(private_home) = &finished.home {
        let is_placed = |path: &Path| view.places.contains_key(&home.join(path));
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
