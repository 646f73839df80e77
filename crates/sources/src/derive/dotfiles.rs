//! What the dotfiles in home link to.
//!
//! A start-up file can load another in ways that no reading would follow, and any program may have a
//! dotfile. So a symlink among them makes its target a source, whoever reads it.

use std::collections::{BTreeSet, VecDeque};
use std::fs::FileType;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_host::Host;
use hardpan_host::lookups::{Interest, note, noted};

use super::folders::is_working_folder;
use super::reading::everywhere;
use super::start_up::{MAX_SCRIPT_SIZE, SHELL};
use crate::files::{can_enter, file_name, is_owned_by_caller, sorted_entries};
use crate::source::Source;
use crate::sources::Sources;

const DOTFILE: Source = Source::held("a program", "may load this as one of your dotfiles");

/// How many of the deeper folders are searched, the shallowest first. Those directly in home and in its
/// config folder are all searched.
const MAX_DEEPER_FOLDERS: usize = 500;
/// A deeper folder with more folders than this in it is a store of packages or data.
const MAX_SUBFOLDERS: usize = 100;
/// The folders in which a symlink to a whole project is there to be loaded.
const PLUGIN_FOLDERS: [&str; 6] =
    ["plugins", "themes", "extensions", "skills", "modules", "custom"];

/// A folder that has yet to be searched for symlinks.
struct Folder {
    path: PathBuf,
    /// Where the program's own folder really is, such as `~/.myapp` or `~/.config/myapp`.
    program_folder: PathBuf,
    /// Whether `path` is below the program's own folder, and not that folder itself.
    is_deeper: bool,
}

/// What a symlink to the top of a project is taken for.
#[derive(Clone, Copy, PartialEq)]
enum ProjectLink {
    /// A plugin, which is loaded. The whole project is then a source.
    Loaded,
    /// A record of where the project is, such as `yarn link` makes.
    Recorded,
}

impl Sources {
    pub(super) fn add_dotfiles(&mut self) {
        let skipped = self.for_callers(cache_and_state_folders);
        let config_folders =
            self.for_callers(|caller| [caller.config_folder(), caller.home.join(".config")]);

        let mut dotfiles = Vec::new();
        for home in self.homes() {
            let entries = self.list(&home, everywhere());
            dotfiles
                .extend(entries.into_iter().filter(|(path, _)| file_name(path).starts_with(b".")));
        }
        for folder in &config_folders {
            dotfiles.extend(self.list(folder, everywhere()));
        }
        dotfiles.retain(|(path, _)| !skipped.contains(path));

        let mut pending = VecDeque::new();
        for (path, file_type) in dotfiles {
            if file_type.is_symlink() {
                self.add_dotfile_link(&path, ProjectLink::Loaded);
            }
            if !config_folders.contains(&path) && !file_type.is_file() && noted(&path).is_dir() {
                let program_folder = self.resolver.resolve(&path).path;
                pending.push_back(Folder { path, program_folder, is_deeper: false });
            }
        }

        let max_folders = pending.len() + MAX_DEEPER_FOLDERS;
        for _ in 0..max_folders {
            let Some(folder) = pending.pop_front() else { break };
            let subfolders = self.add_links_in(&folder, &skipped);
            if !folder.is_deeper || subfolders.len() <= MAX_SUBFOLDERS {
                pending.extend(subfolders);
            }
        }
    }

