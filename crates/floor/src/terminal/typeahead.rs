//! What was typed on the caller's terminal before its keys were relayed.
//!
//! While a terminal edits lines, the kernel stores a Ctrl-D as a marked NUL. A switch to raw mode drops
//! the mark, and the command would get a NUL in place of the end of its input. So the lines that are
//! waiting are read before that switch.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use rustix::io::read;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::poll::{self, Interest};

/// How many bytes of input the kernel keeps for a terminal.
const KERNEL_BUFFER: usize = 4096;
/// As a special character's value, this switches it off.
const DISABLED: u8 = 0;

/// Takes the finished lines that wait on `keyboard`, and returns the keys that would type them again.
/// The caller has to set the terminal's modes afterwards.
pub(super) fn take(keyboard: BorrowedFd) -> io::Result<Vec<u8>> {
    let mut modes = tcgetattr(keyboard)?;
    if !modes.local_modes.contains(LocalModes::ICANON) {
        return Ok(Vec::new());
    }
    // From here on a Ctrl-D is stored as itself, so none is lost between the last read and the switch.
    let end_of_file = modes.special_codes[SpecialCodeIndex::VEOF];
    modes.special_codes[SpecialCodeIndex::VEOF] = DISABLED;
    tcsetattr(keyboard, OptionalActions::Now, &modes)?;

    let mut keys = Vec::new();
    // A terminal that has hung up reads as one Ctrl-D after another, so this needs a bound.
    while keys.len() < KERNEL_BUFFER && has_line(keyboard)? {
        let mut line = [0; KERNEL_BUFFER];
        let length = read(keyboard, &mut line)?;
        keys.extend(&line[..length]);
        if length == 0 {
            // In the middle of a line, a Ctrl-D only hands the text over. It takes a second to end the input.
            let is_in_line = keys.last().is_some_and(|&last| last != b'\n' && last != end_of_file);
            if is_in_line {
                keys.push(end_of_file);
            }
            keys.push(end_of_file);
        }
    }
    Ok(keys)
}

fn has_line(keyboard: BorrowedFd) -> io::Result<bool> {
    let [is_readable] = poll::wait([Interest::Read(keyboard)], Some(Instant::now()))?;
    Ok(is_readable)
}
