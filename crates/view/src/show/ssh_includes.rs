//! The files that ssh's system-wide settings include.
//!
//! ssh stops at an included file unless root or the user owns it. In a run root's files seem to belong
//! to `nobody`, so the run gets copies, which are the user's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_envelope::{Floor, Origin};
use hardpan_host::{glob, list, read_small};

use super::settings::Content;
use crate::builder::Builder;
use crate::place::Access;

/// A relative `Include` starts from this folder, in whichever of the system's files it stands.
const FOLDER: &str = "/etc/ssh";
const ORIGIN: Origin = Origin::BuiltIn("ssh's settings include it");
/// Each copy is a mount.
const MOST_FILES: usize = 256;

impl Builder<'_> {
    pub(super) fn add_ssh_includes(&mut self) {
        // Root's files are still root's in a run of root's. Such a run could also have written an `Include`.
        if self.user.is_root() {
            return;
        }
        let Some(settings) = read_if_roots(&Path::new(FOLDER).join("ssh_config")) else { return };

        let mut waiting = included_by(&settings);
        let mut seen = HashSet::new();
        while let Some(file) = waiting.pop() {
            if seen.len() == MOST_FILES || !seen.insert(file.clone()) {
                continue;
            }
            let Some(settings) = read_if_roots(&file) else { continue };
            waiting.extend(included_by(&settings));
            if self.envelope.floor == Floor::Landlock {
                self.allow_reading_include(&file);
            } else {
                self.show_settings(&file, Content::Changed(settings), &ORIGIN);
            }
        }
    }

    /// With no user namespace the owner is right, and with no mounts a copy could not take the file's place.
    fn allow_reading_include(&mut self, file: &Path) {
        let resolved = self.resolver.resolve(file);
        let is_in_view = !self.view.access_at(&resolved.path).is_synthetic();
        if !is_in_view && self.find_escape(&resolved).is_none() {
            self.put(resolved.path, Access::System, &ORIGIN);
        }
    }
}

/// The content of a file that only root can change. Any other gets no copy and leads to no further
/// file, so ssh judges it as it does outside, and nothing that a run could write brings anything.
fn read_if_roots(file: &Path) -> Option<Vec<u8>> {
    // What cannot be read here, ssh cannot read outside either.
    let found = file.metadata().ok()?;
    let is_writable_by_others = found.mode() & 0o022 != 0;
    if found.uid() != 0 || is_writable_by_others {
        return None;
    }
    read_small(file).ok()
}

/// The paths that `settings` includes, under any `Host` or `Match`: ssh checks them all.
fn included_by(settings: &[u8]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for pattern in settings.lines().flat_map(patterns_in) {
        files.extend(expand(&Path::new(FOLDER).join(OsStr::from_bytes(&pattern))));
    }
    files
}

/// The arguments of a line, if its keyword is `Include`.
fn patterns_in(line: &[u8]) -> Vec<Vec<u8>> {
    let line = line.trim_ascii();
    let Some(end) = line.find_byteset(b" \t=") else { return Vec::new() };
    let (keyword, rest) = line.split_at(end);
    if !keyword.eq_ignore_ascii_case(b"include") {
        return Vec::new();
    }
    let rest = rest.trim_ascii_start();
    let arguments = rest.strip_prefix(b"=").unwrap_or(rest);
    // ssh refuses a line with an open quote.
    shlex::bytes::split(arguments).unwrap_or_default()
}

/// The paths that a pattern may name. Unlike the search for an envelope's globs, this follows symlinks.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for name in pattern {
        let mut longer = Vec::new();
        for folder in paths {
            if !glob::has_wildcard(name) {
                longer.push(folder.join(name));
                continue;
            }
            // ssh finds nothing either in a folder that cannot be listed.
            for (entry, _kind) in list(&folder).unwrap_or_default() {
                let entry_name = entry.file_name().unwrap_or_default();
                if glob::matches(name.as_bytes(), entry_name.as_bytes()) {
                    longer.push(entry);
                }
            }
        }
        paths = longer;
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_include_gives_its_paths() {
        for line in ["Include a 'b c'", "\tINCLUDE=a \"b c\"\r", "include = a b\\ c # and not this"]
        {
            assert_eq!(patterns_in(line.as_bytes()), [&b"a"[..], b"b c"], "{line}");
        }
        for line in ["", "Include", "# Include a", "Includes a", "Host Include", "Include 'a"] {
            assert!(patterns_in(line.as_bytes()).is_empty(), "{line}");
        }
    }
}
