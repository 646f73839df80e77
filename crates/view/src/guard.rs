//! Keeps hardpan's own files, and the permission sources that can be known, from a `write` grant.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::hard_links::HardLinks;
use super::narrowing::MOST_MATCHES;
use super::{Access, Builder, View};
use hardpan_envelope::{Envelope, Error, Grant, Origin, Restriction, Rule};
use hardpan_host::{Resolved, Resolver};
use hardpan_sources::{Sources, Survey};

const OWN: Origin = Origin::BuiltIn("it is one of hardpan's own files");
const MAY_HOLD_OWN: Origin =
    Origin::BuiltIn("hardpan's own files are in it, or could be made there");
const LINKED: Origin = Origin::BuiltIn("it is a hard link to a permission source");
const MAY_HOLD_LINKED: Origin = Origin::BuiltIn("it may hold a hard link to a permission source");

/// The permission sources under a run's `write` grants, as they are before it.
#[derive(Clone, Debug)]
pub(super) struct Watch {
    sources: Sources,
    before: std::rc::Rc<Survey>,
}

impl View {
    /// Surveys one place, without the other places in it. `visit` is shown each entry.
    pub fn survey(
        &self,
        sources: &Sources,
        root: &Path,
        survey: &mut Survey,
        visit: &mut dyn FnMut(&std::fs::DirEntry),
    ) {
        let is_elsewhere = |path: &Path| {
            self.places
                .get(path)
                .is_some_and(|place| !matches!(place.access, Access::Pinned | Access::Frozen))
        };
        sources.survey(root, survey, &mut |entry| {
            let is_own = !is_elsewhere(&entry.path());
            is_own.then(|| visit(entry));
            is_own
        });
    }

    fn survey_write_grants(
        &self,
        sources: &Sources,
        visit: &mut dyn FnMut(&std::fs::DirEntry),
    ) -> Survey {
        let mut survey = Survey::default();
        self.paths_with(&Access::Write)
            .for_each(|root| self.survey(sources, root, &mut survey, visit));
        survey
    }

    /// The permission sources under `write` grants that have changed since the view was resolved.
    /// Either a run or the user may have changed them.
    pub fn detect(&self) -> Vec<(PathBuf, String)> {
        let Some(Watch { sources, before }) = &self.watch else { return Vec::new() };
        let mut changed =
            sources.changed_between(before, &self.survey_write_grants(sources, &mut |_| {}));
        changed.retain(|(path, _)| *self.access_at(path) == Access::Write);
        let mut detected: Vec<_> =
            changed.into_iter().map(|(path, source)| (path, source.to_string())).collect();
        detected.extend(self.new_matches());
        detected
    }

    /// What `deny_write` and `hold` cover under `write` grants, and did not when the view was resolved.
    fn new_matches(&self) -> Vec<(PathBuf, String)> {
        let patterns =
            self.narrowing.patterns.iter().filter(|pattern| pattern.key != Restriction::Hide);
        let patterns: Vec<_> = patterns.collect();
        let expansions = match self.expand(&patterns) {
            Ok(expansions) => expansions,
            Err(error) => {
                let reason = format!("it was not checked against `deny_write` and `hold`: {error}");
                let roots = self.paths_with(&Access::Write);
                return roots.map(|root| (root.to_owned(), reason.clone())).collect();
            }
        };
        let mut new = Vec::new();
        // What matched or was closed at the start was read-only, so whatever is writable is new.
        let is_writable = |path: &PathBuf| *self.access_at(path) == Access::Write;
        for (pattern, expansion) in patterns.into_iter().zip(expansions) {
            let rule = format!("`{}` at {}", pattern.key.name(), pattern.origin);
            for path in expansion.found.into_iter().filter(is_writable) {
                if !self.places.contains_key(&path) {
                    new.push((path, format!("{rule} covers it")));
                }
            }
            for folder in expansion.closed.into_iter().filter(is_writable) {
                new.push((folder, format!("hardpan cannot look into it for what {rule} covers")));
            }
        }
        new
    }
}

