//! What is taken away again: secrets, `hide` and `deny_write`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_host::{Unreadable, is_absent};
use rustix::fs::{Access as Permission, access};
use rustix::process::Uid;

use super::defaults::{Defaults, Kind, Row};
use super::{Access, Builder};
use hardpan_envelope::{Error, Origin};
use hardpan_envelope::{Pattern, Restriction};
use hardpan_host::LONGEST_PATH;
use hardpan_host::glob::Expansion;

/// Each one is a mount.
pub(super) const MOST_MATCHES: usize = 4096;

/// Whether a run of `user`'s could open what is at `path`. What the user owns, it can open with `chmod`.
pub(super) fn may_open(path: &Path, user: Uid) -> bool {
    let found = match path.symlink_metadata() {
        Ok(found) => found,
        Err(error) => return !is_absent(&error) && !Unreadable::new(path, error).is_out_of_reach(),
    };
    // Staging by copy reads files with root's rights, which the run itself lacks.
    if user.is_root() || found.uid() == user.as_raw() {
        return true;
    }
    // An ACL that lets anybody else in shows in the group's bits.
    let admits_others = found.mode() & 0o077 != 0;
    let allows = |permission| access(path, permission).is_ok();
    admits_others && (allows(Permission::READ_OK) || found.is_dir() && allows(Permission::EXEC_OK))
}

