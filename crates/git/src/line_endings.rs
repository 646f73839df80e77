//! Tells which files git stores with other line endings than they have. See `gitattributes(5)`.
//!
//! Where the attributes cannot be worked out, a file counts as stored unchanged. That is the safe
//! side: it then differs from its blob, and a review shows both.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_host::glob::Budget;
use hardpan_host::{SMALL_FILE, read_if_present};

use crate::WorktreeSettings;
use crate::pattern::{MOST_STEPS, Pattern, folded};

/// How `git add` treats the line endings of one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    /// It leaves them.
    Never,
    /// It turns CRLF into LF, unless the content looks binary.
    IfText,
    /// It turns CRLF into LF.
    Always,
}

impl Conversion {
    /// What git stores for a file with this content.
    pub fn to_blob(self, content: &[u8]) -> Cow<'_, [u8]> {
        let is_converted = match self {
            Self::Never => false,
            Self::IfText => !looks_binary(content),
            Self::Always => true,
        };
        if is_converted { content.replace("\r\n", "\n").into() } else { content.into() }
    }

    /// The file that git would store as `blob`, with the line endings that all of `models` have.
    ///
    /// The settings do not tell that, since a file keeps its endings until git next checks it out.
    pub fn to_file(self, blob: Vec<u8>, models: &[&[u8]]) -> Vec<u8> {
        let has_crlf = |model: &&[u8]| self.to_blob(model).len() < model.len();
        if models.iter().all(has_crlf) && !blob.contains(&b'\r') {
            return blob.replace("\n", "\r\n");
        }
        blob
    }
}

/// Git takes a NUL, or a CR that ends no line, for a sign of binary content.
fn looks_binary(content: &[u8]) -> bool {
    content.contains(&0) || content.find_iter("\r").count() != content.find_iter("\r\n").count()
}

/// The attributes that decide on a conversion. Each is `None` until a line mentions it.
#[derive(Clone, Copy, Default)]
struct Attributes {
    text: Option<Text>,
    /// The older name of `text`.
    crlf: Option<Text>,
    has_eol: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Text {
    Set,
    Unset,
    Auto,
    Unspecified,
}

impl Attributes {
    /// Takes in one word of a line, such as `-text`.
    fn read(&mut self, word: &[u8]) {
        match word {
            b"text" => self.text = Some(Text::Set),
            b"-text" | b"binary" => self.text = Some(Text::Unset),
            b"text=auto" => self.text = Some(Text::Auto),
            b"!text" => self.text = Some(Text::Unspecified),
            b"crlf" | b"crlf=input" => self.crlf = Some(Text::Set),
            b"-crlf" => self.crlf = Some(Text::Unset),
            b"!crlf" => self.crlf = Some(Text::Unspecified),
            b"eol=lf" | b"eol=crlf" => self.has_eol = Some(true),
            b"-eol" | b"!eol" => self.has_eol = Some(false),
            _ => {}
        }
    }

    fn overridden_by(self, stronger: Self) -> Self {
        Self {
            text: stronger.text.or(self.text),
            crlf: stronger.crlf.or(self.crlf),
            has_eol: stronger.has_eol.or(self.has_eol),
        }
    }

    fn conversion(self, has_autocrlf: bool) -> Conversion {
        let text = self.text.filter(|&text| text != Text::Unspecified).or(self.crlf);
        match text.unwrap_or(Text::Unspecified) {
            Text::Set => Conversion::Always,
            Text::Unset => Conversion::Never,
            Text::Auto => Conversion::IfText,
            Text::Unspecified if self.has_eol == Some(true) => Conversion::Always,
            Text::Unspecified if has_autocrlf => Conversion::IfText,
            Text::Unspecified => Conversion::Never,
        }
    }
}

/// The lines of a file of attributes, or `None` if it cannot be read.
type Lines = Option<Vec<(Pattern, Attributes)>>;

/// Tells how git converts the files of one live working tree. It reads attributes as they are needed.
pub struct LineEndings {
    top: PathBuf,
    settings: WorktreeSettings,
    by_file: HashMap<PathBuf, Lines>,
}

impl LineEndings {
    /// The conversions of the working tree at `top`.
    pub fn new(top: &Path, settings: WorktreeSettings) -> Self {
        Self { top: top.to_owned(), settings, by_file: HashMap::new() }
    }

