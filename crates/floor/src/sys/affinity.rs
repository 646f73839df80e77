//! Choosing a new process's first processor. This is only for speed, so no failure here matters.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The processors that a process may use, saved while it is kept to fewer.
pub(crate) struct SavedAffinity(Option<CpuSet>);

impl SavedAffinity {
    /// Saves this thread's affinity. That fails on a machine with more processors than a `CpuSet`
    /// holds, and then no affinity is changed.
    pub(super) fn save() -> Self {
        Self(sched_getaffinity(None).ok())
    }

    /// Keeps this thread, and a child that it starts, on the current processor. The parent is about
    /// to wait, and waking an idle processor for the child takes longer than that.
    pub(super) fn pin_to_current_processor(&self) {
        if self.0.is_some()
            && let Some(processor) = current_processor()
        {
            let mut current = CpuSet::new();
            current.set(processor);
            // This fails if the processor has just been taken away, and then nothing changes.
            let _ = sched_setaffinity(None, &current);
        }
    }

    /// Keeps a child off the current processor, where it would wait for a parent that has work to do.
    pub(super) fn move_to_another_processor(&self, child: Pid) {
        if let Some(mut others) = self.0
            && let Some(processor) = current_processor()
        {
            others.unset(processor);
            // This fails if there is no other processor.
            let _ = sched_setaffinity(Some(child), &others);
        }
    }

    /// Gives this thread the saved affinity. Each process that was pinned or moved calls this.
    pub(crate) fn restore(&self) {
        if let Some(allowed) = &self.0 {
            // This fails only if the allowed processors have all been taken away meanwhile.
            let _ = sched_setaffinity(None, allowed);
        }
    }
}

/// Before Linux 6.4, rustix's own call first opens `/proc/self/auxv`. On a thread whose opens are
/// traced, that would wait for ever for the init process, which is waiting for the thread.
fn current_processor() -> Option<usize> {
    // SAFETY: the call takes no argument, and changes nothing.
    let processor = unsafe { libc::sched_getcpu() };
    usize::try_from(processor).ok()
}
