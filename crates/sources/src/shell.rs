//! Finding the files that shell code names, without running it.
//!
//! This knows words, quotes, lists in braces and plain variables. A word that depends on anything else, such as a
//! command's output, is skipped.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use hardpan_host::Host;

/// Each variable can stand for several values, and a word for their product.
const MOST_VALUES: usize = 64;
const LONGEST_VALUE: usize = 4096;
/// What can come before the command's own name.
const PREFIXES: [&[u8]; 15] = [
    b"then",
    b"do",
    b"else",
    b"if",
    b"and",
    b"or",
    b"{",
    b"builtin",
    b"export",
    b"local",
    b"declare",
    b"typeset",
    b"readonly",
    b"!",
    b"command",
];
const SOURCING: [&[u8]; 6] =
    [b"source", b".", b"source_env", b"source_env_if_exists", b"dotenv", b"dotenv_if_exists"];
/// The usual ways for a script to name its own folder.
const OWN_FOLDER: [&str; 4] =
    [r#"$(dirname "$0")"#, r#"$(dirname "${BASH_SOURCE[0]}")"#, "${BASH_SOURCE%/*}", "${0:h}"];
/// The same for the folder that it is in once links are followed.
const REAL_FOLDER: [&str; 5] = [
    r#"$(dirname "$(readlink -f "$0")")"#,
    r#"$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")"#,
    r#"$(dirname "$(realpath "$0")")"#,
    r#"$(dirname "$(realpath "${BASH_SOURCE[0]}")")"#,
    "${0:A:h}",
];
/// Stands for the `PATH` that a script adds to.
const OLD_PATH: &[u8] = b"\0";

type Word = Vec<u8>;

pub(super) struct Script<'a> {
    /// The code may run for any of these, with the variables of each.
    callers: &'a [Host],
    folder: &'a Path,
    /// Every value that each variable is given, under whatever condition.
    variables: HashMap<Word, Vec<Word>>,
}

fn path(word: &[u8]) -> PathBuf {
    OsStr::from_bytes(word).into()
}

impl<'a> Script<'a> {
    /// For code that runs in `folder`.
    pub(super) fn new(callers: &'a [Host], folder: &'a Path) -> Self {
        let mut script = Self {
            callers,
            folder,
            variables: HashMap::from([(b"PATH".to_vec(), vec![OLD_PATH.to_vec()])]),
        };
        script.set("PWD", folder);
        script
    }

    pub(super) fn set(&mut self, name: &str, value: &Path) {
        self.variables.insert(name.into(), vec![value.as_os_str().as_bytes().to_vec()]);
    }

    /// Every word of a command, those of a nested `sh -c '…'` too.
    pub(super) fn words_of(&self, command: &[u8]) -> Vec<PathBuf> {
        let words =
            commands(&command.replace("$(git rev-parse --show-toplevel)", "${PWD}")).concat();
        let nested = words
            .iter()
            .filter(|word| word.contains(&b' '))
            .flat_map(|word| commands(word).concat());
        nested
            .chain(words.clone())
            .flat_map(|word| self.expand(&word))
            .map(|word| path(&word))
            .collect()
    }

