//! Following the log for a reader that keeps its place, such as an export.
//!
//! Nothing here takes the log's lock, so a follower that is slow or suspended holds up no writer.

use std::fs;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::Log;
use super::line::{Line, Link};
use crate::error::{Error, failed};
use crate::files::{hashed_name, write_atomically};
use crate::hash::Hash;
use crate::lock::Lock;

const HEADER: &str = "# hardpan export, format 1";

/// One reader's place in the log. Nobody else can move it while this lasts.
pub struct Follower {
    log: Log,
    file: PathBuf,
    /// The last record that has been dealt with, if any has.
    place: Option<Link>,
    _lock: Lock,
}

/// A record that a follower has yet to deal with.
pub struct Unread {
    /// Its line, without the newline.
    pub line: Vec<u8>,
    /// Its number and hash.
    pub link: Link,
    /// Whether it has been edited, or does not follow the record that was read before it.
    pub breaks_chain: bool,
}

impl Log {
    /// Takes up the place of the reader with this `name`. Returns `None` if another process has it.
    pub fn follow(&self, name: &str) -> Result<Option<Follower>, Error> {
        let folder = self.folder.with_file_name("exports").join(hashed_name(name));
        let Some(lock) = Lock::try_on(&folder)? else { return Ok(None) };
        let file = folder.join("sent");
        let place = match fs::read_to_string(&file) {
            Ok(text) => Some(parse_place(&text).ok_or_else(|| Error::Format {
                path: file.clone(),
                found: format!("`{}`", text.lines().next().unwrap_or_default()),
            })?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(failed("read", &file)(error)),
        };
        Ok(Some(Follower { log: self.clone(), file, place, _lock: lock }))
    }
}

impl Follower {
    /// Returns the next records, until they have `most_bytes` between them. This does not move the place.
    ///
    /// If the log no longer has the place, it is a new chain, and is read from its start.
    pub fn unread(&self, most_bytes: usize) -> Result<Vec<Unread>, Error> {
        let Some(place) = self.place else { return Ok(self.read_after(0, most_bytes)?.0) };
        let (unread, passed) = self.read_after(place.number, most_bytes)?;
        let is_new_chain = match passed {
            Some(passed) if passed.number == place.number => passed != place,
            // Older files may have been moved away, and the place with them.
            passed => passed.is_some() && unread.is_empty(),
        };
        if is_new_chain { Ok(self.read_after(0, most_bytes)?.0) } else { Ok(unread) }
    }

    /// Moves the place to `link`, on the disk too.
    pub fn advance(&mut self, link: Link) -> Result<(), Error> {
        let text = format!("{HEADER}\n{} {}\n", link.number, link.hash);
        write_atomically(&self.file, &self.file.with_extension("draft"), &text)?;
        self.place = Some(link);
        Ok(())
    }

    /// Also returns the link of the last record that was passed over on the way.
    fn read_after(
        &self,
        number: u64,
        most_bytes: usize,
    ) -> Result<(Vec<Unread>, Option<Link>), Error> {
        let mut unread: Vec<Unread> = Vec::new();
        let mut passed = None;
        let mut bytes = 0;
        let stopped = self.log.each_line_from(number, |text, file, _line_number| {
            if let Err(error) = Log::check_format(text, file) {
                return ControlFlow::Break(Err(error));
            }
            // A damaged line shows as a break before the next record.
            let Some(line) = Line::parse(text) else { return ControlFlow::Continue(()) };
            if line.link.number <= number {
                passed = Some(line.link);
                return ControlFlow::Continue(());
            }

            let before = unread.last().map(|last| last.link).or(self.place);
            let follows = before.is_none_or(|before| {
                line.previous == before.hash && line.link.number == before.number + 1
            });
            let breaks_chain = !follows || !line.is_intact();
            unread.push(Unread { line: text.to_vec(), link: line.link, breaks_chain });
            bytes += text.len();
            if bytes < most_bytes { ControlFlow::Continue(()) } else { ControlFlow::Break(Ok(())) }
        })?;
        stopped.transpose()?;
        Ok((unread, passed))
    }
}

fn parse_place(text: &str) -> Option<Link> {
    let (number, hash) = text.strip_prefix(HEADER)?.trim().split_once(' ')?;
    Some(Link { number: number.parse().ok()?, hash: Hash::from_hex(hash.as_bytes())? })
}
