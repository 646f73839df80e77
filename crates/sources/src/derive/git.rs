//! The sources that git's config leads to, and those of a live repository.

use std::path::Path;
use std::rc::Rc;

use hardpan_git::Repository;
use hardpan_git::config::{self, Setting};
use hardpan_host::Host;

use super::reading::everywhere;
use super::variables::{GIT_CONFIG, path_in_variable};
use crate::change::FileKind;
use crate::entry::Coverage;
use crate::files::kind_at;
use crate::judge::git::{GitFile, POINTER};
use crate::source::Source;
use crate::sources::Sources;

/// The keys, in any section, whose value is a command.
const COMMAND_KEYS: [&str; 11] = [
    "fsmonitor",
    "sshcommand",
    "clean",
    "smudge",
    "process",
    "command",
    "textconv",
    "driver",
    "external",
    "helper",
    "program",
];

const HOOKS: Source =
    Source::held("git", "runs this outside the sandbox at your next commit, checkout or push");

impl Sources {
    /// Adds the user's and the system's config files, and what they name. A repository's own config is
    /// judged by its content instead.
    pub(super) fn add_user_git_configs(&mut self) {
        let mut files = self.for_callers(Host::git_configs);
        for variable in ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"] {
            files.extend(self.for_callers(|caller| path_in_variable(caller, variable)));
        }

        for file in &files {
            self.add_tree(file, &Rc::new(GIT_CONFIG));
        }
        let workspace = self.workspace.clone();
        for file in &files {
            self.add_named_by_config(file, &workspace);
        }
    }

    /// Adds a live repository's own sources, and what its config names.
    pub(super) fn add_repository(&mut self, repository: &Repository) {
        let Repository { worktree, git_folder, common_folder } = repository;
        self.add_named_by_config(&common_folder.join("config"), worktree);
        self.add_named_by_config(&git_folder.join("config.worktree"), worktree);

        let dot_git = worktree.join(".git");
        if kind_at(&dot_git) != Some(FileKind::Folder) {
            self.insert_path(&dot_git, &Rc::new(POINTER), Coverage::Name);
        }

        // As places, the git directory's sources have their symlinks followed, and can be made
        // read-only under a `write` grant. That would stop a rebase, so its state is left out.
        for folder in [common_folder, git_folder] {
            for listed in self.in_git.clone() {
                if GitFile::of(&listed) == GitFile::SequencerState {
                    continue;
                }
                for path in self.expand_own_glob(folder, listed.pattern, everywhere()) {
                    self.add_tree(&path, &listed.entry.source);
                }
            }
        }
    }

    /// Adds what a config file, or one that it includes, names when git runs in `worktree`.
    fn add_named_by_config(&mut self, config: &Path, worktree: &Path) {
        for home in self.homes() {
            let files = match config::read_with_includes(&[config.to_owned()], &home) {
                Ok(files) => files,
                Err(error) => {
                    self.hold_for_unread(&error.path, &error.cause, everywhere());
                    continue;
                }
            };
            for (file, settings) in &files {
                for setting in settings {
                    self.add_named_by_setting(setting, file, &home, worktree);
                }
            }
        }
    }

    fn add_named_by_setting(
        &mut self,
        setting: &Setting,
        file: &Path,
        home: &Path,
        worktree: &Path,
    ) {
        if let Some(command) = command_in(setting) {
            return self.add_scripts_in(command, worktree, &GIT_CONFIG.named_by(file));
        }

        // A relative include starts from the including file, and any other path from the worktree.
        let (base, source) = match (&*setting.section, &*setting.key) {
            ("include" | "includeif", "path") => (file.parent().unwrap_or(worktree), GIT_CONFIG),
            ("core", "attributesfile") | ("init", "templatedir") => (worktree, GIT_CONFIG),
            ("core", "hookspath") => (worktree, HOOKS),
            _ => return,
        };
        let Some(path) = setting.path(home, base) else { return };
        let Ok(()) = self.count_named_path(file) else { return };
        self.add_tree(&path, &source.named_by(file));
    }
}

/// The command line in a setting, if git runs its value as one.
fn command_in(setting: &Setting) -> Option<&[u8]> {
    let value = setting.value.as_deref().unwrap_or_default();
    let after_bang = value.strip_prefix(b"!");
    if setting.section == "alias" {
        // An alias is a shell's command only after a `!`.
        after_bang
    } else if COMMAND_KEYS.contains(&&*setting.key) {
        Some(after_bang.unwrap_or(value))
    } else {
        None
    }
}
