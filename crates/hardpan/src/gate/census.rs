//! Collects what a leg's run wrote, before its stage and private folders are dropped.

use std::path::{Path, PathBuf};

use hardpan_host::path_of;
use hardpan_stage::{Kind, UntrustedFolder, Written};
use hardpan_view::View;

use super::leg::{Leg, MOST_BYTES};
use super::setup::Setup;
use crate::Error;
use crate::run::{Finished, Report, if_made};

/// One finished run of a leg's command.
pub(super) struct LegRun {
    /// The run's report. Its census also has what was written in private folders.
    pub(super) report: Report,
    /// The content of each of the leg's `files`, if the run wrote it.
    pub(super) files: Vec<Option<Vec<u8>>>,
}

/// One of a run's private folders, such as `/tmp` or `{scratch}`.
struct PrivateFolder<'a> {
    /// Where it was in the run's view.
    mount_point: &'a Path,
    /// What the run left in it. Paths here start from `/`.
    content: UntrustedFolder,
}

/// Adds the private folders to a run's census, and reads the files that its leg checks.
pub(super) fn collect(
    setup: &Setup,
    leg: &Leg,
    view: &View,
    finished: Finished,
) -> Result<LegRun, Error> {
    let Finished { mut report, tmpfs, store, .. } = finished;

    let mut private_folders = Vec::new();
    for mount_point in view.places.keys() {
        let Some(handle) = if_made(tmpfs.private_folder(mount_point), "a private folder")? else {
            continue;
        };
        let folder =
            PrivateFolder { mount_point, content: UntrustedFolder::at(&path_of(&handle))? };
        report.census.extend(folder.census(view)?);
        private_folders.push(folder);
    }
    sort_and_drop_implied_folders(&mut report.census);

    let store = store.as_ref().map(path_of);
    let read_if_written = |path: &PathBuf| {
        if !report.census.iter().any(|written| written.path == *path) {
            return None;
        }
        let (place, _) = view.place_of(path);
        match private_folders.iter().find(|folder| folder.mount_point == place) {
            Some(folder) => folder.read(path),
            None => read_staged(store.as_deref()?, path),
        }
    };

    let mut files = Vec::new();
    for file in &leg.files {
        files.push(setup.places_of(&file.path).iter().find_map(read_if_written));
    }
    Ok(LegRun { report, files })
}

impl PrivateFolder<'_> {
    /// What the run made here. That leaves out what hardpan made on the way to other mounts.
    fn census(&self, view: &View) -> Result<Vec<Written>, Error> {
        let is_hardpans = |path: &Path| view.leads_to_a_place(&self.path_in_view(path));

        let mut census = Vec::new();
        for (path, kind) in self.content.list(&is_hardpans)? {
            let existed = false;
            census.push(Written::new(self.path_in_view(&path), Some(kind), existed));
        }
        Ok(census)
    }

    fn path_in_view(&self, path_in_content: &Path) -> PathBuf {
        self.mount_point.join(path_in_content.strip_prefix("/").unwrap_or(path_in_content))
    }

    /// The content of a regular file in this folder, by its path in the view.
    fn read(&self, path_in_view: &Path) -> Option<Vec<u8>> {
        // A path outside this folder is no file in it.
        let relative = path_in_view.strip_prefix(self.mount_point).ok()?;
        self.content.read(&Path::new("/").join(relative), MOST_BYTES as u64)
    }
}

/// The content of a regular file that the run wrote to its stage.
fn read_staged(store: &Path, path: &Path) -> Option<Vec<u8>> {
    // A file that cannot be read counts as not written, which fails its check.
    let staged = UntrustedFolder::of_store(store).ok()?;
    staged.read(path, MOST_BYTES as u64)
}

/// Sorts a census by path, and takes out each new folder that has an entry below it. Such a folder
/// says no more than what is in it.
fn sort_and_drop_implied_folders(census: &mut Vec<Written>) {
    census.sort_by(|one, other| one.path.cmp(&other.path));

    // `dedup_by` removes the later of two neighbours, and backwards that is the folder.
    census.reverse();
    census.dedup_by(|folder, inside| {
        let is_new_folder = folder.kind == Some(Kind::Folder) && !folder.existed;
        is_new_folder && inside.path.starts_with(&folder.path)
    });
    census.reverse();
}