    /// The globs that the script at `file` sources, and the folders that it puts on `PATH`. `real` is
    /// where it is once links are followed.
    pub(super) fn read(
        &mut self,
        file: &Path,
        real: &Path,
        text: &[u8],
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let mut sourced = Vec::new();
        let mut programs = Vec::new();
        let mut text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_vec();
        for spelling in OWN_FOLDER {
            text = text.replace(spelling, "${OWN_FOLDER}");
        }
        for spelling in REAL_FOLDER {
            text = text.replace(spelling, "${REAL_FOLDER}");
        }
        self.set("OWN_FOLDER", file.parent().unwrap_or(file));
        self.set("REAL_FOLDER", real.parent().unwrap_or(real));
        for command in commands(&text) {
            let start = command
                .iter()
                .position(|word| !PREFIXES.contains(&&word[..]) && !word.starts_with(b"-"));
            let words: Vec<&[u8]> =
                command[start.unwrap_or(command.len())..].iter().map(Vec::as_slice).collect();
            let values =
                |words: &[&[u8]]| Vec::from_iter(words.iter().flat_map(|word| self.expand(word)));
            let is_option = |word: &&&[u8]| word.starts_with(b"-");
            let assigned = match &words[..] {
                [name, file, ..] if SOURCING.contains(name) => {
                    sourced.extend(
                        values(&[file])
                            .iter()
                            .filter(|file| !file.is_empty())
                            .map(|file| path(file)),
                    );
                    continue;
                }
                [b"PATH_add" | b"fish_add_path", folders @ ..] => {
                    programs.extend(
                        values(folders)
                            .iter()
                            .filter(|word| !word.starts_with(b"-"))
                            .map(|folder| self.folder.join(path(folder))),
                    );
                    continue;
                }
                [b"for", name, b"in", list @ ..] => vec![(*name, values(list))],
                [b"set", rest @ ..] => {
                    let rest = &rest[rest.iter().take_while(is_option).count()..];
                    Vec::from_iter(rest.split_first().map(|(name, list)| (*name, values(list))))
                }
                _ => words
                    .iter()
                    .map_while(|word| word.split_once_str("="))
                    .map(|(name, value)| (name, values(&[value])))
                    .collect(),
            };
            for (name, values) in assigned {
                if name == b"PATH" {
                    let folders = values
                        .iter()
                        .flat_map(|value| value.split_str(":"))
                        .filter(|folder| !folder.is_empty() && !folder.contains(&0));
                    for folder in folders {
                        let homes = self.callers.iter().map(|caller| &caller.home);
                        match folder.strip_prefix(b"~/") {
                            Some(rest) => programs.extend(homes.map(|home| home.join(path(rest)))),
                            None => programs.push(path(folder)),
                        }
                    }
                } else {
                    let known = self.variables.entry(name.to_vec()).or_default();
                    known.splice(..0, values);
                    known.truncate(MOST_VALUES);
                }
            }
        }
        (sourced, programs)
    }

