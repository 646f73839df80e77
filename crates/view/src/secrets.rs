//! Which of the host's well-known secrets a run could read.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_host::{Host, Unreadable, is_absent};
use rustix::fs::{Access as Permission, access};
use rustix::process::{Uid, geteuid};

use crate::defaults::Defaults;
use crate::view::View;

impl View {
    /// The paths that are known to hold secrets, whether or not they exist, each with what it holds.
    pub fn known_secrets(host: &Host) -> Vec<(PathBuf, &'static str)> {
        let secrets = Defaults::on(host).secrets;
        secrets.iter().map(|secret| (host.resolve(&secret.path), secret.holds)).collect()
    }

    /// The [known secrets](View::known_secrets) that exist on the host and that a run can read. If a
    /// run can read only a part of one, the path is that of the first such part.
    pub fn readable_secrets(&self, host: &Host) -> Vec<(PathBuf, &'static str)> {
        let user = geteuid();
        let is_readable = |path: &Path| self.access_at(path).shows_host() && may_open(path, user);

        let mut found = Vec::new();
        for (secret, holds) in Self::known_secrets(host) {
            if is_readable(&secret) {
                found.push((secret, holds));
            } else if let Some((part, _)) =
                self.places_within(&secret).find(|(part, _)| is_readable(part))
            {
                found.push((part.clone(), holds));
            }
        }
        found
    }
}

/// Whether a run of `user`'s could open what is at `path`. In doubt, it could.
pub(crate) fn may_open(path: &Path, user: Uid) -> bool {
    let metadata = match path.symlink_metadata() {
        Ok(metadata) => metadata,
        Err(error) if is_absent(&error) => return false,
        Err(error) => return !Unreadable::new(path, error).is_out_of_reach(),
    };

    // Staging by copy reads files with root's rights, which the run itself lacks. And whatever the mode
    // is, a run can open the user's own files after a `chmod`.
    if user.is_root() || metadata.uid() == user.as_raw() {
        return true;
    }

    // An ACL that lets anybody else in shows in the group's bits, so this spares most files a call.
    if metadata.mode() & 0o077 == 0 {
        return false;
    }
    // In a folder that can only be entered, a run can still guess the names.
    let allows = |permission| access(path, permission).is_ok();
    allows(Permission::READ_OK) || (metadata.is_dir() && allows(Permission::EXEC_OK))
}
