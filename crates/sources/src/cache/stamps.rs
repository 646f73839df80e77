//! Tells whether the files and folders that sources were derived from are as they were.
//!
//! Writing a file, or making, removing or renaming a name in a folder, moves its ctime, which nothing can
//! set back. So one `stat` vouches for all the names that were looked up in a folder, also the absent ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hardpan_host::glob::fold;
use hardpan_host::lookups::{Interest, take_notes};
use hardpan_host::{Resolver, first_entries};
use serde::{Deserialize, Serialize};

use crate::files::file_name;
use crate::sources::Sources;

/// A little more than the longest tick of the clock that file times come from.
const TICK: Duration = Duration::from_millis(12);
/// The same, on a file system that keeps only whole seconds, or even ones.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// One file or folder, at a path with no symlink in it.
#[derive(Serialize, Deserialize)]
pub(super) struct Stamp {
    path: PathBuf,
    /// Its device, inode, mode and owner.
    identity: (u64, u64, u32, u32),
    changed: Duration,
    /// For a folder of the user's, what was asked of it and a digest of the answers. Programs save their
    /// files in such a folder all day, which moves its ctime and mostly changes no answer.
    answers: Option<(Questions, u64)>,
}

/// What was asked of one folder.
#[derive(Default, Serialize, Deserialize)]
struct Questions {
    /// The digests of the names that were looked up. A word of a command is looked up too, and may be a token.
    names: BTreeSet<u64>,
    /// Which entries mattered, if it was listed.
    listed: Option<Listed>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Listed {
    All,
    LinksAndFolders,
    Settings,
}

impl Stamp {
    /// Stamps all that the `sources` came from, by their `notes`. Deriving `began` before it looked at any.
    /// Returns `None` if something has changed since, or so shortly before that a further change might not show.
    pub(super) fn of_all(
        notes: &[(PathBuf, Interest)],
        began: SystemTime,
        sources: &Sources,
    ) -> Option<Vec<Self>> {
        let mut tops = sources.roots.clone();
        tops.push(sources.todays_home());
        let is_users = |folder: &Path| {
            tops.iter().any(|top| folder.starts_with(top) || top.starts_with(folder))
        };

        let mut stamps = Vec::new();
        for (path, questions) in paths_to_stamp(notes) {
            // The answers come first, so that the ctime vouches for them too.
            let answers = questions.filter(|_| is_users(&path)).and_then(|questions| {
                let digest = questions.digest_of_answers(&path, sources)?;
                Some((questions, digest))
            });
            let found = path.symlink_metadata().ok()?;
            let changed = ctime_of(&found);
            let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { TICK };
            if UNIX_EPOCH + changed + tick > began {
                return None;
            }
            stamps.push(Self { path, identity: identity_of(&found), changed, answers });
        }
        Some(stamps)
    }

    /// Whether the path would give the `sources` the same answers now.
    pub(super) fn holds(&self, sources: &Sources) -> bool {
        let Ok(found) = self.path.symlink_metadata() else { return false };
        let has_same_answers = |(questions, digest): &(Questions, u64)| {
            questions.digest_of_answers(&self.path, sources) == Some(*digest)
        };
        identity_of(&found) == self.identity
            && (ctime_of(&found) == self.changed
                || self.answers.as_ref().is_some_and(has_same_answers))
    }
}

/// Resolves the `notes` to the files that were looked at, and the folders with what was asked of each.
fn paths_to_stamp(notes: &[(PathBuf, Interest)]) -> BTreeMap<PathBuf, Option<Questions>> {
    let mut resolver = Resolver::default();
    let mut paths = BTreeMap::new();
    let ((), looked_up) = take_notes(|| {
        for (path, interest) in notes {
            // The resolver notes each name on the way.
            let resolved = resolver.resolve(path);
            let listed = match interest {
                _ if !resolved.exists => continue,
                Interest::Name => continue,
                Interest::Itself => None,
                Interest::LinksAndFolders => Some(Listed::LinksAndFolders),
                Interest::Settings => Some(Listed::Settings),
                Interest::Names => Some(Listed::All),
            };
            if !resolved.path.is_dir() {
                paths.insert(resolved.path, None);
            } else if listed.is_some() {
                let questions = questions_in(&mut paths, resolved.path);
                // Two notes can lead to one folder.
                questions.listed =
                    if questions.listed.is_some() { Some(Listed::All) } else { listed };
            }
        }
    });

    for (path, interest) in looked_up {
        if let (Interest::Name, Some(folder), Some(name)) =
            (interest, path.parent(), path.file_name())
        {
            questions_in(&mut paths, folder.to_owned())
                .names
                .insert(digest_of_name(name.as_encoded_bytes()));
        }
    }
    paths
}

fn questions_in(
    paths: &mut BTreeMap<PathBuf, Option<Questions>>,
    folder: PathBuf,
) -> &mut Questions {
    paths.entry(folder).or_default().get_or_insert_default()
}

impl Questions {
    /// Asks them of `folder`. Returns `None` if it cannot be listed.
    fn digest_of_answers(&self, folder: &Path, sources: &Sources) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        // A folder that has changed is usually small, and one listing answers for all names.
        let mut entries = first_entries(folder, usize::MAX).ok()?;
        entries.retain(|(path, kind)| {
            let name = file_name(path);
            let was_listed = self.listed.is_some_and(|listed| match listed {
                Listed::All => true,
                Listed::LinksAndFolders => !kind.is_file(),
                Listed::Settings => sources.may_be_settings(&fold(name)),
            });
            was_listed || self.names.contains(&digest_of_name(name))
        });
        entries.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));

        for (path, kind) in entries {
            let target = if kind.is_symlink() { Some(path.read_link().ok()?) } else { None };
            let target = target.as_deref().map(Path::as_os_str);
            (path.as_os_str(), kind.is_dir(), kind.is_file(), target).hash(&mut hasher);
        }
        Some(hasher.finish())
    }
}

/// Is the same for each spelling of a name, since the file system may ignore case.
fn digest_of_name(name: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    fold(name).hash(&mut hasher);
    hasher.finish()
}

fn identity_of(found: &Metadata) -> (u64, u64, u32, u32) {
    (found.dev(), found.ino(), found.mode(), found.uid())
}

pub(super) fn ctime_of(found: &Metadata) -> Duration {
    Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32)
}
