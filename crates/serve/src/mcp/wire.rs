//! MCP's transport over standard streams: one message to a line.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Mutex;

use super::outline::Skeleton;
use crate::LARGEST_MESSAGE;

const BUFFER_BYTES: usize = 1 << 16;

/// A line that was too long. It has been read to its end, and only its skeleton kept.
pub(super) struct TooLong(pub(super) Skeleton);

/// The lines of a stream that are not blank, without their line ends.
///
/// A stream that fails has ended just as one that is closed, so the iterator stops at either.
pub(super) struct LineReader<R>(BufReader<R>);

impl<R: Read> LineReader<R> {
    pub(super) fn new(input: R) -> Self {
        Self(BufReader::with_capacity(BUFFER_BYTES, input))
    }

    /// Reads up to a line end, or `most` bytes. Returns `None` at the end of the stream.
    fn read_up_to(&mut self, most: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        // An input that cannot be read has ended, as one that was closed has.
        let length = self.0.by_ref().take(most as u64).read_until(b'\n', &mut bytes).ok()?;
        (length > 0).then_some(bytes)
    }

    /// Reads the rest of the line that begins with `start`.
    fn skim(&mut self, start: &[u8]) -> TooLong {
        let mut skeleton = Skeleton::default();
        skeleton.extend(start);
        while let Some(piece) = self.read_up_to(BUFFER_BYTES) {
            skeleton.extend(&piece);
            if piece.ends_with(b"\n") {
                break;
            }
        }
        TooLong(skeleton)
    }
}

impl<R: Read> Iterator for LineReader<R> {
    type Item = Result<Vec<u8>, TooLong>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut line = self.read_up_to(LARGEST_MESSAGE + 1)?;
            if line.len() > LARGEST_MESSAGE && !line.ends_with(b"\n") {
                return Some(Err(self.skim(&line)));
            }

            line.truncate(line.trim_ascii_end().len());
            if !line.is_empty() {
                return Some(Ok(line));
            }
        }
    }
}

/// An output that several threads write whole lines to.
pub(super) struct LineWriter(Mutex<Box<dyn Write + Send>>);

impl LineWriter {
    pub(super) fn new(output: impl Write + Send + 'static) -> Self {
        Self(Mutex::new(Box::new(output)))
    }

    /// Sends a message that is JSON, and has no line end.
    pub(super) fn send(&self, mut line: Vec<u8>) {
        // In JSON a carriage return is only padding, but Python would start another message there.
        line.retain(|&byte| byte != b'\r');
        line.push(b'\n');

        let mut output = self.0.lock().expect("writing does not panic");
        // A peer that has gone is noticed when its other stream ends.
        let _ = output.write_all(&line).and_then(|()| output.flush());
    }
}
