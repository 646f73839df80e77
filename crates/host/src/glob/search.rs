//! Searching the live tree for the paths that globs name.
//!
//! A file that needs no trust can have a thousand globs. So they are all followed in one walk, which
//! lists a folder once, follows no link, and has one limit on what it may cost.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::path::{Glob, has_wildcard};
use super::wildcards::{Budget, matches_name};
use crate::files::{Unreadable, if_present};
use crate::well_known::is_kernel_path;

/// A walk may look at this many entries, if its globs are few and simple.
const MOST_ENTRIES: u64 = 10_000_000;
/// Listing an entry takes about as long as so many steps of matching.
const STEPS_PER_ENTRY: usize = 50;
/// The steps that it takes to open a folder.
const STEPS_PER_FOLDER: usize = 10 * STEPS_PER_ENTRY;
/// The steps that it takes to work out which of a pattern's globs go on below a folder.
const STEPS_PER_DESCENT: usize = 10;
/// Each result may become a mount, and the kernel allows 100,000 of those.
const MOST_RESULTS: usize = 50_000;

/// A search that was given up.
#[derive(Debug)]
pub struct TooCostly {
    /// The index of a glob that was being followed at the time.
    pub glob: usize,
    /// The limit that the globs passed together.
    pub excess: Excess,
}

/// A limit on a search. It is displayed as what the globs do.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    /// The limit on the steps of listing and matching.
    #[error("would take too long to search for")]
    Time,
    /// The limit on the paths that are found.
    #[error("match more than {MOST_RESULTS} paths")]
    Results,
}

/// What the search found for one pattern.
#[derive(Default)]
pub struct Expansion {
    /// The paths that match.
    pub found: Vec<PathBuf>,
    /// The folders in which more could be. Those that are out of a run's reach are not among them.
    pub closed: BTreeSet<PathBuf>,
}

/// One expansion for each of `patterns`. In a folder that cannot be listed, the search still goes on
/// through the names that lead to a `known` path.
pub fn expand(patterns: &[&Glob], known: &[&Path]) -> Result<Vec<Expansion>, TooCostly> {
    let budget = Budget::of(MOST_ENTRIES * STEPS_PER_ENTRY as u64);
    Search::new(patterns, known, budget).run()
}

/// How far one pattern has matched on the way to a folder.
#[derive(Clone)]
struct Position {
    /// The pattern's index.
    pattern: usize,
    /// The indices of its globs that the folder's entries could match next, in ascending order.
    next: Rc<[usize]>,
}

/// The positions of patterns that go on together. Below a `**`, most folders share their parent's.
type Group = Rc<[Position]>;

struct Search<'a> {
    patterns: &'a [&'a Glob],
    known: &'a [&'a Path],
    budget: Budget,
    /// A folder sorts before those in it, so every pattern has arrived by the time it is listed.
    waiting: BTreeMap<PathBuf, Vec<Group>>,
    /// Where `..` has led, by pattern and glob. Every child of a folder leads back to the same place.
    returns: HashSet<(usize, usize, PathBuf)>,
    expansions: Vec<Expansion>,
    results: usize,
}