impl Builder<'_> {
    /// The folders of the system's envelope and of the user's. They need not exist.
    fn scope_folders(&self) -> [PathBuf; 2] {
        [&self.host.system_envelope, &self.host.user_envelope()].map(|file| file.with_file_name(""))
    }

    /// The envelope's files and folders, and the binary.
    fn own_files(&self, envelope: &Envelope) -> Result<Vec<PathBuf>, Error> {
        let files = envelope.files.iter().cloned();
        Ok(self.scope_folders().into_iter().chain(files).chain([binary()?]).collect())
    }

    /// Refuses a grant that names one of hardpan's own files, by any spelling.
    pub(super) fn refuse_own(
        &mut self,
        envelope: &Envelope,
        rule: &Rule<Grant>,
        granted: &Resolved,
    ) -> Result<(), Error> {
        let mut own = self.host.state_folders();
        if rule.key != Grant::Read {
            own.extend(self.own_files(envelope)?);
        }
        // This only adds the spellings of a bind mount. What cannot be looked at is compared by its path.
        let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        let identities: Vec<_> = granted.path.ancestors().filter_map(identity).collect();
        let is_named = |own: &&PathBuf| {
            granted.path.starts_with(self.resolver.resolve(own).path)
                || identity(own).is_some_and(|own| identities.contains(&own))
        };
        match own.iter().find(is_named) {
            Some(own) => {
                let message = format!(
                    "{} cannot be granted: {} is hardpan's own",
                    granted.path.display(),
                    own.display()
                );
                Err(Error::new(
                    message,
                    "remove the entry; the envelope, the state folder and the binary are deliberately out of a run's reach",
                ))
            }
            None => Ok(()),
        }
    }

    /// Keeps a run from making one of hardpan's folders that is missing under a `write` grant. Only
    /// what exists can be covered, so this makes it first, with `mode`.
    pub(super) fn reserve_own_folder(&mut self, folder: &Path, mode: u32) {
        if self.view.paths_with(&Access::Write).next().is_none() {
            return;
        }
        let resolved = self.resolver.resolve(folder);
        if resolved.exists || *self.view.access_at(&resolved.path) != Access::Write {
            return;
        }
        let made = DirBuilder::new().recursive(true).mode(mode).create(&resolved.path);
        // It remembers the folders that were missing.
        self.resolver = Resolver::default();
        let Err(error) = made else { return };
        // A run could lift what is in the way: by `chmod`, or by removing a file or freeing space.
        let mut above = resolved.path.ancestors();
        let nearest = above.find_map(|path| Some((path, path.symlink_metadata().ok()?)));
        let Some((obstacle, found)) = nearest else { return };
        let is_anothers = found.uid() != self.user.as_raw();
        if !(is_anothers && error.kind() == ErrorKind::PermissionDenied) {
            self.freeze_closed(obstacle, &MAY_HOLD_OWN);
        } else if !self.view.places.contains_key(obstacle) {
            // It cannot write in another user's folder, but it could put its own in that place.
            self.put(obstacle.to_owned(), Access::Pinned, MAY_HOLD_OWN);
        }
    }

    fn freeze_own_files(&mut self, envelope: &Envelope) -> Result<(), Error> {
        for folder in self.scope_folders() {
            // Every user has to be able to look for the system's envelope.
            self.reserve_own_folder(&folder, 0o755);
        }
        for path in self.own_files(envelope)? {
            let resolved = self.resolver.resolve(&path);
            let links: Vec<_> = resolved.links.into_iter().map(|(link, _)| link).collect();
            self.pin_links(&links, &OWN);
            if *self.view.access_at(&resolved.path) != Access::Write {
                continue;
            }
            if let Some(folder) = &resolved.closed {
                self.freeze_closed(folder, &MAY_HOLD_OWN);
            } else if resolved.exists {
                self.freeze(resolved.path, &OWN);
            }
        }
        Ok(())
    }

    pub(super) fn guard_write_grants(&mut self, envelope: &Envelope) -> Result<(), Error> {
        let roots: Vec<_> = self.view.paths_with(&Access::Write).map(Path::to_owned).collect();
        if roots.is_empty() {
            return Ok(());
        }
        self.freeze_own_files(envelope)?;
        let mut sources = Sources::derive(
            self.host,
            self.workspace,
            &Vec::from_iter(roots.iter().map(PathBuf::as_path)),
            envelope,
        );
        let mut present: Vec<_> = sources.present().collect();
        present.sort();
        for (path, _) in present {
            // A source that the grant itself names is meant to be written.
            if *self.view.access_at(path) == Access::Write && !self.view.places.contains_key(path) {
                let origin = Origin::BuiltIn("it is a permission source");
                let access = if path.is_symlink() { Access::Pinned } else { Access::Frozen };
                self.put(path.to_owned(), access, origin);
            }
        }

        sources.explore(usize::MAX);
        let links = self.hard_links(envelope, &sources)?;
        let mut other_names: Vec<_> =
            roots.iter().filter(|root| links.may_include(root)).cloned().collect();
        let mut closed: Vec<_> =
            roots.iter().filter(|root| links.may_hide_in(root)).cloned().collect();
        let before = self.view.survey_write_grants(&sources, &mut |entry| {
            if entry.file_type().map_or(true, |kind| kind.is_dir()) {
                closed.extend(Some(entry.path()).filter(|folder| links.may_hide_in(folder)));
            } else if links.may_include_entry(entry) {
                other_names.push(entry.path());
            }
        });
        if other_names.len() > MOST_MATCHES {
            let message = format!(
                "more than {MOST_MATCHES} files under `write` may be hard links to permission sources"
            );
            let hint = "make hardpan's own files and the sources readable, or stage the folder";
            return Err(Error::new(message, hint));
        }
        for folder in closed {
            self.freeze_closed(&folder, &MAY_HOLD_LINKED);
        }
        for path in other_names {
            self.freeze(path, &LINKED);
        }
        self.view.watch = Some(Watch { sources, before: before.into() });
        Ok(())
    }

    fn hard_links(&self, envelope: &Envelope, sources: &Sources) -> Result<HardLinks, Error> {
        let mut links = HardLinks::default();
        let binary = binary()?;
        links.add_running(&binary);
        for folder in self.host.state_folders() {
            links.add_state(&folder);
        }
        for path in self.own_files(envelope)?.into_iter().chain(sources.files()) {
            if path != binary {
                links.add(&path);
            }
        }
        Ok(links)
    }
}

fn binary() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(|error| {
        Error::new(format!("cannot find hardpan's own binary: {error}"), "mount /proc")
    })
}
