//! Git's config files, as flat lists of settings.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_config::parse::{EventRef, Events};
use hardpan_host::{Unreadable, if_present, read_if_present};

/// The most that is read of one file, and of a file together with all that it includes.
const MOST_BYTES: u64 = 16 << 20;
/// The most files that are read when includes are followed.
const MOST_FILES: usize = 1000;

/// One line of a config file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    /// The name of its section, in lower case.
    pub section: String,
    /// The quoted part of the section's header.
    pub subsection: Option<Vec<u8>>,
    /// Its own name, in lower case.
    pub key: String,
    /// Its value. This is `None` for a key that stands alone, which means true.
    pub value: Option<Vec<u8>>,
}

impl Setting {
    /// Whether this is `section.key`, in any subsection.
    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.key == key
    }

    /// The value as a path: `~/` is `home`, and a relative one starts from `base`.
    pub fn path(&self, home: &Path, base: &Path) -> Option<PathBuf> {
        let value = self.value.as_deref().filter(|value| !value.is_empty())?;
        let path = Path::new(OsStr::from_bytes(value));
        match path.strip_prefix("~") {
            Ok(in_home) => Some(home.join(in_home)),
            Err(_) => Some(base.join(path)),
        }
    }

    fn is_include(&self) -> bool {
        self.is("include", "path") || self.is("includeif", "path")
    }

    fn has_header_of(&self, other: &Self) -> bool {
        self.section == other.section && self.subsection == other.subsection
    }
}

/// The settings in a config file, in order, or `None` if git would refuse the file.
pub fn parse(content: &[u8]) -> Option<Vec<Setting>> {
    let lower_case = |name: &[u8]| String::from_utf8_lossy(name).to_ascii_lowercase();
    let events = Events::from_bytes(content, None).ok()?;

    let mut settings = Vec::new();
    let mut current = Setting::default();
    // What has been read of the value so far. It stays `None` for a key without `=`.
    let mut raw_value: Option<Vec<u8>> = None;
    for event in events.iter() {
        match event {
            EventRef::SectionHeader { name, subsection_name, .. } => {
                current.section = lower_case(name);
                current.subsection = subsection_name.map(|name| name.to_vec());
            }
            EventRef::SectionValueName(name) => current.key = lower_case(name),
            EventRef::KeyValueSeparator => raw_value = Some(Vec::new()),
            // A backslash continues this value on the next line.
            EventRef::ValueNotDone(part) => {
                raw_value.get_or_insert_default().extend_from_slice(part);
            }
            EventRef::Value(end) | EventRef::ValueDone(end) => {
                let raw = raw_value.take().map(|start| [&start[..], end].concat());
                let value = raw.map(|raw| gix_config::value::normalize(&raw[..]).to_vec());
                settings.push(Setting { value, ..current.clone() });
            }
            // Comments, spaces and newlines.
            _ => {}
        }
    }
    Some(settings)
}

/// The settings of a live file, without those that it includes. A missing file has none.
pub fn read(path: &Path) -> Result<Vec<Setting>, Unreadable> {
    let content = read_if_present(path, MOST_BYTES)?.unwrap_or_default();
    parse_live(path, &content)
}

fn parse_live(path: &Path, content: &[u8]) -> Result<Vec<Setting>, Unreadable> {
    let invalid = || io::Error::new(io::ErrorKind::InvalidData, "it is not a valid git config");
    parse(content).ok_or_else(|| Unreadable::new(path, invalid()))
}

/// The live `files` and all that they include, under any condition, each with its settings. Missing
/// files are listed too, since git reads them once they exist.
pub fn read_with_includes(
    files: &[PathBuf],
    home: &Path,
) -> Result<Vec<(PathBuf, Vec<Setting>)>, Unreadable> {
    let mut found = Vec::new();
    // This is a stack, so files go on it in reverse.
    let mut waiting: Vec<_> = files.iter().rev().cloned().collect();
    let mut followed = HashSet::new();
    let mut total_bytes = 0;
    while let Some(file) = waiting.pop() {
        let content = read_if_present(&file, MOST_BYTES)?.unwrap_or_default();
        total_bytes += content.len() as u64;
        if found.len() == MOST_FILES || total_bytes > MOST_BYTES {
            let limits = format!("{MOST_FILES} files or {} MiB", MOST_BYTES >> 20);
            let cause = io::Error::other(format!("git's config has more than {limits} in all"));
            return Err(Unreadable::new(&file, cause));
        }
        let settings = parse_live(&file, &content)?;

        let folder = file.parent().unwrap_or(&file);
        let includes = settings.iter().filter(|setting| setting.is_include());
        let includes: Vec<_> = includes.filter_map(|setting| setting.path(home, folder)).collect();
        if !includes.is_empty() {
            // Files can include each other in a ring, under a longer name at each turn.
            let real_folder = if_present(folder, folder.canonicalize())?;
            let name = file.file_name().map(OsStr::to_owned);
            let is_first_visit = followed.insert((real_folder, name));
            if is_first_visit {
                waiting.extend(includes.into_iter().rev());
            }
        }
        found.push((file, settings));
    }
    Ok(found)
}

