//! Following git's config to its includes, hooks and other files, and a repository to the objects that
//! it borrows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::config::{self, Setting};
use hardpan_host::{first_entries, read_small};

use super::follow::{Expected, MAX_ENTRIES};
use super::trail::Trail;
use crate::builder::Builder;
use crate::reference::{ReferenceKind, Withheld};

/// The hooks that git can run for a command inside a working tree. See githooks(5).
const HOOK_NAMES: [&str; 20] = [
    "applypatch-msg",
    "commit-msg",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-receive",
    "post-rewrite",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "pre-receive",
    "prepare-commit-msg",
    "reference-transaction",
    "sendemail-validate",
    "update",
];

/// The keys, in any section, whose value is a command that git runs with no login.
const COMMAND_KEYS: [&str; 10] = [
    "clean", "smudge", "process", "command", "cmd", "textconv", "driver", "external", "editor",
    "pager",
];

/// Git follows includes ten deep, and borrowed objects five.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_BORROWING_DEPTH: usize = 5;

/// One of git's config files on the host.
pub(crate) struct ConfigFile {
    /// The name by which git reads it.
    pub(crate) path: PathBuf,
    pub(crate) settings: Vec<Setting>,
    /// The way to its content.
    trail: Trail,
}

impl Builder<'_> {
    /// The repository's own config files and those that they include, as far as a run may have them.
    pub(crate) fn repository_configs(&mut self) -> Vec<ConfigFile> {
        let mut found = Vec::new();
        if let Some(repository) = &self.workspace.repository {
            let trail = Trail::new(ReferenceKind::GitInclude);
            self.add_config(&repository.common_folder.join("config"), &trail, 0, &mut found);
            self.add_config(&repository.git_folder.join("config.worktree"), &trail, 0, &mut found);
        }
        found
    }

    /// Follows the `settings` that the caller's variables give git, and returns the files that they include.
    pub(crate) fn follow_git_variables(&mut self, settings: &[Setting]) -> Vec<ConfigFile> {
        let trail = Trail::from_variable(ReferenceKind::GitInclude, "GIT_CONFIG_COUNT");
        let mut found = Vec::new();
        for setting in settings {
            self.follow_git_setting(setting, &trail);
        }
        for included in included_by(Path::new("/"), settings, &self.host.home) {
            self.add_config(&included, &trail, 1, &mut found);
        }
        found
    }

    fn add_config(
        &mut self,
        file: &Path,
        trail: &Trail,
        depth: usize,
        found: &mut Vec<ConfigFile>,
    ) {
        let Some(target) = self.find_target(file, Expected::Data, trail) else { return };
        let real = &target.resolved.path;
        let is_new = depth <= MAX_INCLUDE_DEPTH && self.is_first_visit(real, trail);
        // Git's own config is a part of the repository even if `hide` keeps a run from it.
        if !is_new || (depth > 0 && !self.admit(&target, real)) {
            return;
        }
        let is_brought = !self.is_in_view(real);
        let Ok(settings) = config::read(real) else {
            // Git refuses to work with such a file, and a run may be there to mend it.
            if is_brought {
                self.note(real.clone(), &target.trail, Some(Withheld::Invalid));
            }
            return;
        };
        if is_brought {
            self.note(real.clone(), &target.trail, None);
        }

        let trail = self.through_file(trail, file);
        let includes = included_by(file, &settings, &self.host.home);
        found.push(ConfigFile { path: file.to_owned(), settings, trail: trail.clone() });
        for included in includes {
            self.add_config(&included, &trail, depth + 1, found);
        }
    }

    /// The user's and the system's config files and those that they include, as far as a run may have them.
    pub(crate) fn user_configs(&mut self, read: Vec<(PathBuf, Vec<Setting>)>) -> Vec<ConfigFile> {
        let mut found = Vec::new();
        // Each file comes after one that includes it.
        let mut trails: Vec<(PathBuf, Trail)> = Vec::new();
        for file in self.host.git_configs() {
            trails.push((file, Trail::new(ReferenceKind::GitInclude)));
        }

        for (path, settings) in read.into_iter().filter(|(_, settings)| !settings.is_empty()) {
            let Some((_, trail)) = trails.iter().find(|(included, _)| *included == path) else {
                continue;
            };
            let is_included = !trail.steps.is_empty();
            if is_included && !self.admit_copy(&path, trail) {
                continue;
            }
            let trail = if is_included {
                self.through_file(trail, &path)
            } else {
                self.through_own_file(trail, &path)
            };
            for included in included_by(&path, &settings, &self.host.home) {
                trails.push((included, trail.clone()));
            }
            found.push(ConfigFile { path, settings, trail });
        }
        found
    }

    /// Whether a run may have a copy of the file that `named` leads to. The view notes the answer.
    fn admit_copy(&mut self, named: &Path, trail: &Trail) -> bool {
        let Some(target) = self.find_target(named, Expected::Data, trail) else { return false };
        let real = &target.resolved.path;
        let is_admitted = self.admit(&target, real);
        if is_admitted && !self.is_in_view(real) {
            self.note(real.clone(), &target.trail, None);
        }
        is_admitted
    }

    /// Follows what these config files name, and the repository's hooks and borrowed objects.
    pub(crate) fn follow_git(&mut self, configs: &[ConfigFile]) {
        for ConfigFile { settings, trail, .. } in configs {
            for setting in settings {
                self.follow_git_setting(setting, trail);
            }
        }
        let Some(repository) = &self.workspace.repository else { return };

        let hooks = repository.common_folder.join("hooks");
        self.follow_hooks_folder(&hooks, &Trail::new(ReferenceKind::Hook));
        let objects = repository.common_folder.join("objects");
        self.follow_borrowed_objects(&objects, &Trail::new(ReferenceKind::BorrowedObjects), 0);
    }

    fn follow_git_setting(&mut self, setting: &Setting, trail: &Trail) {
        let value = setting.value.as_deref().unwrap_or_default();
        // A relative path starts from the top of the working tree.
        let path = || setting.path(&self.host.home, &self.workspace.path).unwrap_or_default();
        match (&*setting.section, &*setting.key) {
            ("core", "hookspath") => {
                self.follow_hooks_folder(&path(), &trail.to(ReferenceKind::Hook))
            }
            ("hook", "command") => self.follow_command(value, &trail.to(ReferenceKind::Hook)),
            ("init", "templatedir") => {
                self.follow_path(&path(), Expected::Folder, &trail.to(ReferenceKind::Setting));
                self.follow_hooks_folder(&path().join("hooks"), &trail.to(ReferenceKind::Hook));
            }
            ("core", "excludesfile" | "attributesfile")
            | ("commit", "template")
            | ("blame", "ignorerevsfile")
            | ("mailmap", "file")
            | ("diff", "orderfile")
            | ("gpg", "allowedsignersfile") => self.copy_git_file(&path(), trail),
            ("http", "sslcainfo" | "sslcapath") => {
                self.follow_certificates(&path(), &trail.to(ReferenceKind::Setting));
            }
            ("alias", _) => {
                // An alias is a shell's command only after a `!`.
                if let Some(command) = value.strip_prefix(b"!") {
                    self.follow_command(command, &trail.to(ReferenceKind::Program));
                }
            }
            (_, key) if COMMAND_KEYS.contains(&key) => {
                self.follow_command(value, &trail.to(ReferenceKind::Program));
            }
            _ => {}
        }
    }

    /// Gives a run a copy of a small file that git reads, such as the user's list of what to ignore.
    fn copy_git_file(&mut self, named: &Path, trail: &Trail) {
        if self.admit_copy(named, &trail.to(ReferenceKind::Setting)) {
            self.copy_plain_git_file(named);
        }
    }

    /// Follows a folder of hooks, and each hook in it. A folder that has none brings nothing.
    fn follow_hooks_folder(&mut self, named: &Path, trail: &Trail) {
        let Some(folder) = self.find_target(named, Expected::Folder, trail) else { return };
        let real = &folder.resolved.path;
        // Git could still run the hooks of a folder that cannot be listed.
        let listed = first_entries(real, MAX_ENTRIES);
        let entries = match &listed {
            Ok(entries) => entries.iter().map(|(path, _)| path.clone()).collect(),
            Err(_) => Vec::from(HOOK_NAMES.map(|name| real.join(name))),
        };
        let mut hooks: Vec<_> = entries.iter().flat_map(|entry| hooks_at(entry)).collect();
        hooks.retain(|hook| hook.exists());
        hooks.sort();
        if hooks.is_empty() {
            return;
        }

        // The rest of such a folder is no part of its hooks, which are then shown one by one.
        let holds_much_else =
            !self.is_in_view(real) && (self.is_too_wide(real) || real.join(".git").exists());
        if !holds_much_else {
            if !self.follow(&folder, real) {
                return;
            }
            self.hide_private_parts(real);
        }
        for hook in hooks {
            let within = hook.strip_prefix(real).unwrap_or(&hook);
            self.follow_program(&named.join(within), trail);
        }
    }

    fn follow_borrowed_objects(&mut self, objects: &Path, trail: &Trail, depth: usize) {
        let list = objects.join("info/alternates");
        // Git warns of a list that it cannot read, inside a run as outside.
        let Ok(content) = read_small(&list) else { return };
        let trail = self.through_file(trail, &list);

        for line in content.lines().filter(|line| !line.is_empty() && !line.starts_with(b"#")) {
            let named = objects.join(OsStr::from_bytes(line));
            let has_objects = ["info", "pack"].iter().all(|name| named.join(name).is_dir());
            if has_objects
                && let Some(lender) = self.follow_path(&named, Expected::Folder, &trail)
                && depth < MAX_BORROWING_DEPTH
                && self.is_first_visit(&lender.resolved.path, &trail)
            {
                self.follow_borrowed_objects(&lender.resolved.path, &lender.trail, depth + 1);
            }
        }
    }
}

/// The files that a config `file` with these settings includes, under any condition.
fn included_by(file: &Path, settings: &[Setting], home: &Path) -> Vec<PathBuf> {
    let folder = file.parent().unwrap_or(file);
    let is_include =
        |setting: &&Setting| setting.is("include", "path") || setting.is("includeif", "path");
    settings.iter().filter(is_include).filter_map(|setting| setting.path(home, folder)).collect()
}

/// The hooks that an entry of a hooks folder stands for: itself, or what is in a folder such as
/// `pre-commit.d`. pre-commit keeps the hook that it has replaced as `pre-commit.legacy`, and runs it.
fn hooks_at(entry: &Path) -> Vec<PathBuf> {
    let is_hooks_name =
        entry.file_stem().is_some_and(|stem| HOOK_NAMES.iter().any(|name| stem == *name));
    if !is_hooks_name {
        return Vec::new();
    }
    match entry.extension().map(OsStrExt::as_bytes) {
        None | Some(b"legacy") => vec![entry.to_owned()],
        Some(b"d") => {
            let parts = first_entries(entry, MAX_ENTRIES).unwrap_or_default();
            parts.into_iter().map(|(path, _)| path).collect()
        }
        Some(_) => Vec::new(),
    }
}
