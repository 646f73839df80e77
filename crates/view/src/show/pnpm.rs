//! Telling pnpm where its store is.
//!
//! pnpm takes the store in home only if it can make a hard link from the project to there. In a run those
//! are separate mounts. It would start a new store in the workspace, and refuse a `node_modules` that was
//! made from the other.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_envelope::Origin;

use crate::builder::Builder;
use crate::defaults::Defaults;
use crate::place::Access;

const ORIGIN: Origin = Origin::BuiltIn("pnpm's store");

impl Builder<'_> {
    /// Names the store in the user's settings for pnpm, unless those name one. A project's own still win.
    pub(crate) fn name_pnpm_store(&mut self, defaults: &Defaults) {
        let is_used = self.resolver.resolve(&defaults.pnpm_home).exists
            || self.workspace.path.join("package.json").exists();
        if !is_used {
            return;
        }
        let store = self.store_outside(&defaults.pnpm_home);
        self.add_toolchain(&store, &Access::Cache, &ORIGIN);
        // YAML reads a JSON string, and so does the `ini` package.
        let quoted = serde_json::Value::from(store.to_string_lossy());

        let folder = self.host.config_folder().join("pnpm");
        // The first is for pnpm 11 and later.
        self.add_line(&folder.join("config.yaml"), &format!("storeDir: {quoted}\n"));
        if !names_a_store(self.view.access_at(&self.host.home.join(".npmrc"))) {
            self.add_line(&folder.join("rc"), &format!("store-dir={quoted}\n"));
        }
    }

    /// The store that pnpm would take outside a run. For a project on another file system than home, that
    /// is at the top of the project's.
    fn store_outside(&self, pnpm_home: &Path) -> PathBuf {
        let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
        let projects = device(&self.workspace.path);
        if projects != device(&self.host.home) {
            let above = self.workspace.path.ancestors().skip(1);
            let on_the_same = above.take_while(|folder| device(folder) == projects);
            let stores = on_the_same.map(|folder| folder.join(".pnpm-store"));
            // A symlink could lead anywhere.
            if let Some(store) = stores.filter(|store| store.is_dir() && !store.is_symlink()).last()
            {
                return store;
            }
        }
        pnpm_home.join("store")
    }

    /// Adds a line to the run's copy of a settings file, or makes the file.
    fn add_line(&mut self, file: &Path, line: &str) {
        let mut path = self.resolver.resolve(&file.with_file_name("")).path;
        path.extend(file.file_name());
        let content = match self.view.access_at(&path) {
            access if names_a_store(access) => return,
            Access::Settings(content) => [content.as_slice(), b"\n", line.as_bytes()].concat(),
            Access::Private { .. } => line.into(),
            // The user has granted or hidden the file.
            _ => return,
        };
        self.put(path, Access::Settings(content), &ORIGIN);
    }
}

fn names_a_store(settings: &Access) -> bool {
    let Access::Settings(content) = settings else { return false };
    content.contains_str("storeDir") || content.contains_str("store-dir")
}
