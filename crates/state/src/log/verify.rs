//! Following the log's chain of hashes.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::Log;
use super::line::{Line, Link, later_format};
use crate::error::Error;
use crate::hash::Hash;

/// The first place at which the chain does not hold.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Break {
    /// The number of the record that should be there.
    pub number: u64,
    /// The file and the line in it, unless the log ends too early.
    pub place: Option<(PathBuf, u64)>,
    /// What is wrong there.
    pub fault: Fault,
}

/// How a chain is broken.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The line does not have a record's form.
    #[error("is not a receipt")]
    Malformed,
    /// The line says that it has this format.
    #[error("has format {0}, which this hardpan does not know")]
    Later(u32),
    /// The record's content does not have its hash.
    #[error("was changed: its content does not match its hash")]
    Changed,
    /// The record with this number is there instead.
    #[error("was dropped or moved: receipt {0} is in its place")]
    Misplaced(u64),
    /// The record names another predecessor.
    #[error("does not follow the one before it, so one of the two was replaced")]
    Unlinked,
    /// No record has the hash that the caller noted earlier.
    #[error("or an earlier one should have the given hash, so the log was cut or rewritten")]
    Cut,
    /// The log ends before the record with this number, which was written.
    #[error("is missing: the log had reached receipt {0}, so it was cut or deleted")]
    Missing(u64),
    /// The record is sound, but another was written under its number.
    #[error("is not the one that was written, so the log was rewritten")]
    Rewritten,
}

impl Log {
    /// Follows the chain, and returns its last link or its first break.
    ///
    /// The chain has to start from the record with the hash `after`, whose file was moved away, or else
    /// from the beginning. If there is a `head`, some record has to have that hash.
    pub fn verify(
        &self,
        after: Option<Hash>,
        head: Option<Hash>,
    ) -> Result<Result<Link, Break>, Error> {
        self.verify_each(after, head, |_line| {})
    }

    /// Does what [`Self::verify`] does, and shows `visit` the line of each record before the first break.
    pub fn verify_each(
        &self,
        after: Option<Hash>,
        head: Option<Hash>,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<Result<Link, Break>, Error> {
        // This is read first, so that a record which is appended meanwhile cannot seem to be missing.
        let written = self.last_written()?;

        let mut last = Link { number: 0, hash: after.unwrap_or(Hash::ZERO) };
        // If every record was moved away, only `written` still has the number of the last.
        if let Some(written) = written
            && written.hash == last.hash
        {
            last = written;
        }
        let mut has_seen_head = head.is_none_or(|head| head == last.hash);

        let broken = self.each_line(|line, file, line_number| {
            // Nothing says how many records were moved away, so the first that is left has any number.
            let is_number_known = after.is_none() || last.number > 0;
            match follow(last, is_number_known, written, line) {
                Ok(link) => {
                    last = link;
                    has_seen_head |= head == Some(link.hash);
                    visit(line);
                    ControlFlow::Continue(())
                }
                Err(fault) => {
                    let place = Some((file.to_owned(), line_number));
                    ControlFlow::Break(Break { number: last.number + 1, place, fault })
                }
            }
        })?;

        if let Some(broken) = broken {
            return Ok(Err(broken));
        }
        let ends_early = |fault| Break { number: last.number + 1, place: None, fault };
        if !has_seen_head {
            return Ok(Err(ends_early(Fault::Cut)));
        }
        if let Some(written) = written
            && written.number > last.number
        {
            return Ok(Err(ends_early(Fault::Missing(written.number))));
        }
        Ok(Ok(last))
    }
}

/// The link of `line`, if that is an intact record which follows `last`, and agrees with what is known
/// to have been `written`.
fn follow(
    last: Link,
    is_number_known: bool,
    written: Option<Link>,
    line: &[u8],
) -> Result<Link, Fault> {
    let Some(record) = Line::parse(line) else {
        return Err(later_format(line).map_or(Fault::Malformed, Fault::Later));
    };
    if !record.is_intact() {
        return Err(Fault::Changed);
    }
    if is_number_known && record.link.number != last.number + 1 {
        return Err(Fault::Misplaced(record.link.number));
    }
    if record.previous != last.hash {
        return Err(Fault::Unlinked);
    }
    if written.is_some_and(|written| written.number == record.link.number && written != record.link)
    {
        return Err(Fault::Rewritten);
    }
    Ok(record.link)
}
