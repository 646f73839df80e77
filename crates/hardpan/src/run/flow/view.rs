//! Tells the flow what a run may see and write at each path of its staged folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hardpan_envelope::{Origin, Pattern, Restriction};
use hardpan_floor::StagedMounts;
use hardpan_stage::{Reach, RunView};
use hardpan_view::{Access, Place, View, place_among};

use super::signal::FlowSignal;

/// A run, as its flow sees it.
pub(super) struct FlowView {
    places: BTreeMap<PathBuf, Place>,
    hide_rules: Vec<Pattern>,
    /// The run's mounts, unless its floor has none.
    pub(super) mounts: Option<StagedMounts>,
    pub(super) signal: Arc<FlowSignal>,
}

impl FlowView {
    pub(super) fn new(view: &View, mounts: Option<StagedMounts>, signal: Arc<FlowSignal>) -> Self {
        Self {
            places: view.places.clone(),
            hide_rules: hide_rules(view).cloned().collect(),
            mounts,
            signal,
        }
    }
}

impl RunView for FlowView {
    fn reach(&self, path: &Path) -> Reach {
        let is_pinned_link = || {
            self.places.get(path).is_some_and(|place| place.access == Access::Pinned)
                && path.is_symlink()
        };
        let is_named_by_hide = || self.hide_rules.iter().any(|rule| rule.covers(path));

        let (_, place) = place_among(&self.places, path);
        match place.access {
            Access::Hidden => Reach::Masked,
            Access::Stage | Access::WriteProtected if is_named_by_hide() => Reach::Unmasked,
            Access::Stage if is_pinned_link() => Reach::ReadOnly,
            Access::Stage => Reach::Staged,
            Access::WriteProtected | Access::Settings(_) => Reach::ReadOnly,
            Access::Absent | Access::Private { .. } | Access::Link(_) => Reach::Elsewhere,
            Access::System | Access::Read | Access::Cache | Access::Scratch => Reach::Elsewhere,
            Access::Write | Access::History => Reach::Elsewhere,
            Access::Socket | Access::Device | Access::Kernel | Access::Pinned => Reach::Elsewhere,
        }
    }

    fn may_hide_in(&self, folder: &Path) -> bool {
        self.hide_rules.iter().any(|rule| rule.glob.may_name_something_in(folder))
    }

    fn forget_names(&self) {
        if let Some(mounts) = &self.mounts {
            // If the kernel refuses, the flow finds the view as stale as it was, and says so.
            let _ = mounts.forget_names();
        }
    }

    fn take_replaced(&self) -> Vec<(PathBuf, Option<String>)> {
        self.signal.take_replaced()
    }

    fn confirm_shown(&self, paths: Vec<PathBuf>) {
        self.signal.confirm_shown(&paths);
    }

    fn pause(&self, time: Duration) {
        self.signal.pause(time);
    }

    fn is_awaited(&self) -> bool {
        self.signal.is_awaited()
    }

    fn has_ended(&self) -> bool {
        self.signal.has_ended()
    }
}

/// Whether a run with this `view` sees `path`, and has its writes to it staged.
pub(in crate::run) fn may_write(view: &View, path: &Path) -> bool {
    let (_, place) = place_among(&view.places, path);
    place.access == Access::Stage && !hide_rules(view).any(|rule| rule.covers(path))
}

fn hide_rules(view: &View) -> impl Iterator<Item = &Pattern> {
    view.narrowing.patterns.iter().filter(|pattern| pattern.key == Restriction::Hide)
}

/// Lists the paths in staged folders that a mount hides.
pub(super) fn masked_in_stage(view: &View) -> impl Iterator<Item = &Path> {
    let roots = Vec::from_iter(view.paths_with(&Access::Stage));
    let is_staged = move |path: &&Path| roots.iter().any(|root| path.starts_with(root));
    view.paths_with(&Access::Hidden).filter(is_staged)
}

/// Finds a `hide` rule that could name a staged path which does not exist yet. No mount can cover that.
pub(super) fn rule_with_gap(view: &View) -> Option<&Origin> {
    let has_gap = |rule: &&Pattern| {
        let glob = &rule.glob;
        let is_in_stage = || {
            let (_, place) = view.place_of(&glob.start);
            matches!(place.access, Access::Stage | Access::WriteProtected)
        };
        let is_above_stage =
            || view.paths_with(&Access::Stage).any(|root| glob.may_name_something_in(root));
        // A path that is hidden already has its mount, and so is in no stage.
        is_in_stage() || is_above_stage() && !glob.is_literal()
    };
    hide_rules(view).find(has_gap).map(|rule| &rule.origin)
}
