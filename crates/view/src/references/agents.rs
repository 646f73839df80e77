//! Following an agent's settings to their scripts, its instructions to what they import, and its folders
//! to the skills that are linked into them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_envelope::{Origin, Role};
use hardpan_host::{SMALL_FILE, read_if_present, walk};
use hardpan_sources::named::{
    agent_commands, agent_text_files, has_script_extension, hooks_in_front_matter,
    project_settings_of,
};

use super::follow::Expected;
use super::imports::{front_matter_of, imports_in, insertions_in};
use super::trail::Trail;
use crate::builder::Builder;
use crate::defaults::matches_in_folder;
use crate::place::Access;
use crate::reference::ReferenceKind;
use crate::view::MAX_AGENT_FILE_SIZE;

/// The files in a project that agents take instructions from.
const PROJECT_INSTRUCTIONS: [&str; 5] =
    ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "GEMINI.md", "AGENTS.md"];
/// How far down an agent's folder is searched for symlinks: as far as `skills/NAME/scripts/FILE`.
const MAX_LINK_DEPTH: usize = 4;
/// How many of its entries are looked at.
const MAX_SEARCHED: usize = 2000;
/// The folders in which agents keep what they have installed or downloaded. They are large, and the user
/// links nothing into them.
const INSTALLED: [&str; 6] =
    ["node_modules", ".git", "cache", "marketplaces", "packages", "versions"];

