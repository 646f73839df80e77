//! Finds the deletions and additions that are really renames.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bstr::ByteSlice;

use super::Review;
use super::changes::{Change, ChangeKind};
use crate::files::{Digest, Kind};
use crate::text::is_text;

/// Beyond this many files on either side, only unedited files are paired.
const MOST_COMPARED: usize = 100;
const LARGEST_COMPARED: u64 = 256 << 10;

impl Review {
    /// Replaces each such pair in `changes` with one change.
    pub(super) fn pair_renames(&self, changes: &mut Vec<Change>) {
        let (mut deleted, mut added) = (Vec::new(), Vec::new());
        // A marked change keeps its own line, so that its verdict stays beside its own path.
        for (index, change) in changes
            .iter()
            .enumerate()
            .filter(|(_, change)| change.mark.is_none() && !change.is_ignored)
        {
            match change.what {
                ChangeKind::Deleted(stat) if stat.kind == Kind::File && stat.size > 0 => {
                    deleted.push((index, stat))
                }
                ChangeKind::Added(stat) if stat.kind == Kind::File && stat.size > 0 => {
                    added.push((index, stat))
                }
                _ => {}
            }
        }
        let sizes: HashSet<u64> = deleted.iter().map(|(_, stat)| stat.size).collect();
        let mut by_content: HashMap<Digest, Vec<usize>> = HashMap::new();
        for &(index, _) in deleted.iter().rev() {
            if let Some(digest) = self.entry(changes[index].items[0]).base.digest {
                by_content.entry(digest).or_default().push(index);
            }
        }
        let mut pairs = HashMap::new();
        added.retain(|(index, stat)| {
            let digest = sizes
                .contains(&stat.size)
                .then(|| Digest::of(&self.tree, &changes[*index].path, stat).ok());
            let from = digest.flatten().and_then(|digest| by_content.get_mut(&digest)?.pop());
            from.map(|from| pairs.insert(from, *index)).is_none()
        });
        deleted.retain(|(index, _)| !pairs.contains_key(index));

        if (1..=MOST_COMPARED).contains(&deleted.len())
            && (1..=MOST_COMPARED).contains(&added.len())
        {
            let read = |&(index, _): &(usize, _), tree: &crate::files::Tree| {
                Some((
                    index,
                    line_hashes(&tree.read(&changes[index].path, LARGEST_COMPARED).ok()??)?,
                ))
            };
            let mut olds: Vec<_> =
                deleted.iter().filter_map(|file| read(file, &self.live)).collect();
            for (to, new) in added.iter().filter_map(|file| read(file, &self.tree)) {
                let likeness = |old: &HashSet<u64>| {
                    100 * old.intersection(&new).count() / old.len().max(new.len())
                };
                let best = olds.iter().enumerate().map(|(at, (_, old))| (likeness(old), at)).max();
                if let Some((50.., at)) = best {
                    pairs.insert(olds.swap_remove(at).0, to);
                }
            }
        }
        for (&from, &to) in &pairs {
            let (path, item) = (changes[from].path.clone(), changes[from].items[0]);
            changes[to].what = ChangeKind::Renamed { from: path };
            changes[to].items.insert(0, item);
        }
        let mut indexes = 0..;
        changes.retain(|_| indexes.next().is_some_and(|index| !pairs.contains_key(&index)));
    }
}

fn line_hashes(content: &[u8]) -> Option<HashSet<u64>> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let hashes: HashSet<_> = content.lines().map(|line| hasher.hash_one(line)).collect();
    (is_text(content) && !hashes.is_empty()).then_some(hashes)
}
