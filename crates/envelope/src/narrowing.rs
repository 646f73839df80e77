//! The paths that `hide`, `deny_write` and `hold` cover on this host.

use std::collections::HashSet;
use std::path::Path;

use hardpan_host::Resolver;
use hardpan_host::glob::{Glob, SplitPath};

use crate::key::Restriction;
use crate::origin::Origin;
use crate::rule::Rule;

/// One rule that restricts, with its glob resolved on this host.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// What the rule does.
    pub key: Restriction,
    /// Where it was written.
    pub origin: Origin,
    /// The paths that it names.
    pub glob: Glob,
}

impl Pattern {
    /// Whether the rule names `path` or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        self.covers_split(&SplitPath::new(path))
    }

    fn covers_split(&self, path: &SplitPath) -> bool {
        // `hold` declares permission sources, for which letter case never matters.
        if self.key == Restriction::Hold {
            return self.glob.covers_in_any_case(path);
        }
        self.glob.covers_split(path)
    }
}

/// The `[files]` rules that restrict, resolved on this host. Unlike a whole view, this needs no
/// path to exist.
#[derive(Clone, Debug)]
pub struct Narrowing {
    /// The rules, the weakest scope first.
    pub patterns: Vec<Pattern>,
}

impl Narrowing {
    /// Resolves `rules`, which are those of an envelope's restrictions.
    pub fn of(rules: &[Rule<Restriction>]) -> Self {
        let mut resolver = Resolver::default();
        let mut patterns = Vec::new();
        for rule in rules {
            let glob = Glob::new(&rule.base, &rule.path, &mut resolver);
            patterns.push(Pattern { key: rule.key, origin: rule.origin.clone(), glob });
        }
        Self { patterns }
    }

    /// These rules and `others` together. Where both cover a path, these are the ones that are named.
    pub fn and(mut self, others: Self) -> Self {
        // A stage stores its rules anew whenever one changes, so most of those are repeats.
        let identity = |Pattern { key, glob, .. }: &Pattern| {
            (key.name(), glob.start.clone(), glob.rest.clone(), glob.links.clone())
        };
        let mut seen: HashSet<_> = self.patterns.iter().map(identity).collect();
        for pattern in others.patterns {
            let is_new = seen.insert(identity(&pattern));
            if is_new {
                self.patterns.push(pattern);
            }
        }
        self
    }

    /// Where the first rule of this key that covers `path` was written.
    pub fn rule(&self, key: Restriction, path: &Path) -> Option<&Origin> {
        let mut patterns = self.with_key(key).peekable();
        // Most keys have no rule, and then the path need not be split.
        patterns.peek()?;
        let path = SplitPath::new(path);
        let pattern = patterns.find(|pattern| pattern.covers_split(&path))?;
        Some(&pattern.origin)
    }

    /// Where the first rule of this key was written that names something in the folder `path`, or
    /// that leads through `path` as a symlink.
    pub fn rule_below(&self, key: Restriction, path: &Path) -> Option<&Origin> {
        let is_below = |glob: &Glob| {
            glob.start.starts_with(path) || glob.links.iter().any(|link| link == path)
        };
        let pattern = self.with_key(key).find(|pattern| is_below(&pattern.glob))?;
        Some(&pattern.origin)
    }

    fn with_key(&self, key: Restriction) -> impl Iterator<Item = &Pattern> {
        self.patterns.iter().filter(move |pattern| pattern.key == key)
    }
}
