//! Reading processes from `/proc`, and finding a process's descendants there.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

/// Bounds a walk up a chain of parents, which could be a loop if pids are reused during the walk.
const MOST_ANCESTORS: usize = 1 << 16;

/// What `/proc/PID/stat` says of a process.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessStat {
    /// The name that the process gives itself. Bytes that are not UTF-8 are replaced.
    pub name: String,
    /// The state of the first thread, such as `R` (running), `S` (asleep) or `Z` (ended).
    pub state: char,
    /// The parent's pid, unless the parent is outside this pid namespace.
    pub parent: Option<u32>,
    /// The id of the process group, unless its leader is outside this pid namespace.
    pub group: Option<u32>,
    /// The id of the session, unless its leader is outside this pid namespace.
    pub session: Option<u32>,
    /// The niceness, from -20 to 19.
    pub nice: i32,
    /// How many threads the process has.
    pub threads: u32,
    /// When the process started, in clock ticks since the machine booted.
    pub start_time: u64,
}

impl ProcessStat {
    /// Reads the process `pid`. Returns `None` if it is gone.
    pub fn read(pid: u32) -> io::Result<Option<Self>> {
        let bytes = match fs::read(format!("/proc/{pid}/stat")) {
            Ok(bytes) => bytes,
            // ESRCH is the answer if the process is reaped between the open and the read.
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::SRCH) => return Ok(None),
                _ => return Err(error),
            },
        };
        Self::from_line(&String::from_utf8_lossy(&bytes))
    }

    /// Whether all of the process's threads have ended, so that it only waits to be reaped.
    pub fn is_zombie(&self) -> bool {
        // A process whose first thread has ended looks dead, while its other threads run on.
        matches!(self.state, 'Z' | 'X') && self.threads == 1
    }

    fn from_line(line: &str) -> io::Result<Option<Self>> {
        let stat = Self::parse(line).ok_or(io::ErrorKind::InvalidData)?;
        // The kernel takes the state first. If the process is reaped just then, the line is still
        // written, with that state, a group of -1 and no threads.
        if stat.threads == 0 { Ok(None) } else { Ok(Some(stat)) }
    }

    /// Returns `None` if the line is malformed.
    fn parse(line: &str) -> Option<Self> {
        // The name can hold any byte, brackets included, so it ends at the last bracket.
        let (_pid, rest) = line.split_once('(')?;
        let (name, rest) = rest.rsplit_once(") ")?;

        // proc_pid_stat(5) numbers the fields from 1, and the state is the third.
        let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
        let field = |number: usize| fields.get(number - 3).copied();
        Some(Self {
            name: name.to_owned(),
            state: field(3)?.chars().next()?,
            parent: parse_pid(field(4)?).map(number_of),
            group: parse_pid(field(5)?).map(number_of),
            session: parse_pid(field(6)?).map(number_of),
            nice: field(19)?.parse().ok()?,
            threads: field(20)?.parse().ok()?,
            start_time: field(22)?.parse().ok()?,
        })
    }
}

/// Whether this kernel lists a process's children, which takes `CONFIG_PROC_CHILDREN`.
pub fn lists_children() -> bool {
    Path::new("/proc/thread-self/children").exists()
}

pub(crate) fn number_of(pid: Pid) -> u32 {
    pid.as_raw_pid().unsigned_abs()
}

/// Reads a pid as `/proc` writes it. Returns `None` for 0, which stands for a process in another pid
/// namespace, for -1, which stands for one that is gone, and for text that is no number.
fn parse_pid(text: &str) -> Option<Pid> {
    let number: i32 = text.parse().ok()?;
    if number > 0 { Pid::from_raw(number) } else { None }
}

/// The pid of the process that a pidfd refers to. Returns `None` once that process has been reaped,
/// or if `/proc` cannot be read.
pub(crate) fn pid_of(pidfd: BorrowedFd) -> Option<Pid> {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd())).ok()?;
    let (_, rest) = info.split_once("Pid:")?;
    parse_pid(rest.split_whitespace().next()?)
}

