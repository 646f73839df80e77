//! Reading another process's memory.

use std::ffi::c_void;
use std::io;

use rustix::process::Pid;

use super::checked;

const SMALLEST_PAGE: u64 = 4096;

/// Copies bytes from the memory of `pid`, stopping at the end of a page. Returns how many.
pub(crate) fn read_memory(pid: Pid, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    // The next page may not be mapped, and a string that ends on this one must still be readable.
    let left_on_page = SMALLEST_PAGE - address % SMALLEST_PAGE;
    let length = buffer.len().min(left_on_page as usize);
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: length };

    // SAFETY: the kernel writes at most `length` bytes to `buffer`, and checks `remote` itself.
    let read =
        checked(unsafe { libc::process_vm_readv(pid.as_raw_pid(), &local, 1, &remote, 1, 0) })?;
    Ok(read as usize)
}
