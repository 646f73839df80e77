//! Reaching into a store or a private folder, which a run has written to.

use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::fs::RenameFlags;

use crate::Stage;
use crate::error::{At, Result};
use crate::files::{Kind, Tree};
use crate::stage::TREE;

/// A folder that a run has written to. Paths in it start with `/`.
pub struct UntrustedFolder(Tree);

impl UntrustedFolder {
    /// Of a private folder.
    pub fn at(folder: &Path) -> Result<Self> {
        Tree::at(folder).map(Self).at("open", folder)
    }

    /// Of a store, in which paths are as they were in the run.
    pub fn of_store(store: &Path) -> Result<Self> {
        Self::at(&store.join(TREE))
    }

    /// A regular file's content, if it has at most `most` bytes.
    pub fn read(&self, path: &Path, most: u64) -> Option<Vec<u8>> {
        self.0.stat(path).ok()?.filter(|stat| stat.kind == Kind::File)?;
        self.0.read(path, most).ok()?
    }

    /// Gives a file this content at once, and mode 0600.
    pub fn replace(&self, path: &Path, content: &[u8]) -> Result<()> {
        let draft = path.with_file_name(format!(".{}", Stage::name_for_run()));
        let written = self.0.create(&draft).and_then(|mut file| {
            file.write_all(content).and_then(|()| file.sync_data())?;
            self.0.rename(&draft, &self.0, path, RenameFlags::empty())
        });
        written.inspect_err(|_| _ = self.0.remove(&draft)).at("write", path)
    }

    /// Of a run that has ended: everything in it but the folders that hold something, and what `is_placed` picks.
    pub fn list(&self, is_placed: &dyn Fn(&Path) -> bool) -> Result<Vec<(PathBuf, Kind)>> {
        let mut found: Vec<(PathBuf, Kind)> = Vec::new();
        let walked = self.0.walk(Path::new("/"), &mut |path, stat| {
            found.pop_if(|(above, _)| path.starts_with(above));
            found.extend((!is_placed(path)).then(|| (path.to_owned(), stat.kind)));
            stat.locked_mode().map_or(Ok(()), |_| self.0.set_mode(path, stat.open_mode()))
        });
        walked.map(|()| found).at("read", Path::new("a private folder"))
    }
}

/// Gives a live file this content at once, and mode 0600.
pub fn replace_live(path: &Path, content: &[u8]) -> Result<()> {
    UntrustedFolder(Tree::live().at("open", path)?).replace(path, content)
}