impl<'a> Search<'a> {
    fn new(patterns: &'a [&'a Glob], known: &'a [&'a Path], budget: Budget) -> Self {
        let expansions = patterns.iter().map(|_| Expansion::default()).collect();
        Self {
            patterns,
            known,
            budget,
            waiting: BTreeMap::new(),
            returns: HashSet::new(),
            expansions,
            results: 0,
        }
    }

    fn run(mut self) -> Result<Vec<Expansion>, TooCostly> {
        for (index, pattern) in self.patterns.iter().enumerate() {
            self.look_at(pattern.start.clone(), index, 0);
        }
        while let Some((folder, groups)) = self.waiting.pop_first() {
            let glob = groups[0][0].pattern;
            self.visit(&folder, &groups);
            if self.budget.is_spent() {
                return Err(TooCostly { glob, excess: Excess::Time });
            }
            if self.results > MOST_RESULTS {
                return Err(TooCostly { glob, excess: Excess::Results });
            }
        }
        Ok(self.expansions)
    }

    /// Takes the patterns that have arrived at `folder` one name further.
    fn visit(&mut self, folder: &Path, groups: &[Group]) {
        let mut with_wildcards = Vec::new();
        for position in groups.iter().flat_map(|group| group.iter()) {
            match self.only_name(position) {
                Some((index, name)) => self.look_up(folder, name, position.pattern, index + 1),
                None => with_wildcards.push(position.clone()),
            }
        }
        if with_wildcards.is_empty() {
            return;
        }
        let with_wildcards = Group::from(with_wildcards);
        self.budget.spend(STEPS_PER_FOLDER);
        if let Err(unreadable) = if_present(folder, self.list(folder, &with_wildcards)) {
            for position in with_wildcards.iter() {
                self.note_closed(position.pattern, &unreadable);
            }
            let below = self.known.iter().filter_map(|path| path.strip_prefix(folder).ok());
            let names: BTreeSet<_> = below.filter_map(|rest| rest.iter().next()).collect();
            self.budget.spend(self.known.len());
            for name in names {
                self.enter(folder, name, folder.join(name).is_dir(), &with_wildcards);
            }
        }
    }

    /// The one name that can come next, if it has no wildcard. That can be looked up even in a folder
    /// that cannot be listed.
    fn only_name(&self, position: &Position) -> Option<(usize, &'a OsStr)> {
        let &[index] = &position.next[..] else { return None };
        let glob = &self.patterns[position.pattern].rest[index];
        let is_plain = !has_wildcard(glob) && !glob.as_bytes().contains(&b'\\');
        is_plain.then_some((index, glob))
    }

    fn look_up(&mut self, folder: &Path, name: &OsStr, pattern: usize, next_glob: usize) {
        if name != ".." {
            return self.look_at(folder.join(name), pattern, next_glob);
        }
        // No link has been followed, so the path's parent is the folder's.
        let parent = folder.parent().unwrap_or(folder);
        if self.returns.insert((pattern, next_glob, parent.to_owned())) {
            self.look_at(parent.to_owned(), pattern, next_glob);
        }
    }

    fn look_at(&mut self, path: PathBuf, pattern: usize, next_glob: usize) {
        self.budget.spend(2 * STEPS_PER_ENTRY);
        let mut next = Vec::new();
        advance_to(&self.patterns[pattern].rest, next_glob, &mut next);
        match if_present(&path, path.symlink_metadata()) {
            Ok(Some(_)) if self.is_complete(pattern, &next) => self.add_found(pattern, path),
            Ok(Some(found)) if found.is_dir() => {
                self.budget.spend(STEPS_PER_ENTRY);
                self.queue(path, Rc::new([Position { pattern, next: next.into() }]));
            }
            Ok(_) => {}
            Err(unreadable) => self.note_closed(pattern, &unreadable),
        }
    }

    fn list(&mut self, folder: &Path, positions: &Group) -> io::Result<()> {
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            if !self.budget.spend(STEPS_PER_ENTRY) || self.results > MOST_RESULTS {
                break;
            }
            // One whose kind is unknown is tried as a folder, which then fails or turns out to be gone.
            let is_folder = entry.file_type().map_or(true, |kind| kind.is_dir());
            self.enter(folder, &entry.file_name(), is_folder, positions);
        }
        Ok(())
    }

    /// Takes each pattern one name further.
    fn enter(&mut self, folder: &Path, name: &OsStr, is_folder: bool, positions: &Group) {
        if is_folder {
            return self.enter_folder(folder, name, positions);
        }
        for Position { pattern, next } in positions.iter() {
            // Nothing is below a file, so only the last glob matters.
            let globs = &self.patterns[*pattern].rest;
            let last = globs.len() - 1;
            self.budget.spend(1);
            if next.last() == Some(&last) && self.matches(&globs[last], name) {
                self.add_found(*pattern, folder.join(name));
            }
        }
    }

    fn enter_folder(&mut self, parent: &Path, name: &OsStr, positions: &Group) {
        let mut onward = Vec::new();
        let mut is_as_parent = true;
        let mut after = Vec::new();
        for position in positions.iter() {
            let pattern = position.pattern;
            self.budget.spend(STEPS_PER_DESCENT + position.next.len());
            self.find_next(position, name, &mut after);
            if after[..] == position.next[..] {
                onward.push(position.clone());
                continue;
            }
            is_as_parent = false;
            if self.is_complete(pattern, &after) {
                self.add_found(pattern, parent.join(name));
            } else if !after.is_empty() {
                onward.push(Position { pattern, next: after[..].into() });
            }
        }

        if is_as_parent {
            self.budget.spend(STEPS_PER_ENTRY);
            self.queue(parent.join(name), positions.clone());
        } else if !onward.is_empty() {
            // This also limits the memory that the queue takes.
            self.budget.spend(STEPS_PER_ENTRY * onward.len());
            self.queue(parent.join(name), onward.into());
        }
    }

    /// Sets `after` to the globs that could come next below a folder called `name`.
    fn find_next(&self, position: &Position, name: &OsStr, after: &mut Vec<usize>) {
        let globs = &self.patterns[position.pattern].rest;
        after.clear();
        for &index in position.next.iter() {
            if globs[index] == "**" {
                advance_to(globs, index, after);
            } else if self.matches(&globs[index], name) {
                advance_to(globs, index + 1, after);
            }
        }
    }

    fn matches(&self, glob: &OsStr, name: &OsStr) -> bool {
        glob == name || matches_name(glob.as_bytes(), name.as_bytes(), &self.budget)
    }

    /// Whether a pattern has matched in full, if these globs are `next`.
    fn is_complete(&self, pattern: usize, next: &[usize]) -> bool {
        next.last() == Some(&self.patterns[pattern].rest.len())
    }

    fn add_found(&mut self, pattern: usize, path: PathBuf) {
        self.expansions[pattern].found.push(path);
        self.results += 1;
    }

    /// Queues `folder` to be searched for these patterns.
    fn queue(&mut self, folder: PathBuf, mut group: Group) {
        // A run has its own `/proc` and `/sys`, so the host's are searched only if a rule starts there.
        if is_kernel_path(&folder) && folder != *"/dev" {
            let starts_there =
                |position: &&Position| is_kernel_path(&self.patterns[position.pattern].start);
            group = group.iter().filter(starts_there).cloned().collect();
        }
        if !group.is_empty() {
            self.waiting.entry(folder).or_default().push(group);
        }
    }

    /// Records that more matches could be in a folder that cannot be searched.
    fn note_closed(&mut self, pattern: usize, unreadable: &Unreadable) {
        self.budget.spend(STEPS_PER_FOLDER);
        let is_new = self.expansions[pattern].closed.insert(unreadable.barrier());
        if is_new {
            self.results += 1;
        }
    }
}

