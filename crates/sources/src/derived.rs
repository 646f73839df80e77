//! The sources that this host's variables, start-up files and git config lead to.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::ByteSlice;
use hardpan_git::Repository;
use hardpan_git::config::{self, Setting};

use super::judge::POINTER;
use super::places::Extent;
use super::reading::EVERYWHERE;
use super::shell::{Script, commands};
use super::{Care, Shape, Source, Sources};
use crate::Workspace;
use hardpan_host::Host;

/// The variables that lead to sources, besides the catalogue's roots. A stage stores their values.
pub(super) const VARIABLES: [&str; 10] = [
    "HOME",
    "PATH",
    "PYTHONPATH",
    "BASH_ENV",
    "ENV",
    "PYTHONSTARTUP",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_TEMPLATE_DIR",
    "KUBECONFIG",
];
/// The variables that name one program. A stage stores these too.
pub(super) const PROGRAM_VARIABLES: [&str; 5] =
    ["GIT_SSH", "GIT_ASKPASS", "SSH_ASKPASS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"];
/// The variables that hold a command line. One can have a password in it, so a stage
/// stores only the scripts that it names.
const COMMAND_VARIABLES: [&str; 2] = ["GIT_SSH_COMMAND", "GIT_EXTERNAL_DIFF"];
/// Node's options that load a module before the program.
const NODE_PRELOADS: [&str; 5] =
    ["-r", "--require", "--import", "--loader", "--experimental-loader"];
