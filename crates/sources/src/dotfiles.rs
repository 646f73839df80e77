//! What the dotfiles in home link to.
//!
//! A start-up file can load another in ways that no reading would follow, and any program may have a
//! dotfile. So a link among them makes its target a source, whoever reads it.

use std::collections::{HashSet, VecDeque};
use std::fs::FileType;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::derived::{LARGEST_SCRIPT, SHELL};
use super::folders::is_entered;
use super::names::name_of;
use super::places::Extent;
use super::reading::{EVERYWHERE, can_enter, entries_of, is_callers};
use super::{Care, Source, Sources};

const DOTFILE: Source =
    Source::new(Care::Held, "a program", "may load this as one of your dotfiles");
/// How many of the deeper folders are searched, the shallowest first. Those directly in home and in
/// its config folder are all searched.
const MOST_FOLDERS: usize = 500;
/// A deeper folder with more folders than this in it is a store of packages or data.
const MOST_SUBFOLDERS: usize = 100;
/// The folders in which a link to a whole project is there to be loaded.
const PLUGIN_FOLDERS: [&str; 6] =
    ["plugins", "themes", "extensions", "skills", "modules", "custom"];

/// A folder that has yet to be searched for links.
struct Waiting {
    path: PathBuf,
    /// Where the dotfolder that it is in really is, such as `~/.myapp` or `~/.config/myapp`.
    top: PathBuf,
}

impl Sources {
    pub(super) fn add_dotfiles(&mut self) {
        let everywhere = Path::new(EVERYWHERE);
        // What is in these is made by programs, and their links record where projects are.
        let skipped = self.of_callers(|caller| {
            let own = ["XDG_CACHE_HOME", "XDG_STATE_HOME"].map(|name| caller.path_in(name));
            let usual = [".cache", ".local/state"].map(|name| caller.home.join(name));
            Vec::from_iter(own.into_iter().flatten().map(Path::to_owned).chain(usual))
        });
        let configs =
            self.of_callers(|caller| [caller.config_folder(), caller.home.join(".config")]);

        let mut tops = Vec::new();
        for home in self.of_callers(|caller| [caller.home.clone()]) {
            let entries = self.list(&home, everywhere).into_iter();
            tops.extend(entries.filter(|(path, _)| name_of(path).starts_with(b".")));
        }
        for config in &configs {
            tops.extend(self.list(config, everywhere));
        }
        let mut folders = VecDeque::new();
        for (path, kind) in tops.into_iter().filter(|(path, _)| !skipped.contains(path)) {
            if kind.is_symlink() {
                self.add_dotfile(&path, true);
            }
            if !configs.contains(&path) && !kind.is_file() && path.is_dir() {
                let top = self.resolver.resolve(&path).path;
                folders.push_back(Waiting { path, top });
            }
        }
        self.search_dotfiles(folders, &skipped.into_iter().collect());
    }

    fn search_dotfiles(&mut self, mut folders: VecDeque<Waiting>, skipped: &HashSet<PathBuf>) {
        let tops = folders.len();
        for count in 0..tops + MOST_FOLDERS {
            let Some(Waiting { path: folder, top }) = folders.pop_front() else { break };
            let is_top = count < tops;
            // A project's own links are no dotfiles, even if home has a link to the project.
            let is_project = self.resolver.resolve(&folder).path == self.workspace;
            if is_project || self.has_no_dotfiles(&folder) {
                continue;
            }
            let entries = self.list_dotfiles(&folder, is_top);
            if entries.iter().any(|(path, _)| path.ends_with("CACHEDIR.TAG")) {
                continue;
            }
            let has_plugins = PLUGIN_FOLDERS.iter().any(|name| folder.ends_with(name))
                || name_of(&folder).ends_with(b".d");
            let mut inside = Vec::new();
            for (path, kind) in entries {
                if skipped.contains(&path) {
                    continue;
                } else if kind.is_symlink() && !self.is_internal(&path, &top) {
                    self.add_dotfile(&path, has_plugins);
                } else if kind.is_dir() && is_entered(&path) {
                    inside.push(Waiting { path, top: top.clone() });
                }
            }
            if is_top || inside.len() <= MOST_SUBFOLDERS {
                folders.extend(inside);
            }
        }
    }

    /// Whether a link only arranges a program's own data in `top`, as `current -> v2` does.
    fn is_internal(&mut self, link: &Path, top: &Path) -> bool {
        let resolved = self.resolver.resolve(link);
        let passed = resolved.links.iter().map(|(link, _)| link);
        let enters_workspace =
            passed.chain([&resolved.path]).any(|path| path.starts_with(&self.workspace));
        resolved.path.starts_with(top) && !enters_workspace
    }

    fn list_dotfiles(&mut self, folder: &Path, is_top: bool) -> Vec<(PathBuf, FileType)> {
        entries_of(folder).unwrap_or_else(|error| {
            // Container engines keep closed folders deep in home. Nothing loads a file through those.
            if is_callers(folder) && (is_top || can_enter(folder)) {
                self.note_failure(folder, &error, Path::new(EVERYWHERE));
            }
            Vec::new()
        })
    }

    /// Adds what a link leads to. Unless it `may_load_project`, a link to a project's top is taken for
    /// a record of where that is, such as `yarn link` makes.
    fn add_dotfile(&mut self, link: &Path, may_load_project: bool) {
        let resolved = self.resolver.resolve(link);
        let target = &resolved.path;
        let passes_root = resolved.links.iter().any(|(link, _)| self.can_matter(link));
        if !passes_root && !self.can_matter(target) {
            return;
        }
        let is_workspace = *target == self.workspace;
        let is_project = is_workspace || target.join(".git").exists();
        let is_above = self.workspace.starts_with(target) && !is_workspace
            || self.callers.iter().any(|caller| caller.home.starts_with(target));
        if is_above || is_project && !may_load_project {
            return;
        }
        self.add_place(link, &DOTFILE.named_by(link), Extent::Everything);

        // If a shell does load it, then it also loads what this names. A program is run instead.
        let may_be_sourced = target.metadata().is_ok_and(|found| {
            found.is_file() && found.mode() & 0o111 == 0 && found.len() <= LARGEST_SCRIPT
        });
        if may_be_sourced && self.can_matter(target) {
            let home = self.callers[0].home.clone();
            self.add_sourced(vec![link.to_owned()], &home, &SHELL);
        }
    }
}
