//! The file `last-receipt`, which says how far the log has come.
//!
//! A chain cannot show that its own end is missing. So each writer copies the number and hash of its
//! record to this file, which is outside the log's folder. The file may be behind the log: a writer can be
//! killed between the two, and hardpan 0.1.0 does not write it.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::line::Link;
use crate::error::{Error, failed};

/// How the file of any version starts. Its format follows.
const BEFORE_FORMAT: &str = "last-receipt ";
const FORMAT: &str = "1";
/// More bytes than the file has.
const LONGEST_READ: usize = 128;

/// The open file. Whoever uses it holds the lock on the log's current file.
pub(super) struct LastReceipt<'a> {
    file: File,
    path: &'a Path,
}

/// What the file has in it.
enum Content {
    /// No writer has got as far as writing it.
    Empty,
    Link(Link),
    Damaged,
}

impl<'a> LastReceipt<'a> {
    /// Opens the file for a writer, making it if it is missing.
    pub(super) fn open(path: &'a Path) -> Result<Self, Error> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600);
        let file = options.open(path).map_err(failed("open", path))?;
        Ok(Self { file, path })
    }

    /// The link that the file at `path` has, if any, for a reader. Damage is an error.
    pub(super) fn read(path: &'a Path) -> Result<Option<Link>, Error> {
        let file = match File::open(path) {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(failed("read", path)(error)),
        };
        let last_receipt = Self { file, path };
        match last_receipt.content()? {
            Content::Empty => Ok(None),
            Content::Link(link) => Ok(Some(link)),
            Content::Damaged => Err(Error::Damaged(path.to_owned())),
        }
    }

    /// The link that a new record follows, given the last one that is in the log.
    ///
    /// If records were removed, that is the last of those. So the gap stays in the chain for `verify` to
    /// find, and no number is used twice.
    pub(super) fn link_to_follow(&self, in_log: Link) -> Result<Link, Error> {
        match self.content()? {
            Content::Link(recorded) if recorded.number >= in_log.number => Ok(recorded),
            // Damage here must not stop all work, any more than damage in the log does.
            Content::Link(_) | Content::Empty | Content::Damaged => Ok(in_log),
        }
    }

    /// Records `link`. Every link takes as many bytes, so one write replaces the last.
    pub(super) fn write(&self, link: Link) -> io::Result<()> {
        let line = format!("{BEFORE_FORMAT}{FORMAT} {:020} {}\n", link.number, link.hash);
        self.file.write_all_at(line.as_bytes(), 0)
    }

    fn content(&self) -> Result<Content, Error> {
        let mut buffer = [0; LONGEST_READ];
        let length = self.file.read_at(&mut buffer, 0).map_err(failed("read", self.path))?;
        if length == 0 {
            return Ok(Content::Empty);
        }

        let text = String::from_utf8_lossy(&buffer[..length]);
        let fields = text.strip_prefix(BEFORE_FORMAT).unwrap_or_default();
        let Some((format, link)) = fields.split_once(' ') else { return Ok(Content::Damaged) };
        if format != FORMAT {
            return Err(Error::Format { path: self.path.to_owned(), found: format.to_owned() });
        }
        Ok(parse_link(link).map_or(Content::Damaged, Content::Link))
    }
}

/// Reads a number and a hash. Whatever follows their line is left over from damage.
fn parse_link(text: &str) -> Option<Link> {
    let (number, hash) = text.lines().next()?.split_once(' ')?;
    let link = Link { number: number.parse().ok()?, hash: hash.parse().ok()? };
    // No record could follow the largest number.
    (link.number < u64::MAX).then_some(link)
}
