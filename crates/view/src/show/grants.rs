//! The envelope's grants: `read`, `stage`, `write`, `cache`, `devices` and `sockets`.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Error, Grant, Origin, Rule};
use hardpan_host::glob::has_wildcard;
use hardpan_host::{Resolved, Unreadable, first_entries, is_kernel_path};

use crate::builder::Builder;
use crate::place::Access;

/// One path that a rule grants.
struct GrantedPath<'a> {
    rule: &'a Rule<Grant>,
    resolved: Resolved,
}

fn access_of(grant: Grant) -> Access {
    match grant {
        Grant::Devices => Access::Device,
        Grant::Sockets => Access::Socket,
        Grant::Read => Access::Read,
        Grant::Cache => Access::Cache,
        Grant::Stage => Access::Stage,
        Grant::Write => Access::Write,
    }
}

impl Builder<'_> {
    pub(crate) fn add_grants(&mut self) -> Result<(), Error> {
        let mut grants = Vec::new();
        for rule in &self.envelope.grants.files {
            let of_rule = self.grants_of(rule).map_err(|error| error.at(&rule.origin))?;
            grants.extend(of_rule);
        }

        // A later place replaces an earlier one at the same path, so the widest grant counts.
        grants.sort_by_key(|grant| grant.rule.key.width());
        for GrantedPath { rule, resolved } in &grants {
            self.put(resolved.path.clone(), access_of(rule.key), &rule.origin);
        }

        // Which symlinks a run could have made is only known once every writable place is there.
        for GrantedPath { rule, resolved } in &grants {
            self.refuse_escape(resolved).map_err(|error| error.at(&rule.origin))?;
            self.view.put_links(resolved, &rule.origin);
        }
        Ok(())
    }

    /// The paths that one rule grants, checked. Most rules grant just the path that they name.
    fn grants_of<'r>(&mut self, rule: &'r Rule<Grant>) -> Result<Vec<GrantedPath<'r>>, Error> {
        let resolved = self.resolver.resolve(&rule.base.join(&rule.path));

        let paths = if rule.key == Grant::Read && resolved.path == Path::new("/") {
            self.folders_for_read_of_root()
        } else if rule.key == Grant::Devices && is_folder_of_devices(&resolved.path) {
            character_devices_in(&resolved.path)?
        } else {
            self.refuse_own_files(&resolved, &access_of(rule.key))?;
            let grant = GrantedPath { rule, resolved };
            self.check_grant(&grant)?;
            return Ok(vec![grant]);
        };

        let grant = |path: &PathBuf| GrantedPath { rule, resolved: self.resolver.resolve(path) };
        Ok(paths.iter().map(grant).collect())
    }

    /// What `read = ["/"]` grants: home, and each folder in the root that has no place yet. So the run
    /// keeps its own `/tmp`, `/run`, `/proc` and `/dev`.
    fn folders_for_read_of_root(&self) -> Vec<PathBuf> {
        // If the root cannot be listed, its folders are only left out of the view.
        let entries = first_entries(Path::new("/"), usize::MAX).unwrap_or_default();
        let mut folders = Vec::new();
        for (path, file_type) in entries {
            if file_type.is_dir() && !self.has_place(&path) && !is_kernel_path(&path) {
                folders.push(path);
            }
        }
        folders.push(self.host.home.clone());
        folders.retain(|folder| folder.exists());
        folders
    }

    /// Refuses a grant of what cannot be granted, does not exist, or has the wrong type.
    fn check_grant(&self, grant: &GrantedPath) -> Result<(), Error> {
        let path = &grant.resolved.path;
        if path == Path::new("/") {
            let hint = "name the folders that the command writes to";
            return Err(refusal(path, "cannot be made writable", hint));
        }
        let is_node_in_dev =
            matches!(grant.rule.key, Grant::Devices | Grant::Sockets) && path.starts_with("/dev");
        if is_kernel_path(path) && !is_node_in_dev {
            let hint = "a run has its own /proc, /sys and /dev; remove the entry";
            return Err(refusal(path, "cannot be granted", hint));
        }

        // A cache can start out empty, if its mount point need not be made among the host's files.
        let may_be_missing = grant.rule.key == Grant::Cache
            && !grant.resolved.exists
            && self.view.access_at(path).is_synthetic();
        match grant.rule.base.join(&grant.rule.path).metadata() {
            Ok(metadata) => check_file_type(grant, &metadata),
            Err(_) if may_be_missing => Ok(()),
            Err(error) => Err(not_found(grant, &error)),
        }
    }
}

fn check_file_type(grant: &GrantedPath, metadata: &Metadata) -> Result<(), Error> {
    let path = &grant.resolved.path;
    let file_type = metadata.file_type();
    match grant.rule.key {
        Grant::Devices if file_type.is_char_device() && !path.starts_with("/dev/pts") => Ok(()),
        Grant::Devices => {
            let hint = "a disk would lead around every other rule; remove the entry";
            Err(refusal(path, "is no character device, or is a terminal", hint))
        }

        Grant::Sockets if file_type.is_socket() => Ok(()),
        Grant::Sockets => Err(refusal(path, "is not a socket", "correct the path")),

        Grant::Read | Grant::Write if file_type.is_dir() || file_type.is_file() => Ok(()),
        Grant::Read | Grant::Write => {
            let hint = "use `sockets` or `devices`, or remove the entry";
            Err(refusal(path, "is neither a file nor a folder", hint))
        }

        // The layers of an overlay have to be folders.
        Grant::Stage | Grant::Cache if file_type.is_dir() => Ok(()),
        Grant::Stage | Grant::Cache => {
            let key = grant.rule.key.name();
            let hint = format!("`{key}` takes folders; name the one that holds it");
            Err(refusal(path, "is not a folder", &hint))
        }
    }
}

/// The refusal of a grant whose path gave this error.
fn not_found(grant: &GrantedPath, error: &io::Error) -> Error {
    let path = &grant.resolved.path;
    if has_wildcard(&grant.rule.path) {
        let hint = format!("`{}` takes no globs; name the folder", grant.rule.key.name());
        refusal(path, "does not exist", &hint)
    } else if error.kind() == ErrorKind::NotFound {
        let hint = match grant.rule.origin {
            Origin::File(_) => {
                "create it first, correct the path, or write `{ path = \"…\", optional = true }`"
            }
            _ => "create it first, or correct the path",
        };
        refusal(path, "does not exist", hint)
    } else {
        refusal(path, &format!("cannot be reached: {error}"), "correct the path")
    }
}

fn refusal(path: &Path, problem: &str, hint: &str) -> Error {
    Error::new(format!("{} {problem}", path.display()), hint)
}

/// Whether `devices` may name this as a folder of nodes, as it may `/dev/dri`. All of `/dev` would be
/// too much, and `/dev/pts` has the user's other terminals.
fn is_folder_of_devices(path: &Path) -> bool {
    // The root counts as one component.
    path.is_dir() && path.components().count() > 2 && !path.ends_with("pts")
}

fn character_devices_in(folder: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    let entries =
        first_entries(folder, usize::MAX).map_err(|cause| Unreadable::new(folder, cause))?;
    let devices = entries.into_iter().filter(|(_, file_type)| file_type.is_char_device());
    Ok(devices.map(|(path, _)| path).collect())
}
