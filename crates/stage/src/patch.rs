//! A change in git's patch format.

use std::fmt::Write as _;
use std::io::Write as _;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{Hash, blob_id};

use crate::files::{FileStat, Kind};
use crate::text::{self, Hunk, LARGEST_TEXT, is_text};

/// Larger files are named, and left out of the patch.
pub(crate) const LARGEST: u64 = 64 << 20;

/// One file's part of a patch.
#[derive(Debug)]
pub struct Patch {
    /// The lines from `diff --git` to before the content, in ASCII.
    pub header: Vec<String>,
    /// The `---` and `+++` lines that go before hunks.
    pub names: [String; 2],
    /// The changed lines, if both sides are text.
    pub hunks: Option<Vec<Hunk>>,
    /// What the format cannot say, such as an empty folder or a mode other than 644 and 755.
    pub note: Option<String>,
    /// Whether `git apply` takes it in the workspace. It refuses paths outside, and in `.git`.
    pub applies: bool,
    new: Vec<u8>,
}

/// A file as a commit or an index has it.
pub(crate) struct Blob {
    /// As git writes it.
    pub(crate) mode: u32,
    pub(crate) content: Option<Vec<u8>>,
}

pub(crate) struct Side {
    pub(crate) name: Vec<u8>,
    pub(crate) stat: FileStat,
    pub(crate) content: Option<Vec<u8>>,
}

impl Side {
    fn of_blob(name: &[u8], Blob { mode, content }: Blob) -> Self {
        let kind = match mode & 0o170_000 {
            0o120_000 => Kind::Link,
            _ => Kind::File,
        };
        let size = content.as_ref().map_or(0, |content| content.len() as u64);
        let stat = FileStat { kind, mode: mode & 0o777, size, ..FileStat::UNKNOWN };
        let content = content.filter(|_| size <= LARGEST);
        Self { name: name.to_vec(), stat, content }
    }

    fn git_mode(&self) -> &'static str {
        match self.stat.kind {
            Kind::Link => "120000",
            _ if self.stat.mode & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }

    fn is_in_git(&self) -> bool {
        matches!(self.stat.kind, Kind::File | Kind::Link)
    }
}

impl Patch {
    /// Between two versions of the file `name`, of which at least one exists. It is only to be read.
    pub(crate) fn of_blobs(name: &[u8], old: Option<Blob>, new: Option<Blob>, hash: Hash) -> Self {
        let old = old.map(|blob| Side::of_blob(name, blob));
        let new = new.map(|blob| Side::of_blob(name, blob));
        Self { applies: false, new: Vec::new(), ..Self::new(old.as_ref(), new.as_ref(), hash) }
    }

    pub(crate) fn new(old: Option<&Side>, new: Option<&Side>, hash: Hash) -> Self {
        let sides = || old.into_iter().chain(new);
        let (from, to) = (sides().next().expect("a side"), sides().next_back().expect("a side"));
        let (a, b) = (quoted("a/", &from.name), quoted("b/", &to.name));
        let mut header = vec![format!("diff --git {a} {b}")];
        match (old, new) {
            (None, _) => header.push(format!("new file mode {}", to.git_mode())),
            (_, None) => header.push(format!("deleted file mode {}", from.git_mode())),
            _ if from.git_mode() == to.git_mode() => {}
            _ => header.extend([
                format!("old mode {}", from.git_mode()),
                format!("new mode {}", to.git_mode()),
            ]),
        }
        if from.name != to.name {
            header.extend([
                format!("rename from {}", quoted("", &from.name)),
                format!("rename to {}", quoted("", &to.name)),
            ]);
        }
        // Git ends a name that has a space with a tab.
        let named = |side: Option<&Side>, name: &str| match side {
            Some(_) if name.contains(' ') => format!("{name}\t"),
            Some(_) => name.to_owned(),
            None => "/dev/null".to_owned(),
        };
        let names = [format!("--- {}", named(old, &a)), format!("+++ {}", named(new, &b))];
        let is_whole = sides().all(|side| side.content.is_some());
        let [before, after] = [old, new].map(|side| side.and_then(|side| side.content.as_deref()));
        let (differs, is_plain) = (before != after, header.len() == 1);
        if is_whole && differs {
            let [before, after] = [before, after]
                .map(|content| content.map_or(hash.null(), |content| blob_id(hash, content)));
            let mode = if is_plain { format!(" {}", to.git_mode()) } else { String::new() };
            header.push(format!("index {before}..{after}{mode}"));
        }
        let [before, after] = [before, after].map(Option::unwrap_or_default);
        let is_text = [before, after]
            .iter()
            .all(|content| is_text(content) && content.len() as u64 <= LARGEST_TEXT);
        let is_addressable = |side: &Side| {
            let path = Path::new(std::ffi::OsStr::from_bytes(&side.name));
            path.is_relative() && !path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
        };
        Self {
            hunks: if is_whole {
                is_text.then(|| text::hunks(before, after))
            } else {
                Some(Vec::new())
            },
            note: note(old, new),
            applies: is_whole && (differs || !is_plain) && sides().all(is_addressable),
            new: after.to_vec(),
            header: if sides().all(Side::is_in_git) { header } else { header[..1].to_vec() },
            names,
        }
    }

