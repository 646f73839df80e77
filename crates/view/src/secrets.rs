//! The host's well-known secrets, and which of them a run could read.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Error, Profile, Role};
use hardpan_host::{Host, Unreadable, encloses, is_absent, list};
use rustix::fs::{Access as Permission, access};
use rustix::process::{Uid, geteuid};

use crate::builder::{Builder, ResolvedSecret};
use crate::defaults::Defaults;
use crate::view::View;

impl Builder<'_> {
    /// Finds the secrets in `data/view.txt`, and the logins of the user's own profiles.
    pub(crate) fn find_secrets(&mut self, defaults: &Defaults) -> Result<(), Error> {
        for secret in &defaults.secrets {
            self.add_secret(&secret.path, secret.holds);
        }
        for folder in self.host.state_folders() {
            self.state_folders.push(self.resolver.resolve(&folder).path);
        }

        // Reading the profiles takes time, and with no grant a run has nothing around their logins.
        if self.envelope.grants.files.is_empty() {
            return Ok(());
        }
        for scope in [self.host.user_envelope(), self.host.system_envelope.clone()] {
            for (file, _) in list(&scope.with_file_name("profiles"))? {
                if file.extension().is_some_and(|extension| extension == "toml") {
                    self.add_logins_of(&file)?;
                }
            }
        }
        Ok(())
    }

    fn add_logins_of(&mut self, file: &Path) -> Result<(), Error> {
        // With no variable but this, its paths are at their usual places.
        let mut plain = self.host.clone();
        plain.variables.retain(|name, _| name == "HOME");
        for profile in Profile::read(file, &[self.host.clone(), plain])? {
            for login in profile.paths.iter().filter(|entry| entry.role == Role::Login) {
                self.add_secret(&login.path, "an agent's login");
            }
        }
        Ok(())
    }

    fn add_secret(&mut self, path: &Path, holds: &'static str) {
        let resolved = self.resolver.resolve(path);
        // A missing one matters only for the symlinks that would lead to it.
        if resolved.exists || resolved.closed.is_some() || !resolved.links.is_empty() {
            self.secrets.push(ResolvedSecret { resolved, holds });
        }
    }

    /// What the secret holds that `path` is or is in, unless a grant names that. `path` is resolved.
    pub(crate) fn ungranted_secret_around(&self, path: &Path) -> Option<&'static str> {
        let (enclosing, place) = self.view.place_of(path);
        let is_chosen = !place.origin.is_built_in() || enclosing == self.workspace.path;
        for secret in &self.secrets {
            let top = &secret.resolved.path;
            if encloses(top, path) && !(is_chosen && encloses(top, enclosing)) {
                return Some(secret.holds);
            }
        }

        let is_state = self.state_folders.iter().any(|state| encloses(state, path));
        is_state.then_some("hardpan's own state")
    }
}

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
