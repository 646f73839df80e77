//! Naming this project's own folder among an agent's data.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_host::{SMALL_FILE, Unreadable, list, read_if_present};
use sha2::{Digest, Sha256};

/// How much of the project's own name starts the folder's.
const LONGEST_START: usize = 40;
/// How many digits of the hash of its path end it.
const HASH_DIGITS: usize = 12;
/// Claude Code cuts a folder's name to this length, and then adds a hash.
const LONGEST_DASHED: usize = 200;

/// Claude Code's name for the folder of the project at `path`. As JavaScript does, this counts in
/// UTF-16.
pub(crate) fn dashed(path: &Path) -> String {
    let units: Vec<u16> = path.to_string_lossy().encode_utf16().collect();
    let plain = |unit: &u16| match u8::try_from(*unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
        Ok(_) | Err(_) => '-',
    };
    let name: String = units.iter().take(LONGEST_DASHED).map(plain).collect();
    if units.len() <= LONGEST_DASHED {
        return name;
    }
    let hash =
        units.iter().fold(0, |hash: i32, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    format!("{name}-{}", in_base_36(hash.unsigned_abs()))
}

fn in_base_36(number: u32) -> String {
    let last = char::from_digit(number % 36, 36).expect("a remainder is a digit");
    if number < 36 { last.to_string() } else { format!("{}{last}", in_base_36(number / 36)) }
}

/// A name that no other project has. It has only lower-case letters, digits and dashes.
pub(crate) fn name_for(project: &Path) -> String {
    let last = project.file_name().unwrap_or_default().as_bytes();
    let plain = |byte: &u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte.to_ascii_lowercase()) } else { '-' }
    };
    let start: String = last.iter().take(LONGEST_START).map(plain).collect();
    // This is the id that git would give a blob with the path in it. Existing folders are named so.
    let path = project.as_os_str().as_bytes();
    let hash =
        Sha256::new().chain_update(format!("blob {}\0", path.len())).chain_update(path).finalize();
    let digits = hex::encode(&hash[..HASH_DIGITS / 2]);
    format!("{start}-{digits}")
}

/// The names of the folders in `parent` whose file `marker` has the path of `project`, sorted.
pub(crate) fn marked_for(
    project: &Path,
    parent: &Path,
    marker: &Path,
) -> Result<Vec<String>, Unreadable> {
    let mut names = Vec::new();
    for (folder, file_type) in list(parent)? {
        // The folder will be writable, so one that is a symlink or cannot be checked is another's.
        if !file_type.is_dir() {
            continue;
        }
        let Ok(Some(owner)) = read_if_present(&folder.join(marker), SMALL_FILE) else {
            continue;
        };
        if owner.trim_ascii() == project.as_os_str().as_bytes()
            && let Some(name) = folder.file_name().and_then(OsStr::to_str)
        {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_named_as_claude_code_names_it() {
        assert_eq!(dashed(Path::new("/a.b/é😀")), "-a-b----");
        let long = format!("/srv/{}/é😀", "a".repeat(200));
        assert_eq!(dashed(Path::new(&long)), format!("-srv-{}-4swzb0", "a".repeat(195)));
    }
}
