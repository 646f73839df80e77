//! Git's config in a run: the user's without what cannot work there, and hardpan's own below it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_envelope::{Error, Floor, HostName, Origin, Secret};
use hardpan_git::config::{self, Setting};
use hardpan_host::{Host, read_small};

use super::settings::Content;
use crate::builder::Builder;
use crate::credentials::filter::Filter;
use crate::credentials::git::{is_rewrite_to_ssh, usable_in_a_run};
use crate::place::Access;
use crate::references::ConfigFile;

const ORIGIN: Origin = Origin::BuiltIn("git's settings");
const SYSTEM_FILE: &str = "/etc/gitconfig";
/// Where a run finds hardpan's own config files. The root is the run's own under any grant.
const OWN_SYSTEM_FILE: &str = "/.hardpan/gitconfig";
const OWN_WORKSPACE_FILE: &str = "/.hardpan/gitconfig-workspace";

/// The settings that every run has. They are in the system's scope, so a repository's own beat them.
const DEFAULTS: [(&str, &str, &str); 4] = [
    // These leave a process behind, and repacking would copy the whole history into the stage.
    ("gc", "auto", "0"),
    ("maintenance", "auto", "false"),
    ("core", "fsmonitor", "false"),
    // The repository's other worktrees are not in the view, so they look deleted.
    ("gc", "worktreepruneexpire", "never"),
];

/// The settings that make git sign. The keys are outside the run.
const SIGNING: [(&str, &str); 4] =
    [("commit", "gpgsign"), ("tag", "gpgsign"), ("tag", "forcesignannotated"), ("push", "gpgsign")];

/// A setting's full name and its value, as git takes them from a pair of variables.
type Pair = (Vec<u8>, Vec<u8>);

