//! Spreads numbered pieces of work over the processors.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

const MOST_PROCESSORS: usize = 8;
/// A card spends some of its time waiting for the disk or the kernel.
const THREADS_PER_PROCESSOR: usize = 2;

/// Calls `work` with each number below `count`, and returns the results in that order.
pub(crate) fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let worker = || {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            if number >= count {
                break;
            }
            let result = work(number);
            results.lock().expect("no holder panics").push((number, result));
        }
    };

    // One processor is a safe guess where the kernel does not say.
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = THREADS_PER_PROCESSOR * processors.min(MOST_PROCESSORS);
    std::thread::scope(|scope| {
        for _ in 0..threads.min(count) {
            scope.spawn(worker);
        }
    });

    let mut results = results.into_inner().expect("no holder panics");
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
