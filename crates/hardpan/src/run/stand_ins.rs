//! Turns a view into a plan for the floor that has no mounts.
//!
//! Nothing can be shown at another's path, and Landlock can only allow. So the command runs in the stage's
//! copy, with a home of links and copies, and a folder that holds something hidden is allowed entry by entry.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hardpan_floor::{Kind, Node, Plan};
use hardpan_view::{Access, View};

use crate::Workspace;

/// A run's copies of these have only been adjusted, so the host's own can be read instead.
const ADJUSTED: [&str; 3] = ["/etc/passwd", "/etc/hosts", "/etc/resolv.conf"];

/// The system's settings that a run gets without their credentials, and the variable that names another file.
const NAMED_BY: [(&str, &str); 3] = [
    ("/etc/gitconfig", "GIT_CONFIG_SYSTEM"),
    ("/etc/npmrc", "npm_config_globalconfig"),
    ("/etc/pip.conf", "PIP_CONFIG_FILE"),
];

fn is_adjusted(path: &Path) -> bool {
    ADJUSTED.iter().any(|own| path == Path::new(own))
}

/// Allows reading `path`, but for the places in it that show something else.
fn allow_reading(view: &View, path: &Path, nodes: &mut Vec<Node>) {
    let is_kept_back = |(inside, access): (&PathBuf, &Access)| {
        inside.starts_with(path)
            && inside != path
            && matches!(
                access,
                Access::Hidden | Access::Absent | Access::Private { .. } | Access::Settings(_)
            )
            && !is_adjusted(inside)
    };
    if !view.places.iter().map(|(inside, place)| (inside, &place.access)).any(is_kept_back) {
        return nodes.push(Node { path: path.to_owned(), kind: Kind::Read });
    }
    nodes.push(Node { path: path.to_owned(), kind: Kind::Frame });
    // Landlock denies whatever has no rule, so an entry that cannot be listed stays unreadable.
    for entry in fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
    {
        let child = entry.path();
        if view.places.get(&child).is_none_or(|place| place.access == Access::Pinned) {
            allow_reading(view, &child, nodes);
        }
    }
}

/// The folders that stand in for the workspace, home and `/tmp`.
pub(super) struct StandIns<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) view: &'a View,
    /// The stage's copy of the workspace.
    pub(super) copy: PathBuf,
    /// A folder for this run alone.
    pub(super) private: &'a Path,
}

impl StandIns<'_> {
    fn home(&self) -> PathBuf {
        self.private.join("home")
    }

    fn temporary(&self) -> PathBuf {
        self.private.join("tmp")
    }

    /// Makes the folders, and points `plan` at them. Of its command, only so many `words` are taken for paths.
    pub(super) fn prepare(&self, plan: &mut Plan, words: usize) -> io::Result<()> {
        [self.home(), self.temporary()].into_iter().try_for_each(fs::create_dir_all)?;
        self.furnish_home()?;
        plan.view = self.nodes();
        plan.folder = self.moved(&plan.folder).unwrap_or(self.copy.clone());
        let is_in_workspace =
            |word: &&mut OsString| Path::new(word).starts_with(self.workspace.path());
        let arguments = plan.command.iter_mut().take(words).filter(is_in_workspace);
        let values =
            plan.environment.iter_mut().filter(|(name, _)| name != "PATH").map(|(_, value)| value);
        for text in arguments.chain(values) {
            if let Some(moved) = self.moved(Path::new(text)) {
                *text = moved.into();
            }
        }
        let own = [("TMPDIR", self.temporary()), ("HOME", self.home())];
        for (name, path) in own.into_iter().chain(self.copy_system_settings()?) {
            plan.environment.retain(|(other, _)| other != name);
            plan.environment.push((name.into(), path.into()));
        }
        Ok(())
    }

    fn nodes(&self) -> Vec<Node> {
        let writable = |path: PathBuf| Node { kind: Kind::Write { source: path.clone() }, path };
        let mut nodes = Vec::from([self.copy.clone(), self.home(), self.temporary()].map(writable));
        for (path, place) in &self.view.places {
            match &place.access {
                Access::Write => nodes.push(writable(path.clone())),
                Access::Device => nodes.push(Node { path: path.clone(), kind: Kind::Device }),
                Access::Kernel if !path.ends_with("pts") => {
                    nodes.push(Node { path: path.clone(), kind: Kind::Read })
                }
                access if access.shows_host() => allow_reading(self.view, path, &mut nodes),
                Access::Settings(_) if is_adjusted(path) => {
                    allow_reading(self.view, path, &mut nodes)
                }
                _ => {}
            }
        }
        nodes
    }

    /// Settings are copied, and all else is a link to the host's.
    fn furnish_home(&self) -> io::Result<()> {
        let mut linked: Option<&Path> = None;
        for (path, place) in &self.view.places {
            let Ok(inside) = path.strip_prefix(self.workspace.home()) else { continue };
            if inside.as_os_str().is_empty() || linked.is_some_and(|above| path.starts_with(above))
            {
                continue;
            }
            let own = self.home().join(inside);
            let make_parent = || own.parent().map_or(Ok(()), fs::create_dir_all);
            match &place.access {
                Access::Settings(content) => {
                    make_parent().and_then(|()| fs::write(&own, content))?
                }
                // Build caches fail if they are read-only, so they start cold.
                Access::Cache if inside.starts_with(".cache") || inside.starts_with(".npm") => {}
                access if access.shows_host() || matches!(access, Access::Link(_)) => {
                    make_parent()?;
                    symlink(if path == self.workspace.path() { &self.copy } else { path }, &own)?;
                    linked = Some(path);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns the variables that name the copies.
    fn copy_system_settings(&self) -> io::Result<Vec<(&'static str, PathBuf)>> {
        let mut variables = Vec::new();
        for (file, name) in NAMED_BY {
            if let Access::Settings(content) = &self.view.place_of(Path::new(file)).1.access {
                let copy = self.home().join(format!(".{name}"));
                fs::write(&copy, content)?;
                variables.push((name, copy));
            }
        }
        Ok(variables)
    }

    /// Where the run finds what it would have found at `path`, if that is elsewhere.
    fn moved(&self, path: &Path) -> Option<PathBuf> {
        // Unlike `join`, this adds no slash for an empty rest.
        let below = |top: &Path, rest: &Path| PathBuf::from_iter(top.iter().chain(rest));
        if let Ok(rest) = path.strip_prefix(self.workspace.path()) {
            return Some(below(&self.copy, rest));
        }
        let rest = path.strip_prefix(self.workspace.home()).ok()?;
        matches!(self.view.place_of(path).1.access, Access::Private { .. })
            .then(|| below(&self.home(), rest))
    }
}
