//! Makes new blobs, trees and commits, as the content of loose objects' files. Nothing is written here.

use std::collections::BTreeMap;
use std::io::Write;

use bstr::ByteSlice;
use gix_index::validate::path::component;
use gix_object::Kind;
use gix_zlib::Compression;
use gix_zlib::stream::deflate;

use super::{Fault, Objects};
use crate::preferences::Identities;
use crate::{Hash, ObjectId, TreeEntry};

/// The path of a file from some folder, and its new version. `None` is a deletion.
type Edit<'a> = (&'a [u8], Option<TreeEntry>);

/// Whether git would check out a file of this `name`, on any file system. It refuses `.git`, and
/// whatever could be taken for that.
pub fn is_safe_in_tree(name: &[u8]) -> bool {
    // A name that only Windows cannot have is an ordinary one here.
    let options =
        component::Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    name.split_str("/").all(|part| component(part.as_bstr(), None, options).is_ok())
}

/// Objects that are not stored anywhere yet.
pub struct NewObjects {
    hash: Hash,
    files: BTreeMap<ObjectId, Vec<u8>>,
}

impl NewObjects {
    /// Begins with none, for a repository that has this hash function.
    pub fn new(hash: Hash) -> Self {
        Self { hash, files: BTreeMap::new() }
    }

    /// Adds a file's content.
    pub fn add_blob(&mut self, content: &[u8]) -> ObjectId {
        self.add(Kind::Blob, content)
    }

    /// Adds the trees that `commit` has once these `edits` are made, and returns the top one. Returns
    /// `None` if they change nothing. Without a commit, they are made to an empty tree.
    pub fn add_edited_tree(
        &mut self,
        objects: &Objects,
        commit: Option<ObjectId>,
        edits: &BTreeMap<Vec<u8>, Option<TreeEntry>>,
    ) -> Result<Option<ObjectId>, Fault> {
        let old = match commit {
            Some(id) => objects.commit(id).ok_or(Fault::Missing(id))?.tree,
            None => self.hash.empty_tree(),
        };
        let edits: Vec<Edit> = edits.iter().map(|(name, entry)| (&name[..], *entry)).collect();
        let new = self.edit_tree(objects, old, &edits)?;
        Ok((new != old).then_some(new))
    }

    fn edit_tree(
        &mut self,
        objects: &Objects,
        old: ObjectId,
        edits: &[Edit],
    ) -> Result<ObjectId, Fault> {
        // A partial clone can lack a tree. Taking that for an empty one would delete all that is in it.
        objects.find(&old).ok_or(Fault::Missing(old))?;
        let old_entries = objects.entries_of(Some(old))?;
        let mut entries: BTreeMap<_, _> =
            old_entries.iter().map(|(name, entry)| (name.to_vec(), entry)).collect();
        let mut in_folders = BTreeMap::<&[u8], Vec<Edit>>::new();
        let mut files = Vec::new();
        for &(path, entry) in edits {
            match path.split_once_str("/") {
                Some((folder, rest)) => in_folders.entry(folder).or_default().push((rest, entry)),
                None => files.push((path, entry)),
            }
        }

        // A name can change from a file to a folder, or back. Then it has a deletion too, which must not
        // take the new version away.
        for (name, edits) in in_folders {
            let old = entries.get(name).filter(|entry| entry.is_tree()).map(|entry| entry.id);
            let id = self.edit_tree(objects, old.unwrap_or(self.hash.empty_tree()), &edits)?;
            if id != self.hash.empty_tree() {
                entries.insert(name.to_vec(), TreeEntry { id, mode: TreeEntry::TREE });
            } else if old.is_some() {
                entries.remove(name);
            }
        }
        for (name, entry) in files {
            if let Some(entry) = entry {
                entries.insert(name.to_vec(), entry);
            } else if !entries.get(name).is_some_and(TreeEntry::is_tree) {
                entries.remove(name);
            }
        }
        Ok(self.add_tree(entries))
    }

    fn add_tree(&mut self, entries: BTreeMap<Vec<u8>, TreeEntry>) -> ObjectId {
        let mut entries = Vec::from_iter(entries);
        // Git sorts a folder as if its name ended in a slash.
        entries.sort_by_cached_key(|(name, entry)| {
            [&name[..], if entry.is_tree() { &b"/"[..] } else { b"" }].concat()
        });
        let mut content = Vec::new();
        for (name, entry) in entries {
            content.extend(format!("{:o} ", entry.mode).bytes());
            content.extend(name);
            content.push(0);
            content.extend(entry.id.as_bytes());
        }
        self.add(Kind::Tree, &content)
    }

    /// Adds a commit that was made this many `seconds` after 1970.
    pub fn add_commit(
        &mut self,
        tree: ObjectId,
        parent: Option<ObjectId>,
        identities: &Identities,
        seconds: u64,
        message: &str,
    ) -> ObjectId {
        let mut content = format!("tree {tree}\n");
        if let Some(parent) = parent {
            content += &format!("parent {parent}\n");
        }
        content += &format!("author {} {seconds} +0000\n", identities.author);
        content += &format!("committer {} {seconds} +0000\n", identities.committer);
        content += &format!("\n{}\n", message.trim_end());
        self.add(Kind::Commit, content.as_bytes())
    }

    /// Returns each object's id, and the content of its file.
    pub fn into_files(self) -> BTreeMap<ObjectId, Vec<u8>> {
        self.files
    }

    fn add(&mut self, kind: Kind, content: &[u8]) -> ObjectId {
        // Hashing fails only on content that is made for a SHA-1 collision. No object has the null id.
        let id = gix_object::compute_hash(self.hash, kind, content).unwrap_or(self.hash.null());
        let mut file = deflate::Write::new(Vec::new(), Compression::BEST_SPEED);
        let header = gix_object::encode::loose_header(kind, content.len() as u64);
        file.write_all(&header).expect("writing to memory works");
        file.write_all(content).expect("writing to memory works");
        file.flush().expect("writing to memory works");
        self.files.insert(id, file.into_inner());
        id
    }
}
