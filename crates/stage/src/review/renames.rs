//! Finds the deletions and additions that are really renames.
//!
//! A file that cannot be read is paired with none, and simply stays a deletion or an addition.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use bstr::ByteSlice;

use super::Review;
use super::change::{Change, ChangeKind};
use crate::files::{Digest, FileStat, Tree};
use crate::text::{LARGEST_TEXT, is_text};

/// Edited files are paired as long as the two sides make no more pairs than this, as under git's
/// `diff.renameLimit`.
const MOST_PAIRS: usize = 1000 * 1000;
/// Files with the same name are paired whatever their number, if they have this much in common.
const LEAST_SIMILARITY_BY_NAME: usize = 75;
/// The share of their lines, in percent, that two files must have in common. Git's default is the same.
const LEAST_SIMILARITY: usize = 50;

/// A deleted or added file that may be one half of a rename.
struct Candidate<'a> {
    /// Its position in the list of changes.
    position: usize,
    change: &'a Change,
    stat: FileStat,
}

/// The position of each rename's target, by that of its source.
type Pairs = HashMap<usize, usize>;

impl Review {
    /// Replaces each deletion and addition that make up a rename with one change.
    pub(super) fn pair_renames(&self, mut changes: Vec<Change>) -> Vec<Change> {
        let pairs = self.find_renames(&changes);
        for (&source, &target) in &pairs {
            let from = changes[source].path.clone();
            let source_item = changes[source].first_item();
            changes[target].what = ChangeKind::Renamed { from };
            changes[target].items.insert(0, source_item);
        }

        let kept =
            changes.into_iter().enumerate().filter(|(position, _)| !pairs.contains_key(position));
        kept.map(|(_, change)| change).collect()
    }

    fn find_renames(&self, changes: &[Change]) -> Pairs {
        let mut deleted = Vec::new();
        let mut added = Vec::new();
        for (position, change) in changes.iter().enumerate() {
            // A marked change keeps its own line, so that its verdict stays beside its own path.
            if change.mark.is_some() || change.is_ignored {
                continue;
            }
            let (side, stat) = match change.what {
                ChangeKind::Deleted(stat) => (&mut deleted, stat),
                ChangeKind::Added(stat) => (&mut added, stat),
                _ => continue,
            };
            // All empty files are alike.
            if stat.is_file() && stat.size > 0 {
                side.push(Candidate { position, change, stat });
            }
        }

        let mut pairs = self.pair_identical(&deleted, &added);
        drop_paired(&pairs, &mut deleted, &mut added);
        pairs.extend(self.pair_by_name(&deleted, &added));
        drop_paired(&pairs, &mut deleted, &mut added);
        if (1..=MOST_PAIRS).contains(&(deleted.len() * added.len())) {
            pairs.extend(self.pair_similar(&deleted, &added));
        }
        pairs
    }

    /// Pairs each added file with the first deleted one that had just the same content.
    fn pair_identical(&self, deleted: &[Candidate], added: &[Candidate]) -> Pairs {
        let sizes: HashSet<u64> = deleted.iter().map(|file| file.stat.size).collect();
        let mut sources: HashMap<Digest, Vec<usize>> = HashMap::new();
        for file in deleted.iter().rev() {
            if let Some(digest) = self.entry(file.change.first_item()).base.digest {
                sources.entry(digest).or_default().push(file.position);
            }
        }

        let mut pairs = Pairs::new();
        for file in added {
            // Most added files are not worth reading.
            if !sizes.contains(&file.stat.size) {
                continue;
            }
            let Ok(digest) = Digest::of(&self.tree, &file.change.path, &file.stat) else {
                continue;
            };
            let source = sources.get_mut(&digest).and_then(Vec::pop);
            if let Some(source) = source {
                pairs.insert(source, file.position);
            }
        }
        pairs
    }

    /// Pairs the files that have only changed their folder, and are each alone with their name.
    fn pair_by_name(&self, deleted: &[Candidate], added: &[Candidate]) -> Pairs {
        let sources = by_unique_name(deleted);
        let mut pairs = Pairs::new();
        for (name, target) in by_unique_name(added) {
            if let Some(source) = sources.get(name)
                && let Some(old) = line_hashes(&self.live, &source.change.path)
                && let Some(new) = line_hashes(&self.tree, &target.change.path)
                && similarity(old.intersection(&new).count(), old.len(), new.len())
                    >= LEAST_SIMILARITY_BY_NAME
            {
                pairs.insert(source.position, target.position);
            }
        }
        pairs
    }

    /// Pairs added text files with the deleted ones that share most of their lines, the closest first.
    fn pair_similar(&self, deleted: &[Candidate], added: &[Candidate]) -> Pairs {
        // Going by lines, and not by pairs of files, most pairs are never looked at.
        let mut sources_by_line: HashMap<u64, Vec<usize>> = HashMap::new();
        let mut lengths = Vec::new();
        for (source, file) in deleted.iter().enumerate() {
            let lines = line_hashes(&self.live, &file.change.path).unwrap_or_default();
            lengths.push(lines.len());
            for line in lines {
                sources_by_line.entry(line).or_default().push(source);
            }
        }

        let mut matches = Vec::new();
        for file in added {
            let Some(lines) = line_hashes(&self.tree, &file.change.path) else { continue };
            let mut shared = vec![0; deleted.len()];
            for &source in lines.iter().filter_map(|line| sources_by_line.get(line)).flatten() {
                shared[source] += 1;
            }
            for (source, count) in shared.into_iter().enumerate() {
                let score = similarity(count, lengths[source], lines.len());
                if score >= LEAST_SIMILARITY {
                    matches.push((Reverse(score), deleted[source].position, file.position));
                }
            }
        }

        matches.sort_unstable();
        let mut pairs = Pairs::new();
        let mut targets = HashSet::new();
        for (_, source, target) in matches {
            if !pairs.contains_key(&source) && !targets.contains(&target) {
                pairs.insert(source, target);
                targets.insert(target);
            }
        }
        pairs
    }
}

fn drop_paired(pairs: &Pairs, deleted: &mut Vec<Candidate>, added: &mut Vec<Candidate>) {
    let targets: HashSet<usize> = pairs.values().copied().collect();
    deleted.retain(|file| !pairs.contains_key(&file.position));
    added.retain(|file| !targets.contains(&file.position));
}

/// Returns the files whose last name no other has, by that name.
fn by_unique_name<'a>(files: &'a [Candidate]) -> HashMap<&'a OsStr, &'a Candidate<'a>> {
    let mut by_name: HashMap<&OsStr, Option<&Candidate>> = HashMap::new();
    for file in files {
        let name = file.change.path.file_name().unwrap_or_default();
        by_name.entry(name).and_modify(|only| *only = None).or_insert(Some(file));
    }
    by_name.into_iter().filter_map(|(name, only)| Some((name, only?))).collect()
}

/// Hashes each line of a text file. Returns `None` for any other file, and for one with no lines.
fn line_hashes(tree: &Tree, path: &Path) -> Option<HashSet<u64>> {
    let content = tree.read_if_readable(path, LARGEST_TEXT)?;
    if content.is_empty() || !is_text(&content) {
        return None;
    }
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    Some(content.lines().map(|line| hasher.hash_one(line)).collect())
}

/// Returns the percentage of the larger file's distinct lines that the other has too.
fn similarity(shared: usize, one: usize, other: usize) -> usize {
    100 * shared / one.max(other)
}