/// What `require` tries after a module's name. The name itself can be a file or a folder.
const NODE_ENDINGS: [&str; 4] = ["", ".js", ".json", ".node"];
pub(super) const LARGEST_SCRIPT: u64 = 8 << 20;
const START_UP_FILES: [&str; 11] = [
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".zlogout",
];
const SYSTEM_START_UP_FILES: [&str; 3] = ["/etc/profile", "/etc/bash.bashrc", "/etc/zsh/zshrc"];
/// The keys of git's config that hold commands.
const GIT_COMMAND_KEYS: [&str; 11] = [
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

const AT_START: &str = "runs this outside the sandbox when it next starts";
pub(super) const SHELL: Source = Source::new(Care::Held, "your shell", AT_START);
const INTERPRETER: Source = Source::new(Care::Held, "a shell or interpreter", AT_START);
const PYTHON: Source =
    Source::new(Care::Held, "Python", "runs this outside the sandbox whenever it starts");
const GIT_HOOKS: Source = Source::new(
    Care::Held,
    "git",
    "runs this outside the sandbox at your next commit, checkout or push",
);
const GIT_CONFIG: Source =
    Source::new(Care::Held, "git", "takes programs to run from this, at your next git command");
const TOOL: Source = Source::new(
    Care::Held,
    "a tool of yours",
    "runs or reads this outside the sandbox when you next use it",
);
const KUBECTL: Source =
    Source::new(Care::Held, "kubectl", "takes programs to run from this, when it next logs in");

/// The path in a variable. A relative one starts from the caller's folder.
fn file_in(caller: &Host, variable: &str) -> Option<PathBuf> {
    caller.variable(variable).map(|path| caller.anchor(&caller.folder, Path::new(path)))
}

/// The paths from which `NODE_OPTIONS` has every Node program load code.
fn node_preloads(caller: &Host) -> Vec<PathBuf> {
    let Some(options) = caller.variable("NODE_OPTIONS") else { return Vec::new() };
    // An option's value can be joined to it, as in `--require=./early.js`.
    let options = options.as_bytes().replace("=", " ");
    let words = commands(&options).concat();
    let mut paths = Vec::new();
    for (option, value) in words.iter().zip(words.iter().skip(1)) {
        let module = value.strip_prefix(b"file://").unwrap_or(value);
        // Any other name is a package's.
        let is_path = module.starts_with(b"/") || module.starts_with(b".");
        if is_path && NODE_PRELOADS.iter().any(|known| known.as_bytes() == option) {
            for ending in NODE_ENDINGS {
                let name = [module, ending.as_bytes()].concat();
                paths.push(caller.folder.join(OsStr::from_bytes(&name)));
            }
        }
    }
    paths
}

impl Sources {
    pub(super) fn add_host(&mut self, workspace: &Workspace) {
        for entry in self.of_callers(|caller| Vec::from_iter(caller.search_path())) {
            self.add_programs(&entry, Path::new("PATH"));
        }
        self.add_start_up_files();
        self.add_python_path();
        self.add_tool_variables();

        let mut users = self.of_callers(Host::git_configs);
        for variable in ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"] {
            users.extend(self.of_callers(|caller| file_in(caller, variable)));
        }
        // A repository's own config is judged by its content instead.
        for file in &users {
            self.add_place(file, &Rc::new(GIT_CONFIG), Extent::Everything);
        }
        for file in &users {
            self.add_git_config(file, &workspace.path);
        }
        if let Some(repository) = &workspace.repository {
            self.add_repository(repository);
        }
    }

    fn add_start_up_files(&mut self) {
        let mut homes = self.of_callers(|caller| [caller.home.clone()]);
        homes.extend(self.of_callers(|caller| file_in(caller, "ZDOTDIR")));
        let in_homes = homes.iter().flat_map(|home| START_UP_FILES.map(|file| home.join(file)));
        let mut scripts: Vec<_> =
            in_homes.chain(SYSTEM_START_UP_FILES.map(PathBuf::from)).collect();
        for folder in self.of_callers(|caller| [caller.config_folder()]) {
            for glob in ["fish/config.fish", "fish/conf.d/*.fish"] {
                scripts.extend(self.matching(&folder, glob, Path::new(EVERYWHERE)));
            }
        }
        for variable in ["BASH_ENV", "ENV", "PYTHONSTARTUP"] {
            let source = INTERPRETER.named_by(variable);
            for file in self.of_callers(|caller| file_in(caller, variable)) {
                // `ENV=production` is no file's name, and `env` may well be a folder's.
                if !file.is_dir() {
                    scripts.extend(self.add_place(&file, &source, Extent::Everything));
                }
            }
        }
        let home = self.callers[0].home.clone();
        self.add_sourced(scripts, &home, &SHELL);
    }

    fn add_python_path(&mut self) {
        let source = PYTHON.named_by("PYTHONPATH");
        let folders = self.of_callers(|caller| {
            let entries = caller.variable("PYTHONPATH").into_iter().flat_map(std::env::split_paths);
            Vec::from_iter(entries.map(|entry| caller.folder.join(entry)))
        });
        for folder in folders {
            for glob in [
                "sitecustomize*",
                "usercustomize*",
                "__pycache__/sitecustomize*",
                "__pycache__/usercustomize*",
            ] {
                self.add_pattern(&folder, Path::new(glob), &source, Extent::Everything);
            }
        }
    }

    /// Adds what variables have git, ssh, cargo, Node and kubectl run.
    fn add_tool_variables(&mut self) {
        let callers = self.callers.clone();
        for caller in callers.iter() {
            for variable in PROGRAM_VARIABLES {
                // A name without a slash is looked for on PATH, whose folders are sources already.
                if let Some(program) = caller.variable(variable)
                    && program.as_bytes().contains(&b'/')
                {
                    let path = caller.folder.join(program);
                    self.add_place(&path, &TOOL.named_by(variable), Extent::Everything);
                }
            }
            for variable in COMMAND_VARIABLES {
                if let Some(command) = caller.variable(variable) {
                    let source = TOOL.named_by(variable);
                    self.add_scripts_in(command.as_bytes(), &caller.folder, &source);
                }
            }
            for path in node_preloads(caller) {
                self.add_place(&path, &TOOL.named_by("NODE_OPTIONS"), Extent::Everything);
            }
            if let Some(folder) = file_in(caller, "GIT_TEMPLATE_DIR") {
                let source = GIT_CONFIG.named_by("GIT_TEMPLATE_DIR");
                self.add_place(&folder, &source, Extent::Everything);
            }
            let files = caller.variable("KUBECONFIG").into_iter().flat_map(std::env::split_paths);
            for file in files.filter(|file| !file.as_os_str().is_empty()) {
                let path = caller.folder.join(file);
                self.add_place(&path, &KUBECTL.named_by("KUBECONFIG"), Extent::Everything);
            }
        }
    }

    /// Adds what these scripts source or put on `PATH`, and so on. They run in `folder`.
    pub(super) fn add_sourced(&mut self, mut scripts: Vec<PathBuf>, folder: &Path, by: &Source) {
        let callers = self.callers.clone();
        let mut script = Script::new(&callers, folder);
        // Start-up files can source each other in a ring.
        let mut seen = HashSet::new();
        scripts.reverse();
        while let Some(file) = scripts.pop() {
            let real = self.resolver.resolve(&file).path;
            if !seen.insert(real.clone()) {
                continue;
            }
            let Some(text) = self.read(&file, LARGEST_SCRIPT) else { continue };
            let (sourced, programs) = script.read(&file, &real, &text);
            let source = by.named_by(&file);
            for glob in sourced {
                if !self.count_named(&file) {
                    return;
                }
                scripts.extend(self.add_pattern(folder, &glob, &source, Extent::Script));
            }
            for entry in programs {
                if !self.count_named(&file) {
                    return;
                }
                self.add_programs(&entry, &file);
            }
        }
    }

    /// Adds a live repository's own sources, and what its config names.
    pub(super) fn add_repository(&mut self, repository: &Repository) {
        let Repository { worktree, git_folder, common_folder } = repository;
        self.add_git_config(&common_folder.join("config"), worktree);
        self.add_git_config(&git_folder.join("config.worktree"), worktree);
        let pointer = worktree.join(".git");
        if !pointer.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            self.keep(&pointer, &Rc::new(POINTER), Shape::Name);
        }
        for folder in [common_folder, git_folder] {
            for (pattern, entry) in self.in_git.clone() {
                // These come and go during ordinary work.
                if pattern.starts_with("rebase-merge") || pattern.starts_with("sequencer") {
                    continue;
                }
                for path in self.matching(folder, pattern, Path::new(EVERYWHERE)) {
                    self.add_place(&path, &entry.source, Extent::Everything);
                }
            }
        }
    }

    fn add_git_config(&mut self, config: &Path, worktree: &Path) {
        for home in self.of_callers(|caller| [caller.home.clone()]) {
            match config::read_with_includes(&[config.to_owned()], &home) {
                Ok(files) => {
                    for (file, settings) in &files {
                        for setting in settings {
                            self.add_git_setting(setting, file, &home, worktree);
                        }
                    }
                }
                Err(error) => {
                    self.hold_for_unread(&error.path, &error.cause, Path::new(EVERYWHERE))
                }
            }
        }
    }

    fn add_git_setting(&mut self, setting: &Setting, file: &Path, home: &Path, worktree: &Path) {
        let value = setting.value.as_deref().unwrap_or_default();
        let (base, source) = match (&*setting.section, &*setting.key) {
            ("include" | "includeif", "path") => (file.parent().unwrap_or(worktree), GIT_CONFIG),
            ("core", "attributesfile") | ("init", "templatedir") => (worktree, GIT_CONFIG),
            ("core", "hookspath") => (worktree, GIT_HOOKS),
            (section, key) if GIT_COMMAND_KEYS.contains(&key) || section == "alias" => {
                // An alias is a shell's command only after a `!`.
                let command = value.strip_prefix(b"!").or((section != "alias").then_some(value));
                if let Some(command) = command {
                    self.add_scripts_in(command, worktree, &GIT_CONFIG.named_by(file));
                }
                return;
            }
            _ => return,
        };
        if let Some(path) = setting.path(home, base)
            && self.count_named(file)
        {
            self.add_place(&path, &source.named_by(file), Extent::Everything);
        }
    }
}