    /// How many lines it adds and removes. `None` if it is binary.
    pub fn counts(&self) -> Option<(usize, usize)> {
        let count = |hunks: &[Hunk], wanted| {
            hunks.iter().flat_map(|hunk| &hunk.lines).filter(|(sign, _)| *sign == wanted).count()
        };
        self.hunks.as_ref().map(|hunks| (count(hunks, '+'), count(hunks, '-')))
    }

    /// The new content as git's binary patch, which can stand in for the names and hunks.
    pub fn as_binary(&self) -> String {
        const DIGITS: &[u8; 85] =
            b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
        let mut deflater =
            gix_zlib::stream::deflate::Write::new(Vec::new(), gix_zlib::Compression::BEST_SPEED);
        deflater
            .write_all(&self.new)
            .and_then(|()| deflater.flush())
            .expect("writing to memory works");
        let mut patch = format!("GIT binary patch\nliteral {}\n", self.new.len());
        for line in deflater.into_inner().chunks(52) {
            // A to Z, then a to z, say how many bytes the line holds.
            patch.push(DIGITS[9 + line.len()].into());
            for group in line.chunks(4) {
                let number = (0..4)
                    .fold(0, |number, at| number << 8 | u32::from(*group.get(at).unwrap_or(&0)));
                patch.extend(
                    (0..5)
                        .rev()
                        .map(|place| char::from(DIGITS[(number / 85u32.pow(place) % 85) as usize])),
                );
            }
            patch.push('\n');
        }
        patch + "\n"
    }
}

fn note(old: Option<&Side>, new: Option<&Side>) -> Option<String> {
    let side = new.or(old)?;
    let noun = if side.stat.is_folder() { "folder" } else { "FIFO" };
    let unread = old.into_iter().chain(new).find(|side| side.is_in_git() && side.content.is_none());
    Some(match (old, new, unread) {
        (_, _, Some(side)) if side.stat.size > LARGEST => {
            format!("{} bytes, too large to show", side.stat.size)
        }
        (_, _, Some(_)) => "one version cannot be read".to_owned(),
        (None, _, _) if !side.is_in_git() => format!("new {noun}"),
        (_, None, _) if !side.is_in_git() => format!("deleted {noun}"),
        (Some(old), Some(new), _)
            if (old.stat.mode ^ new.stat.mode) & !0o111 != 0
                || old.stat.mode != new.stat.mode
                    && (!new.is_in_git() || old.git_mode() == new.git_mode()) =>
        {
            format!("mode {:o} -> {:o}", old.stat.mode, new.stat.mode)
        }
        _ => return None,
    })
}

/// A name as git writes it: in C's quotes if it has anything but printable ASCII.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let mut text = if name.starts_with(b"/") { String::new() } else { prefix.to_owned() };
    for &byte in name {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
    }
    if text.contains('\\') { format!("\"{text}\"") } else { text }
}
