//! Which paths a profile gives its agent in one workspace.

use std::path::Path;

use hardpan_envelope::{AgentPath, Error, Profile, Role};
use hardpan_host::Host;
use hardpan_sources::Workspace;

use crate::restrict::shared_history::is_conversation_of;

/// The profile's paths with `{repository}` filled in, and each pattern replaced by what it matches now.
pub fn agent_paths(
    profile: &Profile,
    host: &Host,
    workspace: &Workspace,
) -> Result<Vec<AgentPath>, Error> {
    let top = repository_top(host, workspace);
    let mut paths = Vec::new();
    for entry in &profile.paths {
        match (entry.role, entry.is_pattern) {
            (Role::History { .. }, false) => paths.push(entry.in_repository(top)),
            (Role::History { .. }, true) => {
                let found = entry.in_repository(top).live_matches();
                for folder in found.map_err(|error| Error::from(error).at(&entry.origin))? {
                    if is_own_history(&folder, workspace) {
                        paths.extend(with_private_parts(folder, profile.dropped_within(entry)));
                    }
                }
            }
            (Role::Private | Role::Login | Role::Settings | Role::Copy, false) => {
                paths.push(entry.clone());
            }
            // The profile has the matches of these as entries of their own.
            (Role::Private | Role::Login | Role::Settings | Role::Copy, true) => {}
        }
    }
    Ok(paths)
}

/// What Claude Code takes for the project: the same folder from each of a repository's working trees.
pub fn repository_top<'a>(host: &'a Host, workspace: &'a Workspace) -> &'a Path {
    let Some(repository) = &workspace.repository else { return &host.folder };
    let common = &repository.common_folder;
    if *common == repository.git_folder {
        return &repository.worktree;
    }
    // A bare repository has no main working tree, and stands for itself.
    common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common)
}

/// The folder will be writable, so one that is a symlink or cannot be checked is another's.
fn is_own_history(folder: &AgentPath, workspace: &Workspace) -> bool {
    let is_folder = folder.path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    is_folder && (!folder.is_shared || is_conversation_of(&folder.path, &workspace.path))
}

/// A history folder that is wholly this project's, and the private folders that have these `names` in it.
fn with_private_parts(folder: AgentPath, names: Vec<&Path>) -> Vec<AgentPath> {
    let folder = AgentPath { is_shared: false, ..folder };
    let mut paths = vec![folder.clone()];
    for name in names {
        let path = folder.path.join(name);
        paths.push(AgentPath { role: Role::Private, path, ..folder.clone() });
    }
    paths
}
