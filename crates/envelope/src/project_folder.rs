//! Naming this project's own folder among an agent's data.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_host::{SMALL_FILE, Unreadable, if_present, read_if_present};
use sha2::{Digest, Sha256};

const LONGEST_START: usize = 40;
const HASH_DIGITS: usize = 12;

/// A name that no other project has. It has only lower-case letters, digits and dashes.
pub(crate) fn name_for(project: &Path) -> String {
    let last = project.file_name().unwrap_or_default().as_bytes();
    let plain = |byte: &u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte.to_ascii_lowercase()),
        false => '-',
    };
    let start: String = last.iter().take(LONGEST_START).map(plain).collect();
    // This is the id that git would give a blob with the path in it. Existing folders are named so.
    let path = project.as_os_str().as_bytes();
    let hash =
        Sha256::new().chain_update(format!("blob {}\0", path.len())).chain_update(path).finalize();
    let digits: String = hash[..HASH_DIGITS / 2].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{start}-{digits}")
}

/// The names of the folders in `parent` whose file `marker` has the path of `project`, sorted.
pub(crate) fn marked_for(
    project: &Path,
    parent: &Path,
    marker: &Path,
) -> Result<Vec<String>, Unreadable> {
    let entries = fs::read_dir(parent).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut names = Vec::new();
    for entry in if_present(parent, entries)?.unwrap_or_default() {
        // The folder will be writable, so one that is a link or cannot be checked is another's.
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let Ok(Some(owner)) = read_if_present(&entry.path().join(marker), SMALL_FILE) else {
            continue;
        };
        if is_folder && owner.trim_ascii() == project.as_os_str().as_bytes() {
            names.extend(entry.file_name().into_string());
        }
    }
    names.sort();
    Ok(names)
}
