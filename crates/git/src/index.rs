//! The index, compared and merged by what it says rather than by its bytes.
//!
//! Even `git status` rewrites the index, to refresh the `stat` data that it caches for each file. So
//! two index files count as equal here if they give each path the same object, mode and flags.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::time::{Duration, SystemTime};

use bstr::{BStr, ByteSlice};
use gix_index::entry::{Flags, Mode, Stage};
use gix_index::{Entry, State};
use hardpan_host::{LARGE_FILE, Unreadable, read_if_present};

use crate::tree_entry::TreeEntry;
use crate::{Hash, ObjectId, Repository, config, hash_of};

/// Bounds what a forged count in the file can make the parser allocate.
const MOST_ALLOCATION: usize = 1 << 30;
/// The flags that change what git does with an entry, as opposed to caching something.
const MEANINGFUL_FLAGS: Flags = Flags::STAGE_MASK
    .union(Flags::ASSUME_VALID)
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::SKIP_WORKTREE);

/// A parsed index. Two are equal if they differ only in cached stat data and extensions.
pub struct Index {
    state: State,
    /// The file's checksum, if this is a split index: one that only amends a `sharedindex` file.
    split_checksum: Option<ObjectId>,
}

/// What git noted of a file when it last looked at it.
pub(crate) struct SeenFile<'a> {
    pub(crate) path: &'a [u8],
    pub(crate) inode: u32,
    /// Its ctime, since 1970.
    pub(crate) changed: Duration,
}

/// An entry without what git only caches in it.
#[derive(PartialEq)]
struct Meaning {
    id: ObjectId,
    mode: Mode,
    flags: Flags,
}

impl Meaning {
    fn of(entry: &Entry) -> Self {
        Self { id: entry.id, mode: entry.mode, flags: entry.flags & MEANINGFUL_FLAGS }
    }
}

/// The entries of an index by their path. A path in a merge conflict has up to three.
struct ByPath<'a>(BTreeMap<&'a BStr, &'a [Entry]>);

impl Index {
    /// The index of a repository that has no index file.
    pub fn empty(hash: Hash) -> Self {
        Self { state: State::new(hash), split_checksum: None }
    }

    /// Parses an index file, or gives `None` if git would refuse it. Of a split index, this is only
    /// the part in the file, until it is [joined](Self::joined).
    pub fn parse(content: &[u8], hash: Hash) -> Option<Self> {
        let checksum = checksum_of(content, hash)?;
        let stored_checksum = &content[content.len() - hash.len_in_bytes()..];
        // With `index.skipHash`, git writes zeroes in place of the checksum.
        if stored_checksum != checksum.as_bytes() && stored_checksum != hash.null().as_bytes() {
            return None;
        }
        Self::parse_unchecked(content, hash)
    }

