//! Refusing the rules that the floor with only Landlock cannot keep.

use std::path::Path;

use hardpan_envelope::{Envelope, Origin};
use hardpan_view::{Access, Place, View};

use crate::error::Error;
use crate::workspace::Workspace;

/// Refuses the first rule that takes a namespace or a mount to enforce.
pub(crate) fn refuse_unenforceable(
    workspace: &Workspace,
    envelope: &Envelope,
    view: &View,
) -> Result<(), Error> {
    // With no network namespace, a run has the host's whole network or none of it.
    let allowed = envelope.grants.hosts.iter().map(|rule| &rule.origin);
    let published = envelope.grants.publish.iter().map(|(_port, origin)| origin);
    if let Some(origin) = allowed.chain(published).next() {
        return Err(refusal("a rule that opens the network", origin));
    }

    if let Some(replacement) = envelope.grants.replacements.first() {
        return Err(refusal("`replace`", &replacement.origin));
    }

    for (path, place) in &view.places {
        if let Some(what) = needs_a_mount(path, place, view, workspace.path()) {
            let what = format!("{what}, at {}", workspace.shorten(path).display());
            return Err(refusal(&what, &place.origin));
        }
    }

    let (_, place) = view.place_of(workspace.path());
    if place.access != Access::Stage {
        return Err(refusal("a workspace that is not staged", &place.origin));
    }
    Ok(())
}

/// What the place at `path` is, in the words of a refusal, if only a mount could make it so.
fn needs_a_mount(
    path: &Path,
    place: &Place,
    view: &View,
    workspace: &Path,
) -> Option<&'static str> {
    let access = &place.access;
    if *access == Access::Stage && path != workspace {
        return Some("a stage outside the workspace");
    }
    if matches!(access, Access::Socket | Access::History) {
        return Some("a grant of a socket or of an agent's state");
    }
    // The built-in caches just start cold or are read-only.
    if *access == Access::Cache && !matches!(place.origin, Origin::BuiltIn(_)) {
        return Some("a `cache`");
    }

    let (_, enclosing) = view.place_of(path.parent()?);
    if enclosing.access == Access::Stage {
        // The copy leaves out what is hidden, and a change to what is protected is never adopted.
        let is_kept_by_the_stage =
            matches!(access, Access::Hidden | Access::WriteProtected | Access::Pinned);
        return (!is_kept_by_the_stage).then_some("another kind of access inside the workspace");
    }
    if enclosing.access == Access::Write && is_less_than_write(access) {
        return Some("an exception inside a `write` grant");
    }
    None
}

/// Whether a place would keep live files from being written. Landlock's rule on a folder covers all
/// that is below it, so inside a `write` grant it could not.
fn is_less_than_write(access: &Access) -> bool {
    match access {
        Access::Stage
        | Access::Hidden
        | Access::WriteProtected
        | Access::Pinned
        | Access::Read
        | Access::Absent
        | Access::Settings(_)
        | Access::Cache
        | Access::Scratch => true,
        Access::Write
        | Access::History
        | Access::Private { .. }
        | Access::System
        | Access::Socket
        | Access::Device
        | Access::Kernel
        | Access::Link(_) => false,
    }
}

fn refusal(what: &str, origin: &Origin) -> Error {
    let otherwise = if matches!(origin, Origin::BuiltIn(_)) { "" } else { "remove that, or " };
    let hint = format!("{otherwise}see `hardpan doctor` for how to get namespaces");
    Error::refused(format!("`--floor landlock` cannot enforce {what} ({origin})"), hint)
}
