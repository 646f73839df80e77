//! Finding the sources that are in a live folder, at any depth.
//!
//! Under a `write` grant, nothing can keep a run from making one. Comparing a survey from before the
//! run with one from after it detects that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_git::{Hash, ObjectId, blob_id};
use hardpan_host::{is_absent, read_if_present, read_small};

use super::judge::{Edit, Form, POINTER};
use super::names::{Fit, fit, fold, names_of};
use super::reading::{can_enter, is_callers, may_exist};
use super::{Care, Source, Sources};

const UNREADABLE: Source =
    Source::new(Care::Held, "hardpan", "cannot look into this folder for permission sources");
/// A file up to this size always has its content noted.
const SMALL: u64 = 64 << 10;
/// How many bytes of larger files one survey reads. Past that, any write to one is a change.
const MOST_READ: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    form: Form,
    mode: u32,
    /// How many names it has. Through a new one, a later run could change it unnoticed.
    links: u64,
    /// Differs after any write.
    version: (u64, i64, i64),
    /// Of a file's content or a link's target, if that was read.
    digest: Option<ObjectId>,
    /// Only of git's config, whose changes may be harmless.
    content: Option<Vec<u8>>,
    is_unreadable: bool,
}

/// What could be a permission source in some folders, at one moment.
#[derive(Debug, Default)]
pub struct Survey {
    seen: BTreeMap<PathBuf, Seen>,
    /// How many bytes of large files have been read.
    read: u64,
}

/// A folder that a survey has yet to list.
struct Waiting {
    path: PathBuf,
    /// Anything in it may be a source.
    is_inside: bool,
    /// It is in a source that a run cannot write to, whose content is not worth reading.
    is_frozen: bool,
}

impl Sources {
    /// Walks `root`, following no link, except where `visit` says no. It is called for each entry.
    pub fn survey(
        &self,
        root: &Path,
        survey: &mut Survey,
        visit: &mut dyn FnMut(&DirEntry) -> bool,
    ) {
        self.note(root, false, survey);
        let is_inside = names_of(root).iter().any(|name| self.starting_with(name).next().is_some())
            || self.at(root).is_some();
        let mut folders = vec![Waiting { path: root.to_owned(), is_inside, is_frozen: false }];
        while let Some(folder) = folders.pop() {
            let listing = fs::read_dir(&folder.path).and_then(Iterator::collect);
            let entries: Vec<DirEntry> = match listing {
                Ok(entries) => entries,
                Err(error) if is_absent(&error) => continue,
                Err(_) => {
                    survey.note_unreadable(&folder.path);
                    continue;
                }
            };
            // A folder can let its names be read, and nothing else.
            if !entries.is_empty() && !can_enter(&folder.path) {
                survey.note_unreadable(&folder.path);
                continue;
            }
            let mut names = names_of(&folder.path);
            let has_places = self.places.iter().any(|place| fit(&names, &place.globs).is_some());
            for entry in entries.into_iter().filter(|entry| visit(entry)) {
                names.push(fold(entry.file_name().as_bytes()));
                let name = &names[names.len() - 1];
                // Most paths have no name that any pattern starts with, and need no closer look.
                let starts_pattern = self.starting_with(name).next().is_some()
                    || self.in_git.iter().any(|(_, entry)| entry.globs[0] == *name);
                let is_on_the_way = has_places
                    && self.places.iter().any(|place| fit(&names, &place.globs).is_some());
                let is_inside = folder.is_inside || starts_pattern;
                if is_inside || is_on_the_way || name == b".git" || !self.unknown.is_empty() {
                    self.note(&entry.path(), folder.is_frozen, survey);
                }
                // One whose kind is unknown is tried as a folder.
                if entry.file_type().map_or(true, |kind| kind.is_dir()) {
                    let path = entry.path();
                    let is_frozen =
                        folder.is_frozen || is_on_the_way && self.present.contains_key(&path);
                    folders.push(Waiting { path, is_inside, is_frozen });
                }
                names.pop();
            }
        }
    }

    fn note(&self, path: &Path, is_frozen: bool, survey: &mut Survey) {
        let names = names_of(path);
        let lies = |fit| {
            self.in_git_folder(path, &names, &may_exist, fit).is_some()
                || self.named(&names, None, fit).is_some_and(|source| source.care >= Care::Held)
        };
        let may_be_source = lies(Fit::Within)
            || names.last().is_some_and(|name| name == b".git")
            || self.unknown_at(path).is_some()
            || lies(Fit::Above) && path.is_symlink();
        if !may_be_source {
            return;
        }
        match path.symlink_metadata() {
            Ok(found) => {
                let digest = if is_frozen { None } else { survey.digest(path, &found) };
                survey.seen.insert(path.to_owned(), Seen { digest, ..Seen::of(path, &found) });
            }
            Err(error) if is_absent(&error) => {}
            Err(_) => survey.note_unreadable(path),
        }
    }

