//! The rules of the floor that has only Landlock. Whatever gets no rule here is denied.

use std::path::Path;

use hardpan_floor::{Exceptions, LandlockPlan, PathAccess};
use hardpan_view::{Access, View};

/// The view's copies of these are only adjusted, not stripped of credentials. So the host's own can
/// be read in their place.
const ADJUSTED: [&str; 3] = ["/etc/passwd", "/etc/hosts", "/etc/resolv.conf"];

/// The rules for `view`, and for the run's `own_folders`, which it can write to.
pub(super) fn rules(view: &View, own_folders: &[&Path]) -> LandlockPlan {
    let mut plan = LandlockPlan::default();
    for folder in own_folders {
        plan.allow(*folder, PathAccess::Write);
    }

    let exceptions = exceptions(view);
    for (path, place) in &view.places {
        match &place.access {
            Access::Write => plan.allow(path, PathAccess::Write),
            Access::Device => plan.allow(path, PathAccess::Device),
            // The host's `/dev/pts` has the user's other terminals.
            Access::Kernel if path.ends_with("pts") => {}
            Access::Kernel => plan.allow(path, PathAccess::Read),
            // With no overlay, the live files behind a stage or a cache can only be read.
            Access::System
            | Access::Read
            | Access::WriteProtected
            | Access::Stage
            | Access::Cache
            | Access::Scratch
            | Access::History => plan.allow_reading(path, &exceptions),
            Access::Settings(_) if is_adjusted(path) => plan.allow_reading(path, &exceptions),
            Access::Settings(_)
            | Access::Absent
            | Access::Private { .. }
            | Access::Hidden
            | Access::Socket
            | Access::Pinned
            | Access::Link(_) => {}
        }
    }
    plan
}

/// The places that a rule on a folder above them must not cover.
fn exceptions(view: &View) -> Exceptions<'_> {
    let mut exceptions = Exceptions::default();
    for (path, place) in &view.places {
        let withholds_live_files = matches!(
            place.access,
            Access::Hidden | Access::Absent | Access::Private { .. } | Access::Settings(_)
        );
        if withholds_live_files && !is_adjusted(path) {
            exceptions.unreadable.insert(path);
        }
        if place.access != Access::Pinned {
            exceptions.ruled_separately.insert(path);
        }
    }
    exceptions
}

fn is_adjusted(path: &Path) -> bool {
    ADJUSTED.iter().any(|adjusted| path == Path::new(adjusted))
}
