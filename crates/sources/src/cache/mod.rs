//! Keeps derived sources from one command to the next. Deriving them looks at some 2,000 paths.
//!
//! A record is used only by the very binary that wrote it, for the same variables, envelope and roots, and
//! only while `stamps` finds every file and folder that it came from unchanged. So it has no format to
//! keep. The records are in hardpan's state folder, which no run can reach.

mod stamps;

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use hardpan_envelope::Envelope;
use hardpan_host::lookups::take_notes;
use hardpan_host::{Host, first_entries, remove_if_present};
use serde::{Deserialize, Serialize};

use self::stamps::{Stamp, ctime_of};
use crate::derive::declared::Declared;
use crate::entry::{Coverage, Entry};
use crate::matching::Name;
use crate::source::Source;
use crate::sources::{Done, Sources};
use crate::stored::StoredRules;
use crate::workspace::Workspace;

/// The folder of the records, in the state folder.
const RECORDS: &str = "sources";
/// Each workspace, terminal and current folder has records of its own. Past this many, the oldest go.
const MOST_RECORDS: usize = 64;

/// What deriving has added to the catalogue's own names, and what it came from.
#[derive(Serialize, Deserialize)]
struct Record {
    stamps: Vec<Stamp>,
    places: Vec<(Vec<Name>, Source, Coverage)>,
    relative_path_entries: Vec<(PathBuf, Source)>,
    checkout_folders: Vec<Vec<Name>>,
    module_globs: HashSet<Vec<Name>>,
    done: Done,
}

impl Sources {
    /// Does what [`Self::derive_with`] and then [`Self::explore`] do, or recalls what they came to last time.
    ///
    /// The result judges changes and paths exactly as theirs would. It does not know which sources are
    /// [present](Self::present), or their [files](Self::files).
    pub fn recall(
        host: &Host,
        workspace: &Workspace,
        roots: &[&Path],
        envelope: &Envelope,
        stored: &StoredRules,
        max_explored: usize,
    ) -> Self {
        let began = SystemTime::now();
        let mut sources = Self::empty(stored.callers_after(host), &workspace.path, roots);
        let declared = [&Declared::by(envelope, host, &workspace.path), &stored.declared];
        let key = sources.key(workspace, declared, max_explored);
        let file = key.map(|key| host.state_folder().join(RECORDS).join(format!("{key:016x}")));

        let record = file.as_deref().and_then(Record::load);
        if let Some(recalled) = record.and_then(|record| sources.clone().restored_from(record)) {
            sources = recalled;
        } else {
            let ((), notes) = take_notes(|| {
                sources.add_from_host(workspace, declared);
                sources.explore(max_explored);
            });
            if let Some(file) = file.filter(|_| sources.may_be_kept())
                && let Some(stamps) = Stamp::of_all(&notes, began, &sources)
            {
                // Without the record, the next command derives them again.
                let _ = sources.to_record(stamps).save(&file);
            }
        }
        stored.add_entries_to(&mut sources);
        sources
    }

    /// Hashes all that the sources depend on, other than the host's files. No run chooses any of that, so
    /// 64 bits are enough. Returns `None` if this binary cannot be told from another.
    fn key(
        &self,
        workspace: &Workspace,
        declared: [&Declared; 2],
        max_explored: usize,
    ) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        let binary = Path::new("/proc/self/exe").metadata().ok()?;
        (binary.dev(), binary.ino(), ctime_of(&binary)).hash(&mut hasher);
        rustix::process::geteuid().as_raw().hash(&mut hasher);

        for Host { folder, home, variables, system_envelope } in self.callers.iter() {
            (folder, home, variables, system_envelope).hash(&mut hasher);
        }
        let repository = workspace.repository.as_ref();
        let folders = repository.map(|own| (&own.worktree, &own.git_folder, &own.common_folder));
        (&workspace.path, folders, &self.roots, declared, max_explored).hash(&mut hasher);
        Some(hasher.finish())
    }

    /// A failure to read may pass with no change to any file, and a word that may be a token is never stored.
    fn may_be_kept(&self) -> bool {
        let has_guess = self.places.iter().any(|entry| self.guesses.contains(&entry.globs));
        self.blind_spots.is_empty() && !has_guess
    }

    fn to_record(&self, stamps: Vec<Stamp>) -> Record {
        let place = |entry: &Entry| (entry.globs.clone(), (*entry.source).clone(), entry.coverage);
        let relative = self.relative_path_entries.iter();
        Record {
            stamps,
            places: self.places.iter().map(place).collect(),
            relative_path_entries: relative
                .map(|(path, source)| (path.clone(), (**source).clone()))
                .collect(),
            checkout_folders: self.checkout_folders.clone(),
            module_globs: self.module_globs.clone(),
            done: self.done.clone(),
        }
    }

    /// Fills these empty sources from `record`. Returns `None` if that no longer holds.
    fn restored_from(mut self, record: Record) -> Option<Self> {
        self.add_catalogue_names();
        for (globs, source, coverage) in record.places {
            self.places
                .push(Entry { globs, ..Entry::new(Path::new(""), &Rc::new(source), coverage) });
        }
        for (entry, source) in record.relative_path_entries {
            self.add_relative_name(&entry, &Rc::new(source));
        }
        self.checkout_folders = record.checkout_folders;
        self.module_globs = record.module_globs;
        self.done = record.done;
        record.stamps.iter().all(|stamp| stamp.holds(&self)).then_some(self)
    }
}

impl Record {
    /// Reads the record in `file`, if there is a whole one.
    fn load(file: &Path) -> Option<Self> {
        let bytes = fs::read(file).ok()?;
        let (checksum, content) = bytes.split_first_chunk()?;
        if *checksum != checksum_of(content) {
            return None;
        }
        postcard::from_bytes(content).ok()
    }

    /// A record that is cut short, or mixed with another writer's, fails its checksum.
    fn save(&self, file: &Path) -> io::Result<()> {
        let content = postcard::to_stdvec(self).map_err(io::Error::other)?;
        // The state folder itself is made only by a command that has something to keep.
        let folder = file.with_file_name("");
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => remove_oldest(&folder)?,
            made => made?,
        }
        fs::write(file, [&checksum_of(&content)[..], &content].concat())
    }
}

fn checksum_of(content: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    hasher.finish().to_le_bytes()
}

/// Removes the older half of the records in `folder`, if it is full.
fn remove_oldest(folder: &Path) -> io::Result<()> {
    let mut records = first_entries(folder, usize::MAX)?;
    if records.len() < MOST_RECORDS {
        return Ok(());
    }
    records.sort_by_cached_key(|(file, _)| file.metadata().map(|found| ctime_of(&found)).ok());
    for (file, _) in &records[..records.len() / 2] {
        remove_if_present(file)?;
    }
    Ok(())
}
