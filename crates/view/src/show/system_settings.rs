//! The files in `/etc` that have to differ in a run, since it has its own users and network.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::Origin;
use hardpan_host::read_small;

use super::settings::Content;
use crate::builder::Builder;

// These are positions among the fields of a line in `/etc/passwd`.
const UID_FIELD: usize = 2;
const HOME_FIELD: usize = 5;

impl Builder<'_> {
    pub(crate) fn add_system_settings(&mut self) {
        self.add_user_entry();
        self.add_resolver_files();
        self.add_ssh_includes();
    }

    /// Makes `/etc/passwd` have the user, with the home that the run has.
    fn add_user_entry(&mut self) {
        let file = Path::new("/etc/passwd");
        // If the file cannot be read, the run has the host's as it is, and only the entry is missing.
        let Ok(passwd) = read_small(file) else { return };

        let uid = self.user.as_raw().to_string();
        let has_uid = |line: &&[u8]| fields_of(line).nth(UID_FIELD) == Some(uid.as_bytes());
        let mut lines: Vec<&[u8]> = passwd.lines().collect();
        let position = lines.iter().position(has_uid);
        let entry = match position {
            Some(position) => self.with_runs_home(lines[position]),
            None => self.new_entry(),
        };
        let Some(entry) = entry else { return };
        match position {
            Some(position) => lines[position] = &entry,
            None => lines.push(&entry),
        }

        let mut changed = bstr::join("\n", lines);
        changed.push(b'\n');
        let origin = Origin::BuiltIn("the user's name and home");
        self.show_settings(file, Content::Changed(changed), &origin);
    }

    /// The entry of a user whom only a directory service knows. A run cannot reach that service, and
    /// many programs fail for a user with no name.
    fn new_entry(&self) -> Option<Vec<u8>> {
        let name = self.host.variable("USER").or_else(|| self.host.variable("LOGNAME"))?;
        let uid = self.user.as_raw();
        let gid = rustix::process::getegid().as_raw();
        let home = self.host.home.display();
        let shell = self.host.variable("SHELL").unwrap_or(OsStr::new("/bin/sh"));
        Some(format!("{}:x:{uid}:{gid}::{home}:{}", name.display(), shell.display()).into_bytes())
    }

    /// The user's `entry` with the run's home in it, or `None` if it can stay as it is.
    ///
    /// Java and ssh take the home from there, and not from `$HOME`. If the two differ, they would look
    /// for their files in a folder that the run does not have.
    fn with_runs_home(&self, entry: &[u8]) -> Option<Vec<u8>> {
        let mut fields: Vec<&[u8]> = fields_of(entry).collect();
        let listed = Path::new(OsStr::from_bytes(fields.get(HOME_FIELD)?));
        // `$HOME` may lead through a symlink.
        let is_home = listed == self.host.home || self.host.path_in("HOME") == Some(listed);
        if is_home || self.is_granted_as_a_home(listed) {
            return None;
        }

        let home = self.host.home.as_os_str().as_bytes();
        // The file has no way to quote these.
        if home.find_byteset(b":\n").is_some() {
            return None;
        }
        fields[HOME_FIELD] = home;
        Some(bstr::join(":", fields))
    }

    /// Whether the envelope grants `folder`, or a dotfile in it such as `.m2`. Programs are then meant to
    /// find that.
    fn is_granted_as_a_home(&self, folder: &Path) -> bool {
        self.view.places_within(folder).any(|(path, place)| {
            let is_granted = !matches!(place.origin, Origin::BuiltIn(_));
            let below = path.strip_prefix(folder).unwrap_or(path).as_os_str();
            is_granted && (below.is_empty() || below.as_bytes().starts_with(b"."))
        })
    }
}

fn fields_of(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&byte| byte == b':')
}
