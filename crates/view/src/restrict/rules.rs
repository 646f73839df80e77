//! Finding the live paths that `hide`, `deny_write`, `hold` and `reserved` name, and applying each rule to them.

use std::path::Path;

use hardpan_envelope::{Error, Pattern, Restriction};
use hardpan_host::LONGEST_PATH;
use hardpan_host::glob::Expansion;

use crate::builder::Builder;
use crate::place::Access;
use crate::view::MAX_PLACES_PER_RULE;

impl Builder<'_> {
    pub(crate) fn apply_restrictions(&mut self) -> Result<(), Error> {
        let narrowing = self.view.narrowing.clone();
        let with_key = |key| narrowing.patterns.iter().filter(move |pattern| pattern.key == key);

        // The strongest rule comes last, so that it has the last word on a path that several name. In a
        // stage `hold` acts at review, so only a `write` grant gives it anything to do here.
        let mut patterns = Vec::new();
        if self.view.has_any(&Access::Write) {
            patterns.extend(with_key(Restriction::Hold));
        }
        patterns.extend(with_key(Restriction::Reserved));
        patterns.extend(with_key(Restriction::DenyWrite));
        patterns.extend(with_key(Restriction::Hide));

        let expansions = self.view.expand(&patterns)?;
        for (pattern, named) in patterns.into_iter().zip(expansions) {
            self.apply_rule(pattern, named).map_err(|error| error.or_at(&pattern.origin))?;
        }
        Ok(())
    }

    fn apply_rule(&mut self, pattern: &Pattern, named: Expansion) -> Result<(), Error> {
        let matches = self.follow_links(pattern, named)?;
        match pattern.key {
            Restriction::Hide => self.apply_hide(pattern, matches)?,
            Restriction::DenyWrite => self.apply_deny_write(pattern, matches)?,
            Restriction::Hold => self.apply_hold(pattern, matches),
            Restriction::Reserved => self.apply_reserved(pattern)?,
        }
        self.pin_links(&pattern.glob.links, &pattern.origin);
        Ok(())
    }

    /// Removes each place that is still writable once `pattern` has been applied to its matches. Such a
    /// place is one that the host lacks, such as a new cache, so no search has found it.
    pub(super) fn remove_missing_places(&mut self, pattern: &Pattern) {
        let places = &mut self.view.places;
        places.retain(|path, place| !(place.access.takes_writes() && pattern.covers(path)));
    }

    /// Replaces each symlink that a rule names by its target, which is where the content is. In the
    /// result, a folder comes before what is in it.
    fn follow_links(&mut self, pattern: &Pattern, named: Expansion) -> Result<Expansion, Error> {
        if named.found.len() > MAX_PLACES_PER_RULE {
            let message = format!("this matches more than {MAX_PLACES_PER_RULE} paths");
            return Err(Error::new(message, "name the folders that hold them"));
        }

        let mut followed = Expansion { found: Vec::new(), closed: named.closed };
        if named.found.is_empty() {
            // A search passes over another user's closed folder, but a run could move that away.
            let start = self.resolver.resolve(&pattern.glob.start);
            if let Some(folder) = start.closed {
                followed.closed.insert(folder);
            }
        }

        for path in &named.found {
            // Nothing can be mounted on a path this long (ENAMETOOLONG), but a run can get there one
            // folder at a time. So the folder above it is covered whole.
            if path.as_os_str().len() >= LONGEST_PATH {
                followed.closed.insert(path.parent().unwrap_or(Path::new("/")).to_owned());
                continue;
            }
            let resolved = self.resolve_and_pin(path, &pattern.origin);
            if let Some(folder) = resolved.closed {
                followed.closed.insert(folder);
            }
            if resolved.exists {
                followed.found.push(resolved.path);
            }
        }
        followed.found.sort();
        Ok(followed)
    }
}
