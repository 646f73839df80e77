//! The folders outside the workspace that an agent's own tools need: those of its conversations, memory
//! and plans, and those of its skills. A run has them from the agent's profile.

use std::path::{Path, PathBuf};

use hardpan_envelope::{AgentPath, Origin, Profile, Role};
use hardpan_host::{Host, list};
use hardpan_view::{Reach, agent_paths};

use crate::{Error, Workspace};

/// The profiles of the agents that have hooks. A call does not say which of them makes it.
const PROFILES: [&str; 3] = ["claude", "codex", "gemini"];

/// What the agents' tools may do below some paths, which lead through no symlink.
pub(super) struct AgentFolders {
    places: Vec<(PathBuf, Reach, Origin)>,
}

impl AgentFolders {
    pub(super) fn of(workspace: &Workspace) -> Result<Self, Error> {
        let host = &workspace.host;
        let mut folders = Self { places: Vec::new() };
        for name in PROFILES {
            let mut profile = Profile::named(name, host)?;
            // It has other projects' conversations.
            profile.paths.retain(|entry| !entry.is_shared);
            for entry in agent_paths(&profile, host, &workspace.working_tree)? {
                folders.add(&entry, host)?;
            }
            for folder in &profile.notes {
                let origin = Origin::BuiltIn("an agent keeps its notes there");
                folders.places.push((host.resolve(folder), Reach::Write, origin));
            }
        }
        Ok(folders)
    }

    fn add(&mut self, entry: &AgentPath, host: &Host) -> Result<(), Error> {
        let path = host.resolve(&entry.path);
        let is_markdown = entry.path.extension().is_some_and(|ending| ending == "md");
        let reach = match entry.role {
            Role::History { is_folder: true } => Reach::Write,
            Role::Settings | Role::Copy if path.is_dir() || is_markdown => Reach::Read,
            // A single file often has a key, or every project's prompts.
            Role::History { is_folder: false } | Role::Login | Role::Settings | Role::Copy => {
                Reach::Absent
            }
            Role::Private => Reach::Absent,
        };
        if entry.role == Role::Settings && path.is_dir() {
            // Installers of skills link each into the folders of several agents.
            for (link, file_type) in list(&path).map_err(hardpan_envelope::Error::from)? {
                if file_type.is_symlink() && link.join("SKILL.md").is_file() {
                    self.places.push((host.resolve(&link), Reach::Read, entry.origin.clone()));
                }
            }
        }
        self.places.push((path, reach, entry.origin.clone()));
        Ok(())
    }

    /// What the tools may do at `path`, which leads through no symlink, and the rule that says so.
    pub(super) fn reach(&self, path: &Path) -> Option<(Reach, &Origin)> {
        let enclosing = self.places.iter().filter(|(top, ..)| path.starts_with(top));
        let (_, reach, origin) = enclosing.max_by_key(|(top, ..)| top.as_os_str().len())?;
        Some((*reach, origin))
    }
}
