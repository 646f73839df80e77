//! Reading from `/proc` what a run's processes use. What cannot be read counts as too much.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// How many threads the processes have, unless that cannot be read.
pub(super) fn count_threads(processes: &[u32]) -> Option<u64> {
    total(processes, "status", &["Threads:"]).ok()
}

/// Whether the processes use more than so many bytes of memory, or that cannot be ruled out.
pub(super) fn use_more_than(processes: &[u32], bytes: u64) -> bool {
    let is_within = |file, fields: [&str; 3]| {
        total(processes, file, &fields).is_ok_and(|kibibytes| kibibytes <= bytes / 1024)
    };
    // The first sum is quick, but counts a page once for each process that shares it.
    !is_within("status", ["RssAnon:", "RssShmem:", "VmSwap:"])
        && !is_within("smaps_rollup", ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
}

/// The sum of these fields of a file in each process's folder.
fn total(processes: &[u32], file: &str, fields: &[&str]) -> io::Result<u64> {
    let mut total = 0;
    for pid in processes {
        match of_process(&PathBuf::from(format!("/proc/{pid}")), file, fields) {
            Ok(sum) => total += sum,
            Err(error) if has_ended(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(total)
}

fn of_process(folder: &Path, file: &str, fields: &[&str]) -> io::Result<u64> {
    if let Some(sum) = sum_in(&folder.join(file), fields)? {
        return Ok(sum);
    }
    // Once its first thread has ended, only the others show a process's memory.
    for thread in fs::read_dir(folder.join("task"))? {
        if let Some(sum) = sum_in(&thread?.path().join(file), fields)? {
            return Ok(sum);
        }
    }
    Ok(0)
}

/// `None` if the file has none of the fields, or its thread has ended.
fn sum_in(file: &Path, fields: &[&str]) -> io::Result<Option<u64>> {
    let content = match fs::read(file) {
        Err(error) if has_ended(&error) => return Ok(None),
        content => content?,
    };
    // A process chooses its name, which is in `status` and need not be UTF-8.
    let text = String::from_utf8_lossy(&content);
    let mut sum = None;
    for line in text.lines() {
        if let Some(rest) = fields.iter().find_map(|field| line.strip_prefix(field)) {
            let number = rest.split_whitespace().next().unwrap_or_default();
            *sum.get_or_insert(0) += number.parse::<u64>().map_err(io::Error::other)?;
        }
    }
    Ok(sum)
}

/// Whether the error is `/proc`'s answer for a process that has gone since it was listed.
fn has_ended(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::SRCH))
}