impl Builder<'_> {
    /// Follows what the files of the envelope's agents lead to, in home and in the project.
    pub(crate) fn follow_agent_files(&mut self) {
        let profiles = &self.envelope.grants.profiles;
        let trail = Trail::new(ReferenceKind::Instructions);
        for profile in profiles {
            for entry in &profile.paths {
                if matches!(entry.role, Role::Settings | Role::Copy) {
                    // A folder above the workspace may be a cloned repository.
                    let trail = if entry.is_inherited {
                        self.through_unheld(&trail, &entry.path)
                    } else {
                        trail.clone()
                    };
                    self.follow_agent_path(&entry.path, &trail);
                }
            }
            for name in project_settings_of(&profile.name) {
                for file in matches_in_folder(self.workspace.path.join(name)) {
                    self.follow_agent_file(&file, &trail);
                }
            }
        }
        if !profiles.is_empty() {
            for name in PROJECT_INSTRUCTIONS {
                self.follow_agent_file(&self.workspace.path.join(name), &trail);
            }
        }
    }

    fn follow_agent_path(&mut self, path: &Path, trail: &Trail) {
        let resolved = self.resolver.resolve(path);
        if !resolved.exists {
            return;
        }
        if !resolved.path.is_dir() {
            self.follow_agent_file(path, trail);
        } else if self.is_in_view(&resolved.path) && self.hiding_rule(&resolved).is_none() {
            let trail = self.through_links(trail, &resolved);
            self.follow_agent_folder(&resolved.path, &trail);
        }
    }

    /// Follows the commands or the imports in one file, going by its type.
    fn follow_agent_file(&mut self, named: &Path, trail: &Trail) {
        let extension = named.extension().unwrap_or_default().as_bytes();
        let has_commands = matches!(extension, b"json" | b"jsonc" | b"toml" | b"yml" | b"yaml");
        if !has_commands && extension != b"md" {
            return;
        }
        let resolved = self.resolver.resolve(named);
        if !resolved.exists || !self.is_first_visit(&resolved.path, trail) {
            return;
        }
        // The agent cannot read such a file either. One of its profile's has stopped the run by now.
        let most = if has_commands { MAX_AGENT_FILE_SIZE } else { SMALL_FILE };
        let Ok(Some(content)) = read_if_present(&resolved.path, most) else { return };

        // A profile's file has no step before it. Nor has a project's, but that is no link from home.
        let trail = if trail.steps.is_empty() {
            self.through_own_file(trail, named)
        } else {
            self.through_file(trail, named)
        };
        if has_commands {
            self.follow_agent_commands(named, &content, &trail);
            self.follow_agent_texts(named, &content, &trail);
        } else if self.hiding_rule(&resolved).is_none() {
            self.follow_front_matter(&content, &trail);
            for import in imports_in(&content) {
                self.follow_import(&import, named, &resolved.path, &trail);
            }
        }
    }

    fn follow_agent_commands(&mut self, file: &Path, content: &[u8], trail: &Trail) {
        // An agent's list of projects can have megabytes, and most have no command at all.
        let keys = ["command", "Command", "Helper", "notify", "bash", "cmd", "plugin"];
        if !keys.iter().any(|key| content.contains_str(key)) {
            return;
        }
        for command in agent_commands(file, &content.to_str_lossy(), &self.workspace.path) {
            let kind = if command.is_hook { ReferenceKind::Hook } else { ReferenceKind::Program };
            self.follow_command(command.line.as_bytes(), &trail.to(kind));
        }
    }

    /// Follows the hooks in the settings that an agent's command line gives it.
    pub(crate) fn follow_agent_arguments(&mut self, command: &[OsString]) {
        let trail = Trail::new(ReferenceKind::Instructions);
        for profile in &self.envelope.grants.profiles {
            let Some(given) = profile.arguments.given_option(command) else { continue };
            if given.value.as_bytes().trim_ascii_start().starts_with(b"{") {
                self.follow_agent_commands(Path::new(""), given.value.as_bytes(), &trail);
            } else {
                let file = self.host.folder.join(&given.value);
                let trail = self.through_unheld(&trail, &self.host.resolve(&file));
                self.follow_agent_file(&file, &trail);
            }
        }
    }

    /// Follows the files of instructions and the plug-ins that the settings in `file` name.
    fn follow_agent_texts(&mut self, file: &Path, content: &[u8], trail: &Trail) {
        let mut named: Vec<_> = insertions_in(content).map(Path::to_owned).collect();
        if content.contains_str("instructions") || content.contains_str("file://") {
            named.extend(agent_text_files(&content.to_str_lossy()));
        }
        for path in named {
            let path = self.host.anchor(&file.with_file_name(""), &path);
            self.follow_path(&path, Expected::Data, trail);
        }
    }

    fn follow_front_matter(&mut self, text: &[u8], trail: &Trail) {
        let Some(front_matter) = front_matter_of(text) else { return };
        for hook in hooks_in_front_matter(&front_matter.to_str_lossy()) {
            self.follow_command(hook.as_bytes(), &trail.to(ReferenceKind::Hook));
        }
    }

    /// Follows one `@path` in the instructions at `named`, which lead to `real`.
    fn follow_import(&mut self, import: &Path, named: &Path, real: &Path, trail: &Trail) {
        let from_named = self.host.anchor(&named.with_file_name(""), import);
        let from_real = self.host.anchor(&real.with_file_name(""), import);
        let path = if from_named.exists() { &from_named } else { &from_real };
        let Some(target) = self.follow_path(path, Expected::Data, trail) else { return };

        // A run has a copy in place of a symlink to instructions, so the agent looks beside that.
        let beside_copy = self.resolver.resolve(&from_named);
        let is_free = !beside_copy.exists && self.view.access_at(&beside_copy.path).is_synthetic();
        if is_free && trail.untrusted.is_none() {
            let origin = Origin::BuiltIn(trail.kind.description());
            self.put(beside_copy.path, Access::Link(target.resolved.path.clone()), &origin);
        }
        let trail = self.through_unheld(trail, &target.resolved.path);
        self.follow_agent_file(path, &trail);
    }

    /// Follows the symlinks in a folder of skills, commands, rules or hooks.
    fn follow_agent_folder(&mut self, top: &Path, trail: &Trail) {
        if !self.is_first_visit(top, trail) {
            return;
        }
        let (links, hook_lists) = links_and_hook_lists_in(top);
        for link in links {
            self.follow_agent_link(&link, trail);
        }
        for file in hook_lists {
            self.follow_agent_file(&file, trail);
        }
    }

    fn follow_agent_link(&mut self, link: &Path, trail: &Trail) {
        if let Some(mut folder) = self.find_target(link, Expected::Folder, trail) {
            let real = folder.resolved.path.clone();
            if self.is_in_view(&real) {
                self.follow(&folder, &real);
                return;
            }
            folder.is_verified = real.join("SKILL.md").is_file();
            if self.follow(&folder, &real) {
                self.hide_private_parts(&real);
                self.follow_agent_folder(&real, &folder.trail);
            }
        } else if has_script_extension(link) {
            self.follow_command_word(link, trail);
        } else if self.follow_path(link, Expected::Data, trail).is_some() {
            self.follow_agent_file(link, trail);
        }
    }
}

/// The symlinks near the top of an agent's folder, and the files in it that may list hooks.
fn links_and_hook_lists_in(top: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut links = Vec::new();
    let mut hook_lists = Vec::new();
    let mut entries = walk(top);
    for _ in 0..MAX_SEARCHED {
        let Some(entry) = entries.next() else { break };
        // The agent cannot look there either.
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        let is_installed = INSTALLED.iter().any(|name| entry.file_name() == *name);
        if is_installed || entry.depth() == MAX_LINK_DEPTH {
            entries.skip_contents(&entry);
        }
        if entry.file_type().is_symlink() && !is_installed {
            links.push(path.to_owned());
        } else if may_list_hooks(top, path) {
            hook_lists.push(path.to_owned());
        }
    }
    links.sort();
    (links, hook_lists)
}

/// Subagents, commands and skills can have hooks of their own.
fn may_list_hooks(top: &Path, file: &Path) -> bool {
    match file.extension().map(OsStrExt::as_bytes) {
        Some(b"json") => top.ends_with("hooks"),
        Some(b"md") => {
            top.ends_with("agents") || top.ends_with("commands") || file.ends_with("SKILL.md")
        }
        Some(_) | None => false,
    }
}
