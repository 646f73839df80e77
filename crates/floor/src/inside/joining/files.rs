//! Carrying out a [`FileOperation`], in a child of a session leader.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hardpan_host::Resolver;
use rustix::fs::{PROC_SUPER_MAGIC, fstatfs};
use rustix::io::Errno;
use rustix::process::{Pid, chdir, setpgid};

use crate::error::{Error, Step, errno_of};
use crate::file_operation::{FileInfo, FileOperation};
use crate::inside::renames::make_renamable;
use crate::plan::Command;
use crate::stdio::StandardStream;
use crate::sys::fork::{exit_at_once, fork_helper};

const START_STEP: &str = "start a file operation";

/// Starts the operation in a process group of its own, as a program would be.
pub(super) fn start(operation: FileOperation, command: &Command) -> Result<Pid, Error> {
    if let Some(folder) = &command.folder {
        chdir(folder).step_at("enter", folder)?;
    }
    let paths: Vec<_> = command.argv.iter().skip(1).map(Path::new).collect();
    let child = fork_helper(StandardStream::Input.as_fd(), || {
        let errno = carry_out(operation, &paths).map_or_else(|error| errno_of(&error), |()| 0);
        exit_at_once(errno);
    });
    let child = child.step(START_STEP)?;
    // This fails only if the child has exited already, and then there is nothing left to signal.
    let _ = setpgid(Some(child), None);
    Ok(child)
}

fn carry_out(operation: FileOperation, paths: &[&Path]) -> io::Result<()> {
    match (operation, paths) {
        (FileOperation::Read(most), [path]) => read(path, most),
        (FileOperation::Write, [path]) => {
            let file = open_to_write(path, File::options().write(true))?;
            // Truncating waits until the file is known to be one that may be written.
            file.set_len(0)?;
            copy_input_to(file)
        }
        (FileOperation::Append, [path]) => {
            copy_input_to(open_to_write(path, File::options().append(true))?)
        }
        (FileOperation::Stat, [path]) => {
            let info = describe(path, &fs::metadata(path)?, path.is_symlink());
            print_infos(&[info])
        }
        (FileOperation::List, [path]) => print_infos(&list(path)?),
        (FileOperation::MakeFolder, [path]) => fs::create_dir_all(path),
        (FileOperation::Remove, [path]) => remove(path),
        (FileOperation::Rename, [old, new]) => rename(old, new),
        (FileOperation::Resolve, [path]) => {
            let absolute = std::env::current_dir()?.join(path);
            let resolved = Resolver::default().resolve(&absolute);
            output()?.write_all(resolved.path.as_os_str().as_bytes())
        }
        _ => Err(Errno::INVAL.into()),
    }
}

fn read(path: &Path, most: u64) -> io::Result<()> {
    let file = open_regular(path, File::options().read(true))?;
    if file.metadata()?.len() > most {
        return Err(Errno::FBIG.into());
    }
    // The file may grow meanwhile.
    let copied = io::copy(&mut file.take(most.saturating_add(1)), &mut output()?)?;
    if copied > most { Err(Errno::FBIG.into()) } else { Ok(()) }
}

fn open_to_write(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    match (open_regular(path, options.create(true)), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            open_regular(path, options)
        }
        (opened, _) => opened,
    }
}

/// Opens a regular file that a program in the sandbox could open too. This never waits.
fn open_regular(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    // Opening a FIFO would wake the process at its other end. If nothing is there, the open says so.
    if let Ok(metadata) = fs::metadata(path) {
        require_regular(&metadata)?;
    }
    let file = options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = file.metadata()?;
    require_regular(&metadata)?;

    // This process is a copy of the init process, and the run can make any path a symlink into
    // `/proc/self`. There it would get the caller's variables, memory and program.
    let is_own_program = fs::metadata("/proc/self/exe")
        .is_ok_and(|own| own.dev() == metadata.dev() && own.ino() == metadata.ino());
    if fstatfs(&file)?.f_type == PROC_SUPER_MAGIC || is_own_program {
        return Err(Errno::ACCESS.into());
    }
    Ok(file)
}

fn require_regular(metadata: &Metadata) -> Result<(), Errno> {
    if metadata.is_dir() {
        return Err(Errno::ISDIR);
    }
    if metadata.is_file() { Ok(()) } else { Err(Errno::NOTSUP) }
}

fn copy_input_to(mut file: File) -> io::Result<()> {
    let mut input = File::from(StandardStream::Input.as_fd().try_clone_to_owned()?);
    io::copy(&mut input, &mut file).map(drop)
}

fn list(folder: &Path) -> io::Result<Vec<FileInfo>> {
    let mut infos = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let own = match entry.metadata() {
            // It has been removed since the folder was read.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            found => found?,
        };
        let is_symlink = own.is_symlink();
        let followed = if is_symlink { fs::metadata(entry.path()).unwrap_or(own) } else { own };
        infos.push(describe(entry.file_name(), &followed, is_symlink));
    }
    infos.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(infos)
}

fn describe(name: impl Into<PathBuf>, metadata: &Metadata, is_symlink: bool) -> FileInfo {
    FileInfo {
        name: name.into(),
        mode: metadata.mode(),
        size: metadata.len(),
        modified: metadata.mtime() as f64 + metadata.mtime_nsec() as f64 / 1e9,
        is_symlink,
    }
}

fn remove(path: &Path) -> io::Result<()> {
    // With a slash at its end, a symlink's name would stand for its target.
    let path: PathBuf = path.components().collect();
    // The kernel refuses these names too, but only once the folder has been emptied.
    if path.file_name().is_none() {
        return Err(Errno::INVAL.into());
    }
    if fs::symlink_metadata(&path)?.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
}

fn rename(old: &Path, new: &Path) -> io::Result<()> {
    match fs::rename(old, new) {
        // The init process does this for a program, but cannot read this process's arguments.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            make_renamable(&std::path::absolute(old)?)?;
            fs::rename(old, new)
        }
        done => done,
    }
}

fn print_infos(infos: &[FileInfo]) -> io::Result<()> {
    output()?.write_all(&postcard::to_stdvec(infos).map_err(io::Error::other)?)
}

/// Rust's own handle has a buffer and a lock, in whatever state the fork has left them.
fn output() -> io::Result<File> {
    Ok(StandardStream::Output.as_fd().try_clone_to_owned()?.into())
}
