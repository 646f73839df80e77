//! Plans a new live branch with a stage's commits, and one more that has its uncommitted changes.
//!
//! Only objects and the one ref are written. The stage keeps all its changes, since a run may be using them.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::refs::{self, Target};
use hardpan_git::{Ignores, NewObjects, ObjectId, TreeEntry, WorktreeSettings, identities};
use hardpan_host::SMALL_FILE;

use super::Repository;
use crate::clock;
use crate::decide::{Desired, Plan};
use crate::error::{At, Error, Result};
use crate::files::{FileStat, Kind};
use crate::git::layout::{BRANCHES, Role};
use crate::git::lock::LONGEST_LOCK_WAIT;
use crate::git::ref_edits::RefEdits;
use crate::git::refs::object_in;
use crate::git::repositories::Presence;
use crate::live_state::LiveState;
use crate::manifest::Conflict;
use crate::review::selection::Selection;

/// A file is read into memory to be committed.
const LARGEST_COMMITTED: u64 = 512 << 20;

/// The branch that is asked for.
#[derive(Clone, Copy)]
pub struct NewBranch<'a> {
    /// Its name, without `refs/heads/`.
    pub name: &'a str,
    /// The message of the commit that has the uncommitted changes.
    pub message: &'a str,
}

/// A branch that an adoption makes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Branch {
    /// Its name.
    pub name: String,
    /// The id of its last commit.
    pub commit: String,
    /// How many commits it has that the live `HEAD` lacks.
    pub commits: usize,
    /// Whether the last of them was made for uncommitted changes.
    pub has_uncommitted: bool,
}

/// The new version of each file that a commit changes, by name. `None` is a deletion.
type Edits = BTreeMap<Vec<u8>, Option<TreeEntry>>;

