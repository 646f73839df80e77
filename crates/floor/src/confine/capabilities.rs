//! Giving up capabilities.

use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::error::{Error, Step};

const STEP: &str = "drop capabilities";

/// Keeps any program that this thread executes from getting a capability. The thread keeps those
/// that it holds. This takes `CAP_SETPCAP`, which the maker of a user namespace has.
pub(crate) fn empty_bounding_set() -> Result<(), Error> {
    for bit in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        match thread::remove_capability_from_bounding_set(capability) {
            // The kernel answers EINVAL past the last capability that it knows.
            Err(Errno::INVAL) => break,
            removed => removed.step(STEP)?,
        }
    }
    Ok(())
}

/// Drops the capabilities that the calling thread holds. The process's other threads keep theirs.
pub fn drop_thread_capabilities() -> Result<(), Error> {
    // The kernel empties the ambient set along with these.
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    thread::set_capabilities(None, sets).step(STEP)
}

/// Drops the capabilities that this thread holds, for good.
pub(crate) fn drop_all() -> Result<(), Error> {
    drop_thread_capabilities()?;

    // Now `exec` grants nothing: not to uid 0, and not for a setuid file. Landlock and seccomp
    // both require this of a thread without CAP_SYS_ADMIN.
    thread::set_no_new_privs(true).step(STEP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_calling_thread_loses_its_capabilities() {
        let before = thread::capabilities(None).unwrap();
        let dropper = std::thread::spawn(|| {
            drop_thread_capabilities().unwrap();
            thread::capabilities(None).unwrap()
        });
        let dropped = dropper.join().unwrap();

        assert!(dropped.effective.is_empty() && dropped.permitted.is_empty());
        assert_eq!(thread::capabilities(None).unwrap(), before);
    }
}