impl Builder<'_> {
    pub(super) fn hide_secrets(&mut self, defaults: &Defaults) -> Result<(), Error> {
        for Row { kind, path, origin } in &defaults.0 {
            if matches!(kind, Kind::Secret) {
                self.hide_unless_named(path, origin)?;
            }
        }
        let origin = Origin::BuiltIn("it is hardpan's own state");
        for folder in self.host.state_folders() {
            self.reserve_own_folder(&folder, 0o700);
            self.hide_unless_named(&folder, &origin)?;
        }
        Ok(())
    }

    fn hide_unless_named(&mut self, path: &Path, origin: &Origin) -> Result<(), Error> {
        let resolved = self.resolver.resolve(path);
        self.pin_links(&Vec::from_iter(resolved.links.into_iter().map(|(link, _)| link)), origin);
        if let Some(folder) = &resolved.closed {
            return self.hide_closed(folder, origin);
        }
        let (path, workspace) = (resolved.path, &self.workspace.path);
        if !resolved.exists {
            return Ok(());
        }
        let is_named = |inside: &Path, origin: &Origin| {
            inside == workspace || !matches!(origin, Origin::BuiltIn(_))
        };
        let mut holds_a_grant = false;
        for (inside, place) in self.view.within(&path) {
            if is_named(&inside, &place.origin) {
                holds_a_grant = true
            } else if inside == path || !matches!(place.access, Access::Hidden | Access::Absent) {
                _ = self.view.places.remove(&inside)
            }
        }
        if !self.view.places.contains_key(&path)
            && self.view.access_at(&path).shows_host()
            && may_open(&path, self.user)
        {
            self.put(
                path,
                if holds_a_grant { Access::Absent } else { Access::Hidden },
                origin.clone(),
            );
        }
        Ok(())
    }

    pub(super) fn narrow(&mut self) -> Result<(), Error> {
        let narrowing = self.view.narrowing.clone();
        let mut patterns = Vec::new();
        for key in [Restriction::Hold, Restriction::DenyWrite, Restriction::Hide] {
            patterns.extend(narrowing.patterns.iter().filter(|pattern| pattern.key == key));
        }
        if self.view.paths_with(&Access::Write).next().is_none() {
            patterns.retain(|pattern| pattern.key != Restriction::Hold);
        }
        let expansions = self.view.expand(&patterns)?;
        for (pattern, expansion) in patterns.into_iter().zip(expansions) {
            self.apply(pattern, expansion).map_err(|error| error.or_at(&pattern.origin))?;
        }
        Ok(())
    }

    fn apply(&mut self, pattern: &Pattern, expansion: Expansion) -> Result<(), Error> {
        let Expansion { found, closed } = self.follow_links(pattern, expansion)?;
        let origin = &pattern.origin;
        match pattern.key {
            Restriction::Hide => {
                for folder in &closed {
                    self.hide_closed(folder, origin)?;
                }
                self.hide(pattern, found)
            }
            Restriction::Hold => {
                for folder in &closed {
                    if *self.view.access_at(folder) == Access::Write {
                        self.freeze_closed(folder, origin);
                    }
                }
                self.hold(pattern, found);
                Ok(())
            }
            Restriction::DenyWrite => {
                for folder in &closed {
                    self.freeze_closed(folder, origin);
                }
                self.deny_write(pattern, found)
            }
        }
    }

    /// Lets each link that a rule names stand for its target. The outermost path comes first.
    fn follow_links(&mut self, pattern: &Pattern, named: Expansion) -> Result<Expansion, Error> {
        if named.found.len() > MOST_MATCHES {
            let message = format!("this matches more than {MOST_MATCHES} paths");
            return Err(Error::new(message, "name the folders that hold them"));
        }
        let mut followed = Expansion { found: Vec::new(), closed: named.closed };
        if named.found.is_empty() {
            // A search passes over another user's closed folder, but a run could move that away.
            followed.closed.extend(self.resolver.resolve(&pattern.glob.start).closed);
        }
        for path in &named.found {
            if path.as_os_str().len() >= LONGEST_PATH {
                // Nothing can be mounted there, but a run gets there one folder at a time.
                followed.closed.extend(path.parent().map(Path::to_owned));
                continue;
            }
            let resolved = self.resolver.resolve(path);
            let links: Vec<_> = resolved.links.into_iter().map(|(link, _)| link).collect();
            self.pin_links(&links, &pattern.origin);
            followed.closed.extend(resolved.closed);
            if resolved.exists {
                followed.found.push(resolved.path);
            }
        }
        followed.found.sort();
        Ok(followed)
    }

    fn hide(&mut self, pattern: &Pattern, matches: Vec<PathBuf>) -> Result<(), Error> {
        for path in matches {
            if self.is_started_in(&path) {
                let message =
                    format!("{} is hidden, and the command would start in it", path.display());
                return Err(Error::new(message, "hide less, or start from another folder"));
            }
            // A private folder shows nothing of the host's.
            self.view.remove_within(&path, |access| !access.is_made_up());
            if !self.view.access_at(&path).is_made_up()
                && *self.view.access_at(&path) != Access::Hidden
            {
                self.view.remove_within(&path, |_| true);
                self.put(path, Access::Hidden, pattern.origin.clone());
            }
        }
        self.pin_links(&pattern.glob.links, &pattern.origin);
        Ok(())
    }

    /// A stage can hold a change. Under `write`, it can only be kept from happening.
    fn hold(&mut self, pattern: &Pattern, matches: Vec<PathBuf>) {
        for path in matches {
            for (inside, _) in self
                .view
                .within(&path)
                .into_iter()
                .filter(|(_, place)| place.access == Access::Write)
            {
                self.put(inside, Access::Read, pattern.origin.clone());
            }
            if *self.view.access_at(&path) == Access::Write {
                self.put(path, Access::Frozen, pattern.origin.clone());
            }
        }
        self.pin_links(&pattern.glob.links, &pattern.origin);
    }

    fn deny_write(&mut self, pattern: &Pattern, matches: Vec<PathBuf>) -> Result<(), Error> {
        // In a stage, a new path is refused at adoption. Under `write`, nothing could stop it.
        if matches.is_empty()
            && pattern.glob.is_literal()
            && *self.view.access_at(&pattern.glob.start) == Access::Write
        {
            let message = format!(
                "{} does not exist, so it cannot be kept from a `write` grant",
                pattern.glob.start.display()
            );
            return Err(Error::new(message, "create it, or stage the folder above it instead"));
        }
        for path in matches {
            self.freeze(path, &pattern.origin);
        }
        self.view
            .places
            .retain(|path, place| !(place.access.takes_writes() && pattern.covers(path)));
        self.pin_links(&pattern.glob.links, &pattern.origin);
        Ok(())
    }

    /// Makes an existing path read-only, with every grant in it.
    pub(super) fn freeze(&mut self, path: PathBuf, origin: &Origin) {
        let inside = self.view.places.range_mut(path.clone()..);
        for (inside, place) in inside.take_while(|(inside, _)| inside.starts_with(&path)) {
            // A cache that the host lacks has nothing to show, so it cannot be made read-only.
            if place.access.takes_writes() && !matches!(inside.try_exists(), Ok(false)) {
                (place.access, place.origin) = (Access::Read, origin.clone());
            }
        }
        if self.view.access_at(&path).takes_writes() {
            self.put(path, Access::Frozen, origin.clone());
        }
    }

    /// Keeps a run from pointing these links elsewhere, which would lift a rule for the next run.
    pub(super) fn pin_links(&mut self, links: &[PathBuf], origin: &Origin) {
        for link in links {
            if *self.view.access_at(link) == Access::Write {
                self.put(link.clone(), Access::Pinned, origin.clone());
            }
        }
    }
}
