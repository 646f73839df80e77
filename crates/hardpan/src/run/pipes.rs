//! Finding the pipes that a command's arguments name, as after a shell's `<(…)` or `>(…)`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::os::fd::RawFd;

use hardpan_floor::{MOST_PIPES, NoPipe, Pipe};

/// What comes before a descriptor's number in a path. bash and ksh write the first, and zsh the second.
const FOLDERS: [&str; 2] = ["/dev/fd/", "/proc/self/fd/"];
/// What may stand beside a path in an argument, as in `if=PATH`, `@PATH`, `file://PATH` or `PATH,PATH`.
const SEPARATORS: [char; 4] = ['=', '@', ':', ','];
/// An argument with one of these, or with white space, is taken for a script.
const SCRIPT_SYNTAX: &str = ";&|<>(){}$`'\"\\";

/// The pipes that a command gets besides its standard streams. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Pipes(Vec<Pipe>);

/// A descriptor that an argument names, and that the command does not get. It is displayed as a
/// sentence that says why.
#[derive(Debug)]
pub struct WithheldDescriptor {
    number: RawFd,
    reason: Reason,
}

#[derive(Debug)]
enum Reason {
    NoPipe(NoPipe),
    OnlyInScript,
    TooMany,
}

/// Where a command has the path of a descriptor.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Naming {
    /// As an argument, or as the value in one.
    Argument,
    /// Only in a longer text. That is often a script which somebody else wrote, so it gets no pipe.
    Script,
}

impl Pipes {
    /// Takes each pipe that this process has inherited, and that an argument of `command` names as
    /// `/dev/fd/N` or `/proc/self/fd/N`. Also returns the descriptors that are named and not taken.
    ///
    /// Whoever wrote `command` thereby chooses among this process's inherited pipes. So call this for
    /// your user's own command line, and not for words from an agent. A descriptor that is marked
    /// close-on-exec is never taken, and the standard library marks all that it opens.
    pub fn named_in(command: &[OsString]) -> (Self, Vec<WithheldDescriptor>) {
        let mut pipes = Vec::new();
        let mut withheld = Vec::new();
        for (number, naming) in descriptors_in(command) {
            let reason = match (naming, Pipe::inherited(number)) {
                (Naming::Argument, Ok(pipe)) if pipes.len() < MOST_PIPES => {
                    pipes.push(pipe);
                    continue;
                }
                (Naming::Argument, Ok(_)) => Reason::TooMany,
                (Naming::Script, Ok(_)) => Reason::OnlyInScript,
                // A script may well open that descriptor itself.
                (Naming::Script, Err(NoPipe::NotInherited)) => continue,
                (Naming::Argument | Naming::Script, Err(cause)) => Reason::NoPipe(cause),
            };
            withheld.push(WithheldDescriptor { number, reason });
        }
        (Self(pipes), withheld)
    }

    pub(super) fn for_floor(&self) -> &[Pipe] {
        &self.0
    }
}

impl fmt::Display for WithheldDescriptor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the command does not get descriptor {}: ", self.number)?;
        match &self.reason {
            Reason::NoPipe(NoPipe::NotInherited) => write!(out, "hardpan was not given it"),
            Reason::NoPipe(NoPipe::OtherType) => {
                write!(out, "only pipes are passed on, such as that of `<(cat FILE)`")
            }
            Reason::NoPipe(NoPipe::Failed(error)) => write!(out, "{error}"),
            Reason::OnlyInScript => write!(out, "its path has to be an argument of its own"),
            Reason::TooMany => write!(out, "at most {MOST_PIPES} pipes are passed on"),
        }
    }
}

/// The descriptors whose paths are in `command`, apart from the standard streams.
fn descriptors_in(command: &[OsString]) -> BTreeMap<RawFd, Naming> {
    let mut found = BTreeMap::new();
    for word in command {
        let word = word.to_string_lossy();
        let is_script = word.contains(|c: char| c.is_whitespace() || SCRIPT_SYNTAX.contains(c));
        if is_script {
            for number in mentioned_in(&word) {
                found.entry(number).or_insert(Naming::Script);
            }
        } else {
            for number in word.split(SEPARATORS).filter_map(named_by) {
                found.insert(number, Naming::Argument);
            }
        }
    }
    found.retain(|&number, _| number > 2);
    found
}

/// The descriptor that `value` is the path of. A short option may come first, as in `-f/dev/fd/63`.
fn named_by(value: &str) -> Option<RawFd> {
    let path = match value.strip_prefix('-') {
        Some(option) => option.trim_start_matches(|c: char| c.is_ascii_alphanumeric()),
        None => value,
    };
    // These two slashes are those of `file://`.
    let path = path.strip_prefix("//").unwrap_or(path);
    let digits = FOLDERS.iter().find_map(|folder| path.strip_prefix(folder))?;
    let number: RawFd = digits.parse().ok()?;
    // The kernel knows no other spelling, such as `+3` or `03`.
    (number.to_string() == digits).then_some(number)
}

/// Each descriptor whose path is anywhere in `script`.
fn mentioned_in(script: &str) -> Vec<RawFd> {
    let mut numbers = Vec::new();
    for folder in FOLDERS {
        for rest in script.split(folder).skip(1) {
            let length = rest.bytes().take_while(u8::is_ascii_digit).count();
            if let Ok(number) = rest[..length].parse() {
                numbers.push(number);
            }
        }
    }
    numbers
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    fn found_in(words: &[&str]) -> Vec<(RawFd, Naming)> {
        let command: Vec<_> = words.iter().map(OsString::from).collect();
        descriptors_in(&command).into_iter().collect()
    }

    #[test]
    fn a_path_names_its_descriptor_alone_or_as_a_value() {
        for word in [
            "/dev/fd/63",
            "/proc/self/fd/63",
            "--file=/dev/fd/63",
            "if=/dev/fd/63",
            "-xf/dev/fd/63",
            "field=@/dev/fd/63",
            "file:///dev/fd/63",
            "other,/dev/fd/63,/dev/fd/63",
        ] {
            assert_eq!(found_in(&[word]), [(63, Naming::Argument)], "{word}");
        }
    }

    #[test]
    fn other_paths_and_the_standard_streams_name_none() {
        let endings = ["", "0", "2", "-4", "+4", "04", "4x", "4/file", "99999999999"];
        for word in endings.map(|ending| format!("/dev/fd/{ending}")) {
            assert_eq!(found_in(&[&word]), [], "{word}");
        }
        assert_eq!(found_in(&["/mnt/dev/fd/4", "old/dev/fd/4", "/proc/1/fd/4"]), []);
    }

    #[test]
    fn a_script_only_mentions_a_descriptor_unless_an_argument_names_it_too() {
        for script in ["cat /dev/fd/4", "cat</dev/fd/4", "x=/dev/fd/4;cat$IFS$x"] {
            assert_eq!(found_in(&[script]), [(4, Naming::Script)], "{script}");
            assert_eq!(found_in(&[script, "/dev/fd/4", script]), [(4, Naming::Argument)]);
        }
    }

    #[test]
    fn a_pipe_that_this_process_has_opened_for_itself_is_not_taken() {
        let (reader, _writer) = std::io::pipe().unwrap();
        let path = format!("/dev/fd/{}", reader.as_raw_fd());

        let (pipes, withheld) = Pipes::named_in(&[path.into()]);
        assert!(pipes.for_floor().is_empty());
        let [only] = &withheld[..] else { panic!("{withheld:?}") };
        assert!(matches!(only.reason, Reason::NoPipe(NoPipe::NotInherited)), "{only}");
    }
}
