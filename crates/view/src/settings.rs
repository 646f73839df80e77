//! The settings files that a run gets in place of the host's.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::config;
use hardpan_host::{SMALL_FILE, read_if_present, read_small};

use super::defaults::{Defaults, Kind, Row};
use super::{Access, Builder};
use crate::credentials::{Form, git_without_credentials};
use hardpan_envelope::{Error, HostName, Network, Origin, Restriction};

impl Builder<'_> {
    pub(super) fn add_settings(&mut self, defaults: &Defaults) -> Result<(), Error> {
        for Row { kind, path, origin } in &defaults.0 {
            if let Kind::Settings(form) = kind {
                self.add_tool_settings(path, *form, origin)?;
            }
        }
        self.add_git_settings()?;
        self.add_shell_settings();
        self.add_user_name();
        Ok(())
    }

    /// Shows a settings file without its credentials. One that cannot be read or understood may
    /// have any, so it is shown empty.
    fn add_tool_settings(&mut self, path: &Path, form: Form, origin: &Origin) -> Result<(), Error> {
        let resolved = self.resolver.resolve(path);
        if let Some(folder) = &resolved.closed {
            return self.hide_closed(folder, origin);
        }
        if !resolved.exists {
            return Ok(());
        }
        match read_if_present(path, SMALL_FILE) {
            Ok(Some(content)) => {
                let cleaned = form.without_credentials(&content).unwrap_or_default();
                self.show_settings(path, cleaned != content, cleaned, origin);
            }
            Ok(None) => {}
            Err(_) => self.show_settings(path, true, Vec::new(), origin),
        }
        Ok(())
    }

    /// Shows `content` at `path`. Where the host's file is in view, only a `changed` one is covered.
    fn show_settings(&mut self, path: &Path, changed: bool, content: Vec<u8>, origin: &Origin) {
        let mut resolved = self.resolver.resolve(path);
        let links = resolved.links.iter().map(|(link, _)| link);
        let is_hidden = links
            .chain([&resolved.path])
            .any(|path| self.view.narrowing.rule(Restriction::Hide, path).is_some());
        // A file that is named, or part of the project, is shown as it is.
        let is_wanted = self.view.places.contains_key(&resolved.path)
            || resolved.path.starts_with(&self.workspace.path);
        if !resolved.exists || is_hidden || self.escaping_link(&resolved).is_some() {
            return;
        }
        let is_in_view = !self.view.access_at(&resolved.path).is_made_up();
        // A dotfile's link is left out, so that the folder it leads into stays out of the view.
        let is_dotfile = |(link, _): &mut (PathBuf, _)| {
            !is_in_view
                && link.file_name() == path.file_name()
                && self.view.access_at(link).is_made_up()
        };
        if let Some((link, _)) = resolved.links.pop_if(is_dotfile) {
            resolved.path = link;
        }
        self.put_links(&resolved, origin);
        if !is_wanted && (changed || !is_in_view) {
            self.put(resolved.path, Access::Settings(content), origin.clone());
        }
    }

    fn add_git_settings(&mut self) -> Result<(), Error> {
        let (host, origin) = (self.host, Origin::BuiltIn("git's settings"));
        let mut named = vec![
            host.config_folder().join("git/ignore"),
            host.config_folder().join("git/attributes"),
        ];
        for (file, settings) in config::read_with_includes(&host.git_configs(), &host.home)? {
            let cleaned = git_without_credentials(&settings);
            if !settings.is_empty() {
                self.show_settings(&file, cleaned != settings, config::render(&cleaned), &origin);
            }
            for setting in &cleaned {
                let path =
                    || setting.path(&host.home, Path::new("")).filter(|path| path.is_absolute());
                match (&*setting.section, &*setting.key) {
                    ("core", "excludesfile" | "attributesfile") | ("commit", "template") => {
                        named.extend(path())
                    }
                    ("core", "hookspath") | ("init", "templatedir") => {
                        path().inspect(|folder| self.add_tool(folder, &Access::Read, &origin));
                    }
                    _ => {}
                }
            }
        }
        // These hold no credentials, so one that cannot be read is only missing from the view.
        for file in named {
            if let Ok(content) = read_small(&file) {
                self.show_settings(&file, false, content, &origin);
            }
        }
        Ok(())
    }

    /// The user's own start-up files stay outside, since they often export secrets.
    fn add_shell_settings(&mut self) {
        let path =
            self.view.environment.get(std::ffi::OsStr::new("PATH")).map(|path| path.as_bytes());
        // A login shell's `/etc/profile` resets PATH, and would lose the toolchains.
        let profile =
            path.map(|path| [b"export PATH='", &path.replace("'", r"'\''")[..], b"'\n"].concat());
        let files = [
            (".profile", profile.unwrap_or_default()),
            (".bashrc", br#"PS1='(hardpan) \w \$ '"#.to_vec()),
            (".zshrc", b"PS1='(hardpan) %~ %# '".to_vec()),
        ];
        for (name, content) in files {
            let path = self.host.home.join(name);
            if matches!(self.view.access_at(&path), Access::Private { .. }) {
                self.put(
                    path,
                    Access::Settings(content),
                    Origin::BuiltIn("the run's own shell settings"),
                );
            }
        }
    }

    /// Sends every lookup to the run's own resolver, that of another host in `/etc/hosts` included.
    pub(super) fn add_resolver(&mut self, network: &Network) {
        let origin = Origin::BuiltIn("the run's own resolver");
        self.show_settings(
            Path::new("/etc/resolv.conf"),
            true,
            b"nameserver 127.0.0.1\nsearch .\n".to_vec(),
            &origin,
        );
        let file = Path::new("/etc/hosts");
        // If the host's own stays in view, its names lead to addresses that the run cannot reach.
        let Ok(hosts) = read_small(file) else { return };
        let own = rustix::system::uname();
        let is_allowed = |word: &[u8]| {
            let name = word.to_str().ok().and_then(HostName::parse);
            name.is_some_and(|name| !name.is_localhost() && network.ports(&name).is_ok())
        };
        let (mut kept, mut has_changed) = (Vec::new(), false);
        for line in hosts.lines() {
            let words: Vec<_> = line.split_str("#").next().unwrap_or(line).fields().collect();
            let Some((&address, names)) = words.split_first() else { continue };
            let is_own = names
                .iter()
                .any(|name| *name == own.nodename().to_bytes() || name.starts_with(b"ip6-"));
            let is_local = [&b"127.0.0.1"[..], b"::1", b"0.0.0.0"].contains(&address);
            for name in names {
                match is_own || is_local && !is_allowed(name) {
                    true => kept.extend([address, b" ", name, b"\n"].concat()),
                    false => has_changed = true,
                }
            }
        }
        if has_changed {
            self.show_settings(file, true, kept, &origin);
        }
    }

    /// A user from a directory service has no name inside, where that service cannot be reached.
    fn add_user_name(&mut self) {
        let file = Path::new("/etc/passwd");
        let (Ok(mut users), Some(name)) = (read_small(file), self.host.variable("USER")) else {
            return;
        };
        let user = self.user.as_raw();
        let group = rustix::process::getegid().as_raw();
        let number = user.to_string();
        if !users.lines().any(|line| line.split_str(":").nth(2) == Some(number.as_bytes())) {
            let (home, shell) = (
                self.host.home.display(),
                self.host.variable("SHELL").unwrap_or("/bin/sh".as_ref()),
            );
            users.extend(
                format!("\n{}:x:{user}:{group}::{home}:{}\n", name.display(), shell.display())
                    .bytes(),
            );
            self.show_settings(file, true, users, &Origin::BuiltIn("the user's name"));
        }
    }
}
