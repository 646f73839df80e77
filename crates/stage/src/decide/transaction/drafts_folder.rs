//! Builds drafts in the git directory, where no `git add -A` finds them.
//!
//! A draft beside its path is an untracked file for as long as the disk takes to sync it. That matters in
//! mid-run, when an agent or the user may commit at any moment.

use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, StatxFlags, fgetxattr, statx};

use super::{StoredPath, Transaction};
use crate::files::Tree;

impl Transaction {
    /// Moves the temporary names of each step to `git_folder`, where that makes no difference to its draft.
    pub(in crate::decide) fn build_in(&mut self, live: &Tree, git_folder: &Path) {
        // Where either folder cannot be looked at, the draft is built beside its path as usual.
        let Ok(Some(mount)) = mount_of_plain_folder(live, git_folder) else { return };
        for step in &mut self.steps {
            let Some(folder) = step.path.parent() else { continue };
            let is_in_git =
                folder.ancestors().any(|above| above == git_folder || above.ends_with(".git"));
            step.is_built_in_git = !is_in_git
                && mount_of_plain_folder(live, folder).is_ok_and(|its| its == Some(mount));
        }
        self.git_folder = Some(StoredPath(git_folder.to_owned()));
    }
}

/// Returns the mount that a folder is on, which a rename cannot leave. It is `None` if a new file would
/// inherit a group or an access list there.
fn mount_of_plain_folder(live: &Tree, folder: &Path) -> io::Result<Option<u64>> {
    let handle = live.open_folder(folder)?;
    let stat = statx(&handle, "", AtFlags::EMPTY_PATH, StatxFlags::MODE | StatxFlags::MNT_ID)?;
    let passes_on_group = Mode::from_raw_mode(stat.stx_mode.into()).contains(Mode::SGID);
    let passes_on_list = fgetxattr(&handle, "system.posix_acl_default", &mut [0; 0]).is_ok();
    Ok((!passes_on_group && !passes_on_list).then_some(stat.stx_mnt_id))
}
