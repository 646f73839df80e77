//! Decides which paths a restore replaces, and which have to stay as they are.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Replaced, Replacement};
use crate::error::{At, Error, Result};
use crate::files::open_live;
use crate::files::{FileStat, Tree, sqlite};
use crate::git::{self, Repositories, Role};
use crate::history::{LeftOut, Omission, WrittenOut};
use crate::ignored::Ignored;
use crate::path_map::{PathMap, PathSet};
use crate::stage::{Incoming, Stage, StagedView};

/// Which paths are to be restored.
#[derive(Clone, Copy)]
pub enum RestoreScope<'a> {
    /// Those at or in these paths, or all if there are none.
    Within(&'a [PathBuf]),
    /// Just these, without what is in them. A git directory stands for all of git's own files in it.
    Exactly(&'a [PathBuf]),
}

/// What cannot be given to the run that has a stage.
pub struct RunLimits {
    /// The folders that it stages. It can be given nothing outside them.
    pub roots: Vec<PathBuf>,
    /// The checkpoint's held settings of agents, which no run may obey.
    pub set_aside: Vec<PathBuf>,
}

/// A restore of which nothing has been written yet.
pub struct Restore {
    source: Stage,
    replaced: Replaced,
    /// The paths that change. A git directory stands for all of git's own files in it.
    pub changed: Vec<PathBuf>,
    /// The paths that stay as they are, although they are not known to be as in the checkpoint. Ignored
    /// trees are listed only if they were named.
    pub skipped: Vec<LeftOut>,
}

impl Stage {
    /// Plans to make this stage what `checkpoint` is, within `scope`.
    pub fn plan_restore(
        &self,
        checkpoint: WrittenOut,
        scope: RestoreScope,
        run: Option<&RunLimits>,
    ) -> Result<Restore> {
        let WrittenOut { stage: source, left_out, built_on } = checkpoint;
        let replacement = Replacement::new(self, &source)?;
        let repositories = replacement.repositories();
        let wanted = Wanted::new(scope, &repositories, &replacement);
        let mut differing = replacement.changed_paths();
        let staying = replacement.staying(&left_out, &repositories, run, &differing);
        wanted.check_named(&replacement, &staying)?;
        differing.retain(|path| {
            let is_in_tree =
                staying.enclosing(path).is_some_and(|(_, why)| *why == Omission::Ignored);
            !is_in_tree && wanted.has(path) && !replacement.shows_the_same(path)
        });

        let mut skipped = PathMap::default();
        let mut changed = PathSet::default();
        for path in differing {
            match staying.enclosing(path) {
                Some((top, &why)) => skipped.insert(top, why),
                None => changed.insert(wanted.repository_of(path).unwrap_or(path), ()),
            }
        }
        for (path, &why) in staying.iter() {
            let is_missed =
                why != Omission::Ignored && left_out.iter().any(|(lacking, _)| lacking == path);
            if (is_missed && wanted.has(path)) || wanted.is_named_at_or_in(path) {
                skipped.insert(path, why);
            }
        }

        // An ignored tree stays as it is, which is worth saying only if it is gone.
        let live = open_live()?;
        for (path, why) in &left_out {
            let is_gone = !self.manifest.entries.contains(path) && !live.has(path);
            if *why == Omission::Ignored && is_gone && wanted.has(path) {
                skipped.insert(path, *why);
            }
        }

        if matches!(scope, RestoreScope::Within(_)) {
            let named = built_on.iter().filter(|path| wanted.has(path));
            skipped.extend(named.map(|path| (path, Omission::BuiltOn)));
        }

        let is_taken = |path: &Path| wanted.has(path) && !staying.covers(path);
        let mut replaced = replacement.plan(&is_taken);
        replacement.drop_emptied_folders(&mut replaced, &changed);
        let is_named = |path: &&Path| repositories.contains(path) || !changed.has_below(path);
        let changed = changed.paths().filter(is_named);
        let changed = changed.map(Path::to_owned).collect();
        let skipped = skipped.iter().map(|(path, &why)| (path.to_owned(), why)).collect();
        Ok(Restore { source, replaced, changed, skipped })
    }
}

impl Restore {
    /// The rules that the checkpoint's changes were made under.
    pub fn rules(&self) -> impl Iterator<Item = &serde_json::Value> {
        self.source.rules()
    }

    /// Does all that needs room on the disk, for the stage that planned it.
    pub fn prepare(self, stage: &Stage) -> Result<Incoming> {
        let Replaced { mut manifest, moved } = self.replaced;
        let tree = self.source.tree()?;
        for path in moved.paths() {
            let entry = manifest.entries.get_mut(path).expect("what is moved has an entry");
            // Git goes by the time of its index, to tell which of its entries it can trust.
            if let Some(staged) = entry.staged.filter(FileStat::is_file)
                && !path.iter().any(|name| name == ".git")
            {
                entry.staged = Some(touch(&tree, path, staged).at("restore", path)?);
            }
        }
        stage.prepare_incoming(&manifest, &self.source, &moved)
    }
}

/// Dates a file now. A build that was made from another version must not look up to date.
fn touch(tree: &Tree, path: &Path, staged: FileStat) -> io::Result<FileStat> {
    tree.open(path)?.set_modified(SystemTime::now())?;
    Ok(FileStat { mode: staged.mode, ..tree.stat(path)?.unwrap_or(staged) })
}

/// The paths that a restore is asked for.
struct Wanted<'a> {
    /// They come with all that is in them. If there are none, and no `exact` ones, all paths are wanted.
    trees: PathSet,
    exact: Option<PathSet>,
    repositories: &'a PathSet,
}

