//! One line on a terminal, which says what long work is going on and is erased when that ends.
//!
//! A process has one stderr, so the line is a static. Whatever else prints makes way through
//! [`print_above`] or [`end`].

use std::env;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use rustix::fs::{FileType, fstat};
use rustix::process::{Pid, getpgrp};
use rustix::termios::{tcgetpgrp, tcgetwinsize};
use rustix::thread::gettid;

/// Work that is over sooner than this shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// Goes to the start of the line, and erases it.
const ERASE: &str = "\r\x1b[K";

static LINE: Mutex<Option<Line>> = Mutex::new(None);
/// The thread that redraws the line, if there is one.
static TICKER: Mutex<Option<JoinHandle<Pid>>> = Mutex::new(None);

/// Shows progress until it is dropped, or until the command prints its result. One lives at a time.
#[must_use]
pub(crate) struct Progress(());

impl Progress {
    /// Shows nothing.
    pub(crate) fn hidden() -> Self {
        Self(())
    }

    /// Shows `activity`, such as "adopting", with the time since now and any [`count`].
    ///
    /// On a terminal this starts a thread, so a command that forks a sandbox uses [`Self::counted`].
    pub(crate) fn timed(activity: &'static str) -> Self {
        let since = Some(Instant::now());
        *line() = Some(Line { since, is_timed: true, ..Line::new(activity) });
        start_ticker();
        Self(())
    }

    /// Shows `activity` only while a [`count`] is under way. Until then it costs nothing.
    pub(crate) fn counted(activity: &'static str) -> Self {
        *line() = Some(Line::new(activity));
        Self(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        end();
    }
}

/// Notes that `done` steps out of `all` are done. A count of 0 begins a step that may be long, so a
/// thread draws the line until all are done.
pub(crate) fn count(done: usize, all: usize) {
    let mut guard = line();
    let Some(line) = guard.as_mut() else { return };
    let is_timed = line.is_timed;
    if done < all {
        line.since.get_or_insert_with(Instant::now);
        line.count = if done > 0 { Some((done, all)) } else { None };
        line.draw_if_due();
    } else if is_timed {
        line.count = None;
    } else {
        line.erase();
        *line = Line::new(line.activity);
    }
    drop(guard);

    if done >= all && !is_timed {
        stop_ticker();
    } else if done == 0 {
        start_ticker();
    }
}

/// Erases the line while `print` writes whole lines. It comes back below them.
pub(super) fn print_above(print: impl FnOnce()) {
    let mut line = line();
    if let Some(line) = line.as_mut() {
        line.erase();
    }
    print();
}

/// Erases the line for good, because the result is about to be printed.
pub(super) fn end() {
    if let Some(mut line) = line().take() {
        line.erase();
    }
    stop_ticker();
}

fn line() -> MutexGuard<'static, Option<Line>> {
    // No panic can leave a line in a state that is unsafe to draw.
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ticker() -> MutexGuard<'static, Option<JoinHandle<Pid>>> {
    TICKER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start_ticker() {
    let mut ticker = ticker();
    if ticker.is_none() && has_terminal() {
        // Without the thread the work is done all the same, and counts still show.
        *ticker = thread::Builder::new().spawn(tick).ok();
    }
}

/// Waits for the thread, which ends once it finds that no work has begun.
fn stop_ticker() {
    let Some(ticker) = ticker().take() else { return };
    ticker.thread().unpark();
    // A panic there has printed its own message, and is no reason to fail the work.
    let Ok(id) = ticker.join() else { return };

    // The kernel lists a thread for a moment after it is joined, and a sandbox that started then would
    // get none of the user's signals.
    let task = PathBuf::from(format!("/proc/self/task/{}", id.as_raw_nonzero()));
    while task.exists() {
        thread::yield_now();
    }
}

/// Draws the line for as long as work is going on, and returns this thread's id.
fn tick() -> Pid {
    loop {
        match line().as_mut() {
            Some(line) if line.since.is_some() => line.draw_if_due(),
            _ => return gettid(),
        }
        thread::park_timeout(REDRAW_INTERVAL);
    }
}

/// Whether stderr is a terminal that can erase a line, and that no other command of a pipeline may be using.
fn has_terminal() -> bool {
    if !stderr().is_terminal() || env::var_os("TERM").is_some_and(|term| term == "dumb") {
        return false;
    }
    // The reader of a pipe may be a pager. A closed stdout has no reader.
    !fstat(stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo)
}

/// Whether this is a background job, whose terminal shows a prompt or another command's output.
fn is_in_background() -> bool {
    // This fails where the terminal does not control this process, and then there are no jobs.
    tcgetpgrp(stderr()).is_ok_and(|foreground| foreground != getpgrp())
}

struct Line {
    activity: &'static str,
    /// Whether the work goes on after a count is complete.
    is_timed: bool,
    /// When the work began, if it has.
    since: Option<Instant>,
    /// How many steps are done, out of how many.
    count: Option<(usize, usize)>,
    last_tried: Option<Instant>,
    is_on_screen: bool,
}

impl Line {
    fn new(activity: &'static str) -> Self {
        Self {
            activity,
            is_timed: false,
            since: None,
            count: None,
            last_tried: None,
            is_on_screen: false,
        }
    }

    fn draw_if_due(&mut self) {
        let elapsed = self.since.map(|since| since.elapsed()).unwrap_or_default();
        let is_fresh = self.last_tried.is_some_and(|tried| tried.elapsed() < REDRAW_INTERVAL);
        if elapsed < DELAY || is_fresh {
            return;
        }
        self.last_tried = Some(Instant::now());
        if has_terminal() && !is_in_background() {
            self.draw(elapsed);
        }
    }

    fn draw(&mut self, elapsed: Duration) {
        let mut text = format!("hardpan: {}", self.activity);
        if let Some((done, all)) = self.count {
            text += &format!(", {} of {}", HumanCount(done as u64), HumanCount(all as u64));
        }
        text += &format!(" ({:.1} s)", elapsed.as_secs_f32());

        // A terminal that does not know its width says 0.
        let width = tcgetwinsize(stderr()).map_or(0, |size| usize::from(size.ws_col));
        if width > 0 {
            // A line that wraps cannot be erased.
            text = text.chars().take(width - 1).collect();
        }
        // A command's last output may lack a newline. A row of spaces wraps only then, and so spares it.
        let padding = if self.is_on_screen { 0 } else { width };
        write(&format!("{:padding$}{ERASE}{text}", ""));
        self.is_on_screen = true;
    }

    fn erase(&mut self) {
        if self.is_on_screen && !is_in_background() {
            write(ERASE);
        }
        self.is_on_screen = false;
    }
}

fn write(text: &str) {
    // If the terminal is gone, nobody is waiting to see progress.
    let _ = stderr().write_all(text.as_bytes());
}
