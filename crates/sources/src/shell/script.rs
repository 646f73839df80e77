//! Finding the files that a shell script sources, and the folders that it puts on `PATH`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_host::Host;

use super::expansion::{INHERITED_PATH, Variables};
use super::lexer::{Word, split_commands};

/// The keywords and builtins that can come before a command's own name or an assignment.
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
/// The commands of shells and of direnv that load the file in their first argument.
const SOURCE_COMMANDS: [&[u8]; 6] =
    [b"source", b".", b"source_env", b"source_env_if_exists", b"dotenv", b"dotenv_if_exists"];
/// The usual ways for a script to name its own folder.
const OWN_FOLDER_IDIOMS: [&str; 8] = [
    r#"$(dirname "$0")"#,
    r#"$(dirname -- "$0")"#,
    "$(dirname $0)",
    r#"$(dirname "${BASH_SOURCE[0]}")"#,
    "${BASH_SOURCE%/*}",
    "${0%/*}",
    "${0:h}",
    // One of the others has been replaced in this by now.
    r#"$(cd "${OWN_FOLDER}" && pwd)"#,
];
/// The usual ways for a script to name the folder that it is in once symlinks are followed.
const REAL_FOLDER_IDIOMS: [&str; 6] = [
    r#"$(dirname "$(readlink -f "$0")")"#,
    r#"$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")"#,
    r#"$(dirname "$(realpath "$0")")"#,
    r#"$(dirname "$(realpath "${BASH_SOURCE[0]}")")"#,
    "${0:A:h}",
    r#"$(cd "${REAL_FOLDER}" && pwd)"#,
];

/// The paths that a script refers to.
#[derive(Default)]
pub(crate) struct References {
    /// The files that it sources. They may be relative, and may have wildcards.
    pub(crate) sourced: Vec<PathBuf>,
    /// The entries that it adds to `PATH`. They may be relative.
    pub(crate) path_entries: Vec<PathBuf>,
}

/// A variable that a command sets, and every value that it may get.
struct Assignment<'a> {
    name: &'a [u8],
    values: Vec<Word>,
}

