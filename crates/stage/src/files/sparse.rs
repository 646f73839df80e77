//! Reads a file without its holes. A run can make a file of terabytes that takes no space.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::fs::{self, SeekFrom};
use rustix::io::Errno;

pub(super) const CHUNK: u64 = 128 * 1024;

/// Calls `visit` with the offset and content of each chunk in the first `size` bytes of `file` that
/// has any data. Chunks start at multiples of [`CHUNK`].
pub(super) fn each_chunk(
    file: &File,
    size: u64,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; size.min(CHUNK) as usize];
    let mut offset = 0;
    while let Some(data) = next_data(file, offset..size)? {
        offset = data - data % CHUNK;
        let length = (size - offset).min(CHUNK);
        let chunk = &mut buffer[..length as usize];
        file.read_exact_at(chunk, offset)?;
        visit(offset, chunk)?;
        offset += length;
    }
    Ok(())
}

/// Finds the first offset in `range` that may have data.
fn next_data(file: &File, range: Range<u64>) -> io::Result<Option<u64>> {
    if range.is_empty() {
        return Ok(None);
    }
    // The last chunk is not worth a system call, and most files have only one.
    if range.end - range.start <= CHUNK {
        return Ok(Some(range.start));
    }
    match fs::seek(file, SeekFrom::Data(range.start)) {
        Ok(data) => Ok(range.contains(&data).then_some(data)),
        // The rest of the file is a hole.
        Err(Errno::NXIO) => Ok(None),
        // The file system does not know SEEK_DATA.
        Err(Errno::INVAL) => Ok(Some(range.start)),
        Err(errno) => Err(errno.into()),
    }
}
