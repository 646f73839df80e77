//! A map from absolute paths to values, in which each folder comes directly before what is in it.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::record;

/// Values by path. It is stored as a list of `[path, value]` pairs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathMap<T>(BTreeMap<Key, T>);

/// A set of paths, in the order of a [`PathMap`].
pub(crate) type PathSet = PathMap<()>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Key(#[serde(with = "record::path")] PathBuf);

/// Lets a borrowed path be looked up in the keys' order. That is `Path`'s own order for the clean
/// paths used here, at a fraction of the cost of splitting them into components.
trait PathBytes {
    fn bytes(&self) -> &[u8];
}

impl PathBytes for Key {
    fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

impl PathBytes for &Path {
    fn bytes(&self) -> &[u8] {
        self.as_os_str().as_bytes()
    }
}

/// Compares two paths as if `/` were the lowest byte, which puts `a/z` before `a.c`.
fn compare(one: &[u8], other: &[u8]) -> Ordering {
    // Paths in one map share a long prefix, which is skipped eight bytes at a time.
    let words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
    let shared = 8 * words.take_while(|(one, other)| one == other).count();

    let rank = |&byte: &u8| if byte == b'/' { 0 } else { byte };
    one[shared..].iter().map(rank).cmp(other[shared..].iter().map(rank))
}

impl<'a> Borrow<dyn PathBytes + 'a> for Key {
    fn borrow(&self) -> &(dyn PathBytes + 'a) {
        self
    }
}

impl PartialEq for dyn PathBytes + '_ {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for dyn PathBytes + '_ {}

impl PartialOrd for dyn PathBytes + '_ {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for dyn PathBytes + '_ {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(self.bytes(), other.bytes())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(self.bytes(), other.bytes())
    }
}

impl<T> Default for PathMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> PathMap<T> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&T> {
        self.0.get(&path as &dyn PathBytes)
    }

    pub(crate) fn get_mut(&mut self, path: &Path) -> Option<&mut T> {
        self.0.get_mut(&path as &dyn PathBytes)
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        self.get(path).is_some()
    }

    pub(crate) fn insert(&mut self, path: impl Into<PathBuf>, value: T) {
        self.0.insert(Key(path.into()), value);
    }

    pub(crate) fn remove(&mut self, path: &Path) -> Option<T> {
        self.0.remove(&path as &dyn PathBytes)
    }

    /// Removes `top` and what is in it.
    pub(crate) fn remove_within(&mut self, top: &Path) {
        let paths: Vec<PathBuf> = self.within(top).map(|(path, _)| path.to_owned()).collect();
        for path in paths {
            self.remove(&path);
        }
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Path, &mut T) -> bool) {
        self.0.retain(|key, value| keep(&key.0, value));
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&Path, &T)> {
        self.0.iter().map(|(key, value)| (key.0.as_path(), value))
    }

    pub(crate) fn paths(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.iter().map(|(path, _)| path)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Path, &mut T)> {
        self.0.iter_mut().map(|(key, value)| (key.0.as_path(), value))
    }

    /// Iterates over what is in `folder`, at any depth.
    pub(crate) fn below(&self, folder: &Path) -> impl Iterator<Item = (&Path, &T)> {
        let after_folder = (Bound::Excluded(&folder as &dyn PathBytes), Bound::Unbounded);
        self.0
            .range::<dyn PathBytes, _>(after_folder)
            .map(|(key, value)| (key.0.as_path(), value))
            .take_while(move |(path, _)| is_below(path, folder))
    }

    /// Iterates over `path` itself and what is in it.
    pub(crate) fn within(&self, path: &Path) -> impl Iterator<Item = (&Path, &T)> {
        let own = self.0.get_key_value(&path as &dyn PathBytes);
        let own = own.map(|(key, value)| (key.0.as_path(), value));
        own.into_iter().chain(self.below(path))
    }

    /// Whether the map has anything in `folder`.
    pub(crate) fn has_below(&self, folder: &Path) -> bool {
        self.below(folder).next().is_some()
    }

    /// Finds `path` itself, or else the nearest folder above it that the map has.
    pub(crate) fn enclosing<'path>(&self, path: &'path Path) -> Option<(&'path Path, &T)> {
        path.ancestors().find_map(|above| Some((above, self.get(above)?)))
    }

    /// Whether the map has `path`, or a folder above it.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.enclosing(path).is_some()
    }
}

impl<T: Clone> PathMap<T> {
    /// Returns a copy that has nothing at or in these `trees`.
    pub(crate) fn without(&self, trees: &PathSet) -> Self {
        let mut tree = None;
        let mut copy = Self::default();
        for (path, value) in self.iter() {
            // What is in a folder comes together, so most paths need no lookup.
            if !tree.is_some_and(|top| is_below(path, top)) {
                tree = trees.enclosing(path).map(|(top, ())| top);
            }
            if tree.is_none() {
                copy.insert(path, value.clone());
            }
        }
        copy
    }

    /// Inserts a copy of each value of `other`, in place of any that is at its path.
    pub(crate) fn insert_all(&mut self, other: &Self) {
        for (path, value) in other.iter() {
            self.insert(path, value.clone());
        }
    }
}

impl PathSet {
    /// Makes the set of these paths.
    pub(crate) fn of<P: Into<PathBuf>>(paths: impl IntoIterator<Item = P>) -> Self {
        paths.into_iter().map(|path| (path, ())).collect()
    }
}

/// Whether `path` is in `folder`, at any depth.
pub(crate) fn is_below(path: &Path, folder: &Path) -> bool {
    let Some(rest) = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes()) else {
        return false;
    };
    // Only the root ends in a slash itself.
    rest.starts_with(b"/") || (folder.parent().is_none() && !rest.is_empty())
}

impl<P: Into<PathBuf>, T> Extend<(P, T)> for PathMap<T> {
    fn extend<I: IntoIterator<Item = (P, T)>>(&mut self, pairs: I) {
        for (path, value) in pairs {
            self.insert(path, value);
        }
    }
}

impl<P: Into<PathBuf>, T> FromIterator<(P, T)> for PathMap<T> {
    fn from_iter<I: IntoIterator<Item = (P, T)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(path, value)| (Key(path.into()), value)).collect())
    }
}

impl<T: Serialize> Serialize for PathMap<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(&self.0)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PathMap<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let pairs = Vec::<(Key, T)>::deserialize(from)?;
        Ok(Self(pairs.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_content_follows_it_directly() {
        let paths =
            ["/long/name/a", "/long/name/a/z", "/long/name/a b", "/long/name/a.c", "/long/name/ab"];
        let map = PathSet::from_iter(paths.iter().rev().map(|path| (path, ())));
        assert_eq!(Vec::from_iter(map.paths()), paths.map(Path::new));
        let below = map.below(Path::new("/long/name/a")).map(|(path, ())| path);
        assert_eq!(Vec::from_iter(below), [Path::new("/long/name/a/z")]);
        assert_eq!(map.below(Path::new("/")).count(), paths.len());
    }
}
