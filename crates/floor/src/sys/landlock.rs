//! Asking the kernel for its version of Landlock, which the `landlock` crate keeps to itself.

const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;

/// The version of Landlock that the kernel enforces, or 0 if it enforces none.
pub(crate) fn abi() -> u8 {
    let flags = LANDLOCK_CREATE_RULESET_VERSION;
    // SAFETY: with this flag the kernel follows no pointer and makes no descriptor.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, flags) };
    // The call fails with ENOSYS if Landlock is not built in, and with EOPNOTSUPP if it is off.
    u8::try_from(version).unwrap_or(0)
}
