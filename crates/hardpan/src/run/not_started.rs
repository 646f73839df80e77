//! Saying why a command's program could not be executed, as a shell would, with a next step.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use hardpan_host::{Host, is_absent};
use hardpan_view::{Place, missing_for_program};

use crate::error::{Error, ErrorKind};
use crate::text::shell_quoted;

/// The error for a `program` whose `execve` failed with `errno`, in a view that has these `places`.
pub(super) fn not_started(
    host: &Host,
    places: &BTreeMap<PathBuf, Place>,
    program: &OsStr,
    errno: i32,
) -> Error {
    let error = io::Error::from_raw_os_error(errno);
    let name = program.to_string_lossy();
    if !is_absent(&error) {
        let message = format!("cannot execute {name}: {error}");
        let hint = "check that it is executable (`chmod +x`), built for this machine, and not under a `hide` rule";
        return Error::new(ErrorKind::NotExecutable, message, hint);
    }

    let hint = match host.find_program_as_named(program) {
        None if name.contains(' ') => {
            "give the arguments as separate words, or use `sh -c`".to_owned()
        }
        None if name.contains('/') => "check its path".to_owned(),
        None => "check its name, and that its folder is on PATH; for shell syntax, such as `cd` or `NAME=value`, use `sh -c '…'`".to_owned(),
        Some(found) => match missing_for_program(host, places, &found) {
            Some(missing) => {
                // The kernel also says ENOENT of a program whose interpreter or loader is missing.
                let is_in_it = |path| host.resolve(path).starts_with(&missing);
                let what =
                    if found.ancestors().take(2).any(is_in_it) { "it" } else { "its interpreter" };
                let missing = shell_quoted(&missing.to_string_lossy());
                format!("the run cannot see {what}; add `--read {missing}`")
            }
            None => "the run cannot see its interpreter, or the stage has deleted it; \
                     `--read FOLDER` shows the run a folder"
                .to_owned(),
        },
    };
    Error::new(ErrorKind::NotFound, format!("cannot find {name}"), hint)
}
