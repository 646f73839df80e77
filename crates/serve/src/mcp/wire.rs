//! MCP's transport over standard streams: one message to a line.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Mutex;

use hardpan::protocol::to_value;
use serde::Serialize;

use crate::LARGEST_MESSAGE;

const BUFFER_BYTES: usize = 1 << 16;

/// A line that was too long, and has been skipped to its end.
pub(super) struct TooLong;

/// The lines of a stream that are not blank, without their line ends.
///
/// A stream that fails has ended just as one that is closed, so the iterator stops at either.
pub(super) struct LineReader<R>(BufReader<R>);

impl<R: Read> LineReader<R> {
    pub(super) fn new(input: R) -> Self {
        Self(BufReader::with_capacity(BUFFER_BYTES, input))
    }
}

impl<R: Read> Iterator for LineReader<R> {
    type Item = Result<Vec<u8>, TooLong>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut line = Vec::new();
            let mut bounded = self.0.by_ref().take(LARGEST_MESSAGE as u64 + 1);
            // An input that cannot be read has ended, as one that was closed has.
            let length = bounded.read_until(b'\n', &mut line).ok()?;
            if length == 0 {
                return None;
            }

            if length > LARGEST_MESSAGE && !line.ends_with(b"\n") {
                self.0.skip_until(b'\n').ok()?;
                return Some(Err(TooLong));
            }

            line.truncate(line.trim_ascii_end().len());
            if !line.is_empty() {
                return Some(Ok(line));
            }
        }
    }
}

/// An output that several threads write whole lines to.
pub(super) struct MessageWriter<W>(Mutex<W>);

impl<W: Write> MessageWriter<W> {
    pub(super) fn new(output: W) -> Self {
        Self(Mutex::new(output))
    }

    pub(super) fn send(&self, message: &impl Serialize) {
        self.send_line(to_value(message).to_string().into_bytes());
    }

    /// Sends a message that is JSON already, and has no line end.
    pub(super) fn send_line(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        let mut output = self.0.lock().expect("writing does not panic");
        // A peer that has gone is noticed when its other stream ends.
        let _ = output.write_all(&line).and_then(|()| output.flush());
    }
}