/// The process `pid`, unless it is gone or cannot be read.
///
/// No caller allows anything for a process that it could not read, so dropping the error is safe.
pub(crate) fn stat_if_readable(pid: Pid) -> Option<ProcessStat> {
    ProcessStat::read(number_of(pid)).unwrap_or(None)
}

/// Every process that `/proc` lists. No caller allows anything by this list, so an error just
/// shortens it.
pub(crate) fn all_processes() -> Vec<Pid> {
    let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
    entries.flatten().filter_map(|entry| parse_pid(entry.file_name().to_str()?)).collect()
}

/// The children of `top`, their children, and so on. A process that is being born or orphaned just
/// now may be missed.
pub(crate) fn descendants(top: Pid) -> Vec<Pid> {
    let mut found = children(top);
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children(pid));
        next += 1;
    }
    found
}

/// Whether the first thread of `parent` is known to have no child.
pub(crate) fn has_no_children(parent: Pid) -> bool {
    let list = fs::read(format!("/proc/{0}/task/{0}/children", parent.as_raw_pid()));
    list.is_ok_and(|list| list.is_empty())
}

fn children(parent: Pid) -> Vec<Pid> {
    // Each thread lists the children that it made. A read fails when the thread has just ended. Its
    // children then pass to another thread or to the init process, where the next walk finds them.
    let Ok(threads) = fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())) else {
        return Vec::new();
    };
    let mut children = Vec::new();
    for thread in threads.flatten() {
        if let Ok(list) = fs::read_to_string(thread.path().join("children")) {
            children.extend(list.split_whitespace().filter_map(parse_pid));
        }
    }
    children
}

/// Whether `top` is the parent of `pid`, or its grandparent, and so on.
pub(crate) fn is_descendant(pid: Pid, top: Pid) -> bool {
    let mut current = number_of(pid);
    for _ in 0..MOST_ANCESTORS {
        // A process that cannot be traced to `top` does not count as its descendant.
        let Ok(Some(ProcessStat { parent: Some(parent), .. })) = ProcessStat::read(current) else {
            return false;
        };
        if parent == number_of(top) {
            return true;
        }
        current = parent;
    }
    false
}

/// Sends `signal` to each descendant of `top`. Returns those that it found.
pub(crate) fn signal_descendants(top: Pid, signal: Signal) -> Vec<Pid> {
    let descendants = descendants(top);
    for &pid in &descendants {
        // This fails if the process has ended since it was listed.
        let _ = kill_process(pid, signal);
    }
    descendants
}

/// Whether `pid` is seen to have a thread that has not ended.
pub(crate) fn is_alive(pid: Pid) -> bool {
    stat_if_readable(pid).is_some_and(|stat| !stat.is_zombie())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line as Linux writes it, up to the start time.
    fn line(state: char, parent: i32, group: i32, threads: u32) -> String {
        format!(
            "7 (a) b) {state} {parent} {group} {group} 0 -1 4227148 204 0 0 0 0 0 0 0 16 -4 {threads} 0 90856"
        )
    }

    #[test]
    fn a_process_lives_as_long_as_one_of_its_threads() {
        for (state, threads, is_zombie) in
            [('R', 1, false), ('Z', 2, false), ('Z', 1, true), ('X', 1, true)]
        {
            let stat = ProcessStat::from_line(&line(state, 3, 5, threads)).unwrap().unwrap();
            assert_eq!(stat.is_zombie(), is_zombie, "{state} with {threads}");
            assert_eq!(stat.name, "a) b");
            assert_eq!(stat.parent, Some(3));
            assert_eq!(stat.group, Some(5));
            assert_eq!(stat.nice, -4);
            assert_eq!(stat.start_time, 90856);
        }
    }

    #[test]
    fn a_process_that_is_reaped_during_the_read_is_gone() {
        for state in ['R', 'Z', 'X'] {
            assert!(ProcessStat::from_line(&line(state, 0, -1, 0)).unwrap().is_none(), "{state}");
        }
    }

    #[test]
    fn a_parent_or_group_outside_the_pid_namespace_has_no_number() {
        let stat = ProcessStat::from_line(&line('S', 0, 0, 1)).unwrap().unwrap();
        assert_eq!(stat.parent, None);
        assert_eq!(stat.group, None);
    }
}
