//! The record of a run's start, which is the content of its stage's `running` marker.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::files::{Tree, open_live};
use crate::git::StartingRefs;
use crate::path_map::PathSet;
use crate::project::Project;
use crate::rules::Rules;
use crate::stage::{RUNNING, SNAPSHOT, Stage};
use crate::staging_method::StagingMethod;
use crate::{clock, record};

/// The beginning of a run. A live path that changes after it is a conflict.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    /// The folders that the run stages.
    #[serde(rename = "roots")]
    pub(crate) roots: PathSet,
    /// The file that the run was given as `--envelope`, if any.
    #[serde(rename = "envelopes")]
    pub(crate) envelopes: PathSet,
    /// The rules that the run is under.
    #[serde(rename = "rules", default)]
    pub(super) rules: Rules,
    #[serde(rename = "way")]
    pub(crate) method: StagingMethod,
    /// When the run began, in nanoseconds since 1970.
    #[serde(rename = "time")]
    pub(crate) time: i64,
    /// The boot that the run began in. In another one, what it wrote may be torn.
    #[serde(rename = "boot")]
    pub(super) boot_id: String,
    /// The refs of each staged repository when the run began.
    #[serde(rename = "pins", default)]
    pub(crate) starting_refs: StartingRefs,
    /// The files that are hidden or set aside, and that the run's index is told to skip.
    #[serde(rename = "skipped", default)]
    pub(crate) skipped: PathSet,
    /// The paths in the workspace that the run cannot open.
    #[serde(skip)]
    pub(super) hidden: Vec<PathBuf>,
    /// The paths at which a file will be mounted, whether or not the host has one.
    #[serde(skip)]
    pub(super) mount_points: Vec<PathBuf>,
    /// Whether the run gets a copy of the live index.
    #[serde(skip)]
    pub(super) has_live_index: bool,
    /// Whether the run's writes are kept. If they are not, nothing needs to know its refs.
    #[serde(skip)]
    pub(super) is_kept: bool,
    #[serde(skip)]
    pub(super) index: Option<Arc<OpenIndex>>,
}

/// The workspace's git index. Git replaces that by rename, so an open file keeps the version that the
/// run started from, at no cost.
pub(super) struct OpenIndex {
    pub(super) path: PathBuf,
    pub(super) file: File,
}

impl OpenIndex {
    /// Opens the live index, if it can. Otherwise its base is found like any other file's.
    fn of(project: &Project) -> Option<Self> {
        let path = project.repository.as_ref()?.git_folder.join("index");
        let live = Tree::live().ok()?;
        if !live.has_file(&path) {
            return None;
        }
        let file = live.open(&path).ok()?;
        Some(Self { path, file })
    }
}

impl Start {
    /// Describes a run that begins now, and stages the folders `roots`.
    pub fn now<'a>(
        project: &Project,
        roots: impl IntoIterator<Item = &'a Path>,
        method: StagingMethod,
    ) -> Self {
        let index = OpenIndex::of(project).map(Arc::new);
        Self { method, boot_id: clock::boot_id(), index, ..Self::in_memory(roots) }
    }

    /// Describes a run that begins now, and whose writes to `roots` go to memory, where only its flow will
    /// look at them. This reads nothing, so a short run pays nothing for it.
    pub fn in_memory<'a>(roots: impl IntoIterator<Item = &'a Path>) -> Self {
        Self {
            roots: PathSet::of(roots),
            envelopes: PathSet::default(),
            rules: Rules::default(),
            method: StagingMethod::Overlay,
            time: clock::now(),
            boot_id: String::new(),
            starting_refs: StartingRefs::default(),
            skipped: PathSet::default(),
            hidden: Vec::new(),
            mount_points: Vec::new(),
            has_live_index: false,
            is_kept: false,
            index: None,
        }
    }

    /// Returns the start for the run's flow, which is in the same boot, and needs refs to go by even if
    /// the writes are dropped.
    pub(crate) fn for_flow(&self, stage: &Stage) -> Result<Self> {
        let mut start = Self { boot_id: clock::boot_id(), ..self.clone() };
        if !start.is_kept {
            start.starting_refs = StartingRefs::take(stage, &open_live()?, &start.roots, &[]);
        }
        Ok(start)
    }

    /// Notes the file that the run was given as `--envelope`.
    pub fn with_envelope_file(mut self, envelope: Option<&Path>) -> Self {
        self.envelopes = PathSet::of(envelope);
        self
    }

    /// Notes the paths that the run cannot open. Its git is told to pass over those that it tracks.
    pub fn with_hidden(mut self, hidden: Vec<PathBuf>) -> Self {
        self.hidden = hidden;
        self
    }

    /// Asks for an empty file to mount on, at each of these paths where the run would find none.
    pub fn with_mount_points(mut self, paths: Vec<PathBuf>) -> Self {
        self.mount_points = paths;
        self
    }

    /// Asks for a copy of the live index, at [`Project::lent_index`].
    pub fn with_live_index(mut self) -> Self {
        self.has_live_index = true;
        self
    }

    /// Notes that the run's writes are kept, and rules that it is under. If it changes its stage, that
    /// keeps them, even after a kill.
    pub fn with_rules(mut self, rules: Value) -> Self {
        self.rules.add(rules);
        self.is_kept = true;
        self
    }

    /// A number that tells this run from every other in its workspace.
    pub fn number(&self) -> u64 {
        self.time.unsigned_abs()
    }

    /// Returns the name under which the flow builds a file before it puts that in place.
    pub(crate) fn draft_name(&self) -> String {
        format!(".hardpan-flow-{:x}", self.number())
    }

    /// Reads the start of the run that is using the stage, or was when its hardpan died.
    pub(crate) fn load(stage: &Stage) -> Result<Option<Self>> {
        let marker = stage.folder.join(RUNNING);
        match record::load(&marker) {
            // The record is not synced, so a power failure can leave it empty or cut short.
            Err(Error::Format { .. }) if !record::is_of_unknown_format(&marker)? => {
                Ok(Some(Self::in_place_of_torn_record(stage)))
            }
            loaded => loaded,
        }
    }

    /// Makes up the start of a run in the workspace, in an earlier boot. So each file that it wrote
    /// counts as possibly torn, which is a conflict.
    fn in_place_of_torn_record(stage: &Stage) -> Self {
        let has_snapshot = stage.folder.join(SNAPSHOT).exists();
        let method = if has_snapshot { StagingMethod::Copy } else { StagingMethod::Overlay };
        let start = Self::now(&stage.project, [stage.project.workspace.as_path()], method);
        Self { boot_id: String::new(), index: None, ..start }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::assert_round_trip;

    #[test]
    fn a_start_keeps_its_stored_names() {
        assert_round_trip::<Start>(
            r#"{
                "roots": [["/w", null]], "envelopes": [], "rules": [], "way": "copy", "time": 1,
                "boot": "id", "pins": [], "skipped": []
            }"#,
        );
    }
}
