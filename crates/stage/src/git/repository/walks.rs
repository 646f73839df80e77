//! Answers questions that take a walk through history, without making a long walk twice.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{Fault, ObjectId};

use super::Repository;
use crate::files::Digest;
use crate::git::record::StoredId;
use crate::git::repositories::Presence;
use crate::git::walk_cache::{ChangedFile, ChangedFiles, Diff, LONG_WALK, WalkCache, digest_of};
use crate::record::Bytes;

/// Says whether the versions of the file with this name and mode have to be looked at one by one. A
/// deletion has no mode.
pub(super) type Matters<'a> = &'a dyn Fn(&[u8], Option<u32>) -> bool;

/// The commits that the stage brings.
pub(super) struct NewHistory {
    /// Each commit that an everyday command could check out, against the one that it replaces.
    pub(super) tips: BTreeSet<Diff>,
    /// Commits whose history is not the run's work.
    pub(super) known: Vec<ObjectId>,
    /// How many of the commits on the way to the tips are looked at, unless all are.
    pub(super) most_commits: Option<usize>,
}

/// The commits hold something that keeps them from being looked at.
pub(super) struct Unreadable;

impl Repository<'_> {
    /// Counts the commits that `tip` leads to and `known` do not.
    pub(super) fn count_beyond(&self, tip: ObjectId, known: &[ObjectId]) -> usize {
        let question = digest_of([&tip].into_iter().chain(known));
        if let Some(count) = self.walks().count(question) {
            return count;
        }
        let steps_before = self.steps();
        let count = self.objects().commits_beyond(tip, known).len();
        if self.steps() - steps_before >= LONG_WALK {
            self.walks().add_count(question, count);
        }
        count
    }

    /// Whether `descendant` is `ancestor` or builds on it.
    pub(super) fn contains(&self, descendant: ObjectId, ancestor: ObjectId) -> bool {
        self.objects().leads_to_commit(ancestor) && self.count_beyond(ancestor, &[descendant]) == 0
    }

    /// Calls `look` with the files that `history` changes. Those have every version that `matters`.
    pub(super) fn with_changed_files(
        &self,
        history: &NewHistory,
        matters: Matters,
        look: impl FnOnce(&ChangedFiles),
    ) -> Result<(), Unreadable> {
        let steps_before = self.steps();
        let mut files = self.walks().take_files();
        // The rules may have changed since these were passed over.
        let matters_now = files.passed_over.iter().any(|(name, modes)| {
            modes.iter().any(|&mode| matters(name.as_os_str().as_bytes(), mode))
        });
        if matters_now {
            files = ChangedFiles::default();
        }

        let mut sieve = Sieve { matters, kept: HashMap::new(), files };
        self.update_way_to_tips(&mut sieve, history)?;
        self.update_tips(&mut sieve, history)?;
        let steps = self.steps() - steps_before;

        look(&sieve.files);
        self.walks().put_files(sieve.files, steps);
        Ok(())
    }

    /// Leaves the results of this review's long walks for later commands.
    pub(super) fn save_walks(&self) {
        if let Some(walks) = self.directory.walks.get() {
            walks.save(&self.directory.object_cache);
        }
    }

    pub(super) fn diff_with_parent(&self, commit: ObjectId) -> Diff {
        Diff { old: self.first_parent(commit).map(StoredId), new: StoredId(commit) }
    }

    fn update_tips(&self, sieve: &mut Sieve, history: &NewHistory) -> Result<(), Unreadable> {
        sieve.files.at_tips.retain(|file| history.tips.contains(&file.diff));
        let earlier_tips = std::mem::replace(&mut sieve.files.tips, history.tips.clone());
        for &tip in history.tips.difference(&earlier_tips) {
            let kept = self.sift(sieve, tip)?;
            sieve.files.at_tips.extend(kept);
        }
        Ok(())
    }

    /// Goes through the commits on the way to the tips. After one more commit, that is only the new one.
    fn update_way_to_tips(
        &self,
        sieve: &mut Sieve,
        history: &NewHistory,
    ) -> Result<(), Unreadable> {
        let tips = commits_of(&history.tips);
        let earlier_tips = commits_of(&sieve.files.tips);
        let known = Some(digest_of(&history.known));
        let has_same_known = sieve.files.known == known;
        if has_same_known && tips == earlier_tips {
            return Ok(());
        }

        let mut done = history.known.clone();
        if has_same_known && history.most_commits.is_none() && self.keeps(history, &earlier_tips) {
            done.extend(earlier_tips);
        } else {
            sieve.files.on_the_way.clear();
        }
        sieve.files.known = known;

        let mut commits = self.objects().commits_of_all_beyond(&Vec::from_iter(tips), &done);
        if let Some(most) = history.most_commits {
            commits.truncate(most);
        }
        // In this order, each commit shares its trees with the one before, and those are still cached.
        for commit in commits {
            let kept = self.sift(sieve, self.diff_with_parent(commit))?;
            sieve.files.on_the_way.extend(kept);
        }
        Ok(())
    }

    /// Whether `history` still has every one of its `earlier` tips, at a tip or on the way to one.
    fn keeps(&self, history: &NewHistory, earlier: &BTreeSet<ObjectId>) -> bool {
        let objects = self.objects();
        let tips = commits_of(&history.tips);
        let moved: Vec<_> = earlier.difference(&tips).copied().collect();
        let reached: Vec<_> = tips.iter().chain(&history.known).copied().collect();
        moved.iter().all(|&tip| objects.leads_to_commit(tip))
            && objects.commits_of_all_beyond(&moved, &reached).is_empty()
    }

    /// Returns the versions in `diff` that matter, and notes the others as passed over.
    fn sift(&self, sieve: &mut Sieve, diff: Diff) -> Result<Vec<ChangedFile>, Unreadable> {
        let mut kept = Vec::new();
        let old = diff.old.map(|StoredId(id)| id);
        let compared = self.objects().compare(old, diff.new.0, |name, _old, entry| {
            if sieve.sort_out(name, entry.map(|entry| entry.mode)) == Outcome::Kept {
                let version = entry.map(|entry| (StoredId(entry.id), entry.mode));
                kept.push(ChangedFile { diff, name: Bytes(name.to_vec()), version });
            }
        });
        match compared {
            Ok(()) => Ok(kept),
            Err(Fault::TooLarge | Fault::Ambiguous(_)) => Err(Unreadable),
            // A live repository refuses damage at adoption, and says what it is. A new one is adopted
            // without that check.
            Err(Fault::Missing(_) | Fault::Corrupt(_) | Fault::CorruptPack) => {
                match self.presence() {
                    Presence::Both | Presence::Deleted => Ok(kept),
                    Presence::New => Err(Unreadable),
                }
            }
        }
    }

    fn steps(&self) -> usize {
        self.directory.object_cache.steps()
    }

    fn walks(&self) -> &WalkCache {
        self.directory.walks.get_or_init(|| {
            let sources = self.digest_of_sources();
            WalkCache::load(&self.review.stage, self.common_folder, sources, self.objects())
        })
    }

    /// Stands for the staged files that objects are read from.
    ///
    /// Each commit adds loose objects, so those of a live repository are left out, and its adoption finds
    /// any that were lost. A new repository has no such check.
    fn digest_of_sources(&self) -> Digest {
        let is_new = self.presence() == Presence::New;
        let folder = self.common_folder.join(if is_new { "objects" } else { "objects/pack" });

        let mut bytes = vec![u8::from(is_new), self.format.hash.len_in_bytes() as u8];
        for (path, entry) in self.review.stage.manifest.entries.below(&folder) {
            let Some(staged) = entry.staged.filter(|staged| !staged.is_folder()) else { continue };
            bytes.extend(path.as_os_str().as_bytes());
            bytes.push(0);
            bytes.extend(staged.inode.to_le_bytes());
            bytes.extend(staged.changed.to_le_bytes());
        }
        Digest::of_plain(&bytes)
    }
}

