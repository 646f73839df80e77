//! What has to be true of every finished view.
//!
//! The steps that build a view replace and remove each other's places. This is the check that none has
//! undone a protection. It makes no system call, and a failure stops the run.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_envelope::Error;

use crate::place::Access;
use crate::view::View;

/// The live paths that the steps set out to protect.
#[derive(Default)]
pub(crate) struct Protected {
    /// What `hide` matched, and the secrets and state folders that were masked.
    pub(crate) hidden: Vec<PathBuf>,
    /// The envelope's files and folders and the binary, if any writes are live.
    pub(crate) own_files: Vec<PathBuf>,
}

pub(crate) fn check(view: &View, protected: &Protected) -> Result<(), Error> {
    // The floor makes mount points by name, and lookups in the view compare paths byte by byte.
    for path in view.places.keys() {
        if !is_absolute_and_clean(path) {
            return Err(violation(path, "is not a clean absolute path"));
        }
    }

    for top in &protected.hidden {
        if let Some(path) = first_path_with(view, top, exposes_host) {
            return Err(violation(path, "is hidden, and would be shown"));
        }
    }

    for top in &protected.own_files {
        if let Some(path) = first_path_with(view, top, Access::writes_live) {
            return Err(violation(path, "is hardpan's own, and would be writable"));
        }
    }
    Ok(())
}

/// Whether `path` starts at the root, and has no `.`, `..` or empty name.
fn is_absolute_and_clean(path: &Path) -> bool {
    let Some(below_root) = path.as_os_str().as_bytes().strip_prefix(b"/") else { return false };
    let mut names = below_root.split(|&byte| byte == b'/');
    below_root.is_empty() || names.all(|name| !matches!(name, b"" | b"." | b".."))
}

/// Whether a run gets anything that is on the host at this path.
fn exposes_host(access: &Access) -> bool {
    access.shows_host() || matches!(access, Access::Socket | Access::Device | Access::Settings(_))
}

/// The first path at or below `top` at which a run has an access that `is_forbidden` picks.
fn first_path_with<'a>(
    view: &'a View,
    top: &'a Path,
    is_forbidden: impl Fn(&Access) -> bool,
) -> Option<&'a Path> {
    if is_forbidden(view.access_at(top)) {
        return Some(top);
    }
    let (path, _) = view.places_within(top).find(|(_, place)| is_forbidden(&place.access))?;
    Some(path)
}

fn violation(path: &Path, what: &str) -> Error {
    let message = format!("the run's view is unsafe: {} {what}", path.display());
    Error::new(message, "this is a bug in hardpan; please report it, with the envelope")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use hardpan_envelope::{Narrowing, Origin};

    use super::*;
    use crate::place::Place;

    /// Checks a view that is sound until `changed` is put in it, and returns the error's message.
    fn check_with(changed: &str, access: Access) -> Result<(), String> {
        let mut view = View::empty(BTreeMap::new(), Narrowing::of(&[]));
        for (path, access) in [
            ("/home", Access::Write),
            ("/home/keys", Access::Hidden),
            ("/home/config", Access::WriteProtected),
            (changed, access),
        ] {
            view.places.insert(path.into(), Place { access, origin: Origin::BuiltIn("a test") });
        }
        let protected =
            Protected { hidden: vec!["/home/keys".into()], own_files: vec!["/home/config".into()] };
        check(&view, &protected).map_err(|error| error.message)
    }

    #[test]
    fn a_sound_view_passes() {
        assert_eq!(check_with("/home/keys-and-more", Access::Write), Ok(()));
        assert_eq!(check_with("/home/keys/empty", Access::Private { mode: 0o700 }), Ok(()));
        assert_eq!(check_with("/home/config/inner", Access::Read), Ok(()));
    }

    #[test]
    fn a_path_that_is_relative_or_not_clean_fails() {
        for path in ["usr", "/usr/", "/usr//lib", "/usr/./lib", "/usr/../home/keys"] {
            let message = check_with(path, Access::Read).unwrap_err();
            assert!(
                message.ends_with(&format!("{path} is not a clean absolute path")),
                "{message}"
            );
        }
    }

    #[test]
    fn showing_anything_of_a_hidden_path_fails() {
        for (path, access) in [
            ("/home/keys", Access::Pinned),
            ("/home/keys/inner", Access::Read),
            ("/home/keys/agent", Access::Socket),
            ("/home/keys/copy", Access::Settings(Vec::new())),
        ] {
            let message = check_with(path, access).unwrap_err();
            assert!(
                message.ends_with(&format!("{path} is hidden, and would be shown")),
                "{message}"
            );
        }
    }

    #[test]
    fn a_writable_file_of_hardpans_fails() {
        for (path, access) in [
            ("/home/config", Access::Pinned),
            ("/home/config/a", Access::Write),
            ("/home/config/a", Access::History),
        ] {
            let message = check_with(path, access).unwrap_err();
            assert!(message.contains(&format!("{path} is hardpan's own")), "{message}");
        }
    }
}
