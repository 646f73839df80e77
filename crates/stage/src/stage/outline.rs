//! A stage without its ignored trees, which is what a checkpoint records.
//!
//! One `npm install` gives a manifest 100,000 entries. So a stage with such trees keeps its outline in a
//! file of its own, and a checkpoint then reads neither those entries nor those files.

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{MANIFEST, OUTLINE, Stage};
use crate::error::{At, Result};
use crate::files::FileStat;
use crate::ignored::Ignored;
use crate::manifest::Manifest;
use crate::path_map::PathSet;
use crate::project::Project;
use crate::record::{self, Durability};

/// A manifest without the ignored folders that are staged. One that is deleted stays in it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outline {
    #[serde(rename = "manifest")]
    pub(crate) manifest: Manifest,
    #[serde(rename = "trees")]
    pub(crate) ignored_trees: PathSet,
}

#[derive(Serialize, Deserialize)]
struct StoredOutline<T> {
    /// The manifest's file that it was made from. It holds for no other.
    #[serde(rename = "of")]
    of: Option<FileStat>,
    #[serde(rename = "outline")]
    outline: T,
}

impl Outline {
    /// Takes the ignored trees out of `manifest`.
    pub(crate) fn of(manifest: &Manifest, project: &Project) -> Self {
        let ignored_trees =
            Ignored::new(project, &manifest.roots, &manifest.envelopes).staged_trees(manifest);
        Self { manifest: manifest.without(&ignored_trees), ignored_trees }
    }
}

impl Stage {
    pub(crate) fn outline(&self) -> Result<Outline> {
        let outline = Outline::of(&self.manifest, &self.project);
        if outline.manifest.unlisted.is_empty() {
            return Ok(outline);
        }
        let mut listed = self.clone();
        listed.list_unignored()?;
        Ok(Outline::of(&listed.manifest, &self.project))
    }

    /// Stores the `outline` of the stored manifest, if it has less in it.
    pub(crate) fn keep_outline(&self, outline: &Outline) -> Result<()> {
        if outline.manifest.entries.len() == self.manifest.entries.len() {
            return Ok(());
        }
        let stored = StoredOutline { of: self.stored_manifest()?, outline };
        record::save(&self.folder.join(OUTLINE), &stored, Durability::Cached)
    }

    /// Reads the stage in `folder` from its outline, if it has one that still holds. Such a stage lacks
    /// entries, so it is only to be looked at.
    pub(crate) fn read_outline(
        folder: &Path,
        project: Arc<Project>,
    ) -> Result<Option<(Self, Outline)>> {
        let stored: Option<StoredOutline<Outline>> = record::load_unsynced(&folder.join(OUTLINE))?;
        let Some(StoredOutline { of, outline }) = stored else { return Ok(None) };
        let stage = Self::with_manifest(folder, project, outline.manifest.clone());
        if stage.stored_manifest()? != of {
            return Ok(None);
        }

        // The outline has dropped a root that had only ignored trees, and the user may have changed a rule.
        let mut roots = outline.manifest.roots.clone();
        roots.insert(&stage.project.workspace, ());
        let ignored = Ignored::new(&stage.project, &roots, &outline.manifest.envelopes);
        let holds = outline.ignored_trees.paths().all(|top| ignored.is_top(top));
        drop(ignored);
        Ok(holds.then_some((stage, outline)))
    }

    /// Looks at the manifest's file. Each change to the stage replaces that, and an empty stage has none.
    pub(crate) fn stored_manifest(&self) -> Result<Option<FileStat>> {
        let path = self.folder.join(MANIFEST);
        match FileStat::of(rustix::fs::CWD, path.as_os_str()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found.at("look at", &path)?)),
        }
    }
}
