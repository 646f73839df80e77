//! Removing folders from the state folder while other hardpans may be using them.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use hardpan_stage::{Stage, remove_all};
use hardpan_state::Lock;

use crate::error::Error;

/// What hardpan 0.1.0 put in the backup of an unfenced leg, which it kept among the homes. No file that
/// is kept from a home has a name that starts with a dot.
const OLD_BACKUP_MARK: &str = ".busy";
/// The file in a kept folder whose displaced versions were replaced after a kill.
const RECOVERED_MARK: &str = ".recovered";
const RECOVERED_KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Removes a folder whose lock the caller holds.
///
/// It is first renamed to a name with a leading dot, so that the next holder of that lock never finds
/// half of it.
pub(crate) fn remove_locked(folder: &Path) -> Result<(), Error> {
    let cannot_remove = |error| {
        Error::refused(format!("cannot remove {}: {error}", folder.display()), "remove it by hand")
    };
    let renamed = folder.with_file_name(format!(".{}", Stage::name_for_run()));
    match fs::rename(folder, &renamed) {
        // Its last holder was removing it where it stood, and had got as far as its lock.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        moved => moved.map_err(cannot_remove)?,
    }
    match remove_all(&renamed) {
        // A `clean` has taken it for what a kill has left, and is removing the rest.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(cannot_remove),
    }
}

/// Removes a folder, unless another hardpan holds its lock. Returns whether it did.
pub(crate) fn remove_if_free(folder: &Path) -> Result<bool, Error> {
    let Some(_lock) = Lock::try_on(folder)? else { return Ok(false) };
    remove_locked(folder)?;
    Ok(true)
}

/// Removes what a kill has left in `parent` of the folders that [`remove_locked`] was removing.
pub(super) fn remove_half_removed(parent: &Path) -> Result<(), Error> {
    let cannot_list = |error| {
        let message = format!("cannot list {}: {error}", parent.display());
        Error::refused(message, "check its owner and mode")
    };
    let entries = match fs::read_dir(parent) {
        Ok(entries) => entries,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(cannot_list(error)),
    };

    for entry in entries {
        let entry = entry.map_err(cannot_list)?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            // Another hardpan may be removing it too, and then one of the two fails.
            let _ = remove_all(&entry.path());
        }
    }
    Ok(())
}

/// Keeps a folder for a while once it is among the kept homes. Nobody has seen what a recovery displaced,
/// and it may be more than a leg's own writes.
pub(crate) fn mark_as_recovered(folder: &Path) -> io::Result<()> {
    fs::write(folder.join(RECOVERED_MARK), "")
}

/// Removes a kept home, unless it may have the only copy of a live file. Returns whether it did.
///
/// A failure is not an error: another hardpan may be removing it too, and the next clean tries again.
pub(super) fn remove_home(home: &Path) -> bool {
    // Such a backup has nothing displaced until it has been restored.
    if home.join(OLD_BACKUP_MARK).exists() && !home.join("displaced").exists() {
        return false;
    }
    let recovered = home.join(RECOVERED_MARK).metadata().and_then(|mark| mark.modified());
    if recovered.is_ok_and(|time| time + RECOVERED_KEPT_FOR > SystemTime::now()) {
        return false;
    }
    remove_all(home).is_ok()
}
