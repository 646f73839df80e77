//! The settings files that a run gets in place of the host's: those of tools without their credentials,
//! and the shell's with what a run needs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::{Error, Origin};
use hardpan_host::{SMALL_FILE, read_if_present};

use crate::builder::Builder;
use crate::credentials::filter::Filter;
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
    pub(super) fn new(bytes: Vec<u8>, is_changed: bool) -> Self {
        if is_changed { Self::Changed(bytes) } else { Self::Unchanged(bytes) }
    }
}

impl Builder<'_> {
    pub(crate) fn add_settings(&mut self, defaults: &Defaults) -> Result<(), Error> {
        let filter = Filter {
            network: self.envelope.network(),
            outside: &self.host.variables,
            inside: self.view.environment.clone(),
        };
        for file in &defaults.settings {
            self.add_tool_settings(file, &filter)?;
        }
        for file in &defaults.settings_above {
            self.add_settings_above(file, &filter)?;
        }
        self.name_pnpm_store(defaults);
        self.add_git_settings(&filter)?;
        self.add_shell_settings();
        Ok(())
    }

    /// Shows the files of this name in the folders above the workspace, where its tool looks too.
    fn add_settings_above(&mut self, file: &SettingsFile, filter: &Filter) -> Result<(), Error> {
        let home = &self.host.home;
        let above = self.workspace.path.ancestors().skip(1);
        for folder in above.take_while(|folder| *folder == home || !home.starts_with(folder)) {
            let path = folder.join(&file.path);
            // Home's symlinks are the user's own. A checkout around the workspace can have any.
            let is_usable = match path.symlink_metadata() {
                Ok(found) => found.is_file() || folder == home,
                Err(_) => false,
            };
            if is_usable && (folder == home || self.resolver.resolve(&path).links.is_empty()) {
                self.add_tool_settings(&SettingsFile { path, ..file.clone() }, filter)?;
            }
        }
        Ok(())
    }

    /// Shows a tool's settings file without its credentials.
    fn add_tool_settings(&mut self, file: &SettingsFile, filter: &Filter) -> Result<(), Error> {
        let SettingsFile { path, syntax, origin, is_followed } = file;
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
                let stripped = syntax.without_credentials(&original, filter).unwrap_or_default();
                if *is_followed && self.hiding_rule(&resolved).is_none() {
                    self.follow_tool_settings(path, &stripped);
                }
                let is_changed = stripped != original;
                Content::new(stripped, is_changed)
            }
            Err(_) => Content::Changed(Vec::new()),
        };
        self.show_settings(path, content, origin);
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

    /// Makes a run find `content` at `path`, if the host has a file there that a run may have. Returns
    /// false if a run finds the host's file as it is, whatever `content` says.
    pub(super) fn show_settings(&mut self, path: &Path, content: Content, origin: &Origin) -> bool {
        let mut resolved = self.resolver.resolve(path);
        if !resolved.exists || self.hiding_rule(&resolved).is_some() {
            return true;
        }

        // A file that a grant names, or that is part of the project, is shown as it is.
        let is_granted =
            self.view.places.get(&resolved.path).is_some_and(|place| !place.origin.is_built_in());
        let is_shown_as_it_is = is_granted || self.is_in_project(&resolved.path);
        if self.ungranted_secret_around(&resolved.path).is_some()
            || self.find_escape(&resolved).is_some()
        {
            return !is_shown_as_it_is;
        }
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
        self.view.put_links(&resolved, origin);

        if is_shown_as_it_is {
            return false;
        }
        match content {
            Content::Unchanged(_) if is_in_view => {}
            Content::Unchanged(bytes) | Content::Changed(bytes) => {
                self.put(resolved.path, Access::Settings(bytes), origin);
            }
        }
        true
    }

    /// Whether `path` is in the workspace or its git directory.
    fn is_in_project(&self, path: &Path) -> bool {
        let repository = self.workspace.repository.as_ref();
        path.starts_with(&self.workspace.path)
            || repository.is_some_and(|repository| path.starts_with(&repository.common_folder))
    }
}
