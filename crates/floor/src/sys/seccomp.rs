//! Installing a seccomp filter, and answering the calls that it traps (user notification).

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{c_long, c_ulong, sock_filter};
use rustix::io::Errno;
use rustix::process::Pid;

use super::checked;

/// In a rename's unused sixth argument, this tells the filter not to trap it. A trap only helps a
/// rename succeed, so the value need not be secret.
pub(crate) const UNTRAPPED: u32 = 0x6861_7264;

const SECCOMP_IOCTL_NOTIF_SET_FLAGS: libc::Ioctl = 0x4008_2104;
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: u64 = 1;

/// Filters this thread and all that it starts, with a filter that traps nothing.
pub(crate) fn install(filter: &[sock_filter]) -> io::Result<()> {
    set_filter(filter, 0)?;
    Ok(())
}

/// Filters this thread and all that it starts. Returns the listener for the calls that are trapped.
///
/// The kernel answers `EBUSY` if a filter with a listener already applies to this thread.
pub(crate) fn install_with_listener(filter: &[sock_filter]) -> io::Result<Listener> {
    // With the second flag, once a trapped call has been received only a fatal signal interrupts it.
    // So a call is not started again while it is still being helped.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let descriptor = set_filter(filter, flags)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    let listener = unsafe { OwnedFd::from_raw_fd(descriptor as _) };

    // This has both sides of a trap run on one processor. It is only a speed-up, and fails before Linux 6.6.
    // SAFETY: the request takes a number, not a pointer.
    unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            SECCOMP_IOCTL_NOTIF_SET_FLAGS,
            SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP,
        )
    };
    Ok(Listener(listener))
}

fn set_filter(filter: &[sock_filter], flags: c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads `program` and the instructions that it points to.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

/// Receives the calls that a filter has paused. Once this is closed, they fail with `ENOSYS`.
pub(crate) struct Listener(OwnedFd);

impl Listener {
    /// Takes the next paused call. Returns `None` if its process has been interrupted or killed since
    /// the listener became readable.
    pub(crate) fn receive(&self) -> Option<TrappedCall<'_>> {
        // SAFETY: all zeroes is a valid `seccomp_notif`, and the kernel insists on that.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        let received = checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification)
        });
        // A call that was not received is either gone or still paused, so none gets through by this.
        received.ok()?;

        Some(TrappedCall {
            listener: self,
            id: notification.id,
            failure: None,
            is_done: false,
            thread: Pid::from_raw(notification.pid as _),
            number: notification.data.nr.into(),
            arguments: notification.data.args,
        })
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A paused system call. Dropping this lets the kernel carry it out, unless it has been answered.
pub(crate) struct TrappedCall<'a> {
    listener: &'a Listener,
    id: u64,
    failure: Option<Errno>,
    /// Whether the call is to return 0 without reaching the kernel.
    is_done: bool,
    /// The thread that made the call, unless it is outside this process's pid namespace.
    pub(crate) thread: Option<Pid>,
    pub(crate) number: c_long,
    pub(crate) arguments: [u64; 6],
}

impl TrappedCall<'_> {
    /// Makes the call fail with `errno`, and have no effect.
    pub(crate) fn fail(mut self, errno: Errno) {
        self.failure = Some(errno);
    }

    /// Makes the call return 0, and have no effect of its own.
    pub(crate) fn succeed(mut self) {
        self.is_done = true;
    }
}

impl Drop for TrappedCall<'_> {
    fn drop(&mut self) {
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error: 0, flags: 0 };
        match self.failure {
            Some(errno) => response.error = -errno.raw_os_error(),
            None if self.is_done => {}
            None => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        }
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only if the thread is dead.
        unsafe {
            libc::ioctl(self.listener.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response)
        };
    }
}

/// Renames as `renameat` does, for the process that answers the traps. With a plain rename it would
/// wait for itself.
pub(crate) fn rename_untrapped(
    old_folder: BorrowedFd,
    old_name: &CStr,
    new_folder: BorrowedFd,
    new_name: &CStr,
) -> Result<(), Errno> {
    let no_flags = 0u32;
    // SAFETY: the kernel only reads the two strings.
    let result = checked(unsafe {
        libc::syscall(
            libc::SYS_renameat2,
            old_folder.as_raw_fd(),
            old_name.as_ptr(),
            new_folder.as_raw_fd(),
            new_name.as_ptr(),
            no_flags,
            UNTRAPPED,
        )
    });
    match result {
        Ok(_) => Ok(()),
        Err(error) => Err(Errno::from_io_error(&error).unwrap_or(Errno::IO)),
    }
}