impl<'a> Wanted<'a> {
    fn new(scope: RestoreScope, repositories: &'a PathSet, sides: &Replacement) -> Self {
        let mut wanted = Self { trees: PathSet::default(), exact: None, repositories };
        match scope {
            RestoreScope::Exactly(paths) => wanted.exact = Some(PathSet::of(paths)),
            RestoreScope::Within(paths) => {
                // Half of a repository or of a database would be a corrupt one.
                for path in paths {
                    let database = sqlite::database_of(path).unwrap_or(path);
                    let trees = [&sides.current_tree, &sides.source_tree, &sides.live];
                    if trees.iter().any(|tree| sqlite::is_database(tree, database)) {
                        wanted.trees.extend(sqlite::files_of(database).map(|file| (file, ())));
                    }
                    let whole = wanted.repository_of(path).unwrap_or(path);
                    wanted.trees.insert(whole, ());
                }
            }
        }
        wanted
    }

    /// Returns the git directory that `path` is one of git's own files in.
    fn repository_of<'path>(&self, path: &'path Path) -> Option<&'path Path> {
        let (folder, ()) = self.repositories.enclosing(path)?;
        (git::role(folder, path) != Role::Settings).then_some(folder)
    }

    fn has(&self, path: &Path) -> bool {
        match &self.exact {
            Some(exact) => exact.contains(self.repository_of(path).unwrap_or(path)),
            None => self.trees.is_empty() || self.trees.covers(path),
        }
    }

    fn is_named_at_or_in(&self, top: &Path) -> bool {
        self.trees.within(top).next().is_some()
    }

    /// Checks that each named path is one that some side knows of. Any other is most likely mistyped.
    fn check_named(&self, sides: &Replacement, staying: &PathMap<Omission>) -> Result<()> {
        for path in self.trees.paths() {
            let is_known = sides.live.has(path)
                || staying.covers(path)
                || [sides.current, sides.source]
                    .iter()
                    .any(|side| side.manifest.entries.contains(path))
                || sqlite::database_of(path).is_some_and(|database| self.trees.contains(database));
            if !is_known {
                return Err(Error::NotStaged(path.to_owned()));
            }
        }
        Ok(())
    }
}

impl Replacement<'_> {
    /// Lists the git directories that either stage has changes in.
    fn repositories(&self) -> PathSet {
        let mut folders = PathSet::default();
        for (stage, tree) in [(self.current, &self.current_tree), (self.source, &self.source_tree)]
        {
            let staged = StagedView { manifest: &stage.manifest, tree, live: &self.live };
            folders.extend(Repositories::find(&staged).common_folders().map(|folder| (folder, ())));
        }
        folders
    }

    /// Lists the paths that a restore leaves as they are, each with all that is in it.
    fn staying(
        &self,
        left_out: &[LeftOut],
        repositories: &PathSet,
        run: Option<&RunLimits>,
        changed: &BTreeSet<&Path>,
    ) -> PathMap<Omission> {
        let Stage { manifest, project, mid_write, .. } = self.current;
        let mut staying = PathMap::default();
        // No checkpoint has these, so nothing could bring them back.
        let trees =
            Ignored::new(project, &manifest.roots, &manifest.envelopes).staged_trees(manifest);
        staying.extend(trees.paths().map(|top| (top, Omission::Ignored)));

        for (path, why) in left_out {
            // The staged version is not known, but the live one is nearer to it than none.
            let is_deleted = manifest.entries.get(path).is_some_and(|entry| entry.staged.is_none());
            if !is_deleted {
                staying.insert(path, *why);
            }
        }
        for path in mid_write.paths() {
            // A private copy lists a deleted ignored tree too, though that has no content to lack.
            let is_deleted = manifest.entries.get(path).is_some_and(|entry| entry.staged.is_none());
            if !is_deleted && !staying.covers(path) {
                let whole = repositories.enclosing(path).map_or(path, |(folder, ())| folder);
                staying.insert(whole, Omission::MidWrite);
            }
        }
        if let Some(run) = run {
            staying.extend(run.set_aside.iter().map(|path| (path, Omission::SetAside)));
            let roots = PathSet::of(&run.roots);
            for &path in changed {
                if !roots.covers(path) && !roots.has_below(path) && !staying.covers(path) {
                    staying.insert(path, Omission::NotStaged);
                }
            }
        }
        staying
    }

    /// Drops each new folder that the checkpoint lacks, if the restore has taken the last thing out of it.
    fn drop_emptied_folders(&self, replaced: &mut Replaced, changed: &PathSet) {
        let entries = &mut replaced.manifest.entries;
        for path in changed.paths().rev() {
            for folder in path.ancestors().skip(1) {
                let is_new = entries.get(folder).is_some_and(|entry| entry.base.stat.is_none());
                let is_wanted = self.source.manifest.entries.contains(folder);
                if !is_new || is_wanted || entries.has_below(folder) {
                    break;
                }
                entries.remove(folder);
            }
        }
        replaced.manifest.drop_dead_ends();
    }
}
