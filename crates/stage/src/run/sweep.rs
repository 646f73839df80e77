//! Brings a stage's tree in line with its manifest. Doing so twice is harmless, so a kill is too.

use std::io;
use std::path::Path;

use rustix::io::Errno;

use super::{fill, scan};
use crate::Stage;
use crate::error::{At, Result};
use crate::files::{Tree, remove_all};
use crate::manifest::{Conflict, Manifest};
use crate::stage::{BASES, TREE, UNSWEPT};

/// The kernel's notes on an overlay, which it leaves behind.
pub(crate) const WORK: &str = "work";

pub(crate) fn sweep(stage: &Stage) -> Result<()> {
    let remove = |name| remove_all(&stage.folder.join(name)).at("tidy", &stage.folder);
    if stage.is_empty() {
        [TREE, BASES].into_iter().try_for_each(remove)?;
    } else {
        let (tree, live) = (stage.tree()?, Tree::live().at("open", Path::new("/"))?);
        sweep_folder(&stage.manifest, &tree, Path::new("/")).at("tidy", &stage.folder)?;
        for (path, _) in stage.manifest.entries.iter().filter(|(_, entry)| entry.is_staged_folder())
        {
            tree.make_folders(path, &live).at("tidy the staged", path)?;
        }
    }
    [WORK, scan::MODES, fill::SNAPSHOT, UNSWEPT].into_iter().try_for_each(remove)
}

fn sweep_folder(manifest: &Manifest, tree: &Tree, folder: &Path) -> io::Result<()> {
    for path in tree.children(folder)? {
        let entry = manifest.entries.get(&path);
        let Some(staged) = entry.and_then(|entry| entry.staged) else {
            match entry.is_none() && manifest.roots.has_below(&path) {
                true => sweep_folder(manifest, tree, &path)?,
                false => tree.remove(&path)?,
            }
            continue;
        };
        let is_due = || {
            Ok::<_, io::Error>(
                tree.stat(&path)?.is_some_and(|found| found.mode != staged.open_mode()),
            )
        };
        if (staged.is_folder() || staged.locked_mode().is_some()) && is_due()? {
            tree.set_mode(&path, staged.open_mode())?;
        }
        if staged.is_folder()
            && entry.is_some_and(|entry| entry.base.conflict != Some(Conflict::TooDeep))
        {
            // The manifest lists what a replaced folder hides, and a file made live later is not hidden.
            match rustix::fs::fremovexattr(tree.open_folder(&path)?, crate::overlay::OPAQUE) {
                Ok(()) | Err(Errno::NODATA | Errno::OPNOTSUPP) => {}
                Err(errno) => return Err(errno.into()),
            }
            sweep_folder(manifest, tree, &path)?;
        }
    }
    Ok(())
}