/// Reads the scripts that one shell would run, and keeps their variables from one to the next.
pub(crate) struct Scanner<'a> {
    /// The code may run for any of these callers.
    callers: &'a [Host],
    /// The folder that the code runs in.
    folder: &'a Path,
    variables: Variables<'a>,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(callers: &'a [Host], folder: &'a Path) -> Self {
        let mut scanner = Self { callers, folder, variables: Variables::new(callers) };
        scanner.set_variable("PWD", folder);
        scanner
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: &Path) {
        self.variables.replace(name.as_bytes(), value.as_os_str().as_bytes());
    }

    /// Every word of a command line, expanded. That includes the words of a nested `sh -c '…'`.
    pub(crate) fn words_of(&self, command: &[u8]) -> Vec<PathBuf> {
        self.picked_words_of(command, |_| true)
    }

    fn picked_words_of(&self, command: &[u8], is_picked: fn(&Word) -> bool) -> Vec<PathBuf> {
        let command = command.replace("$(git rev-parse --show-toplevel)", "${PWD}");
        let outer_words = split_commands(&command).concat();

        let mut words = Vec::new();
        for word in outer_words.iter().filter(|word| word.contains(&b' ')) {
            words.extend(split_commands(word).concat());
        }
        words.extend(outer_words);
        words.retain(is_picked);

        let expanded = words.iter().flat_map(|word| self.variables.expand(word));
        expanded.map(|word| to_path(&word)).collect()
    }

    /// Scans the `text` of the script at `file`. `real` is where that is once symlinks are followed.
    pub(crate) fn scan(&mut self, file: &Path, real: &Path, text: &[u8]) -> References {
        let text = with_folder_variables(text);
        self.set_variable("OWN_FOLDER", file.parent().unwrap_or(file));
        self.set_variable("REAL_FOLDER", real.parent().unwrap_or(real));

        let mut references = References::default();
        for command in split_commands(&text) {
            let words = command.iter().map(Vec::as_slice);
            let words: Vec<_> =
                words.skip_while(|word| PREFIXES.contains(word) || is_option(word)).collect();
            self.scan_command(&words, &mut references);
        }
        references
    }

    /// Every word of the script that was scanned last that expands to an absolute path.
    pub(crate) fn paths_in_script(&self, text: &[u8]) -> Vec<PathBuf> {
        let may_be_one = |word: &Word| matches!(word.first(), Some(b'/' | b'~' | b'$' | b'{'));
        let mut paths = self.picked_words_of(&with_folder_variables(text), may_be_one);
        paths.retain(|path| path.is_absolute());
        paths
    }

    /// The simple commands in the `text` of the script at `file`, with their words expanded. A command
    /// comes once for each value of its variables. A word that cannot be expanded stays as it is.
    pub(crate) fn expanded_commands(&mut self, file: &Path, text: &[u8]) -> Vec<Vec<Word>> {
        let text = with_folder_variables(text)
            .replace("$(git rev-parse --show-toplevel)", "${PWD}")
            .replace("$(pwd)", "${PWD}");
        // This learns the script's variables.
        self.scan(file, file, &text);

        let mut commands = Vec::new();
        for command in split_commands(&text) {
            let values: Vec<_> = command.iter().map(|word| self.variables.expand(word)).collect();
            let variants = values.iter().map(Vec::len).max().unwrap_or(0).max(1);
            for variant in 0..variants {
                let words = command.iter().zip(&values).map(|(word, values)| {
                    values.get(variant).or(values.first()).unwrap_or(word).clone()
                });
                commands.push(words.collect());
            }
        }
        commands
    }

    fn scan_command(&mut self, words: &[&[u8]], references: &mut References) {
        match words {
            [command, file, ..] if SOURCE_COMMANDS.contains(command) => {
                for file in self.variables.expand(file) {
                    if !file.is_empty() {
                        references.sourced.push(to_path(&file));
                    }
                }
            }
            // These are direnv's and fish's.
            [b"PATH_add" | b"fish_add_path", folders @ ..] => {
                for folder in self.expand_all(folders) {
                    if !is_option(&folder) {
                        references.path_entries.push(self.folder.join(to_path(&folder)));
                    }
                }
            }
            _ => {
                for Assignment { name, values } in self.assignments_in(words) {
                    if name == b"PATH" {
                        references.path_entries.extend(self.new_path_entries(&values));
                    } else {
                        self.variables.add(name, values);
                    }
                }
            }
        }
    }

    /// The variables that a command sets: with `for`, with fish's `set`, or as `NAME=VALUE`.
    fn assignments_in<'w>(&self, words: &[&'w [u8]]) -> Vec<Assignment<'w>> {
        match words {
            [b"for", name, b"in", list @ ..] => {
                vec![Assignment { name, values: self.expand_all(list) }]
            }
            [b"set", arguments @ ..] => {
                let options = arguments.iter().take_while(|word| is_option(word)).count();
                match &arguments[options..] {
                    [name, list @ ..] => vec![Assignment { name, values: self.expand_all(list) }],
                    [] => Vec::new(),
                }
            }
            _ => {
                let pairs = words.iter().map_while(|word| word.split_once_str("="));
                let assign =
                    |(name, value)| Assignment { name, values: self.variables.expand(value) };
                pairs.map(assign).collect()
            }
        }
    }

    /// The entries in these values of `PATH`, without those that the script inherited.
    fn new_path_entries(&self, values: &[Word]) -> Vec<PathBuf> {
        let mut entries = Vec::new();
        for entry in values.iter().flat_map(|value| value.split_str(":")) {
            if entry.is_empty() || entry.contains(&INHERITED_PATH) {
                continue;
            }
            // In an assignment, a shell expands a tilde after a colon too.
            if let Some(in_home) = entry.strip_prefix(b"~/") {
                entries
                    .extend(self.callers.iter().map(|caller| caller.home.join(to_path(in_home))));
            } else {
                entries.push(to_path(entry));
            }
        }
        entries
    }

    fn expand_all(&self, words: &[&[u8]]) -> Vec<Word> {
        words.iter().flat_map(|word| self.variables.expand(word)).collect()
    }
}

/// A script's text, with a variable in place of each idiom for its own folder.
fn with_folder_variables(text: &[u8]) -> Vec<u8> {
    let mut text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_vec();
    if !["$0", "${0", "BASH_SOURCE"].iter().any(|own_name| text.contains_str(own_name)) {
        return text;
    }
    for idiom in OWN_FOLDER_IDIOMS {
        text = text.replace(idiom, "${OWN_FOLDER}");
    }
    for idiom in REAL_FOLDER_IDIOMS {
        text = text.replace(idiom, "${REAL_FOLDER}");
    }
    text
}

fn is_option(word: &[u8]) -> bool {
    word.starts_with(b"-")
}

fn to_path(word: &[u8]) -> PathBuf {
    OsStr::from_bytes(word).into()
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
        let mut scanner = Scanner::new(&callers, Path::new("/h"));
        let References { sourced, path_entries } =
            scanner.scan(Path::new("/own/rc"), Path::new("/real/rc"), text);
        let plain = ["/h/a", "/h/my dots/b", "/h/my dots/c", "/h/d/*.sh", "/own/e"];
        assert_eq!(sourced[..5], plain.map(PathBuf::from));
        assert_eq!(sourced[5..], ["/h/.h", "/h/.i", "/h/d/*.sh", "/real/j"].map(PathBuf::from));
        assert_eq!(path_entries, ["/h/my dots/bin", "/h/tools", "/fish"].map(PathBuf::from));
    }
}
