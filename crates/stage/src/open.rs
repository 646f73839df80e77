//! Opening a stage.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::error::{At, Result};
use crate::files::remove_all;
use crate::record::{self, Durability};
use crate::run::{self, Start};
use crate::stage::{MANIFEST, UNSWEPT, may_exist};
use crate::{Project, Stage, git};

impl Stage {
    /// Opens the stage in `folder`, whose lock the caller holds. What a killed hardpan left
    /// unfinished there is finished first.
    pub fn open(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let mut stage = Self::read(folder, project)?;
        if let Some(start) = Start::interrupted(&stage)? {
            run::record_run(&mut stage, &start, None, &|| serde_json::Value::Null)?;
        } else if may_exist(&folder.join(UNSWEPT)) {
            run::sweep(&stage)?;
        }
        stage.take_back()?;
        if git::migrate(&mut stage)? {
            stage.save_keeping_age()?;
        }
        Ok(stage)
    }

    /// Reads the stage without changing it or needing its lock. If a run is going, this sees what it
    /// has written so far.
    pub fn open_read_only(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let mut stage = Self::read(folder, project)?;
        if let Some(start) = Start::interrupted(&stage)? {
            stage.is_running = true;
            stage.manifest = run::open_read_only(&stage, &start)?;
        } else {
            git::migrate(&mut stage)?;
        }
        Ok(stage)
    }

    /// The same, for a stage whose lock the caller holds, but which there is no room to open.
    pub fn open_read_only_idle(folder: &Path, project: Arc<Project>) -> Result<Self> {
        Ok(Self { is_idle: true, ..Self::open_read_only(folder, project)? })
    }

    /// Stores the manifest, and brings the tree in line with it. `marker` is the one that has stood
    /// for the old manifest so far.
    pub(crate) fn commit(&self, marker: &str) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        if self.is_empty() {
            remove_all(&path).at("remove", &path)?;
        } else {
            record::save(&path, &self.manifest, Durability::Synced)?;
        }
        record::rename(&self.folder.join(marker), &self.folder.join(UNSWEPT), Durability::Cached)?;
        run::sweep(self)
    }

    fn save_keeping_age(&self) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        let changed = path.metadata().and_then(|found| found.modified()).at("read", &path)?;
        record::save(&path, &self.manifest, Durability::Synced)?;
        fs::File::open(&path).and_then(|file| file.set_modified(changed)).at("write", &path)?;
        run::sweep(self)
    }
}