/// The value of `section.key`. Where it is set more than once, git takes the last.
pub fn last<'a>(settings: &'a [Setting], section: &str, key: &str) -> Option<&'a [u8]> {
    last_setting(settings, section, key)?.value.as_deref()
}

/// The setting of `section.key` that counts.
pub fn last_setting<'a>(settings: &'a [Setting], section: &str, key: &str) -> Option<&'a Setting> {
    settings.iter().rfind(|setting| setting.is(section, key) && setting.subsection.is_none())
}

/// Whether `section.key` is set to what git reads as true.
pub fn is_on(settings: &[Setting], section: &str, key: &str) -> bool {
    let Some(setting) = last_setting(settings, section, key) else { return false };
    let Some(value) = &setting.value else { return true };
    let value = String::from_utf8_lossy(value).to_ascii_lowercase();
    matches!(&*value, "true" | "yes" | "on") || value.parse().is_ok_and(|number: i64| number != 0)
}

/// A config file with exactly these settings.
pub fn render(settings: &[Setting]) -> Vec<u8> {
    let mut file = Vec::new();
    for group in settings.chunk_by(Setting::has_header_of) {
        let Setting { section, subsection, .. } = &group[0];
        file.extend(format!("[{section}").bytes());
        if let Some(subsection) = subsection {
            file.push(b' ');
            push_quoted(&mut file, subsection);
        }
        file.extend(b"]\n");

        for Setting { key, value, .. } in group {
            file.extend(format!("\t{key}").bytes());
            if let Some(value) = value {
                file.extend(b" = ");
                push_quoted(&mut file, value);
            }
            file.push(b'\n');
        }
    }
    file
}

fn push_quoted(file: &mut Vec<u8>, text: &[u8]) {
    file.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => file.extend([b'\\', byte]),
            b'\n' => file.extend(b"\\n"),
            _ => file.push(byte),
        }
    }
    file.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rendering_keeps_every_value() {
        let file = b"\xef\xbb\xbf[Core]\r\n bare\r\n[url \"a \\\"b\\\"\"]\n insteadOf = \"x # y\" ; note\n\
                     [alias]\n two = one \\\ntwo\\n\\\\\n empty =\n";
        let settings = parse(file).unwrap();
        let values: Vec<_> = settings.iter().map(|setting| setting.value.as_deref()).collect();
        assert_eq!(values, [None, Some(&b"x # y"[..]), Some(b"one two\n\\"), Some(b"")]);
        assert!(settings[0].is("core", "bare"));
        assert_eq!(settings[1].subsection.as_deref(), Some(&b"a \"b\""[..]));
        assert_eq!(parse(&render(&settings)).unwrap(), settings);
    }

    #[test]
    fn a_large_config_is_read_to_its_end_and_a_bad_one_is_an_error() {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("config");
        assert_eq!(read(&file).unwrap(), []);
        let padding = "#".repeat(2 << 20);
        std::fs::write(&file, format!("{padding}\n[core]\nhooksPath = hooks\n")).unwrap();
        assert_eq!(last(&read(&file).unwrap(), "core", "hookspath"), Some(&b"hooks"[..]));
        for bad in ["[core".to_owned(), padding.repeat(9)] {
            std::fs::write(&file, bad).unwrap();
            assert_eq!(read(&file).unwrap_err().path, file);
        }
    }

    #[test]
    fn includes_are_followed_to_the_end_or_refused() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        let include = |path: &str| format!("[includeIf \"gitdir:x\"]\npath = {path}\n");
        let count = |content: String| {
            std::fs::write(top.join("config"), content).unwrap();
            read_with_includes(&[top.join("config")], top).map(|found| found.len())
        };
        std::fs::create_dir(top.join("down")).unwrap();
        assert_eq!(count(include("down/../config")).unwrap(), 2);
        let many = |most: usize| (0..most).map(|name| include(&name.to_string())).collect();
        assert_eq!(count(many(200)).unwrap(), 201);
        assert!(count(many(MOST_FILES)).unwrap_err().to_string().contains("1000 files"));
    }
}