    /// The sources that a survey found, without what is inside one.
    pub fn found_by<'a>(&self, survey: &'a Survey) -> Vec<(&'a Path, Source)> {
        let mut found: Vec<(&Path, Source)> = Vec::new();
        for (path, seen) in &survey.seen {
            if found.last().is_some_and(|(above, _)| path.starts_with(above)) {
                continue;
            }
            let pointer = (path.ends_with(".git") && seen.form != Form::Folder).then_some(POINTER);
            let unreadable = (seen.is_unreadable && is_callers(path)).then_some(UNREADABLE);
            let source = pointer.or_else(|| self.at(path)).or(unreadable);
            found.extend(source.map(|source| (path.as_path(), source)));
        }
        found
    }

    /// The sources that differ between two surveys.
    pub fn changed_between(&self, before: &Survey, after: &Survey) -> Vec<(PathBuf, Source)> {
        let paths: BTreeSet<_> = before.seen.keys().chain(after.seen.keys()).collect();
        let changed = paths.iter().filter_map(|&path| {
            let old = before.seen.get(path);
            let new = after.seen.get(path);
            let is_remoded = old.zip(new).is_some_and(|(old, new)| old.mode != new.mode);
            let is_folder = [old, new].iter().flatten().all(|seen| seen.form == Form::Folder);
            if new.is_some_and(|seen| seen.is_unreadable) {
                // A run can write in a folder that it cannot list, and leave no trace on the folder.
                let may_differ = old != new || is_callers(path) && can_enter(path);
                return may_differ.then(|| (path.clone(), UNREADABLE));
            }
            if old.zip(new).is_some_and(|(old, new)| old.is_same_as(new)) {
                return None;
            }
            if is_folder && !is_remoded {
                // What is in it speaks for it.
                return None;
            }
            let edit = Edit {
                path,
                before: old.map(|seen| seen.form),
                after: new.map(|seen| seen.form),
                is_remoded,
                has: &may_exist,
                content: &|| new?.content.clone(),
                old_content: &|| old?.content.clone(),
            };
            self.judge(&edit)
                .filter(|(source, _)| source.care >= Care::Held)
                .map(|(source, _)| (path.clone(), source))
        });
        changed.collect()
    }
}

impl Survey {
    /// Notes `path`, or the nearest folder above it if it cannot even be looked at, as when it is
    /// longer than the kernel allows.
    fn note_unreadable(&mut self, path: &Path) {
        for folder in path.ancestors() {
            match folder.symlink_metadata() {
                Ok(found) => {
                    let seen = Seen { is_unreadable: true, ..Seen::of(folder, &found) };
                    self.seen.insert(folder.to_owned(), seen);
                    return;
                }
                Err(error) if is_absent(&error) => return,
                Err(_) => {}
            }
        }
    }

    /// Without a digest any write counts as a change, so a failure to read is safe to drop.
    fn digest(&mut self, path: &Path, found: &Metadata) -> Option<ObjectId> {
        if found.is_symlink() {
            let target = path.read_link().ok()?;
            return Some(blob_id(Hash::Sha256, target.as_os_str().as_bytes()));
        }
        if !found.is_file() {
            return None;
        }
        if found.len() > SMALL {
            self.read = self.read.checked_add(found.len()).filter(|all| *all <= MOST_READ)?;
        }
        let content = read_if_present(path, found.len()).ok()??;
        Some(blob_id(Hash::Sha256, &content))
    }
}

impl Seen {
    fn of(path: &Path, found: &Metadata) -> Self {
        let is_config = found.is_file()
            && path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("config"));
        Self {
            form: Form::of(found),
            mode: found.mode(),
            links: found.nlink(),
            version: (found.ino(), found.ctime(), found.ctime_nsec()),
            digest: None,
            // Without it, no change is taken for harmless.
            content: is_config.then(|| read_small(path).ok()).flatten(),
            is_unreadable: false,
        }
    }

    /// Whether nothing was written, or only what was there already. The mode has the kind of file too.
    fn is_same_as(&self, later: &Self) -> bool {
        let has_same_content = self.digest.is_some() && self.digest == later.digest;
        self.mode == later.mode
            && (self.version == later.version || has_same_content && later.links <= self.links)
    }
}