impl Builder<'_> {
    /// Shows git's config without its credentials, and the files and folders that the config names.
    pub(crate) fn add_git_settings(&mut self, filter: &Filter) -> Result<(), Error> {
        let read = config::read_with_includes(&self.host.git_configs(), &self.host.home)?;
        let mut configs = self.user_configs(read);
        configs.extend(self.repository_configs());
        let mut in_variables = usable_in_a_run(&settings_in_variables(self.host), filter);
        in_variables.retain(|setting| !is_replaced_by_hardpan(setting));
        configs.extend(self.follow_git_variables(&in_variables));
        // Folders come first, since a copy has to cover a file that is in one.
        self.follow_git(&configs);

        let mut overrides = Vec::new();
        for ConfigFile { path, settings, .. } in &configs {
            let mut usable = usable_in_a_run(settings, filter);
            usable.retain(|setting| !is_replaced_by_hardpan(setting));
            let content = Content::new(config::render(&usable), usable != *settings);
            let is_replaced = self.show_settings(path, content, &ORIGIN);
            if !is_replaced {
                self.note_unusable(settings, filter, &mut overrides);
            }
        }
        for name in ["git/ignore", "git/attributes"] {
            self.copy_plain_git_file(&self.host.config_folder().join(name));
        }
        self.ignore_replaced_files(&configs);

        self.add_git_defaults();
        let mut pairs = pairs_of(&in_variables);
        pairs.extend(self.override_for_workspace(&overrides));
        self.set_git_variables(&pairs);
        Ok(())
    }

    /// Gives a run a copy of a file of git's that holds no credentials. So one that cannot be read is only
    /// missing from the view.
    pub(crate) fn copy_plain_git_file(&mut self, file: &Path) {
        if let Ok(content) = read_small(file) {
            self.show_settings(file, Content::Unchanged(content), &ORIGIN);
        }
    }

    /// Adds the paths that `replace` names to the run's copy of the user's ignore file. Otherwise `git add -A`
    /// would commit a replacement, and the commit would be held.
    fn ignore_replaced_files(&mut self, configs: &[ConfigFile]) {
        let Some(repository) = &self.workspace.repository else { return };
        let mut lines = Vec::new();
        for replacement in &self.envelope.grants.replacements {
            if let Ok(relative) =
                self.host.resolve(&replacement.path).strip_prefix(&repository.worktree)
            {
                lines.extend([b"\n/", without_wildcards(relative).as_slice(), b"\n"].concat());
            }
        }
        if lines.is_empty() {
            return;
        }

        let settings = configs.iter().flat_map(|config| &config.settings);
        let named = settings.rev().find(|setting| setting.is("core", "excludesfile"));
        let file = match named.and_then(|setting| setting.value.as_deref()) {
            Some(value) => {
                self.host.anchor(&repository.worktree, Path::new(OsStr::from_bytes(value)))
            }
            None => self.host.config_folder().join("git/ignore"),
        };
        let file = self.view.verdict(self.host, &file).path;
        let content = match self.view.access_at(&file) {
            Access::Settings(content) => content.clone(),
            Access::Private { .. } => Vec::new(),
            // A file that a grant shows stays as it is.
            _ => return,
        };
        self.put(file, Access::Settings([content, lines].concat()), &ORIGIN);
    }

    /// Deals with those of `settings` that would fail in a run, in a file that it sees as it is.
    fn note_unusable(
        &mut self,
        settings: &[Setting],
        filter: &Filter,
        overrides: &mut Vec<Setting>,
    ) {
        for setting in settings {
            let value = setting.value.as_deref().unwrap_or(b"true");
            let with = |value: &str| Setting { value: Some(value.into()), ..setting.clone() };
            if is_signing(setting) {
                overrides.push(with("false"));
            } else if setting.key == "proxy" && !filter.reaches_proxy(value) {
                overrides.push(with(""));
            } else if is_rewrite_to_ssh(setting, filter) {
                // Of two rules for one address git takes the first, so this cannot be overridden.
                self.view.rewritten_to_ssh.push(value.to_str_lossy().into_owned());
            }
        }
    }

    /// Puts hardpan's settings in the system's scope, after the host's own.
    fn add_git_defaults(&mut self) {
        let reads_systems = self.host.variable("GIT_CONFIG_NOSYSTEM").is_none();
        self.view.environment.remove(OsStr::new("GIT_CONFIG_NOSYSTEM"));
        let mut defaults = Vec::new();
        for (section, key, value) in DEFAULTS {
            defaults.push(setting(section, key, value.as_bytes()));
        }

        // With no mounts, the run is pointed at a copy of whatever the view has in place of this file.
        if self.envelope.floor == Floor::Landlock {
            let mut content = match self.view.access_at(Path::new(SYSTEM_FILE)) {
                _ if !reads_systems => Vec::new(),
                Access::Settings(stripped) => stripped.clone(),
                // A file that could not be read has stopped the run by now.
                _ => read_small(Path::new(SYSTEM_FILE)).unwrap_or_default(),
            };
            content.push(b'\n');
            content.extend(config::render(&defaults));
            self.put(SYSTEM_FILE.into(), Access::Settings(content), &ORIGIN);
            return;
        }

        let mut settings = Vec::new();
        if reads_systems {
            for file in self.system_configs() {
                settings.push(setting("include", "path", file.as_os_str().as_bytes()));
            }
        }
        settings.extend(defaults);
        settings.extend(self.envelope.grants.secrets.iter().flat_map(credential_helpers));
        self.put(OWN_SYSTEM_FILE.into(), Access::Settings(config::render(&settings)), &ORIGIN);
        self.view.environment.insert("GIT_CONFIG_SYSTEM".into(), OWN_SYSTEM_FILE.into());
    }

    /// Where the caller's git may look for the system's config. One that is installed outside `/usr`, as
    /// conda's is, has its own.
    fn system_configs(&self) -> Vec<PathBuf> {
        let mut files = vec![PathBuf::from(SYSTEM_FILE)];
        let git = self.host.search_path().map(|folder| folder.join("git")).find(|git| git.exists());
        if let Some(prefix) = git.as_deref().and_then(|git| git.ancestors().nth(2))
            && prefix.is_absolute()
            && !matches!(prefix.to_str(), Some("/" | "/usr"))
        {
            files.push(prefix.join("etc/gitconfig"));
        }
        files
    }

    /// The pairs that make `overrides` beat every config file, in the workspace's repository alone. Another, such as one
    /// that a test makes, keeps its own settings.
    fn override_for_workspace(&mut self, overrides: &[Setting]) -> Vec<Pair> {
        let Some(repository) = self.workspace.repository.as_ref().filter(|_| !overrides.is_empty())
        else {
            return Vec::new();
        };
        if self.envelope.floor == Floor::Landlock {
            // The repository is at another path there, and no file can be added to the view.
            return pairs_of(overrides);
        }
        let content = Access::Settings(config::render(overrides));
        self.put(OWN_WORKSPACE_FILE.into(), content, &ORIGIN);
        let pattern = without_wildcards(&repository.git_folder);
        let name = [b"includeIf.gitdir:", pattern.as_slice(), b".path"].concat();
        vec![(name, OWN_WORKSPACE_FILE.into())]
    }

    fn set_git_variables(&mut self, pairs: &[Pair]) {
        // If the envelope sets these, the user has taken this scope over.
        let environment = &mut self.view.environment;
        if pairs.is_empty() || environment.contains_key(OsStr::new("GIT_CONFIG_COUNT")) {
            return;
        }
        environment.insert("GIT_CONFIG_COUNT".into(), pairs.len().to_string().into());
        for (number, (name, value)) in pairs.iter().enumerate() {
            let [name, value] = [name, value].map(|text| OsStr::from_bytes(text).to_owned());
            environment.insert(format!("GIT_CONFIG_KEY_{number}").into(), name);
            environment.insert(format!("GIT_CONFIG_VALUE_{number}").into(), value);
        }
    }
}