    /// Adds what the symlinks directly in one folder lead to, and returns the folders in it.
    fn add_links_in(&mut self, folder: &Folder, skipped: &BTreeSet<PathBuf>) -> Vec<Folder> {
        // A project's own symlinks are no dotfiles, even if home has a symlink to the project.
        let is_workspace = self.resolver.resolve(&folder.path).path == self.workspace;
        if is_workspace || self.has_inert_links(&folder.path) {
            return Vec::new();
        }
        let entries = self.list_dotfile_folder(folder);
        if let Some((tag, _)) = entries.iter().find(|(path, _)| file_name(path) == b"CACHEDIR.TAG")
        {
            note(tag, Interest::Itself);
            return Vec::new();
        }

        let has_plugins = PLUGIN_FOLDERS.iter().any(|name| folder.path.ends_with(name))
            || file_name(&folder.path).ends_with(b".d");
        let project_link = if has_plugins { ProjectLink::Loaded } else { ProjectLink::Recorded };

        let mut subfolders = Vec::new();
        for (path, file_type) in entries.into_iter().filter(|(path, _)| !skipped.contains(path)) {
            if file_type.is_symlink() && !self.is_internal_link(&path, &folder.program_folder) {
                self.add_dotfile_link(&path, project_link);
            } else if file_type.is_dir() && is_working_folder(&path) {
                let program_folder = folder.program_folder.clone();
                subfolders.push(Folder { path, program_folder, is_deeper: true });
            }
        }
        subfolders
    }

    fn list_dotfile_folder(&mut self, folder: &Folder) -> Vec<(PathBuf, FileType)> {
        note(&folder.path, Interest::LinksAndFolders);
        let error = match sorted_entries(&folder.path) {
            Ok(entries) => return entries,
            Err(error) => error,
        };
        // Container engines keep closed folders deep in home. Nothing loads a file through those.
        let is_sealed = folder.is_deeper && !can_enter(&folder.path);
        if is_owned_by_caller(&folder.path) && !is_sealed {
            self.note_failure(&folder.path, &error, everywhere());
        }
        Vec::new()
    }

    /// Whether a symlink only arranges a program's own data, as `current -> v2` does.
    fn is_internal_link(&mut self, link: &Path, program_folder: &Path) -> bool {
        let resolved = self.resolver.resolve(link);
        let enters_workspace = resolved.path.starts_with(&self.workspace)
            || resolved.links.iter().any(|(link, _)| link.starts_with(&self.workspace));
        resolved.path.starts_with(program_folder) && !enters_workspace
    }

    /// Adds what a dotfile that is a symlink leads to.
    fn add_dotfile_link(&mut self, link: &Path, project_link: ProjectLink) {
        let resolved = self.resolver.resolve(link);
        let target = &resolved.path;
        let passes_a_root = resolved.links.iter().any(|(link, _)| self.is_relevant(link));
        if !passes_a_root && !self.is_relevant(target) {
            return;
        }

        // A symlink to home, or to a folder of projects, would make every change a held one.
        let is_workspace = *target == self.workspace;
        let is_too_wide = (self.workspace.starts_with(target) && !is_workspace)
            || self.callers.iter().any(|caller| caller.home.starts_with(target));
        let is_project = is_workspace || noted(&target.join(".git")).exists();
        if is_too_wide || (is_project && project_link == ProjectLink::Recorded) {
            return;
        }
        self.add_tree(link, &DOTFILE.named_by(link));

        // If a shell does load the file, then it also loads what the file names.
        if may_be_sourced(target) && self.is_relevant(target) {
            self.add_sourced(vec![link.to_owned()], &self.todays_home(), &SHELL);
        }
    }
}

/// What is in these folders is made by programs, and their symlinks record where projects are.
fn cache_and_state_folders(caller: &Host) -> Vec<PathBuf> {
    let mut folders = vec![caller.home.join(".cache"), caller.home.join(".local/state")];
    for variable in ["XDG_CACHE_HOME", "XDG_STATE_HOME"] {
        if let Some(folder) = caller.path_in(variable) {
            folders.push(folder.to_owned());
        }
    }
    folders
}

/// Whether a file looks like one that a shell would source. An executable is run instead.
fn may_be_sourced(file: &Path) -> bool {
    noted(file).metadata().is_ok_and(|metadata| {
        metadata.is_file() && metadata.mode() & 0o111 == 0 && metadata.len() <= MAX_SCRIPT_SIZE
    })
}