    /// Parses an index file without hashing it, which takes several times as long as the parsing.
    fn parse_unchecked(content: &[u8], hash: Hash) -> Option<Self> {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MOST_ALLOCATION),
            ..Default::default()
        };
        // The parser can panic on a forged file, which is then no index.
        let parsed = catch_unwind(|| {
            State::from_bytes(content, SystemTime::UNIX_EPOCH.into(), hash, options)
        });
        let Ok(Ok((state, _))) = parsed else { return None };

        let split_checksum =
            if state.link().is_some() { Some(checksum_of(content, hash)?) } else { None };
        Some(Self { state, split_checksum })
    }

    /// Reads a live repository's index. A missing one is empty, and one that git would refuse is `None`.
    pub fn read_live(repository: &Repository) -> Result<Option<Self>, Unreadable> {
        let hash = hash_of(&config::read(&repository.common_folder.join("config"))?);
        let read = |name: &str| read_if_present(&repository.git_folder.join(name), LARGE_FILE);
        let Some(content) = read("index")? else { return Ok(Some(Self::empty(hash))) };
        // If the shared part cannot be read, the index stays split.
        // Git does not check a live index's checksum either, other than in `git fsck`.
        Ok(Self::parse_unchecked(&content, hash)
            .map(|index| index.joined(|name| read(name).ok()?)))
    }

    /// A split index together with its shared part, which `read` supplies by its file's name. If that is
    /// missing or does not fit, the index stays split.
    pub fn joined(mut self, read: impl FnOnce(&str) -> Option<Vec<u8>>) -> Self {
        let Some(link) = self.state.link().filter(|_| self.is_split()) else { return self };
        let hash = self.state.object_hash();
        let id = link.shared_index_checksum;
        let shared = if id.is_null() {
            Some(Self::empty(hash))
        } else {
            // The file is named by its content, so it means the same wherever it is found.
            read(&format!("sharedindex.{id}"))
                .filter(|content| checksum_of(content, hash) == Some(id))
                .and_then(|content| Self::parse(&content, hash))
        };
        let Some(entries) = shared.and_then(|shared| self.amend(&shared)) else { return self };

        self.state.remove_entries(|_, _, _| true);
        for ((path, _stage), Entry { stat, id, flags, mode, .. }) in entries {
            // The map keeps the order that an index needs, which is all that is dangerous about this call.
            self.state.dangerously_push_entry(stat, id, flags, mode, path.as_bstr());
        }
        self.split_checksum = None;
        self
    }

    /// The entries of `shared` as this split index amends them, by path and stage. See `gitformat-index(5)`.
    fn amend(&self, shared: &Self) -> Option<BTreeMap<(Vec<u8>, u32), Entry>> {
        let old = shared.state.entries();
        let mut own = self.state.entries().iter();
        let mut slots: Vec<_> = old.iter().map(Some).collect();
        if let Some(bitmaps) = &self.state.link()?.bitmaps {
            // The first entries have no paths, and take the place of those that the bitmap marks.
            bitmaps.replace.for_each_set_bit(|position| {
                let new = own.next().filter(|entry| entry.path(&self.state).is_empty())?;
                *slots.get_mut(position)? = Some(new);
                Some(())
            })?;
            bitmaps.delete.for_each_set_bit(|position| {
                *slots.get_mut(position)? = None;
                Some(())
            })?;
        }

        let kept = old.iter().zip(slots);
        let kept = kept.filter_map(|(old, slot)| Some((old.path(&shared.state), slot?)));
        let added = own.map(|entry| (entry.path(&self.state), entry));
        let mut entries = BTreeMap::new();
        for (path, entry) in kept.chain(added) {
            let earlier = entries.insert((path.to_vec(), entry.stage_raw()), entry.clone());
            // Git lists no path twice, and might not read such a file as this does.
            if path.is_empty() || earlier.is_some() {
                return None;
            }
        }
        Some(entries)
    }

    /// Whether this is only the part of a split index that amends the shared one.
    pub fn is_split(&self) -> bool {
        self.split_checksum.is_some()
    }

    /// The files that git expects in the working tree.
    pub(crate) fn seen_files(&self) -> impl Iterator<Item = SeenFile<'_>> {
        let is_expected = |entry: &&Entry| {
            !entry.flags.contains(Flags::SKIP_WORKTREE) && !entry.mode.is_submodule()
        };
        self.state.entries().iter().filter(is_expected).map(|entry| SeenFile {
            path: entry.path(&self.state).as_bytes(),
            inode: entry.stat.ino,
            changed: Duration::new(entry.stat.ctime.secs.into(), entry.stat.ctime.nsecs),
        })
    }

    /// The tracked paths that are `path`, or are in it.
    pub fn paths_within(&self, path: &[u8]) -> impl Iterator<Item = &[u8]> {
        let entries = self.state.prefixed_entries(path.into()).unwrap_or_default();
        let paths = entries.iter().map(|entry| entry.path(&self.state).as_bytes());
        paths.filter(move |found| matches!(found.get(path.len()), None | Some(b'/')))
    }

    /// Whether the file lists every path itself, as a split or sparse index does not.
    pub fn is_whole(&self) -> bool {
        self.split_checksum.is_none() && !self.state.is_sparse()
    }

    /// Bytes that are the same for exactly the indexes that are equal.
    pub fn identity(&self) -> Vec<u8> {
        let mut identity = Vec::new();
        for (path, Meaning { id, mode, flags }) in self.meanings() {
            identity.extend(id.as_bytes());
            identity.extend(mode.bits().to_be_bytes());
            identity.extend(flags.bits().to_be_bytes());
            identity.extend(path.as_bytes());
            identity.push(0);
        }
        if let Some(checksum) = &self.split_checksum {
            identity.extend(checksum.as_bytes());
        }
        identity
    }

    /// Each path with its content. A path in a merge conflict comes several times.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], TreeEntry)> {
        let entries = self.state.entries().iter();
        entries.filter_map(|entry| Some((entry.path(&self.state).as_bytes(), content_of(entry)?)))
    }

    /// What is at `path`, unless that is in a merge conflict.
    pub fn entry(&self, path: &[u8]) -> Option<TreeEntry> {
        content_of(self.find(path, Stage::Unconflicted)?)
    }

    /// The trees that the index has cached, which git commits without looking at the entries.
    pub fn cached_trees(&self) -> Vec<ObjectId> {
        let mut found = Vec::new();
        let mut waiting = Vec::from_iter(self.state.tree());
        while let Some(tree) = waiting.pop() {
            // Git drops the count of a tree that is out of date, and ignores its id.
            if tree.num_entries.is_some() {
                found.push(tree.id);
            }
            waiting.extend(&tree.children);
        }
        found
    }

    /// Whether `path`, or anything in it, is tracked.
    pub fn tracks(&self, path: &[u8]) -> bool {
        self.state.entry_index_by_path(path.into()).is_ok()
            || self.state.path_is_directory(path.into())
    }

    /// Whether `path` is in a merge conflict.
    pub fn is_unmerged(&self, path: &[u8]) -> bool {
        let stages = [Stage::Base, Stage::Ours, Stage::Theirs];
        stages.into_iter().any(|stage| self.find(path, stage).is_some())
    }

    /// Whether any path is in a merge conflict.
    pub fn has_unmerged(&self) -> bool {
        self.state.entries().iter().any(|entry| entry.stage() != Stage::Unconflicted)
    }

    /// Whether `path` has the `skip-worktree` bit, which tells git not to look at the file.
    pub fn is_skipped(&self, path: &[u8]) -> bool {
        let entry = self.find(path, Stage::Unconflicted);
        entry.is_some_and(|entry| entry.flags.contains(Flags::SKIP_WORKTREE))
    }

    /// The content that the file at `path` had when git last saw it unchanged, and its ctime then.
    pub fn last_seen(&self, path: &[u8]) -> Option<(ObjectId, Duration)> {
        let entry = self.find(path, Stage::Unconflicted)?;
        let ctime = Duration::new(entry.stat.ctime.secs.into(), entry.stat.ctime.nsecs);
        Some((entry.id, ctime))
    }

    /// The paths whose entries differ between this index and `other`, in order.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a [u8]> {
        let paths = self.by_path().differences(&other.by_path());
        paths.into_iter().map(|path| path.as_bytes()).collect()
    }

    /// The index file with the `skip-worktree` bit of these paths set or cleared. It is `None` if the
    /// index is split.
    pub fn with_skipped(mut self, paths: &[&[u8]], is_skipped: bool) -> Option<Vec<u8>> {
        if self.is_split() {
            return None;
        }
        let paths = BTreeSet::from_iter(paths);
        for (entry, path) in self.state.entries_mut_with_paths() {
            if paths.contains(&path.as_bytes()) {
                entry.flags.set(Flags::SKIP_WORKTREE, is_skipped);
                // These two flags are in a second field, which is written only if `EXTENDED` is set.
                let is_extended =
                    entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD);
                entry.flags.set(Flags::EXTENDED, is_extended);
            }
        }
        render(self.state)
    }

    /// The index as one file, in place of one that was `written` at this time since 1970. It is `None` if
    /// the index is still split.
    pub fn to_file(mut self, written: Duration) -> Option<Vec<u8>> {
        if self.is_split() {
            return None;
        }
        // Git trusts the cached `stat` of a file that is older than the index, and this one will be newer.
        for entry in self.state.entries_mut() {
            if u64::from(entry.stat.mtime.secs) >= written.as_secs() {
                entry.stat = Default::default();
            }
        }
        render(self.state)
    }

    /// This index with other content at some paths. `None` removes a path.
    pub fn with_entries(mut self, entries: &BTreeMap<Vec<u8>, Option<TreeEntry>>) -> Self {
        self.state.remove_entries(|_, path, _| entries.contains_key(path.as_bytes()));
        for (path, entry) in entries {
            let Some(entry) = entry else { continue };
            let mode = Mode::from_bits_retain(entry.mode);
            // This call is dangerous only in that it leaves the entries unsorted.
            self.state.dangerously_push_entry(
                Default::default(),
                entry.id,
                Flags::empty(),
                mode,
                path.as_bstr(),
            );
        }
        self.state.sort_entries();
        self
    }

    /// An index file with the changes from `base` to `theirs` applied to this one. It is `None` if the
    /// two sides changed one path in different ways, or an index is not whole.
    pub fn merged(&self, base: &Self, theirs: &Self) -> Option<Vec<u8>> {
        if !(self.is_whole() && base.is_whole() && theirs.is_whole()) {
            return None;
        }
        let base = base.by_path();
        let theirs = theirs.by_path();

        let mut merged = self.by_path();
        for path in base.differences(&theirs) {
            let is_conflict =
                !merged.agrees_with(&base, path) && !merged.agrees_with(&theirs, path);
            if is_conflict {
                return None;
            }
            merged.take_from(&theirs, path);
        }
        merged.render(self.state.object_hash())
    }

    /// An index file with those changes to this one that `one` and `other` have both made. It is `None`
    /// if there are none, or an index is not whole.
    pub fn with_shared_changes(&self, one: &Self, other: &Self) -> Option<Vec<u8>> {
        if !(self.is_whole() && one.is_whole() && other.is_whole()) {
            return None;
        }
        let one = one.by_path();
        let other = other.by_path();

        let mut changed = self.by_path();
        let mut paths = changed.differences(&one);
        paths.retain(|path| one.agrees_with(&other, path));
        if paths.is_empty() {
            return None;
        }
        for path in paths {
            changed.take_from(&one, path);
        }
        changed.render(self.state.object_hash())
    }

    fn find(&self, path: &[u8], stage: Stage) -> Option<&Entry> {
        self.state.entry_by_path_and_stage(path.into(), stage)
    }

    fn meanings(&self) -> impl Iterator<Item = (&BStr, Meaning)> {
        self.state.entries().iter().map(|entry| (entry.path(&self.state), Meaning::of(entry)))
    }

    fn by_path(&self) -> ByPath<'_> {
        // An index is sorted by path, so the entries of one path are next to each other.
        let state = &self.state;
        let groups = state.entries().chunk_by(|one, next| one.path(state) == next.path(state));
        ByPath(groups.map(|group| (group[0].path(state), group)).collect())
    }
}

