//! Guarding a `write` grant, under which there is no stage to hold a change.
//!
//! The permission sources at known places are made read-only, and so is every hard link to one or to
//! hardpan's own files. The other sources are surveyed, so that `detect.rs` can report a change afterwards.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hardpan_envelope::{Error, Origin, Restriction};
use hardpan_sources::Sources;

use super::hard_links::HardLinks;
use super::own_files::own_binary;
use crate::builder::Builder;
use crate::place::Access;
use crate::view::{Baseline, MAX_PLACES_PER_RULE};

const SOURCE: Origin = Origin::BuiltIn("it is a permission source");
const HARD_LINK: Origin =
    Origin::BuiltIn("it is a hard link to a permission source or to reserved state");
const MAY_HOLD_HARD_LINK: Origin =
    Origin::BuiltIn("it may hold a hard link to a permission source");

/// What a walk of the `write` grants found that could be a way to a protected file.
#[derive(Default)]
struct Suspects {
    /// The files that are, or may be, hard links to a protected file.
    hard_links: Vec<PathBuf>,
    /// The folders that could not be searched for those.
    closed_folders: Vec<PathBuf>,
}

impl Builder<'_> {
    pub(crate) fn guard_write_grants(&mut self) -> Result<(), Error> {
        let grants: Vec<_> = self.view.paths_with(&Access::Write).map(Path::to_owned).collect();
        if grants.is_empty() {
            return Ok(());
        }

        let roots: Vec<_> = grants.iter().map(PathBuf::as_path).collect();
        let mut sources = Sources::derive(self.host, self.workspace, &roots, self.envelope);
        self.write_protect_sources(&sources);
        sources.explore(usize::MAX);

        // One walk of the grants both surveys the sources and looks for hard links.
        let hard_links = self.protected_hard_links(&sources)?;
        let mut suspects = Suspects::among_grants(&grants, &hard_links);
        let survey = self.view.survey_write_grants(&sources, &mut |entry| {
            suspects.consider(entry, &hard_links);
        });
        self.write_protect_suspects(suspects)?;

        self.view.baseline = Some(Baseline { sources, survey: Rc::new(survey) });
        Ok(())
    }

    /// Makes the held sources that exist at known places read-only.
    fn write_protect_sources(&mut self, sources: &Sources) {
        // A folder sorts before what is in it, which then needs no mount of its own.
        let mut paths: Vec<_> = sources.present().map(|(path, _)| path).collect();
        paths.sort();

        for path in paths {
            // A source that the grant itself names is meant to be written.
            if !self.view.is_under_write(path) || self.has_place(path) {
                continue;
            }
            // A symlink has no content to protect. It only must not be replaced.
            let access = if path.is_symlink() { Access::Pinned } else { Access::WriteProtected };
            self.put(path.to_owned(), access, &SOURCE);
        }
    }

    /// Finds those of hardpan's own files, the sources and the reserved state that have more than one name.
    fn protected_hard_links(&self, sources: &Sources) -> Result<HardLinks, Error> {
        let mut hard_links = HardLinks::default();
        let binary = own_binary()?;
        hard_links.add_running_program(&binary);
        for folder in self.host.state_folders() {
            hard_links.add_state_folder(&folder);
        }
        for path in self.envelope_files_and_binary()?.into_iter().chain(sources.files()) {
            if path != binary {
                hard_links.add(&path);
            }
        }
        for pattern in &self.view.narrowing.patterns {
            if pattern.key == Restriction::Reserved {
                hard_links.add(&pattern.glob.start);
            }
        }
        Ok(hard_links)
    }

    fn write_protect_suspects(&mut self, suspects: Suspects) -> Result<(), Error> {
        if suspects.hard_links.len() > MAX_PLACES_PER_RULE {
            let message = format!(
                "more than {MAX_PLACES_PER_RULE} files under `write` may be hard links to permission \
                 sources"
            );
            let hint = "make hardpan's own files and the sources readable, or stage the folder";
            return Err(Error::new(message, hint));
        }
        for folder in suspects.closed_folders {
            self.write_protect_closed(&folder, &MAY_HOLD_HARD_LINK);
        }
        for path in suspects.hard_links {
            self.write_protect(path, &HARD_LINK);
        }
        Ok(())
    }
}

impl Suspects {
    /// Starts with the granted paths themselves, which a walk does not visit.
    fn among_grants(grants: &[PathBuf], protected: &HardLinks) -> Self {
        let mut suspects = Self::default();
        for grant in grants {
            if protected.may_include(grant) {
                suspects.hard_links.push(grant.clone());
            }
            if protected.may_be_hidden_in(grant) {
                suspects.closed_folders.push(grant.clone());
            }
        }
        suspects
    }

    fn consider(&mut self, entry: &DirEntry, protected: &HardLinks) {
        // An entry whose type cannot be found out is tried as a folder.
        let may_be_folder = entry.file_type().map_or(true, |file_type| file_type.is_dir());
        if may_be_folder {
            let folder = entry.path();
            if protected.may_be_hidden_in(&folder) {
                self.closed_folders.push(folder);
            }
        } else if protected.may_include_entry(entry) {
            self.hard_links.push(entry.path());
        }
    }
}
