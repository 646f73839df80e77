//! The catalogue, `data/sources.txt`. The head of that file explains its format.
//!
//! The file is part of the binary, so a malformed row is a bug, and panics.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_host::Host;
use hardpan_host::glob::folded_names;
use hardpan_host::table::{Roots, column, rows};

use super::agent_settings::USER_SETTINGS;
use super::reading::everywhere;
use crate::entry::{Coverage, Entry, Listed, Usage};
use crate::source::{Handling, Source};
use crate::sources::Sources;

const TABLE: &str = include_str!("../../data/sources.txt");

/// Where a group's relative patterns match.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Anywhere,
    OutsideDependencies,
    InGitFolders,
}

/// What the patterns after one header have in common.
struct Group {
    source: Rc<Source>,
    scope: Scope,
}

impl Group {
    /// Reads `KIND | READER | REASON`.
    fn parse(header: &'static str) -> Self {
        let columns: Vec<_> = header.split(" | ").collect();
        let [kind, reader, reason] = columns[..] else { panic!("a header has three columns") };
        let (handling, scope) = match kind {
            "held" => (Handling::Held, Scope::Anywhere),
            "agent" => (Handling::SetAside, Scope::Anywhere),
            "project" => (Handling::Held, Scope::OutsideDependencies),
            "flagged" => (Handling::Flagged, Scope::OutsideDependencies),
            "git" => (Handling::Held, Scope::InGitFolders),
            other => panic!("unknown kind {other}"),
        };
        Self { source: Rc::new(Source::new(handling, reader, reason)), scope }
    }
}

impl Sources {
    pub(super) fn add_catalogue(&mut self) {
        self.add_catalogue_for(&Rc::clone(&self.callers));
    }

    /// Adds only the patterns that match at any depth, which do not depend on the host.
    pub(crate) fn add_catalogue_names(&mut self) {
        self.add_catalogue_for(&[]);
    }

    /// `~` and `$NAME` can stand for another folder for each of the `callers`.
    fn add_catalogue_for(&mut self, callers: &[Host]) {
        let anchored: Vec<_> = callers.iter().filter_map(with_absolute_roots).collect();
        let mut all_roots: Vec<_> = callers.iter().chain(&anchored).map(Roots::on).collect();

        let mut code_extensions = "";
        let mut group = None;
        for row in rows(TABLE) {
            match column(row) {
                ("root", definition) => {
                    let (name, default) = column(definition);
                    for roots in &mut all_roots {
                        roots.define(name, default);
                    }
                }
                ("checkouts", patterns) => {
                    for pattern in patterns.split_ascii_whitespace() {
                        self.add_checkout_folder(pattern, &all_roots);
                    }
                }
                ("records", names) => self.record_folders.extend(names.split_ascii_whitespace()),
                ("code", extensions) => code_extensions = extensions,
                ("@", header) => group = Some(Group::parse(header)),
                _ => {
                    let group = group.as_ref().expect("patterns follow a header");
                    for pattern in row.split_ascii_whitespace() {
                        if is_place(pattern) {
                            self.add_listed_place(pattern, group, &all_roots);
                        } else {
                            self.add_listed_name(pattern, group, code_extensions);
                        }
                    }
                }
            }
        }
        self.add_user_agent_settings(&all_roots);
    }

    /// Adds a pattern that starts with `/`, `~` or `$`.
    fn add_listed_place(&mut self, pattern: &str, group: &Group, all_roots: &[Roots]) {
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        for (root, rest) in split_at_roots(pattern, all_roots) {
            self.add_glob(&root, Path::new(rest), &group.source, Usage::Tree);
        }
    }

    /// Adds a pattern that matches at any depth, or in any git directory.
    fn add_listed_name(
        &mut self,
        written: &'static str,
        group: &Group,
        code_extensions: &'static str,
    ) {
        let (pattern, coverage) = match written.strip_suffix('/') {
            Some(folder) => (folder, Coverage::Folder),
            None => (written, Coverage::File),
        };
        let entry = Entry {
            skips_dependencies: group.scope == Scope::OutsideDependencies,
            excluded_extensions: pattern.ends_with(".*").then_some(code_extensions),
            ..Entry::new(Path::new(pattern), &group.source, coverage)
        };
        match group.scope {
            Scope::InGitFolders => self.in_git.push(Listed { pattern, entry }),
            Scope::Anywhere | Scope::OutsideDependencies => {
                self.any_depth.insert(entry.clone());
                self.listed.push(Listed { pattern, entry });
            }
        }
    }

    fn add_checkout_folder(&mut self, pattern: &str, all_roots: &[Roots]) {
        if !is_place(pattern) {
            self.checkout_folders.push(folded_names(Path::new(pattern)));
            return;
        }
        for (root, rest) in split_at_roots(pattern, all_roots) {
            // Only the root is resolved. A symlink below it could make any folder pass for checkouts.
            let folder = self.resolver.resolve(&root).path.join(rest);
            self.checkout_folders.push(folded_names(&folder));
        }
    }

    /// Adds the scripts that the user's own settings for agents name. Such a hook runs in whichever
    /// project the agent was started in, so its relative paths start from the workspace.
    fn add_user_agent_settings(&mut self, all_roots: &[Roots]) {
        let workspace = self.workspace.clone();
        for pattern in USER_SETTINGS {
            for (root, rest) in split_at_roots(pattern, all_roots) {
                for file in self.expand_own_glob(&root, rest, everywhere()) {
                    self.add_agent_commands(&file, &workspace);
                }
            }
        }
    }
}

/// The variables that move the catalogue's places, such as `XDG_CONFIG_HOME`.
pub(crate) fn root_variables() -> impl Iterator<Item = &'static str> {
    let definitions = rows(TABLE).filter_map(|row| row.strip_prefix("root "));
    definitions.map(|definition| column(definition).0)
}

/// The caller with each relative root made absolute, or `None` if it has no relative root. Some readers
/// start such a path from the current folder, and others ignore it, so both count.
fn with_absolute_roots(caller: &Host) -> Option<Host> {
    let mut anchored = None;
    for name in root_variables() {
        let Some(path) = caller.variable(name).map(Path::new) else { continue };
        if path.is_relative() {
            let path = caller.anchor(&caller.folder, path);
            let anchored = anchored.get_or_insert_with(|| caller.clone());
            anchored.variables.insert(name.into(), path.into());
        }
    }
    anchored
}

fn is_place(pattern: &str) -> bool {
    pattern.starts_with(['/', '~', '$'])
}

/// Splits a place into the folder that it starts from and the rest, for each caller.
fn split_at_roots<'a>(pattern: &'a str, all_roots: &[Roots]) -> BTreeSet<(PathBuf, &'a str)> {
    let splits = all_roots.iter().map(|roots| roots.split(pattern));
    splits.map(|(root, rest)| (root.to_owned(), rest)).collect()
}
