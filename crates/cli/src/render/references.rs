//! References, as text for a person: the paths that a run's files and variables lead to.

use hardpan::text::shell_quoted;
use hardpan::why::{Reference, ReferenceKind, Withheld};

use super::paths::Paths;
use super::stderr::{say, say_more};

/// A run's start names no more than this many.
const MOST_ANNOUNCED: usize = 5;

/// The steps to a reference, and then its path.
pub(crate) fn chain(reference: &Reference, paths: &Paths) -> String {
    let mut steps: Vec<_> = reference.chain.iter().map(|step| paths.show(step)).collect();
    steps.push(paths.show(&reference.path));
    steps.dedup();
    steps.join(" -> ")
}

/// Why a reference is not followed, with the flag that would show it. It is `None` if it is followed.
pub(crate) fn why_withheld(reference: &Reference, paths: &Paths) -> Option<String> {
    let withheld = reference.withheld.as_ref()?;
    let reason = match withheld {
        Withheld::Untrusted(path) => Withheld::Untrusted(paths.show(path).into()).to_string(),
        _ => withheld.to_string(),
    };
    if !withheld.yields_to_a_grant() {
        return Some(reason);
    }
    Some(format!("{reason}; to allow it: --read {}", shell_quoted(&paths.show(&reference.path))))
}

/// Says, at a run's start, what it will go without.
pub(super) fn announce(references: &[Reference], paths: &Paths) {
    // A check that does not run matters most.
    let (hooks, others): (Vec<_>, _) =
        references.iter().partition(|reference| reference.kind == ReferenceKind::Hook);
    for reference in hooks.into_iter().chain(others).take(MOST_ANNOUNCED) {
        let path = paths.show(&reference.path);
        let what = match reference.kind {
            ReferenceKind::Hook if reference.withheld == Some(Withheld::MayBeGuarded) => {
                format!("a hook names {path}, which this run lacks")
            }
            ReferenceKind::Hook => format!("a hook cannot run here without {path}"),
            ReferenceKind::GitInclude => format!("git will not read its config in {path} here"),
            _ => format!("the agent will not see {path} here"),
        };
        say(format!("{what}: {}", why_withheld(reference, paths).unwrap_or_default()));
    }
    if references.len() > MOST_ANNOUNCED {
        say_more("  `hardpan audit` has the rest");
    }
}
