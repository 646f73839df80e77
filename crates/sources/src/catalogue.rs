//! Reading `data/sources.txt`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::commands::USERS_AGENT_SETTINGS;
use super::names::names_of;
use super::places::Extent;
use super::reading::EVERYWHERE;
use super::{Care, Entry, Shape, Source, Sources};
use hardpan_host::Host;
use hardpan_host::table::{Roots, column, rows};

const TABLE: &str = include_str!("../data/sources.txt");

/// The patterns that follow one header.
struct Group {
    source: Rc<Source>,
    is_projects_own: bool,
    is_in_git: bool,
}

impl Group {
    fn parse(header: &'static str) -> Self {
        let mut columns = header.split(" | ");
        let [kind, reader, reason] =
            std::array::from_fn(|_| columns.next().expect("a header has three columns"));
        let care = match kind {
            "agent" => Care::SetAside,
            "held" | "project" | "git" => Care::Held,
            "flagged" => Care::Flagged,
            other => panic!("unknown care {other}"),
        };
        Self {
            source: Rc::new(Source::new(care, reader, reason)),
            is_projects_own: matches!(kind, "project" | "flagged"),
            is_in_git: kind == "git",
        }
    }
}

/// The variables that move the catalogue's places.
pub(super) fn root_variables() -> impl Iterator<Item = &'static str> {
    rows(TABLE).filter_map(|row| row.strip_prefix("root ")).map(|definition| column(definition).0)
}

/// The caller with each relative root made absolute, if it has one. Some readers start such a path from
/// the current folder, and others ignore it, so both count.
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

/// Where a place is for each caller: the folder that it starts from, and the rest of it.
fn starts_of<'a>(pattern: &'a str, roots: &[Roots]) -> BTreeSet<(PathBuf, &'a str)> {
    let split = |roots: &Roots| {
        let (root, rest) = roots.split(pattern);
        (root.to_owned(), rest)
    };
    roots.iter().map(split).collect()
}

impl Sources {
    pub(super) fn add_catalogue(&mut self) {
        let callers = self.callers.clone();
        let anchored: Vec<_> = callers.iter().filter_map(with_absolute_roots).collect();
        let mut roots: Vec<_> = callers.iter().chain(&anchored).map(Roots::on).collect();
        let mut code_endings = "";
        let mut group = None;
        for row in rows(TABLE) {
            match column(row) {
                ("root", definition) => {
                    let (name, default) = column(definition);
                    for roots in &mut roots {
                        roots.define(name, default);
                    }
                }
                ("checkouts", patterns) => {
                    for pattern in patterns.split_ascii_whitespace() {
                        self.add_checkouts(pattern, &roots);
                    }
                }
                ("records", names) => self.records.extend(names.split_ascii_whitespace()),
                ("code", endings) => code_endings = endings,
                ("@", header) => group = Some(Group::parse(header)),
                _ => {
                    let group = group.as_ref().expect("patterns follow a header");
                    for pattern in row.split_ascii_whitespace() {
                        self.add_listed(pattern, group, &roots, code_endings);
                    }
                }
            }
        }
        self.add_users_agent_commands(&roots);
    }

    /// The user's own hooks run in whichever project the agent was started in.
    fn add_users_agent_commands(&mut self, roots: &[Roots]) {
        let workspace = self.workspace.clone();
        for pattern in USERS_AGENT_SETTINGS {
            for (root, rest) in starts_of(pattern, roots) {
                for file in self.matching(&root, rest, Path::new(EVERYWHERE)) {
                    self.add_agent_commands(&file, &workspace);
                }
            }
        }
    }

    fn add_checkouts(&mut self, pattern: &str, roots: &[Roots]) {
        if !is_place(pattern) {
            self.checkouts.push(names_of(Path::new(pattern)));
            return;
        }
        for (root, rest) in starts_of(pattern, roots) {
            // The last name is not followed: a link there could make any folder pass for checkouts.
            let folder = self.resolver.resolve(&root).path.join(rest);
            self.checkouts.push(names_of(&folder));
        }
    }

    fn add_listed(
        &mut self,
        written: &'static str,
        group: &Group,
        roots: &[Roots],
        code_endings: &'static str,
    ) {
        let (pattern, shape) = match written.strip_suffix('/') {
            Some(folder) => (folder, Shape::Folder),
            None => (written, Shape::File),
        };
        if is_place(pattern) {
            for (root, rest) in starts_of(pattern, roots) {
                self.add_pattern(&root, Path::new(rest), &group.source, Extent::Everything);
            }
            return;
        }
        let entry = Entry {
            is_projects_own: group.is_projects_own,
            other_endings: pattern.ends_with(".*").then_some(code_endings),
            ..Entry::new(Path::new(pattern), &group.source, shape)
        };
        if group.is_in_git {
            self.in_git.push((pattern, entry));
        } else {
            self.written.push((pattern, entry.clone()));
            self.add_anywhere(entry);
        }
    }
}