    /// The distinct values that `of` gives for the callers.
    fn of_callers(&self, of: impl Fn(&'a Host) -> Option<&'a OsStr>) -> Vec<Word> {
        let values: BTreeSet<_> = self.callers.iter().filter_map(of).collect();
        values.into_iter().map(|value| value.as_bytes().to_vec()).collect()
    }

    /// What a word can stand for.
    fn expand(&self, word: &[u8]) -> Vec<Word> {
        if word.len() > LONGEST_VALUE {
            return Vec::new();
        }
        alternatives(word).iter().flat_map(|word| self.substitute(word)).collect()
    }

    /// The same for a word that has no list in braces.
    fn substitute(&self, word: &[u8]) -> Vec<Word> {
        let (mut results, mut rest) = match word {
            [b'~'] | [b'~', b'/', ..] => {
                (self.of_callers(|caller| Some(caller.home.as_os_str())), &word[1..])
            }
            _ => (vec![Vec::new()], word),
        };
        if rest.contains(&b'`') {
            return Vec::new();
        }
        while let Some((before, after)) = rest.split_once_str("$") {
            let is_braced = after.starts_with(b"{");
            let inner = &after[usize::from(is_braced)..];
            let (name, tail) = inner.split_at(
                inner
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
                    .count(),
            );
            let (modifier, tail) = if is_braced {
                tail.split_once_str("}").unwrap_or((b"?", b""))
            } else {
                (&b""[..], tail)
            };
            let mut values = self.variables.get(name).cloned().unwrap_or_default();
            if !matches!(name, b"PATH" | b"PWD") {
                let name = OsStr::from_bytes(name);
                values.extend(
                    self.of_callers(|caller| Some(caller.variables.get(name)?.as_os_str())),
                );
            }
            match modifier.strip_prefix(b":").unwrap_or(modifier) {
                [] => {}
                [b'-' | b'=', default @ ..] => values.extend(self.substitute(default)),
                _ => values.clear(),
            }
            let joined = results
                .iter()
                .flat_map(|start| values.iter().map(move |value| [start, before, value].concat()));
            results =
                joined.filter(|result| result.len() <= LONGEST_VALUE).take(MOST_VALUES).collect();
            rest = tail;
        }
        results.into_iter().map(|start| [&start, rest].concat()).collect()
    }
}

/// The words that lists in braces make of one: `a.sh` and `b.sh` of `{a,b}.sh`.
fn alternatives(word: &[u8]) -> Vec<Word> {
    let mut results = vec![Word::new()];
    for part in word.split_inclusive(|byte| *byte == b'}') {
        let list = part.strip_suffix(b"}").and_then(|open| open.rsplit_once_str("{"));
        let choices: Vec<Word> = match list {
            Some((before, list)) if list.contains(&b',') && !before.ends_with(b"$") => list
                .split_str(",")
                .take(MOST_VALUES)
                .map(|choice| [before, choice].concat())
                .collect(),
            _ => vec![part.to_vec()],
        };
        let joined = results
            .iter()
            .flat_map(|start| choices.iter().map(move |choice| [&start[..], choice].concat()));
        results = joined.take(MOST_VALUES).collect();
    }
    results
}

/// Splits code into simple commands, and those into words without their quotes.
pub(super) fn commands(code: &[u8]) -> Vec<Vec<Word>> {
    let mut commands = Vec::new();
    // Taking each line by itself keeps one stray quote, as in a here-document, from hiding the rest.
    for line in code.replace("\\\r\n", "").replace("\\\n", "").lines() {
        let (mut command, mut word, mut quote) = (Vec::new(), Word::new(), None);
        let mut bytes = line.iter().copied();
        while let Some(byte) = bytes.next() {
            match (quote, byte) {
                (Some(open), _) if byte == open => quote = None,
                (None | Some(b'"'), b'\\') => word.extend(bytes.next()),
                (None, b'"' | b'\'') => quote = Some(byte),
                (None, b'#') if word.is_empty() => break,
                (None, b' ' | b'\t' | b'<' | b'>' | b';' | b'&' | b'|' | b'(' | b')') => {
                    command.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                    if b";&|()".contains(&byte) {
                        commands.push(std::mem::take(&mut command));
                    }
                }
                _ => word.push(byte),
            }
        }
        command.extend(Some(word).filter(|word| !word.is_empty()));
        commands.push(command);
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_of_start_up_files_are_followed() {
        let host = Host::new(Path::new("/"), [("HOME".into(), "/h".into())]).unwrap();
        let text = br#"
            # source /commented
            [ -f ~/a ] && . ~/a; export DOTS="$HOME/my dots"
            if true; then source "${DOTS}/b" argument; fi
            [ -s "$DOTS/c" ] && \. "$DOTS/c"
            for file in ${UNSET:-~/d}/*.sh; do . "$file"; done
            source "$(dirname "$0")/e"; source $(unknown)/f; source $UNSET/g
            for file in ~/.{h,i}; do . $file; done; . "${0:A:h}/j"
            export PATH="$DOTS/bin:$PATH:~/tools"
            set -gx PATH /fish $PATH"#;
        let callers = [host];
        let mut script = Script::new(&callers, Path::new("/h"));
        let (sourced, programs) = script.read(Path::new("/own/rc"), Path::new("/real/rc"), text);
        let plain = ["/h/a", "/h/my dots/b", "/h/my dots/c", "/h/d/*.sh", "/own/e"];
        assert_eq!(sourced[..5], plain.map(PathBuf::from));
        assert_eq!(sourced[5..], ["/h/.h", "/h/.i", "/h/d/*.sh", "/real/j"].map(PathBuf::from));
        assert_eq!(programs, ["/h/my dots/bin", "/h/tools", "/fish"].map(PathBuf::from));
    }
}
