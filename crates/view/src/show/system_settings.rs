//! The files in `/etc` that have to differ in a run, since it has its own users and network.

use std::ffi::OsStr;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::Origin;
use hardpan_host::read_small;

use super::settings::Content;
use crate::builder::Builder;

impl Builder<'_> {
    pub(crate) fn add_system_settings(&mut self) {
        self.add_user_name();
        self.add_resolver_files();
    }

    /// Adds the user to `/etc/passwd` if only a directory service knows them. A run cannot reach that
    /// service, and many programs fail for a user with no name.
    fn add_user_name(&mut self) {
        let file = Path::new("/etc/passwd");
        // If the file cannot be read, the run has the host's as it is, and only the name is missing.
        let Ok(mut passwd) = read_small(file) else { return };
        let Some(name) = self.host.variable("USER") else { return };

        let uid = self.user.as_raw().to_string();
        let has_uid = |line: &[u8]| line.split_str(":").nth(2) == Some(uid.as_bytes());
        if passwd.lines().any(has_uid) {
            return;
        }

        let gid = rustix::process::getegid().as_raw();
        let home = self.host.home.display();
        let shell = self.host.variable("SHELL").unwrap_or(OsStr::new("/bin/sh"));
        let line = format!("\n{}:x:{uid}:{gid}::{home}:{}\n", name.display(), shell.display());
        passwd.extend(line.as_bytes());
        self.show_settings(file, Content::Changed(passwd), &Origin::BuiltIn("the user's name"));
    }
}
