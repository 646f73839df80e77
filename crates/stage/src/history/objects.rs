//! Content that is stored once, in a file that is named by its digest.
//!
//! An object is written under another name, synced, and only then renamed. So one that has its name is
//! whole, and a later checkpoint can share it without reading it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Timeline, with_folder};
use crate::error::{At, Error, Result};
use crate::files::{Digest, Unsynced, copy_content, remove_all};
use crate::record;
use crate::stage::Stage;

pub(super) const OBJECTS: &str = "objects";
/// The folder of the objects that are being written. It has a folder for each writer.
pub(super) const DRAFTS: &str = "drafts";

impl Timeline {
    pub(super) fn object_file(&self, digest: Digest) -> PathBuf {
        self.path(OBJECTS).join(String::from(digest))
    }

    /// Reads an object, and checks that it is what its name says.
    pub(super) fn read_object(&self, digest: Digest) -> Result<Vec<u8>> {
        let file = self.object_file(digest);
        let content = fs::read(&file).at("read", &file)?;
        if Digest::of_plain(&content) != digest {
            return Err(Error::Damaged(file));
        }
        Ok(content)
    }

    pub(super) fn read_json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        record::parse(&self.object_file(digest), &self.read_object(digest)?)
    }
}

/// The new objects of one checkpoint. Those that have not been committed go when this is dropped.
pub(super) struct NewObjects<'a> {
    history: &'a Timeline,
    drafts: PathBuf,
    digests: HashSet<Digest>,
    unsynced: Unsynced,
    pub(super) bytes: u64,
}

impl<'a> NewObjects<'a> {
    /// The caller holds the objects, so that none which this finds is freed.
    pub(super) fn new(history: &'a Timeline) -> Self {
        Self {
            history,
            drafts: history.path(DRAFTS).join(Stage::name_for_run()),
            digests: HashSet::new(),
            unsynced: Unsynced::default(),
            bytes: 0,
        }
    }

    pub(super) fn has(&self, digest: Digest) -> bool {
        self.digests.contains(&digest) || self.history.object_file(digest).exists()
    }

    pub(super) fn add(&mut self, content: &[u8]) -> io::Result<Digest> {
        let digest = Digest::of_plain(content);
        self.add_as(digest, content)?;
        Ok(digest)
    }

    pub(super) fn add_json(&mut self, value: &impl Serialize) -> io::Result<Digest> {
        self.add(&serde_json::to_vec(value)?)
    }

    /// Stores `content` under a digest that the caller has worked out.
    pub(super) fn add_as(&mut self, digest: Digest, content: &[u8]) -> io::Result<()> {
        if self.has(digest) {
            return Ok(());
        }
        let mut draft = with_folder(&self.draft_of(digest), |path| File::create(path))?;
        draft.write_all(content)?;
        self.note(digest, draft, content.len() as u64)
    }

    /// Stores a file without holding it in memory.
    pub(super) fn add_file(&mut self, original: &File) -> io::Result<Digest> {
        let unnamed = self.drafts.join("copy");
        let create = |path: &Path| {
            File::options().read(true).write(true).create(true).truncate(true).open(path)
        };
        let copy = with_folder(&unnamed, create)?;
        copy_content(original, &copy)?;
        // A run can write to the original at any moment, so it is the copy that gives the name.
        let size = copy.metadata()?.len();
        let digest = Digest::of_file(&copy, size)?;
        if !self.has(digest) {
            fs::rename(&unnamed, self.draft_of(digest))?;
            self.note(digest, copy, size)?;
        }
        Ok(digest)
    }

    /// Makes all that was added durable, and gives each object its name.
    pub(super) fn commit(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.unsynced).sync()?;
        for &digest in &self.digests {
            let draft = self.draft_of(digest);
            with_folder(&self.history.object_file(digest), |file| fs::rename(&draft, file))?;
        }
        self.digests.clear();
        Ok(())
    }

    fn draft_of(&self, digest: Digest) -> PathBuf {
        self.drafts.join(String::from(digest))
    }

    fn note(&mut self, digest: Digest, draft: File, size: u64) -> io::Result<()> {
        self.digests.insert(digest);
        self.bytes += size;
        self.unsynced.add(draft)
    }
}

impl Drop for NewObjects<'_> {
    fn drop(&mut self) {
        // This gives a full disk its space back. Drafts that stay go when the history is next thinned.
        let _ = remove_all(&self.drafts);
    }
}
