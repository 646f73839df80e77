//! Finds the deletions and additions that are really renames.
//!
//! A file that cannot be read is paired with none, and simply stays a deletion or an addition.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use bstr::ByteSlice;

use super::Review;
use super::change::{Change, ChangeKind};
use crate::files::{Digest, FileStat, Tree};
use crate::text::is_text;

/// Beyond this many files on either side, only unedited files are paired.
const MOST_COMPARED: usize = 100;
const LARGEST_COMPARED: u64 = 256 << 10;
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
        let targets: HashSet<usize> = pairs.values().copied().collect();
        deleted.retain(|file| !pairs.contains_key(&file.position));
        added.retain(|file| !targets.contains(&file.position));

        let comparable = 1..=MOST_COMPARED;
        if comparable.contains(&deleted.len()) && comparable.contains(&added.len()) {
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

    /// Pairs each added text file with the deleted one that shares most of its lines.
    fn pair_similar(&self, deleted: &[Candidate], added: &[Candidate]) -> Pairs {
        let mut sources = Vec::new();
        for file in deleted {
            if let Some(lines) = line_hashes(&self.live, &file.change.path) {
                sources.push((file.position, lines));
            }
        }

        let mut pairs = Pairs::new();
        for file in added {
            let Some(new_lines) = line_hashes(&self.tree, &file.change.path) else { continue };
            let scores = sources.iter().map(|(_, old_lines)| similarity(old_lines, &new_lines));
            if let Some((best, score)) = scores.enumerate().max_by_key(|&(_, score)| score)
                && score >= LEAST_SIMILARITY
            {
                let (source, _) = sources.swap_remove(best);
                pairs.insert(source, file.position);
            }
        }
        pairs
    }
}

/// Hashes each line of a small text file. Returns `None` for any other file, and for one with no lines.
fn line_hashes(tree: &Tree, path: &Path) -> Option<HashSet<u64>> {
    let content = tree.read_if_readable(path, LARGEST_COMPARED)?;
    if content.is_empty() || !is_text(&content) {
        return None;
    }
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    Some(content.lines().map(|line| hasher.hash_one(line)).collect())
}

/// Returns the percentage of the larger file's distinct lines that the other has too.
fn similarity(one: &HashSet<u64>, other: &HashSet<u64>) -> usize {
    100 * one.intersection(other).count() / one.len().max(other.len())
}