impl PartialEq for Index {
    fn eq(&self, other: &Self) -> bool {
        self.meanings().eq(other.meanings()) && self.split_checksum == other.split_checksum
    }
}

impl<'a> ByPath<'a> {
    fn meanings_at(&self, path: &BStr) -> impl Iterator<Item = Meaning> {
        let entries = self.0.get(path).copied().unwrap_or_default();
        entries.iter().map(Meaning::of)
    }

    /// Whether both say the same of `path`, which includes that neither has it.
    fn agrees_with(&self, other: &Self, path: &BStr) -> bool {
        self.meanings_at(path).eq(other.meanings_at(path))
    }

    fn differences(&self, other: &Self) -> Vec<&'a BStr> {
        let paths: BTreeSet<&BStr> = self.0.keys().chain(other.0.keys()).copied().collect();
        paths.into_iter().filter(|path| !self.agrees_with(other, path)).collect()
    }

    /// Makes `path` what it is in `other`.
    fn take_from(&mut self, other: &Self, path: &'a BStr) {
        match other.0.get(path) {
            Some(entries) => self.0.insert(path, entries),
            None => self.0.remove(path),
        };
    }

    /// An index file with these entries. It is `None` if one path is both a file and a folder, which
    /// git allows only in a merge conflict.
    fn render(&self, hash: Hash) -> Option<Vec<u8>> {
        let mut state = State::new(hash);
        for (path, entries) in &self.0 {
            if entries[0].stage() == Stage::Unconflicted && self.has_file_above(path) {
                return None;
            }
            for entry in *entries {
                let flags = entry.flags & (MEANINGFUL_FLAGS | Flags::EXTENDED);
                // Empty stat data makes git look at the file again. The map keeps the order that an
                // index needs, which is all that is dangerous about this call.
                state.dangerously_push_entry(Default::default(), entry.id, flags, entry.mode, path);
            }
        }
        render(state)
    }

    fn has_file_above(&self, path: &BStr) -> bool {
        path.rfind_iter("/").any(|slash| self.0.contains_key(path[..slash].as_bstr()))
    }
}

/// The hash of an index file's content, up to where that hash is stored.
fn checksum_of(content: &[u8], hash: Hash) -> Option<ObjectId> {
    let body_size = content.len().checked_sub(hash.len_in_bytes())?;
    let mut hasher = gix_hash::hasher(hash);
    hasher.update(&content[..body_size]);
    hasher.try_finalize().ok()
}

/// What a commit would record for `entry`. One from `git add --intent-to-add` has no content yet.
fn content_of(entry: &Entry) -> Option<TreeEntry> {
    if entry.flags.contains(Flags::INTENT_TO_ADD) {
        return None;
    }
    Some(TreeEntry { id: entry.id, mode: entry.mode.bits() })
}

/// The content of an index file, or `None` if `state` cannot be written as one.
fn render(state: State) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    gix_index::File::from_state(state, "").write_to(&mut content, Default::default()).ok()?;
    Some(content)
}