    /// How git converts the file at `path`.
    pub fn conversion(&mut self, path: &Path) -> Conversion {
        match self.attributes(path) {
            Some(attributes) => attributes.conversion(self.settings.has_autocrlf),
            None => Conversion::Never,
        }
    }

    fn attributes(&mut self, path: &Path) -> Option<Attributes> {
        let ignores_case = self.settings.ignores_case;
        let relative = folded(path.strip_prefix(&self.top).ok()?, ignores_case);
        let names: Vec<_> = relative.split(|&byte| byte == b'/').collect();

        // Each file comes with the depth that its patterns start from, and the strongest comes first.
        let mut files = Vec::from_iter(self.settings.own_attributes.clone().map(|file| (file, 0)));
        for (folder, depth) in path.ancestors().skip(1).zip((0..names.len()).rev()) {
            let file = folder.join(".gitattributes");
            // Git follows no symlink to a `.gitattributes`.
            if !file.is_symlink() {
                files.push((file, depth));
            }
        }
        files.extend(self.settings.user_attributes.clone().map(|file| (file, 0)));

        let budget = Budget::of(MOST_STEPS);
        let mut found = Attributes::default();
        for (file, depth) in files.into_iter().rev() {
            let lines =
                self.by_file.entry(file).or_insert_with_key(|file| read(file, ignores_case));
            for (pattern, attributes) in lines.as_ref()? {
                if pattern.matches(&names[depth..], false, &budget) {
                    found = found.overridden_by(*attributes);
                }
            }
        }
        (!budget.is_spent()).then_some(found)
    }
}

fn read(file: &Path, ignores_case: bool) -> Lines {
    let content = read_if_present(file, SMALL_FILE).ok()?.unwrap_or_default();
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content);

    let mut lines = Vec::new();
    for line in content.lines() {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let Some(first) = words.next() else { continue };
        // Comments, macros and negative patterns give no file an attribute.
        if first.starts_with(b"#") || first.starts_with(b"[attr]") || first.starts_with(b"!") {
            continue;
        }
        let Some(pattern) = gix_glob::parse(first) else { continue };
        let mut attributes = Attributes::default();
        for word in words {
            attributes.read(word);
        }
        lines.push((Pattern::new(&pattern, ignores_case), attributes));
    }
    Some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_and_latest_line_decides_each_attribute() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        std::fs::create_dir(top.join("raw")).unwrap();
        let rules = "\u{feff}*.c text=auto\r\n*.bat eol=crlf\r\n*.png binary\r\n";
        std::fs::write(top.join(".gitattributes"), rules).unwrap();
        std::fs::write(top.join("raw/.gitattributes"), "* -text\nfree.c !text\n").unwrap();

        for (name, plain, with_autocrlf) in [
            ("a.c", Conversion::IfText, Conversion::IfText),
            ("deep/a.bat", Conversion::Always, Conversion::Always),
            ("a.png", Conversion::Never, Conversion::Never),
            ("raw/a.bat", Conversion::Never, Conversion::Never),
            ("raw/free.c", Conversion::Never, Conversion::IfText),
        ] {
            for (has_autocrlf, expected) in [(false, plain), (true, with_autocrlf)] {
                let settings = WorktreeSettings { has_autocrlf, ..Default::default() };
                let conversion = LineEndings::new(top, settings).conversion(&top.join(name));
                assert_eq!(conversion, expected, "{name}");
            }
        }
        assert_eq!(&*Conversion::IfText.to_blob(b"a\r\n"), b"a\n");
        assert_eq!(&*Conversion::IfText.to_blob(b"a\r\n\0"), b"a\r\n\0");
    }
}
