//! The work folders that the kernel needs for a store's overlays. They are kept from one run to the next,
//! since making and removing folders is much of what a short run costs.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::files::remove_all;

/// The folder of a store that has one work folder for each of its overlays.
const WORK: &str = "work";

/// Makes the work folders in `store` fit for the next mount. The overlays may still be mounted.
///
/// A volatile overlay leaves a mark there, for which the kernel would refuse that mount. It reads the mark
/// at no other time, and clears away all else by itself.
pub fn release_work_folders(store: &Path) -> io::Result<()> {
    let folders = match fs::read_dir(store.join(WORK)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        listed => listed?,
    };
    for folder in folders {
        // The kernel makes this with mode 0, which would also stop a user's `rm -r` of the state folder.
        let own = folder?.path().join("work");
        match fs::set_permissions(&own, Permissions::from_mode(0o700)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            unlocked => unlocked?,
        }
        remove_all(&own.join("incompat"))?;
    }
    Ok(())
}