/// Adds `index`, and what follows it if it is a `**`, which may stand for no folder at all.
fn advance_to(globs: &[OsString], mut index: usize, next: &mut Vec<usize>) {
    while globs.get(index).is_some_and(|glob| glob == "**") {
        // A `**` can take whatever the globs before it could still match, so they are dropped.
        next.clear();
        next.push(index);
        index += 1;
    }
    if next.last() != Some(&index) {
        next.push(index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symlinks::Resolver;

    /// What each glob finds in ten folders of ten folders with a file each, if `steps` are enough.
    fn search(globs: &[String], steps: u64) -> Result<Vec<usize>, TooCostly> {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for number in 0..100 {
            let folder = top.join(format!("{}/{}", number / 10, number % 10));
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("file"), "").unwrap();
        }
        let pattern = |glob| Glob::new(&top, Path::new(glob), &mut Resolver::default());
        let patterns: Vec<_> = globs.iter().map(pattern).collect();
        let patterns: Vec<_> = patterns.iter().collect();
        let expansions = Search::new(&patterns, &[], Budget::of(steps)).run()?;
        Ok(expansions.iter().map(|expansion| expansion.found.len()).collect())
    }

    #[test]
    fn wildcards_and_parents_do_not_multiply_the_cost() {
        let globs = ["**/".repeat(500) + "file", "*/../".repeat(30) + "7/*", "3/**/f*".to_owned()];
        assert_eq!(search(&globs, 200_000).unwrap(), [100, 10, 10]);
    }

    #[test]
    fn all_globs_share_one_limit() {
        let globs = vec!["**/none".to_owned(); 1000];
        assert_eq!(search(&globs[..1], 200_000).unwrap(), [0]);
        assert!(search(&globs, 200_000).unwrap_err().excess == Excess::Time);
    }

    #[test]
    fn a_further_glob_costs_a_small_part_of_a_walk() {
        let globs: Vec<_> = (0..30).map(|number| format!("**/*.k{number}")).collect();
        assert!(search(&globs[..1], 70_000).is_err());
        assert_eq!(search(&globs, 140_000).unwrap(), [0; 30]);
    }

    #[test]
    fn what_a_glob_expands_to_is_what_it_covers() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap().join("we[i]rd*");
        let files = ["a.key", "certs/.b.key", "certs/c.pem", "certs/old/d.key", "[id]/e"];
        for file in files {
            std::fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            std::fs::write(top.join(file), "").unwrap();
        }
        for (glob, expected) in [
            ("*.key", &["a.key"][..]),
            ("certs/*.key", &["certs/.b.key"]),
            ("**/*.key", &["a.key", "certs/.b.key", "certs/old/d.key"]),
            ("certs/**", &["certs/.b.key", "certs/c.pem", "certs/old/d.key"]),
            ("*/old", &["certs/old/d.key"]),
            ("[id]", &["[id]/e"]),
        ] {
            let pattern = Glob::new(&top, Path::new(glob), &mut Resolver::default());
            let expanded = expand(&[&pattern], &[]).unwrap().remove(0).found;
            for file in files {
                let path = top.join(file);
                let expected = expected.contains(&file);
                assert_eq!(pattern.covers(&path), expected, "{glob} {file}");
                assert_eq!(
                    expanded.iter().any(|found| path.starts_with(found)),
                    expected,
                    "{glob} {file}"
                );
            }
        }
    }
}
