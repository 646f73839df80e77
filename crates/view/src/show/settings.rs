//! The settings files that a run gets in place of the host's: those of tools and git without their
//! credentials, and the shell's with what a run needs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::{Error, Origin, Restriction};
use hardpan_git::config;
use hardpan_host::{Resolved, SMALL_FILE, read_if_present, read_small};

use crate::builder::Builder;
use crate::credentials::strip::git_without_credentials;
use crate::defaults::{Defaults, SettingsFile};
use crate::place::Access;

/// What a run should find in a settings file.
pub(super) enum Content {
    /// What the host's file has. If that file is in view, it needs no copy.
    Unchanged(Vec<u8>),
    /// Something else, which has to cover the host's file even if that is in view.
    Changed(Vec<u8>),
}

impl Content {
    fn new(bytes: Vec<u8>, is_changed: bool) -> Self {
        if is_changed { Self::Changed(bytes) } else { Self::Unchanged(bytes) }
    }
}

impl Builder<'_> {
    pub(crate) fn add_settings(&mut self, defaults: &Defaults) -> Result<(), Error> {
        for file in &defaults.settings {
            self.add_tool_settings(file)?;
        }
        self.add_git_settings()?;
        self.add_shell_settings();
        Ok(())
    }

    /// Shows a tool's settings file without its credentials.
    fn add_tool_settings(&mut self, file: &SettingsFile) -> Result<(), Error> {
        let SettingsFile { path, syntax, origin } = file;
        let resolved = self.resolver.resolve(path);
        if let Some(folder) = &resolved.closed {
            return self.hide_closed(folder, origin);
        }
        if !resolved.exists {
            return Ok(());
        }

        // A file that cannot be read or understood may have any credential, so it is shown empty.
        let content = match read_if_present(path, SMALL_FILE) {
            Ok(None) => return Ok(()),
            Ok(Some(original)) => {
                let stripped = syntax.without_credentials(&original).unwrap_or_default();
                let is_changed = stripped != original;
                Content::new(stripped, is_changed)
            }
            Err(_) => Content::Changed(Vec::new()),
        };
        self.show_settings(path, content, origin);
        Ok(())
    }

    /// Shows git's config without its credentials, and the files and folders that the config names.
    fn add_git_settings(&mut self) -> Result<(), Error> {
        let host = self.host;
        let origin = Origin::BuiltIn("git's settings");
        let mut named_files = vec![
            host.config_folder().join("git/ignore"),
            host.config_folder().join("git/attributes"),
        ];

        for (file, settings) in config::read_with_includes(&host.git_configs(), &host.home)? {
            let stripped = git_without_credentials(&settings);
            if !settings.is_empty() {
                let content = Content::new(config::render(&stripped), stripped != settings);
                self.show_settings(&file, content, &origin);
            }

            for setting in &stripped {
                // A relative path starts from the repository, which is in the view already.
                let path =
                    setting.path(&host.home, Path::new("")).filter(|path| path.is_absolute());
                let Some(path) = path else { continue };
                match (&*setting.section, &*setting.key) {
                    ("core", "excludesfile" | "attributesfile") | ("commit", "template") => {
                        named_files.push(path);
                    }
                    ("core", "hookspath") | ("init", "templatedir") => {
                        self.add_toolchain(&path, &Access::Read, &origin);
                    }
                    _ => {}
                }
            }
        }

        for file in named_files {
            // These hold no credentials, so one that cannot be read is only missing from the view.
            if let Ok(content) = read_small(&file) {
                self.show_settings(&file, Content::Unchanged(content), &origin);
            }
        }
        Ok(())
    }

    /// Gives the private home start-up files of its own. The user's stay outside, since they often
    /// export secrets.
    fn add_shell_settings(&mut self) {
        // A login shell's `/etc/profile` resets PATH, and would lose the toolchains.
        let profile = match self.view.environment.get(OsStr::new("PATH")) {
            Some(search_path) => {
                let escaped = search_path.as_bytes().replace("'", r"'\''");
                [b"export PATH='", escaped.as_slice(), b"'\n"].concat()
            }
            None => Vec::new(),
        };
        let files = [
            (".profile", profile),
            (".bashrc", br#"PS1='(hardpan) \w \$ '"#.to_vec()),
            (".zshrc", b"PS1='(hardpan) %~ %# '".to_vec()),
        ];

        let origin = Origin::BuiltIn("the run's own shell settings");
        for (name, content) in files {
            let path = self.host.home.join(name);
            if matches!(self.view.access_at(&path), Access::Private { .. }) {
                self.put(path, Access::Settings(content), &origin);
            }
        }
    }

    /// Makes a run find `content` at `path`, if the host has a file there and no rule hides it.
    pub(super) fn show_settings(&mut self, path: &Path, content: Content, origin: &Origin) {
        let mut resolved = self.resolver.resolve(path);
        if !resolved.exists || self.is_hidden_by_rule(&resolved) {
            return;
        }
        if self.find_escape(&resolved).is_some() {
            return;
        }

        // A file that a grant names, or that is part of the project, is shown as it is.
        let is_shown_as_it_is =
            self.has_place(&resolved.path) || resolved.path.starts_with(&self.workspace.path);
        let is_in_view = !self.view.access_at(&resolved.path).is_synthetic();

        // The copy takes the place of a dotfile's symlink, so that the folder it leads into stays out of
        // the view.
        if !is_in_view
            && let Some((link, _)) = resolved.links.last()
            && link.file_name() == path.file_name()
            && self.view.access_at(link).is_synthetic()
        {
            resolved.path = link.clone();
            resolved.links.pop();
        }
        self.put_links(&resolved, origin);

        if is_shown_as_it_is {
            return;
        }
        match content {
            Content::Unchanged(_) if is_in_view => {}
            Content::Unchanged(bytes) | Content::Changed(bytes) => {
                self.put(resolved.path, Access::Settings(bytes), origin);
            }
        }
    }

    /// Whether `hide` covers a file, or a symlink on the way to it.
    fn is_hidden_by_rule(&self, resolved: &Resolved) -> bool {
        let is_hidden = |path: &Path| self.view.narrowing.rule(Restriction::Hide, path).is_some();
        resolved.links.iter().any(|(link, _)| is_hidden(link)) || is_hidden(&resolved.path)
    }
}
