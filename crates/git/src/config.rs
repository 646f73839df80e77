//! Git's config files, as flat lists of settings.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_config::parse::{EventRef, Events};

use hardpan_host::{Unreadable, if_present, read_if_present};

/// For one file, and for a file with all that it includes.
const MOST_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 1000;

/// One line of a config file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    /// In lower case.
    pub section: String,
    /// The quoted part of the section's header.
    pub subsection: Option<Vec<u8>>,
    /// In lower case.
    pub key: String,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<Vec<u8>>,
}

impl Setting {
    /// Whether this is `section.key`, in any subsection.
    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.key == key
    }

    /// The value as a path: `~/` is `home`, and a relative one starts from `base`.
    pub fn path(&self, home: &Path, base: &Path) -> Option<PathBuf> {
        let path = Path::new(OsStr::from_bytes(self.value.as_deref().filter(|v| !v.is_empty())?));
        Some(path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| home.join(rest)))
    }
}

/// `None` if git would refuse the file.
pub fn parse(content: &[u8]) -> Option<Vec<Setting>> {
    let lower = |name: &[u8]| String::from_utf8_lossy(name).to_ascii_lowercase();
    let (mut settings, mut current, mut written) =
        (Vec::new(), Setting::default(), None::<Vec<u8>>);
    for event in Events::from_bytes(content, None).ok()?.iter() {
        match event {
            EventRef::SectionHeader { name, subsection_name, .. } => {
                current.section = lower(name);
                current.subsection = subsection_name.map(|name| name.to_vec());
            }
            EventRef::SectionValueName(name) => current.key = lower(name),
            EventRef::KeyValueSeparator => written = Some(Vec::new()),
            EventRef::ValueNotDone(part) => written.get_or_insert_default().extend_from_slice(part),
            EventRef::Value(end) | EventRef::ValueDone(end) => {
                let value = written.take().map(|start| [&start[..], end].concat());
                let value = value.map(|value| gix_config::value::normalize(&value[..]).to_vec());
                settings.push(Setting { value, ..current.clone() });
            }
            _ => {}
        }
    }
    Some(settings)
}

/// The settings of a live file, without those that it includes. A missing file has none.
pub fn read(path: &Path) -> Result<Vec<Setting>, Unreadable> {
    parse_live(path, &read_if_present(path, MOST_BYTES)?.unwrap_or_default())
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
    let mut waiting: Vec<_> = files.iter().rev().cloned().collect();
    let mut seen = HashSet::new();
    let mut bytes = 0;
    while let Some(file) = waiting.pop() {
        let content = read_if_present(&file, MOST_BYTES)?.unwrap_or_default();
        bytes += content.len() as u64;
        if found.len() == MOST_FILES || bytes > MOST_BYTES {
            let limits = format!("{MOST_FILES} files or {} MiB", MOST_BYTES >> 20);
            let cause = io::Error::other(format!("git's config has more than {limits} in all"));
            return Err(Unreadable::new(&file, cause));
        }
        let settings = parse_live(&file, &content)?;
        let base = file.parent().unwrap_or(&file);
        let includes =
            settings.iter().filter(|s| s.is("include", "path") || s.is("includeif", "path"));
        let includes: Vec<_> = includes.filter_map(|setting| setting.path(home, base)).collect();
        if !includes.is_empty() {
            // Files can include each other in a ring, under a longer name at each turn.
            let folder = if_present(base, base.canonicalize())?;
            if seen.insert((folder, file.file_name().map(OsStr::to_owned))) {
                waiting.extend(includes.into_iter().rev());
            }
        }
        found.push((file, settings));
    }
    Ok(found)
}

/// The value that counts for `section.key`.
pub fn last<'a>(settings: &'a [Setting], section: &str, key: &str) -> Option<&'a [u8]> {
    settings.iter().rfind(|s| s.is(section, key) && s.subsection.is_none())?.value.as_deref()
}

/// A config file with exactly these settings.
pub fn render(settings: &[Setting]) -> Vec<u8> {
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
    let mut file = Vec::new();
    for group in
        settings.chunk_by(|a, b| (&a.section, &a.subsection) == (&b.section, &b.subsection))
    {
        file.extend(format!("[{}", group[0].section).bytes());
        if let Some(subsection) = &group[0].subsection {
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
