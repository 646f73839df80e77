//! Opens a repository's staged objects, together with its live ones.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hardpan_git::{Fault, Hash, ObjectId, Objects};
use rustix::fs::{MemfdFlags, memfd_create};

use super::layout::{Role, role};
use crate::Stage;
use crate::files::{Kind, Tree};

/// A preview reads no more of a pack than this. It then takes the pack for a damaged one.
const LARGEST_PREVIEWED: u64 = 1 << 30;

/// The object database of a repository, as it is with the stage's changes.
pub(super) struct StagedObjects<'a> {
    pub(super) objects: Objects<'a>,
    /// Why a staged pack could not be opened. Its objects, and those of later packs, are then missing.
    pub(super) pack_fault: Option<Fault>,
}

impl<'a> StagedObjects<'a> {
    /// Opens the objects of `common_folder`. `tree` is the stage's. A new repository is opened without
    /// `has_live`, so that nothing which is live at its path counts.
    pub(super) fn open(
        stage: &'a Stage,
        tree: &'a Tree,
        common_folder: &Path,
        hash: Hash,
        has_live: bool,
    ) -> Self {
        let objects_folder = common_folder.join("objects");
        let live_folder = if has_live { objects_folder.clone() } else { "/dev/null".into() };
        let mut objects = Objects::new(hash, &live_folder, move |id: &ObjectId| {
            let hex = id.to_string();
            let (start, rest) = hex.split_at(2);
            open_staged(stage, tree, &objects_folder.join(start).join(rest))
        });

        let pack_fault = add_packs(&mut objects, stage, tree, common_folder).err();
        Self { objects, pack_fault }
    }
}

fn add_packs(
    objects: &mut Objects,
    stage: &Stage,
    tree: &Tree,
    common_folder: &Path,
) -> Result<(), Fault> {
    for (path, _) in stage.manifest.entries.below(&common_folder.join("objects/pack")) {
        // Git finds a pack by its index, and ignores one that has none.
        let is_index = path.extension().is_some_and(|extension| extension == "idx");
        if is_index && role(common_folder, path) == Role::Object {
            let pack_path = path.with_extension("pack");
            let index = open_to_map(stage, tree, path).ok_or(Fault::CorruptPack)?;
            let pack = open_to_map(stage, tree, &pack_path).ok_or(Fault::CorruptPack)?;
            objects.add_pack(&index, &pack)?;
        }
    }
    Ok(())
}

/// Opens a staged file that will be mapped into memory. A run that is going could shorten it meanwhile,
/// which would raise SIGBUS here, so then this gives a copy that has no name.
fn open_to_map(stage: &Stage, tree: &Tree, path: &Path) -> Option<File> {
    let mut staged = open_staged(stage, tree, path)?;
    if !stage.is_running {
        return Some(staged);
    }
    let mut copy = File::from(memfd_create("pack", MemfdFlags::CLOEXEC).ok()?);
    io::copy(&mut (&mut staged).take(LARGEST_PREVIEWED), &mut copy).ok()?;
    Some(copy)
}

/// Opens the regular file that is staged at `path`. One that cannot be opened counts as missing, for
/// which the check before an adoption refuses the repository.
fn open_staged(stage: &Stage, tree: &Tree, path: &Path) -> Option<File> {
    let staged = stage.manifest.entries.get(path)?.staged?;
    if staged.kind != Kind::File {
        return None;
    }
    tree.open(path).ok()
}
