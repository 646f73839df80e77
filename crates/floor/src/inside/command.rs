//! Executing a command, as a child of the init process or of a session leader.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::thread;

use rustix::io::Errno;
use rustix::process::Pid;

use crate::error::{Error, Step, errno_of};
use crate::pipes::clear_of_their_numbers;
use crate::plan::Command;
use crate::sys::exec::{Program, SpawnError};

const PIPES_STEP: &str = "pass on the pipes that the arguments name";

/// Starts `command` with the restrictions of the calling thread. It becomes the foreground job of
/// `terminal`, if one is given.
pub(super) fn execute(command: &Command, terminal: Option<BorrowedFd>) -> Result<Pid, Error> {
    let program = program_for(command).step("pass the command's arguments")?;
    let pipes = clear_of_their_numbers(&command.pipes).step(PIPES_STEP)?;
    match program.spawn(terminal, &pipes) {
        Ok(pid) => Ok(pid),
        Err(SpawnError::Execute(error)) => Err(Error::Execute { errno: errno_of(&error) }),
        // The kernel says EBADF, which would blame the pipe.
        Err(SpawnError::PipeNumber) => Err(Errno::MFILE).step(PIPES_STEP),
        Err(SpawnError::Folder(error)) => {
            let folder = command.folder.as_deref().expect("only a named folder is entered");
            Err(error).step_at("enter", folder)
        }
    }
}

/// Runs `work` on a thread of its own, and waits for it.
///
/// Capabilities, Landlock and seccomp belong to a thread. So what `work` gives up applies to a
/// command that it starts, and not to the rest of the init process.
pub(super) fn on_own_thread<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    // The command outlives the thread. The kernel makes it a child of another thread of this process.
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, work).step("start a thread")?;
        worker.join().expect("the thread does not panic")
    })
}

/// Fails if the command is empty, or has a NUL in it, which `exec` would take for a string's end.
fn program_for(command: &Command) -> io::Result<Program> {
    if command.argv.is_empty() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let argv = command.argv.iter().map(|word| c_string(word)).collect::<io::Result<_>>()?;

    let mut env = Vec::with_capacity(command.env.len());
    for (name, value) in &command.env {
        env.push(CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())?);
    }

    let folder = command.folder.as_ref().map(|folder| c_string(folder.as_os_str())).transpose()?;
    Ok(Program { argv, env, folder, leads_session: command.leads_session })
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    // A NUL becomes an error without an errno, which is reported as EINVAL.
    Ok(CString::new(text.as_bytes())?)
}
