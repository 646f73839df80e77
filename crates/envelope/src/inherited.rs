//! Finding what an agent reads in the folders above the workspace, such as a `CLAUDE.md`.

use std::path::{Path, PathBuf};

use hardpan_host::Resolver;

/// Each path that `name` has in a folder above `workspace`, and that may be shown.
pub(crate) fn find(name: &Path, workspace: &Path) -> Vec<PathBuf> {
    let folders = workspace.ancestors().skip(1);
    folders.filter(|folder| may_be_shown(folder, name)).map(|folder| folder.join(name)).collect()
}

/// Such a folder may be a cloned repository, or an earlier run's workspace. So a symlink counts only
/// if it leads to a Markdown file in that folder, as `CLAUDE.md` often does to `AGENTS.md`.
fn may_be_shown(folder: &Path, name: &Path) -> bool {
    let path = folder.join(name);
    // What the user cannot open, the agent could not read outside a run either.
    let is_readable = (path.is_file() || path.is_dir()) && std::fs::File::open(&path).is_ok();
    if !is_readable {
        return false;
    }
    let target = Resolver::default().resolve(&path).path;
    let is_markdown = target.is_file() && target.extension().is_some_and(|ending| ending == "md");
    target == path || (is_markdown && target.starts_with(folder))
}
