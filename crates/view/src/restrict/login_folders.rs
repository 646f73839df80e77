//! Keeping an agent's login hidden under a `read` grant when the agent replaces it.
//!
//! A mask falls off a file that the host replaces, and an agent replaces its login at each refresh. So a
//! run gets the rest of that folder entry by entry, and never the folder itself.

use std::path::{Path, PathBuf};

use hardpan_envelope::Origin;
use hardpan_host::first_entries;

use crate::builder::Builder;
use crate::defaults::Defaults;
use crate::place::Access;

/// Each entry is a mount. A folder with more only has masks.
const MAX_ENTRIES: usize = 128;

impl Builder<'_> {
    pub(crate) fn take_login_folders_apart(&mut self, defaults: &Defaults) {
        if self.envelope.grants.files.is_empty() {
            return;
        }
        let logins = defaults.secrets.iter().filter(|secret| secret.holds.contains("an agent's"));
        let mut in_folders = Vec::new();
        for login in logins {
            let (Some(folder), Some(name)) = (login.path.parent(), login.path.file_name()) else {
                continue;
            };
            in_folders.push((self.resolver.resolve(folder).path.join(name), login.holds));
        }

        for (login, _) in &in_folders {
            let Some(folder) = login.parent() else { continue };
            let is_only_in_a_grant =
                *self.view.access_at(folder) == Access::Read && !self.has_place(folder);
            if is_only_in_a_grant && !self.is_too_wide(folder) {
                self.show_entry_by_entry(folder, &in_folders);
            }
        }
    }

    fn show_entry_by_entry(&mut self, folder: &Path, logins: &[(PathBuf, &'static str)]) {
        // A folder that is missing has nothing to mount on, and one that is closed is hidden later.
        let Ok(entries) = first_entries(folder, MAX_ENTRIES + 1) else { return };
        if entries.len() > MAX_ENTRIES {
            return;
        }
        let (_, grant) = self.view.place_of(folder);
        let grant = grant.origin.clone();
        self.put(folder.to_owned(), Access::Absent, &Origin::BuiltIn("it has an agent's login"));

        for (path, file_type) in entries {
            if self.has_place(&path) {
                continue;
            }
            if let Some((_, holds)) = logins.iter().find(|(login, _)| *login == path) {
                self.put(path, Access::Hidden, &Origin::BuiltIn(holds));
            } else if let Ok(target) = path.read_link() {
                self.put(path, Access::Link(target), &grant);
            } else if file_type.is_file() || file_type.is_dir() {
                self.put(path, Access::Read, &grant);
            }
        }
    }
}