fn commits_of(tips: &BTreeSet<Diff>) -> BTreeSet<ObjectId> {
    tips.iter().map(|tip| tip.new.0).collect()
}

/// Sorts changed files into those that matter and the others, and asks about each only once.
struct Sieve<'a> {
    matters: Matters<'a>,
    /// The modes in which each file has been found to matter, by its name.
    kept: HashMap<Vec<u8>, Vec<Option<u32>>>,
    files: ChangedFiles,
}

#[derive(PartialEq)]
enum Outcome {
    Kept,
    PassedOver,
}

impl Sieve<'_> {
    fn sort_out(&mut self, name: &[u8], mode: Option<u32>) -> Outcome {
        let passed_over = &mut self.files.passed_over;
        let as_path = Path::new(OsStr::from_bytes(name));
        if passed_over.get(as_path).is_some_and(|modes| modes.contains(&mode)) {
            return Outcome::PassedOver;
        }
        if self.kept.get(name).is_some_and(|modes| modes.contains(&mode)) {
            return Outcome::Kept;
        }

        if (self.matters)(name, mode) {
            self.kept.entry(name.to_vec()).or_default().push(mode);
            return Outcome::Kept;
        }
        let mut modes = passed_over.remove(as_path).unwrap_or_default();
        modes.push(mode);
        passed_over.insert(as_path, modes);
        Outcome::PassedOver
    }
}
