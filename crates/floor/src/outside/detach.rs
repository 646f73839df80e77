//! Leaving work to a process in the background, once that says that it is ready.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{WaitOptions, setsid, waitpid};

use crate::error::{Error, Step};
use crate::stdio::StandardStream;
use crate::sys::fork::{SingleThreaded, fork_helper};
use crate::sys::signals;

const STEP: &str = "start a process in the background";

/// The process that waits for a detached one to be ready.
pub struct Starter<'a>(&'a UnixStream);

impl Starter<'_> {
    /// Puts `/dev/null` on this process's standard streams, and lets the starter go on. This fails
    /// if the starter has been killed meanwhile.
    pub fn release(&self) -> io::Result<()> {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        for stream in StandardStream::ALL {
            stream.replace(&null)?;
        }
        self.answer(0)
    }

    fn answer(&self, code: u8) -> io::Result<()> {
        let mut socket = self.0;
        socket.write_all(&[code])
    }
}

/// Runs `work` in a fork of this process, which has a session of its own, and no descriptor but the
/// standard streams. So `work` must use no file that was opened before.
///
/// This returns 0 as soon as `work` has [released](Starter::release) this process, and otherwise the
/// exit code that `work` returns. It fails in a process that has several threads.
pub fn detach(work: impl FnOnce(&Starter) -> u8) -> Result<u8, Error> {
    SingleThreaded::check().ok_or(Errno::INVAL).step(STEP)?;
    signals::stop_ignoring_children();
    let (mut own_end, childs_end) = UnixStream::pair().step(STEP)?;

    let forked = fork_helper(childs_end.as_fd(), || {
        setsid().expect("a fresh child leads no process group");
        let starter = Starter(&childs_end);
        let code = work(&starter);
        // A starter that has been released listens no more.
        let _ = starter.answer(code);
    });
    let child = forked.step(STEP)?;
    drop(childs_end);

    let mut code = [0];
    let answered = own_end.read_exact(&mut code);
    if answered.is_err() || code != [0] {
        // The child is exiting, and holds the standard streams until it has.
        retry_on_intr(|| waitpid(Some(child), WaitOptions::empty())).step(STEP)?;
    }
    answered.map_err(|_| Errno::SRCH).step(STEP)?;
    Ok(code[0])
}
