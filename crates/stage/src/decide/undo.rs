//! Taking back an adoption or a discard.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::refs;

use super::changeset::Changeset;
use super::journal::{CHANGESET, DISPLACED, Phase, load};
use super::transaction::{Remode, Step, Transaction};
use super::{Action, Decision, Desired, Journals, Progress, draft};
use crate::error::{At, Result};
use crate::files::{Copier, Digest, Linking, Tree};
use crate::git::ReftableUndo;
use crate::path_map::PathMap;
use crate::review::in_use::first_in_use;
use crate::{Error, Stage, git};

impl Journals {
    /// Takes back the decision that [`Self::last`] gave, whose stage is `stage`. Returns what had to
    /// be left beside the live files.
    pub fn undo(
        &self,
        (number, decision): (u64, Decision),
        mut stage: Stage,
        progress: Progress,
    ) -> Result<Vec<PathBuf>> {
        let folder = self.numbered(number);
        let changeset: Changeset = load(&folder.join(CHANGESET))?;
        changeset.check_put_back(&stage.manifest)?;
        let done: Transaction = load(&folder.join(Phase::Committed.name()))?;
        let displaced = Tree::open_or_create(&folder.join(DISPLACED)).at("open", &folder)?;
        let live = Tree::live().at("open", Path::new("/"))?.remembering();
        // Git's objects stay: a later commit may have come to need them.
        let mut undone: Vec<usize> =
            (0..done.steps.len()).rev().filter(|&index| !done.steps[index].is_lasting).collect();
        check_checkouts(&live, &done)?;
        let tables = reverse_tables(&live, &done, &mut undone)?;
        let mut transaction = reverse(&live, &done, &undone)?;
        for (path, _) in tables.iter() {
            let before = Digest::of_versions_if_present(&live, path).at("look at", path)?;
            let step = Step {
                path: path.to_owned(),
                before,
                places: true,
                placed: None,
                is_lasting: false,
            };
            transaction.add(&live, step).at("look at", path)?;
        }

        let decision = Decision { action: Action::Undo(number), ..decision };
        self.carry_out(decision, (&mut stage, &changeset), transaction, |transaction, live| {
            // Only now can everything be read.
            for (step, &index) in transaction.steps.iter_mut().zip(&undone) {
                step.before = check(live, &done.steps[index])?;
                self.check_unused(live, &step.path)?;
                if done.misses_log_of(live, step).at("look at", &step.path)? {
                    return Err(Error::Edited(step.database().to_owned()));
                }
            }
            transaction.prepare(live, |index, path, draft, unsynced| {
                let mut copier = Copier { from: &displaced, to: live, unsynced };
                let Some(&reversed) = undone.get(index) else {
                    return draft::build(&mut copier, &tables, (path, draft), &mut || {});
                };
                progress(index + 1, undone.len());
                copier.all(&done.names(reversed).saved, draft, Linking::WherePossible)?;
                draft::touch(live, path, draft)
            })
        })
    }

    /// Checks that no program is writing to a file at or in `path`.
    fn check_unused(&self, live: &Tree, path: &Path) -> Result<()> {
        match first_in_use(&self.project, live, path).at("look at", path)? {
            Some((file, conflict)) => Err(Error::InUse(file, conflict.to_string())),
            None => Ok(()),
        }
    }
}

/// For each reftable repository whose stack has changed since, takes the steps for its tables out of
/// `undone`. Returns the files that take their place.
fn reverse_tables(
    live: &Tree,
    done: &Transaction,
    undone: &mut Vec<usize>,
) -> Result<PathMap<Desired>> {
    let mut desired = PathMap::default();
    for (folder, reversal) in done.reftable_undos.iter() {
        let is_restored = |path: &Path| done.steps.iter().any(|step| path.starts_with(&step.path));
        // This also checks the working trees, which can move without the common stack.
        let files = reversal.files(live, folder, &is_restored)?;
        let is_table = |step: &Step| ReftableUndo::is_table(folder, &step.path);
        if done.steps.iter().filter(|step| is_table(step)).all(|step| check(live, step).is_ok()) {
            continue;
        }
        undone.retain(|&index| !is_table(&done.steps[index]));
        let mode =
            live.stat(&folder.join("HEAD")).at("look at", folder)?.map_or(0o644, |head| head.mode);
        for (path, content) in files {
            desired.insert(path, Desired::Content(content, mode));
        }
    }
    Ok(desired)
}

