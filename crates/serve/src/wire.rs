//! JSON-RPC over standard streams: one message to a line.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Mutex;

use crate::LARGEST_MESSAGE;
use crate::outline::Skeleton;

const BUFFER_BYTES: usize = 1 << 16;

/// A line that was too long. It has been read to its end, and only its skeleton kept.
pub(crate) struct TooLong(pub(crate) Skeleton);

/// The lines of a stream that are not blank, without their line ends.
///
/// A stream that fails has ended just as one that is closed, so the iterator stops at either.
pub(crate) struct LineReader<R> {
    input: BufReader<R>,
    /// The most bytes of a line.
    limit: usize,
}

impl<R: Read> LineReader<R> {
    pub(crate) fn new(input: R) -> Self {
        Self::with_limit(input, LARGEST_MESSAGE)
    }

    pub(crate) fn with_limit(input: R, limit: usize) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, input), limit }
    }

    /// Reads up to a line end, or `most` bytes. Returns `None` at the end of the stream.
    fn read_up_to(&mut self, most: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        // An input that cannot be read has ended, as one that was closed has.
        let length = self.input.by_ref().take(most as u64).read_until(b'\n', &mut bytes).ok()?;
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
            let mut line = self.read_up_to(self.limit + 1)?;
            if line.len() > self.limit && !line.ends_with(b"\n") {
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
pub(crate) struct LineWriter(Mutex<Box<dyn Write + Send>>);

impl LineWriter {
    pub(crate) fn new(output: impl Write + Send + 'static) -> Self {
        Self(Mutex::new(Box::new(output)))
    }

    /// Sends a message that is JSON, and has no line end.
    pub(crate) fn send(&self, mut line: Vec<u8>) {
        // In JSON a carriage return is only padding, but Python would start another message there.
        if line.contains(&b'\r') {
            line.retain(|&byte| byte != b'\r');
        }
        line.push(b'\n');

        let mut output = self.0.lock().expect("writing does not panic");
        // A peer that has gone is noticed when its other stream ends.
        let _ = output.write_all(&line).and_then(|()| output.flush());
    }
}
