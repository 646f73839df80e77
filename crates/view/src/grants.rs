//! The workspace, and what the envelope grants.

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use hardpan_host::Unreadable;

use super::{Access, Builder};
use hardpan_envelope::{Envelope, Error, Grant, Origin, Rule};
use hardpan_host::Resolved;
use hardpan_host::glob::has_wildcard;
use hardpan_host::is_kernel_path;

/// The character devices in a folder.
fn devices_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut nodes = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_char_device() {
            nodes.push(entry.path());
        }
    }
    Ok(nodes)
}

impl Builder<'_> {
    pub(super) fn add_workspace(&mut self) {
        let workspace = self.workspace;
        self.put(workspace.path.clone(), Access::Stage, Origin::BuiltIn("the workspace"));
        if let Some(repository) = &workspace.repository
            && !repository.common_folder.starts_with(&workspace.path)
            && !self.host.home.starts_with(&repository.common_folder)
        {
            let origin = Origin::BuiltIn("the workspace's git directory");
            self.put(repository.common_folder.clone(), Access::Stage, origin);
        }
    }

    pub(super) fn add_grants(&mut self, envelope: &Envelope) -> Result<(), Error> {
        let mut grants: Vec<(&Rule<Grant>, Resolved)> = Vec::new();
        for rule in &envelope.grants.files {
            let resolved = self.resolver.resolve(&rule.base.join(&rule.path));
            if rule.key == Grant::Read && resolved.path == Path::new("/") {
                let folders = self.unplaced_top_folders().into_iter();
                grants.extend(folders.map(|folder| (rule, self.resolver.resolve(&folder))));
            } else if rule.key == Grant::Devices
                && resolved.path.is_dir()
                && resolved.path.iter().count() > 2
                && !resolved.path.ends_with("pts")
            {
                let nodes = devices_in(&resolved.path).map_err(|cause| {
                    Error::from(Unreadable::new(&resolved.path, cause)).at(&rule.origin)
                })?;
                grants.extend(nodes.iter().map(|node| (rule, self.resolver.resolve(node))));
            } else {
                self.refuse_own(envelope, rule, &resolved)
                    .and_then(|()| self.check(rule, &resolved))
                    .map_err(|error| error.at(&rule.origin))?;
                grants.push((rule, resolved));
            }
        }
        // Of several grants for one path, the widest counts.
        grants.sort_by_key(|(rule, _)| rule.key.width());
        let widest =
            BTreeMap::from_iter(grants.iter().map(|(rule, resolved)| (&resolved.path, rule)));
        for (path, rule) in widest {
            let access = match rule.key {
                Grant::Devices => Access::Device,
                Grant::Sockets => Access::Socket,
                Grant::Read => Access::Read,
                Grant::Cache => Access::Cache,
                Grant::Stage => Access::Stage,
                Grant::Write => Access::Write,
            };
            self.put(path.clone(), access, rule.origin.clone());
        }
        for (rule, resolved) in &grants {
            self.refuse_escape(resolved).map_err(|error| error.at(&rule.origin))?;
            self.put_links(resolved, &rule.origin);
        }
        Ok(())
    }

    pub(super) fn refuse_escape(&self, resolved: &Resolved) -> Result<(), Error> {
        let Some((link, tree)) = self.escaping_link(resolved) else { return Ok(()) };
        let (link, tree, target) = (link.display(), tree.display(), resolved.path.display());
        let message =
            format!("the link {link} leads out of {tree}, where a run could have made it");
        Err(Error::new(message, format!("if you mean {target}, grant that path")))
    }

    /// What `read = ["/"]` adds. A folder that cannot be found here is only left out of the view.
    fn unplaced_top_folders(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir("/").into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let is_unplaced =
            |path: &PathBuf| !self.view.places.contains_key(path) && !is_kernel_path(path);
        let mut folders: Vec<_> = folders.map(|entry| entry.path()).filter(is_unplaced).collect();
        folders.push(self.host.home.clone());
        folders.retain(|folder| folder.exists());
        folders
    }

    fn check(&self, rule: &Rule<Grant>, resolved: &Resolved) -> Result<(), Error> {
        let (path, shown) = (&resolved.path, resolved.path.display());
        let refuse = |what: &str, hint: &str| Err(Error::new(format!("{shown} {what}"), hint));
        let key = rule.key.name();
        if path.parent().is_none() {
            return refuse(
                "cannot be made writable",
                "name the folders that the command writes to",
            );
        }
        if is_kernel_path(path)
            && !(matches!(rule.key, Grant::Devices | Grant::Sockets) && path.starts_with("/dev"))
        {
            return refuse(
                "cannot be granted",
                "a run has its own /proc, /sys and /dev; remove the entry",
            );
        }
        let found = match rule.base.join(&rule.path).metadata() {
            Ok(found) => found,
            // The layer can start out empty, if it needs no place made among the host's files.
            Err(_)
                if rule.key == Grant::Cache
                    && !resolved.exists
                    && self.view.access_at(path).is_made_up() =>
            {
                return Ok(());
            }
            Err(_) if has_wildcard(&rule.path) => {
                return refuse(
                    "does not exist",
                    &format!("`{key}` takes no globs; name the folder"),
                );
            }
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return refuse("does not exist", "create it first, or correct the path");
            }
            Err(error) => {
                return refuse(&format!("cannot be reached: {error}"), "correct the path");
            }
        };
        match rule.key {
            Grant::Devices
                if found.file_type().is_char_device() && !path.starts_with("/dev/pts") =>
            {
                Ok(())
            }
            Grant::Devices => refuse(
                "is no character device, or is a terminal",
                "a disk would lead around every other rule; remove the entry",
            ),
            Grant::Sockets if found.file_type().is_socket() => Ok(()),
            Grant::Sockets => refuse("is not a socket", "correct the path"),
            _ if found.is_dir() => Ok(()),
            Grant::Read | Grant::Write if found.is_file() => Ok(()),
            Grant::Read | Grant::Write => refuse(
                "is neither a file nor a folder",
                "use `sockets` or `devices`, or remove the entry",
            ),
            _ => refuse(
                "is not a folder",
                &format!("`{key}` takes folders; name the one that holds it"),
            ),
        }
    }

    /// A write to `..` has to fail, rather than vanish with the private home.
    pub(super) fn close_folders_above_workspace(&mut self) {
        let Some(parent) = self.workspace.path.parent() else { return };
        let (private, place) = self.view.place_of(parent);
        if matches!(place.access, Access::Private { .. })
            && let Some(top) = parent.ancestors().find(|above| above.parent() == Some(private))
        {
            self.put(top.to_owned(), Access::Absent, Origin::BuiltIn("it is above the workspace"));
        }
    }
}