/// The settings in the caller's `GIT_CONFIG_KEY_N` and `GIT_CONFIG_VALUE_N`, as far as they are whole.
fn settings_in_variables(host: &Host) -> Vec<Setting> {
    let count = host.variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
    let nth = |number: usize| {
        let name = host.variable(&format!("GIT_CONFIG_KEY_{number}"))?.to_str()?;
        let value = host.variable(&format!("GIT_CONFIG_VALUE_{number}")).unwrap_or_default();
        let (before_key, key) = name.rsplit_once('.')?;
        let (section, subsection) = before_key.split_once('.').unzip();
        let section = section.unwrap_or(before_key).to_lowercase();
        let plain = setting(&section, &key.to_lowercase(), value.as_bytes());
        Some(Setting { subsection: subsection.map(Into::into), ..plain })
    };
    (0..count.unwrap_or(0)).map_while(nth).collect()
}

/// The settings by which git logs in to a secret's hosts with its stand-in.
fn credential_helpers(secret: &Secret) -> Vec<Setting> {
    if !secret.headers.iter().any(|header| header.eq_ignore_ascii_case("authorization")) {
        return Vec::new();
    }
    // GitHub wants this user for an app's token, and takes it for any other. So do other forges.
    let helper = format!(
        r#"!f() {{ test "$1" != get || printf 'username=x-access-token\npassword=%s\n' "${}"; }}; f"#,
        secret.name
    );

    let mut settings = Vec::new();
    for rule in &secret.hosts {
        let is_loopback = rule.host().is_some_and(HostName::is_loopback);
        let schemes = if is_loopback { &["https", "http"][..] } else { &["https"] };
        for scheme in schemes {
            let subsection = Some(format!("{scheme}://{}", rule.text).into());
            settings
                .push(Setting { subsection, ..setting("credential", "helper", helper.as_bytes()) });
        }
    }
    settings
}

fn pairs_of(settings: &[Setting]) -> Vec<Pair> {
    let pair = |setting: &Setting| (full_name(setting), setting.value.clone().unwrap_or_default());
    settings.iter().map(pair).collect()
}

fn setting(section: &str, key: &str, value: &[u8]) -> Setting {
    Setting {
        section: section.into(),
        subsection: None,
        key: key.into(),
        value: Some(value.into()),
    }
}

fn is_signing(setting: &Setting) -> bool {
    SIGNING.iter().any(|(section, key)| setting.is(section, key))
}

fn is_replaced_by_hardpan(setting: &Setting) -> bool {
    is_signing(setting) || DEFAULTS.iter().any(|(section, key, _)| setting.is(section, key))
}

/// A setting's name as `git config` takes it, such as `remote.origin.proxy`.
fn full_name(setting: &Setting) -> Vec<u8> {
    let mut parts = vec![setting.section.as_bytes()];
    parts.extend(setting.subsection.as_deref());
    parts.push(setting.key.as_bytes());
    parts.join(&b'.')
}

/// A pattern of git's that matches just this path.
fn without_wildcards(path: &Path) -> Vec<u8> {
    let mut pattern = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        if b"*?[\\".contains(&byte) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
    pattern
}
