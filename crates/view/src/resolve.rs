//! The steps that turn an envelope into a view, in order.

use std::ffi::OsString;

use hardpan_envelope::{Envelope, Error};
use hardpan_host::Host;
use hardpan_sources::Workspace;

use crate::builder::{Builder, CreationFailures};
use crate::defaults::Defaults;
use crate::invariants;
use crate::place::Access;
use crate::view::View;

impl View {
    /// Works out what a run under `envelope` sees on this host. This reads the host's files, and writes
    /// nothing. For a view that is going to be run, call [`View::prepare`].
    pub fn resolve(envelope: &Envelope, host: &Host, workspace: &Workspace) -> Result<Self, Error> {
        Builder::new(envelope, host, workspace, CreationFailures::new()).build(&[], |_| {})
    }
}

impl Builder<'_> {
    pub(crate) fn build(
        mut self,
        command: &[OsString],
        on_draft: impl Fn(&View),
    ) -> Result<View, Error> {
        let defaults = Defaults::on(self.host);
        self.shelves =
            defaults.shelves.iter().map(|path| self.resolver.resolve(path).path).collect();

        // What the run is shown. These steps are in `show/`.
        self.add_system(&defaults);
        self.add_workspace();
        self.add_grants()?;
        self.seal_folders_above_workspace();
        self.add_toolchains(&defaults);
        self.add_agent_state()?;
        self.add_callers_path();
        on_draft(&self.view);

        // What those places and the variables lead to. These steps are in `references/`. Settings come
        // after folders, since a copy has to cover a file that is in one. None of them may bring a secret.
        self.find_secrets(&defaults)?;
        self.follow_known_variables();
        self.follow_search_path();
        self.follow_agent_files();
        self.follow_agent_arguments(command);
        self.add_settings(&defaults)?;
        self.follow_granted_variables();
        self.add_system_settings();
        self.add_redirects(&defaults)?;
        on_draft(&self.view);

        // What is taken away again. These steps are in `restrict/`, and come last so that no grant can
        // undo them.
        self.take_login_folders_apart(&defaults);
        self.hide_secrets()?;
        self.apply_restrictions()?;
        self.apply_replacements()?;
        self.write_protect_own_files()?;
        self.guard_write_grants()?;
        self.view.pin_folders_in(&Access::Write);
        self.view.pin_folders_in(&Access::History);

        invariants::check(&self.view, &self.protected)?;
        Ok(self.view)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use hardpan_envelope::{Flags, Key};

    use super::*;
    use crate::verdict::Reach;

    /// A home with a project in it, in a temporary folder.
    struct Fixture {
        host: Host,
        workspace: Workspace,
        _top: tempfile::TempDir,
    }

    impl Fixture {
        fn new() -> Self {
            let top = tempfile::tempdir().unwrap();
            let home = top.path().join("home");
            fs::create_dir_all(home.join("project")).unwrap();
            let mut host =
                Host::new(&home.join("project"), [("HOME".into(), home.into())]).unwrap();
            host.system_envelope = top.path().join("etc/hardpan.toml");
            let workspace = Workspace { path: host.folder.clone(), repository: None };
            Self { host, workspace, _top: top }
        }

        fn envelope(&self, rules: &[(Key, &str)]) -> Envelope {
            let mut flags = Flags::default();
            flags.files = rules.iter().map(|&(key, path)| (key, PathBuf::from(path))).collect();
            Envelope::load(&self.host, &self.workspace.path, &flags).unwrap()
        }

        fn resolve(&self, rules: &[(Key, &str)]) -> View {
            View::resolve(&self.envelope(rules), &self.host, &self.workspace).unwrap()
        }

        fn reach(&self, view: &View, in_home: &str) -> Reach {
            view.verdict(&self.host, &self.host.home.join(in_home)).reach
        }
    }

    #[test]
    fn the_widest_grant_of_a_path_counts_in_either_order() {
        let fixture = Fixture::new();
        fs::create_dir(fixture.host.home.join("data")).unwrap();
        let keys = [Key::Read, Key::Cache, Key::Stage, Key::Write];
        let reaches = [Reach::Scratch, Reach::Stage, Reach::Write];

        for (pair, expected) in keys.windows(2).zip(reaches) {
            for order in [[pair[0], pair[1]], [pair[1], pair[0]]] {
                let view = fixture.resolve(&order.map(|key| (key, "~/data")));
                assert_eq!(fixture.reach(&view, "data"), expected, "{order:?}");
            }
        }
    }

    #[test]
    fn hide_beats_a_grant_inside_what_it_covers() {
        let fixture = Fixture::new();
        fs::create_dir_all(fixture.host.folder.join("keys/inner")).unwrap();
        let view = fixture.resolve(&[(Key::Hide, "keys"), (Key::Read, "keys/inner")]);
        assert_eq!(fixture.reach(&view, "project/keys/inner"), Reach::Hidden);
    }

    #[test]
    fn hardpans_own_files_are_read_only_in_a_history_folder() {
        let fixture = Fixture::new();
        let home = &fixture.host.home;
        let profiles = home.join(".config/hardpan/profiles");
        fs::create_dir_all(&profiles).unwrap();
        fs::write(profiles.join("wide.toml"), "[agent]\nhistory = ['~/.config/']").unwrap();
        let mut flags = Flags::default();
        flags.profiles.push("wide".to_owned());
        let envelope = Envelope::load(&fixture.host, &fixture.workspace.path, &flags).unwrap();

        let view = View::resolve(&envelope, &fixture.host, &fixture.workspace).unwrap();
        assert_eq!(fixture.reach(&view, ".config/notes"), Reach::Write);
        assert_eq!(fixture.reach(&view, ".config/hardpan/hardpan.toml"), Reach::Read);
    }

    #[test]
    fn only_prepare_creates_the_folders_that_a_write_grant_must_not_reach() {
        let fixture = Fixture::new();
        let home = &fixture.host.home;
        let envelope = fixture.envelope(&[(Key::Write, "~")]);

        let resolved = View::resolve(&envelope, &fixture.host, &fixture.workspace).unwrap();
        assert_eq!(fs::read_dir(home).unwrap().count(), 1, "home has only the project");
        assert_eq!(fixture.reach(&resolved, ".config/hardpan/hardpan.toml"), Reach::Read);
        assert_eq!(fixture.reach(&resolved, ".local/state/hardpan"), Reach::Hidden);

        let prepared = View::prepare(&envelope, &fixture.host, &fixture.workspace).unwrap();
        assert!(home.join(".config/hardpan").is_dir());
        assert!(home.join(".local/state/hardpan").is_dir());
        assert_eq!(prepared.places, resolved.places);
    }
}
