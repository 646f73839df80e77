//! The rules that the floor without namespaces cannot keep.

use hardpan_envelope::Envelope;
use hardpan_view::{Access, View};

use crate::{Error, Floor, Origin, Workspace};

fn refusal(what: &str, origin: &Origin) -> Error {
    let otherwise = if matches!(origin, Origin::BuiltIn(_)) { "" } else { "remove that, or " };
    let hint = format!("{otherwise}see `hardpan doctor` for how to get namespaces");
    Error::refused(format!("`--floor landlock` cannot enforce {what} ({origin})"), hint)
}

/// Refuses each rule that this floor could not keep.
pub(super) fn check(workspace: &Workspace, envelope: &Envelope, view: &View) -> Result<(), Error> {
    if envelope.floor != Floor::Landlock {
        return Ok(());
    }
    let hosts = envelope
        .grants
        .hosts
        .iter()
        .map(|rule| &rule.origin)
        .chain(envelope.grants.publish.iter().map(|(_, origin)| origin));
    hosts
        .into_iter()
        .try_for_each(|origin| Err(refusal("a rule that opens the network", origin)))?;
    for (path, place) in &view.places {
        let (above, is_granted) = (
            path.parent().map(|parent| &view.place_of(parent).1.access),
            !matches!(place.origin, Origin::BuiltIn(_)),
        );
        let what = match (&place.access, above) {
            (Access::Stage, _) if path != workspace.path() => "a stage outside the workspace",
            (Access::Socket | Access::History, _) => "a grant of a socket or of an agent's state",
            (Access::Cache, _) if is_granted => "a `cache`",
            (Access::Hidden | Access::Frozen | Access::Pinned, Some(Access::Stage)) => continue,
            (_, Some(Access::Stage)) => "another kind of access inside the workspace",
            (Access::Stage, Some(Access::Write))
            | (
                Access::Hidden
                | Access::Frozen
                | Access::Pinned
                | Access::Read
                | Access::Absent
                | Access::Settings(_)
                | Access::Cache
                | Access::Scratch,
                Some(Access::Write),
            ) => "an exception inside a `write` grant",
            _ => continue,
        };
        return Err(refusal(
            &format!("{what}, at {}", workspace.shorten(path).display()),
            &place.origin,
        ));
    }
    let own = view.place_of(workspace.path()).1;
    if own.access == Access::Stage {
        Ok(())
    } else {
        Err(refusal("a workspace that is not staged", &own.origin))
    }
}