impl Repository<'_> {
    /// Adds the branch to `plan`. Returns it, and those of the selected items that it has.
    pub(crate) fn plan_branch(
        &self,
        plan: &mut Plan,
        selection: &Selection,
        branch: NewBranch,
    ) -> Result<(Branch, Vec<usize>)> {
        let path = self.free_branch(branch.name)?;
        self.check_fit_for_branch(selection)?;
        let live_head = self.live_refs().head_commit(self.own_git_folder());
        let staged_head = self.staged_tip()?;
        let mut files = self.files_to_commit(selection, staged_head)?;
        let parent = if staged_head == live_head { self.commit_made_from(&files) } else { None };
        let parent = parent.or(staged_head);

        let mut objects = NewObjects::new(self.format.hash);
        let mut edits = self.reverted_files(parent, selection);
        for &item in &files {
            let entry = self.entry_for_commit(item, &mut objects)?;
            edits.insert(self.name_of(self.review.path(item)).to_vec(), entry);
        }
        let commit = self.commit(parent, &edits, branch.message, &mut objects)?;
        let tip = commit.or(parent).filter(|&tip| Some(tip) != live_head);
        let Some(tip) = tip else {
            return Err(Error::NoBranch(
                "the stage has no commit or file that the live HEAD lacks".to_owned(),
            ));
        };

        self.plan_objects(plan, objects);
        let mut ref_edits = RefEdits::default();
        ref_edits.refs.insert(path, Some(Target::Object(tip).render()));
        self.write_refs(plan, &ref_edits);
        self.plan_folders(plan);

        let known = Vec::from_iter(live_head);
        let own_commits =
            parent.map_or(0, |parent| self.objects().commits_beyond(parent, &known).len());
        if own_commits > 0 {
            files.extend(self.files.iter().map(|file| file.item));
            files.extend(self.carried_by_commits(live_head, parent));
        }
        let branch = Branch {
            name: branch.name.to_owned(),
            commit: tip.to_string(),
            commits: own_commits + usize::from(commit.is_some()),
            has_uncommitted: commit.is_some(),
        };
        Ok((branch, files))
    }

    /// Lists the items whose paths the commits from `start` to `tip` change, whether or not they were named.
    fn carried_by_commits(&self, start: Option<ObjectId>, tip: Option<ObjectId>) -> Vec<usize> {
        let mut items = Vec::new();
        if let Some(tip) = tip {
            // A repository whose trees cannot be compared is held.
            let _ = self.objects().compare(start, tip, |name, _old, _new| {
                items.extend(self.review.item_at(&self.path_of(name)));
            });
        }
        items
    }

    /// Returns the path of the branch `name`, if git would make such a branch.
    fn free_branch(&self, name: &str) -> Result<PathBuf> {
        let full_name = format!("{BRANCHES}/{name}");
        // `git branch` refuses these too, since a command line could not name them.
        if !refs::is_valid_name(full_name.as_bytes()) || name.starts_with('-') || name == "HEAD" {
            return Err(Error::BranchName(format!("`{name}` cannot name a branch")));
        }
        let path = self.common_folder.join(full_name);
        // The tree remembers this answer, so the swap notices a branch that is made from here on.
        self.review.live.stat(&path).at("look at", &path)?;
        let live = self.live_refs();
        let is_unborn = live.git_folders().iter().any(|folder| live.is_checked_out(folder, &path));
        if live.get(&path).is_some() || is_unborn {
            return Err(Error::BranchName(format!("there is a branch `{name}` already")));
        }
        if self.is_name_blocked(&path, &|_| false) {
            return Err(Error::BranchName(format!("a live branch is in the way of `{name}`")));
        }
        Ok(path)
    }

    fn check_fit_for_branch(&self, selection: &Selection) -> Result<()> {
        let review = self.review;
        if self.presence() != Presence::Both {
            return Err(Error::NoBranch("the stage has deleted the repository".to_owned()));
        }
        // A checkout of the branch would make whatever its commits carry.
        if let Some(file) = self.files.iter().find(|file| !selection.has(file.item)) {
            return Err(Error::HeldCommits(review.reason_of_mark(file.item)));
        }
        if let Some(operation) = self.unfinished() {
            return Err(Error::NoBranch(format!("the stage has an unfinished {operation}")));
        }
        if review.item_at(&self.common_folder.join("shallow")).is_some() {
            return Err(Error::NoBranch("a run has changed how deep the clone is".to_owned()));
        }
        self.check_safe_to_write(&self.assess(), LONGEST_LOCK_WAIT).map_err(Error::NoBranch)
    }

    /// Returns the commit that the stage has checked out, if the review has looked at that.
    fn staged_tip(&self) -> Result<Option<ObjectId>> {
        let live = self.live_refs();
        let git_folder = self.own_git_folder();
        let staged_value = |path: &Path| match self.ref_changes().find(|(own, _)| *own == path) {
            Some((_, change)) => change.staged.as_ref(),
            None => live.get(path),
        };
        let head = staged_value(&git_folder.join("HEAD"));
        let value = match live.branch_named_by(head) {
            Some(branch) if self.is_branch(&branch) => staged_value(&branch),
            Some(_) => return Err(Error::NoBranch("the staged HEAD names no branch".to_owned())),
            None => head,
        };
        Ok(object_in(value))
    }

    /// Lists the selected items that `git add -A` would take.
    fn files_to_commit(&self, selection: &Selection, tip: Option<ObjectId>) -> Result<Vec<usize>> {
        let review = self.review;
        let mut ignores = self.staged_ignores();
        let index = self.staged_index(&self.own_git_folder().join("index"));
        let mut files = Vec::new();
        for item in selection.items() {
            let path = review.path(item);
            let entry = review.entry(item);
            let is_file = |stat: FileStat| matches!(stat.kind, Kind::File | Kind::Link);
            let has_a_file =
                entry.staged.is_some_and(is_file) || entry.base.stat.is_some_and(is_file);
            if !has_a_file || !self.is_in_own_working_tree(path) {
                continue;
            }
            if review.is_in_mid_write(item) {
                return Err(Error::InUse(path.to_owned(), Conflict::MidWrite.to_string()));
            }

            let name = self.name_of(path);
            let is_tracked = match &index {
                Some(index) => index.tracks(name),
                None => tip.is_some_and(|tip| self.objects().entry_at(tip, name).is_some()),
            };
            let mut inside = path.ancestors().take_while(|above| *above != self.working_tree());
            let is_ignored = inside.any(|at| ignores.matches(at, at != path));
            if is_tracked || entry.staged.is_none() || selection.names(path) || !is_ignored {
                files.push(item);
            }
        }
        Ok(files)
    }

    /// The ignore rules as the run's own git has them. They keep out what a person would not commit,
    /// such as a `.venv`, and it stays in the stage.
    fn staged_ignores(&self) -> Ignores {
        let project = &self.review.stage.project;
        let top = self.working_tree();
        let settings = WorktreeSettings::read(&project.host, top, project.repository.as_ref());
        let mut ignores = Ignores::new(top, &settings);
        for path in self.review.stage.manifest.entries.paths() {
            if let Some(folder) = path.parent().filter(|_| path.ends_with(".gitignore")) {
                let content = self.review.staged().read(path, SMALL_FILE).unwrap_or_default();
                ignores.replace_gitignore(folder, &content);
            }
        }
        ignores
    }

    /// Whether `path` is in this repository's working tree, and not in a git directory or another repository.
    fn is_in_own_working_tree(&self, path: &Path) -> bool {
        let Ok(name) = path.strip_prefix(self.working_tree()) else { return false };
        let staged = self.review.staged();
        let has_repository = |folder: &Path| {
            let git = folder.join(".git");
            staged.stat(&git).is_some() || self.review.live.has(&git)
        };
        let mut folders =
            path.ancestors().skip(1).take_while(|above| *above != self.working_tree());
        hardpan_git::is_safe_in_tree(name.as_os_str().as_bytes())
            && !path.starts_with(self.common_folder)
            && !folders.any(has_repository)
    }

    fn name_of<'path>(&self, path: &'path Path) -> &'path [u8] {
        path.strip_prefix(self.working_tree()).unwrap_or(path).as_os_str().as_bytes()
    }

    /// If the user has committed since some of `files` were staged, and changed those, returns the oldest
    /// commit that they were made from. On top of a later one, they would revert the user's work.
    fn commit_made_from(&self, files: &[usize]) -> Option<ObjectId> {
        let is_outdated =
            |&&item: &&usize| matches!(self.review.live_state(item), LiveState::Conflict(_));
        let outdated = files.iter().filter(is_outdated);
        let commits = outdated.filter_map(|&item| Some(self.review.entry(item).base.commit?.0));
        commits.reduce(|oldest, commit| {
            if commit != oldest && self.objects().contains(oldest, commit) {
                commit
            } else {
                oldest
            }
        })
    }

    /// Finds the files that the stage's commits change, and that a run has then put back as they are live.
    /// The stage has no entry for those.
    fn reverted_files(&self, tip: Option<ObjectId>, selection: &Selection) -> Edits {
        let mut edits = Edits::new();
        let (Some(start), Some(tip)) = (self.commit_at_start(self.own_git_folder()), tip) else {
            return edits;
        };
        // The objects have been checked, and a repository whose trees cannot be compared is held.
        let _ =
            self.objects().compare(Some(start), tip, |name, old, _new| {
                let path = self.path_of(name);
                let is_staged =
                    self.review.stage.manifest.entries.enclosing(&path).is_some_and(
                        |(nearest, entry)| nearest == path || !entry.is_staged_folder(),
                    );
                if !is_staged
                    && selection.is_about(&path)
                    && self.is_version(&self.review.live, &path, old)
                {
                    edits.insert(name.to_vec(), old);
                }
            });
        edits
    }

    /// Stores an item's staged content as a blob. What git cannot record counts as a deletion.
    fn entry_for_commit(&self, item: usize, objects: &mut NewObjects) -> Result<Option<TreeEntry>> {
        let path = self.review.path(item);
        let Some(staged) = self.review.entry(item).staged else { return Ok(None) };
        let mode = match staged.kind {
            Kind::Link => TreeEntry::SYMLINK,
            Kind::File if staged.mode & 0o100 != 0 => TreeEntry::EXECUTABLE,
            Kind::File => TreeEntry::FILE,
            Kind::Folder | Kind::Fifo | Kind::Special => return Ok(None),
        };
        let Some(content) =
            self.review.tree.read(path, LARGEST_COMMITTED).at("read the staged", path)?
        else {
            return Err(Error::NoBranch(format!("{} has over 512 MiB", path.display())));
        };
        let blob = if staged.is_file() {
            self.conversion(path).to_blob(&content)
        } else {
            content.as_slice().into()
        };
        Ok(Some(TreeEntry { id: objects.add_blob(&blob), mode }))
    }

    /// Makes the commit that has these `edits` on top of `parent`, unless they change nothing.
    fn commit(
        &self,
        parent: Option<ObjectId>,
        edits: &Edits,
        message: &str,
        objects: &mut NewObjects,
    ) -> Result<Option<ObjectId>> {
        let edited = objects.add_edited_tree(self.objects(), parent, edits);
        let Some(tree) = edited.map_err(|fault| Error::NoBranch(fault.to_string()))? else {
            return Ok(None);
        };
        let project = &self.review.stage.project;
        let Some(identities) = identities(&project.host, project.repository.as_ref()) else {
            let reason = "git does not know who you are; set `user.name` and `user.email`";
            return Err(Error::NoBranch(reason.to_owned()));
        };
        let seconds = clock::since_1970().as_secs();
        Ok(Some(objects.add_commit(tree, parent, &identities, seconds, message)))
    }

    /// Plans each staged and each `new` object that is not live yet.
    fn plan_objects(&self, plan: &mut Plan, new: NewObjects) {
        let folder = self.common_folder.join("objects");
        plan.kept_on_undo.insert(&folder, ());
        for file in self.files_with(Role::Object) {
            if file.path.starts_with(&folder) && !self.review.live.has(file.path) {
                plan.desired.insert(file.path, Desired::of(file.entry));
            }
        }
        for (id, content) in new.into_files() {
            let hex = id.to_string();
            let path = folder.join(&hex[..2]).join(&hex[2..]);
            if !self.objects().is_live(&id) {
                plan.desired.insert(path, Desired::Content(content, 0o444));
            }
        }
    }

    /// Plans the folders that are missing above what is to be written in the git directory.
    fn plan_folders(&self, plan: &mut Plan) {
        let live = &self.review.live;
        let mode = live.stat_if_visible(self.common_folder).map_or(0o755, |folder| folder.mode);
        let mut missing = Vec::new();
        for path in plan.desired.paths() {
            let above = path.ancestors().skip(1).take_while(|folder| !live.has_folder(folder));
            missing.extend(above.map(Path::to_owned));
        }
        plan.desired.extend(missing.into_iter().map(|folder| (folder, Desired::Folder(mode))));
    }
}