fn reverse(live: &Tree, done: &Transaction, undone: &[usize]) -> Result<Transaction> {
    let mut transaction = Transaction::new();
    for (path, remode) in done.remodes.iter() {
        // What is inside a locked folder cannot be looked at, or have been changed by accident.
        if let (Some(mode), Ok(found)) = (remode.after, live.stat(path))
            && found.is_none_or(|found| found.mode != mode)
        {
            return Err(Error::Edited(path.to_owned()));
        }
        transaction.remodes.insert(path, Remode { before: remode.after, after: remode.before });
    }
    for &index in undone {
        let Step { path, before, .. } = &done.steps[index];
        let step = Step {
            path: path.clone(),
            before: None,
            places: before.is_some(),
            placed: None,
            is_lasting: false,
        };
        transaction.add(live, step).at("look at", path)?;
    }
    Ok(transaction)
}

/// Checks that no branch of an adoption has been checked out since. Taking it back would leave that
/// working tree with the files of another commit, or on no commit at all.
fn check_checkouts(live: &Tree, done: &Transaction) -> Result<()> {
    let is_touched = |path: PathBuf| done.steps.iter().any(|step| path.starts_with(&step.path));
    for step in &done.steps {
        let heads = step.path.ancestors().find(|above| above.ends_with("refs/heads"));
        let Some(folder) = heads.and_then(Path::parent).and_then(Path::parent) else { continue };
        for git_folder in git::git_folders(live, folder).at("list the working trees of", folder)? {
            let head = git_folder.join("HEAD");
            let content = live.read(&head, hardpan_host::SMALL_FILE).at("read", &head)?;
            if let Some(refs::Target::Symbolic(name)) =
                content.as_deref().and_then(refs::Target::parse)
                && folder.join(OsStr::from_bytes(&name)).starts_with(&step.path)
                && !["HEAD", "index", "logs/HEAD"]
                    .iter()
                    .any(|name| is_touched(git_folder.join(name)))
            {
                return Err(Error::Edited(head));
            }
        }
    }
    Ok(())
}

/// The digest that `path` would have if it is a ref that git has moved to `packed-refs`.
fn packed_as_loose(live: &Tree, path: &Path) -> Option<Digest> {
    let folder = path.ancestors().filter(|above| above.ends_with("refs")).last()?.parent()?;
    let packed = live.read(&folder.join("packed-refs"), u64::MAX).ok()??;
    let id = *refs::unpack(&packed)?
        .get(path.strip_prefix(folder).ok()?.as_os_str().as_encoded_bytes())?;
    let mode = live.stat(&folder.join("HEAD")).ok()??.mode;
    Some(Digest::of_lone_file(path, &refs::Target::Object(id).render(), mode))
}

/// Checks that a step's path is still as the step left it, and returns its versions.
fn check(live: &Tree, step: &Step) -> Result<Option<Digest>> {
    let path = &step.path;
    let read = || match live.stat(path)? {
        Some(_) => Ok::<_, std::io::Error>(Some((
            Digest::of_versions(live, path)?,
            Digest::of_tree(live, path, path)?,
        ))),
        None => Ok(None),
    };
    let (versions, content) = read().at("look at", path)?.unzip();
    let content = content
        .or_else(|| packed_as_loose(live, path).filter(|_| step.before.is_some() && step.places));
    let has_folder = path.parent().is_some_and(|parent| live.has_folder(parent));
    match content == step.placed.map(|placed| placed.content) && has_folder {
        true => Ok(versions),
        false => Err(Error::Edited(path.clone())),
    }
}
