//! Reading and writing files inside a run that is going.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hardpan_floor::{End, FileInfo, FileOperation};
use rustix::io::Errno;

use super::exec::Exec;
use super::request::Streams;
use crate::error::{Error, ErrorKind};
use crate::text::shell_quoted;
use crate::workspace::Workspace;

/// The most bytes that a folder's listing may take.
const LARGEST_LISTING: usize = 64 << 20;

/// The files of one run, as its commands see them.
///
/// A process in the run carries out each operation, so it can do no more than a command could, wherever a
/// symlink leads. A relative path starts from the caller's folder. If the kernel refuses, the error's kind
/// is [`File`](ErrorKind::File), and it has an [`errno`](Error::errno).
///
/// Only regular files are opened, and none in `/proc`. So no operation waits for a FIFO.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    workspace: &'a Workspace,
    stage: &'a str,
}

impl Workspace {
    /// The files of the run that has `stage`.
    pub fn files<'a>(&'a self, stage: &'a str) -> Files<'a> {
        Files { workspace: self, stage }
    }
}

impl Files<'_> {
    /// Reads a file. One with more than `most` bytes fails with `EFBIG`.
    pub fn read(self, path: &Path, most: usize) -> Result<Vec<u8>, Error> {
        self.carry_out(FileOperation::Read(most as u64), &[path], Streams::Captured(most))
    }

    /// Replaces a file's content, or makes the file and any missing folders. This writes through a symlink.
    pub fn write(self, path: &Path, content: Vec<u8>) -> Result<(), Error> {
        let streams = Streams::Piped { input: content, most_output: 0 };
        self.carry_out(FileOperation::Write, &[path], streams).map(drop)
    }

    /// Does what [`Self::write`] does, but adds to the file's end.
    pub fn append(self, path: &Path, content: Vec<u8>) -> Result<(), Error> {
        let streams = Streams::Piped { input: content, most_output: 0 };
        self.carry_out(FileOperation::Append, &[path], streams).map(drop)
    }

    /// Says what `path` leads to.
    pub fn stat(self, path: &Path) -> Result<FileInfo, Error> {
        let infos = self.describe(FileOperation::Stat, path)?;
        infos.into_iter().next().ok_or_else(|| too_long(path))
    }

    /// Lists a folder, sorted by name.
    pub fn list(self, path: &Path) -> Result<Vec<FileInfo>, Error> {
        self.describe(FileOperation::List, path)
    }

    /// Makes a folder, and any that are missing above it.
    pub fn make_folder(self, path: &Path) -> Result<(), Error> {
        self.carry_out(FileOperation::MakeFolder, &[path], Streams::Captured(0)).map(drop)
    }

    /// Removes a file, a symlink itself, or a folder with all that is in it.
    pub fn remove(self, path: &Path) -> Result<(), Error> {
        self.carry_out(FileOperation::Remove, &[path], Streams::Captured(0)).map(drop)
    }

    /// Renames `old` to `new`, as rename(2) does.
    pub fn rename(self, old: &Path, new: &Path) -> Result<(), Error> {
        self.carry_out(FileOperation::Rename, &[old, new], Streams::Captured(0)).map(drop)
    }

    /// Returns the absolute path in the run that `path` leads to. What is missing is taken as written.
    pub fn resolve(self, path: &Path) -> Result<PathBuf, Error> {
        let streams = Streams::Captured(LARGEST_LISTING);
        let printed = self.carry_out(FileOperation::Resolve, &[path], streams)?;
        Ok(OsString::from_vec(printed).into())
    }

    fn describe(self, operation: FileOperation, path: &Path) -> Result<Vec<FileInfo>, Error> {
        let printed = self.carry_out(operation, &[path], Streams::Captured(LARGEST_LISTING))?;
        FileInfo::decode(&printed).ok_or_else(|| too_long(path))
    }

    /// Returns what the operation has printed.
    fn carry_out(
        self,
        operation: FileOperation,
        paths: &[&Path],
        streams: Streams,
    ) -> Result<Vec<u8>, Error> {
        let mut exec = Exec::new([name_of(operation)]);
        exec.command.extend(paths.iter().map(OsString::from));
        exec.stage = self.stage.to_owned();
        exec.streams = streams;
        exec.operation = Some(operation);

        let report = self.workspace.exec(&exec)?;
        match report.end {
            End::Exited(0) => Ok(report.stdout.bytes),
            End::Exited(errno) => Err(failed(operation, paths[0], errno.into())),
            End::Signalled(signal) => {
                let message = format!("signal {signal} killed the file operation");
                Err(Error::new(
                    ErrorKind::AfterTheCommand,
                    message,
                    "look at the file, and try again",
                ))
            }
            _ => Err(self.workspace.no_run(self.stage)),
        }
    }
}

/// The word that stands in the place of a program, in a receipt.
fn name_of(operation: FileOperation) -> &'static str {
    match operation {
        FileOperation::Read(_) => "read",
        FileOperation::Write => "write",
        FileOperation::Append => "append",
        FileOperation::Stat => "stat",
        FileOperation::List => "list",
        FileOperation::MakeFolder => "mkdir",
        FileOperation::Remove => "remove",
        FileOperation::Rename => "rename",
        FileOperation::Resolve => "resolve",
    }
}

fn failed(operation: FileOperation, path: &Path, errno: i32) -> Error {
    let path = path.to_string_lossy();
    let hint = match (Errno::from_raw_os_error(errno), operation) {
        (Errno::FBIG, FileOperation::Read(most)) => {
            format!("it has over {most} bytes; allow more, or stream it from `cat`")
        }
        (Errno::NOTSUP, _) => "it is no regular file; use a command such as `cat`".to_owned(),
        (Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::NOENT, _) => {
            format!("`hardpan why {}` says what a run can do there", shell_quoted(&path))
        }
        _ => "remove the cause and try again".to_owned(),
    };
    let cause = io::Error::from_raw_os_error(errno);
    let message = format!("cannot {} {path}: {cause}", name_of(operation));
    Error::new(ErrorKind::File, message, hint).with_errno(errno)
}

fn too_long(path: &Path) -> Error {
    let message =
        format!("the listing of {} takes over {} MiB", path.display(), LARGEST_LISTING >> 20);
    Error::refused(message, "use a command such as `find`")
}
