//! Reads a loose object from an open file: a zlib stream of `<kind> <size>\0<content>`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use gix_object::Kind;

/// Enough for the longest kind, a space, a 64-bit size and the NUL.
const LONGEST_HEADER: u64 = 32;

/// A loose object whose header has been read.
pub(super) struct LooseObject {
    pub(super) kind: Kind,
    /// The size that the header claims for the content.
    pub(super) size: u64,
    pub(super) content: BufReader<Inflater>,
}

impl LooseObject {
    pub(super) fn open(file: File) -> io::Result<Self> {
        let inflater = Inflater { file: BufReader::new(file), state: gix_zlib::Decompress::new() };
        let mut content = BufReader::new(inflater);

        let mut header = Vec::new();
        content.by_ref().take(LONGEST_HEADER).read_until(0, &mut header)?;
        let (kind, size, _header_size) =
            gix_object::decode::loose_header(&header).map_err(io::Error::other)?;
        Ok(Self { kind, size, content })
    }

    /// Reads the content, and cuts it off after `most` bytes.
    pub(super) fn read_at_most(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let mut data = Vec::new();
        self.content.by_ref().take(self.size.min(most as u64)).read_to_end(&mut data)?;
        Ok(data)
    }

    /// Whether the stream has nothing left.
    pub(super) fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.content.read(&mut [0])? == 0)
    }
}

/// Decompresses a file as it is read.
pub(super) struct Inflater {
    file: BufReader<File>,
    state: gix_zlib::Decompress,
}

impl Read for Inflater {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        gix_zlib::stream::inflate::read(&mut self.file, &mut self.state, buffer)
    }
}
