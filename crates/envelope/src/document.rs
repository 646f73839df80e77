//! The syntax of `hardpan.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::{Error, Key, Line, Origin, Scope, profile, tools};

const VERSION: i64 = 1;

/// An envelope: what a run of hardpan may see and change.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tables {
    /// The version of this format.
    version: Option<Spanned<i64>>,
    pub(crate) floor: Option<Spanned<crate::Floor>>,
    pub(crate) profiles: Texts,
    /// Only in a profile.
    pub(crate) agent: Option<Spanned<profile::Table>>,
    pub(crate) files: Files,
    pub(crate) env: Env,
    pub(crate) limits: Limits,
    pub(crate) network: Network,
    pub(crate) calls: Calls,
    pub(crate) tools: BTreeMap<Spanned<String>, tools::syntax::Table>,
    pub(crate) parts: BTreeMap<String, crate::parts::Table>,
}

type Texts = Vec<Spanned<String>>;

/// What a run may do with which paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Files {
    /// Read-only.
    read: Texts,
    /// Writable, with the writes staged. The workspace is staged by default.
    stage: Texts,
    /// Writable, and live at once.
    write: Texts,
    /// Writable, kept for later runs, and never adopted.
    cache: Texts,
    /// Fails to open, whatever grants it. Takes globs.
    hide: Texts,
    /// Read-only and never adopted, whatever grants it. Takes globs.
    deny_write: Texts,
    /// Your own permission sources: adopted only when named. Takes globs.
    hold: Texts,
    /// Device nodes, such as a GPU's.
    devices: Texts,
}

impl Tables {
    /// Every entry that names a path.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (Key, &Spanned<String>)> {
        let Files { read, stage, write, cache, hide, deny_write, hold, devices } = &self.files;
        let lists = [
            (Key::Read, read),
            (Key::Stage, stage),
            (Key::Write, write),
            (Key::Cache, cache),
            (Key::Hide, hide),
            (Key::DenyWrite, deny_write),
            (Key::Hold, hold),
            (Key::Devices, devices),
            (Key::Sockets, &self.network.sockets),
        ];
        lists.into_iter().flat_map(|(key, list)| list.iter().map(move |entry| (key, entry)))
    }
}

/// A run's environment, beyond the default allow-list.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Env {
    /// Variables to pass on from the host. A name may end in `*`.
    pub(crate) pass: Texts,
    /// Variables to set.
    pub(crate) set: BTreeMap<String, Spanned<String>>,
}

/// What a run may use. The smallest limit of any scope counts.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Limits {
    /// How long the command may run, such as "90s" or "1h 30m".
    pub(crate) time: Option<Spanned<String>>,
    pub(crate) memory: Option<Spanned<String>>,
    pub(crate) processes: Option<Spanned<std::num::NonZeroU32>>,
    pub(crate) disk: Option<Spanned<String>>,
}

/// The hosts that may be reached.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Network {
    pub(crate) allow: Texts,
    pub(crate) deny: Texts,
    pub(crate) publish: Vec<Spanned<u16>>,
    sockets: Texts,
}

/// What applies to the calls of every tool.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Calls {
    pub(crate) allowed_state_paths: Texts,
}

/// A parsed file.
#[derive(Debug)]
pub struct Document<T = Tables> {
    pub(crate) path: PathBuf,
    pub(crate) scope: Scope,
    /// Without a byte order mark or carriage returns.
    pub text: String,
    pub tables: T,
}

/// The top table of a file that can say which version of its format it has.
pub trait Versioned: DeserializeOwned + Default {
    fn version(&self) -> Option<&Spanned<i64>>;
}

impl Versioned for Tables {
    fn version(&self) -> Option<&Spanned<i64>> {
        self.version.as_ref()
    }
}

impl<T: Versioned> Document<T> {
    /// `None` if there is no such file.
    pub fn read(path: &Path, scope: Scope) -> Result<Option<Self>, Error> {
        match hardpan_host::read_small(path) {
            Ok(bytes) => Self::parse(path, scope, &bytes).map(Some),
            // A link that leads nowhere may have led to rules that narrow.
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                    && !path.is_symlink() =>
            {
                Ok(None)
            }
            Err(error) => {
                let message = format!("cannot read {}: {error}", path.display());
                Err(Error::new(message, "make it a readable text file, or remove it"))
            }
        }
    }

    pub(crate) fn parse(path: &Path, scope: Scope, bytes: &[u8]) -> Result<Self, Error> {
        let text = decode(bytes).map_err(|valid| {
            let number = bytes[..valid].iter().filter(|&&byte| byte == b'\n').count() + 1;
            let line = Line { file: path.to_owned(), scope, number, text: String::new() };
            Error::new("this is not UTF-8 text", "save the file as UTF-8").at(&Origin::File(line))
        })?;
        let mut document = Self { path: path.to_owned(), scope, text, tables: T::default() };
        document.tables = toml::from_str(&document.text)
            .map_err(|error| explain(&error).at(&document.origin(&error.span().unwrap_or(0..0))))?;
        match document.tables.version() {
            Some(version) if *version.get_ref() != VERSION => {
                let message =
                    format!("this hardpan reads version {VERSION}, not {}", version.get_ref());
                let error = Error::new(message, "update hardpan, or write `version = 1`");
                Err(error.at(&document.origin(&version.span())))
            }
            _ => Ok(document),
        }
    }
}

impl Document {
    /// Whether it does anything but narrow.
    pub(crate) fn grants(&self) -> bool {
        let Tables {
            version: _,
            limits: _,
            floor: _,
            files: _,
            agent: _,
            profiles,
            env,
            network,
            calls,
            tools,
            parts,
        } = &self.tables;
        let lists = [profiles, &env.pass, &network.allow, &calls.allowed_state_paths];
        !network.publish.is_empty()
            || self.tables.entries().any(|(key, _)| key.grants())
            || lists.iter().any(|list| !list.is_empty())
            || !env.set.is_empty()
            || !tools.is_empty()
            || !parts.is_empty()
    }
}

impl<T> Document<T> {
    pub fn origin(&self, span: &Range<usize>) -> Origin {
        const LONGEST_SHOWN: usize = 200;
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = &self.text[start..before.len() + after.find('\n').unwrap_or(after.len())];
        Origin::File(Line {
            file: self.path.clone(),
            scope: self.scope,
            number: before.matches('\n').count() + 1,
            text: line.trim().chars().take(LONGEST_SHOWN).collect(),
        })
    }
}

/// Reads text as editors save it. The error is the length of the valid start.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let utf16 = |body: &[u8], unit: fn([u8; 2]) -> u16| match body.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().map(|&pair| unit(pair)))
            .collect::<Result<_, _>>()
            .map_err(|_| 0),
        _ => Err(0usize),
    };
    let text: String = match bytes {
        [0xff, 0xfe, body @ ..] => utf16(body, u16::from_le_bytes)?,
        [0xfe, 0xff, body @ ..] => utf16(body, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map_err(|error| error.valid_up_to())?.to_owned(),
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Puts the parser's complaint in the envelope's terms.
fn explain(error: &toml::de::Error) -> Error {
    let message = error.message().trim_end();
    if let Some(key) = message.strip_prefix("missing field ") {
        return Error::new(format!("{key} is missing"), "add it");
    }
    let (noun, rest) = message
        .strip_prefix("unknown variant `")
        .map_or(("key", message.strip_prefix("unknown field `")), |rest| ("value", Some(rest)));
    if let Some((unknown, known)) = rest.and_then(|rest| rest.rsplit_once("`, expected")) {
        let known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
        let distance = |key: &str| strsim::damerau_levenshtein(key, &unknown.to_lowercase());
        let hint = match known.iter().min_by_key(|key| distance(key)) {
            Some(key) if distance(key) <= 2 => format!("did you mean `{key}`?"),
            _ => format!("the {noun}s here are: {}", known.join(", ")),
        };
        return Error::new(format!("unknown {noun} `{unknown}`"), hint);
    }
    if let Some((found, _)) =
        message.strip_prefix("invalid value: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        return Error::new(
            format!("{found} is out of range here"),
            "correct that number, or leave the line out",
        );
    }
    let Some((found, wanted)) =
        message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    else {
        return Error::new(format!("this is not valid TOML: {message}"), "correct that line");
    };
    let (wanted, hint) = match wanted {
        "a sequence" => ("a list", "write it in brackets, as in [\"one\", \"two\"]"),
        "a string" => {
            ("a string", "write it in quotes, and a time or size with its unit, as in \"30s\"")
        }
        "a map" | "a table" => ("a table", "write `name = value` lines under a [header]"),
        "a boolean" => ("true or false", "write it without quotes"),
        "a JSON number" => ("a number", "write it without quotes"),
        "u16" => ("a port", "write a number from 1 to 65535, without quotes"),
        "u8" => ("a whole number from 0 to 255", "write it without quotes"),
        _ => ("a whole number", "write it without quotes"),
    };
    let found = found.replacen("sequence", "a list", 1).replacen(
        "map",
        "a table",
        usize::from(found == "map"),
    );
    Error::new(format!("expected {wanted}, found {found}"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Document, Error> {
        Document::parse(Path::new("hardpan.toml"), Scope::Workspace, bytes)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "[env]\nset = { GREETING = \"\"\"\nhé\nllo\"\"\" }\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [windows.as_bytes(), &utf16] {
            let document = parse(saved).unwrap();
            assert_eq!(document.text, clean);
            assert_eq!(document.tables.env.set["GREETING"].get_ref(), "hé\nllo");
        }
    }

    #[test]
    fn a_mistake_gives_its_line_and_a_next_step() {
        for (text, number, message, hint) in [
            (&b"[files]\n\nraed = []"[..], 3, "unknown key `raed`", "did you mean `read`?"),
            (b"[limits]\nspeed = 1", 2, "unknown key `speed`", "the keys here are: time, memory"),
            (
                b"[files]\nread = 'x'",
                2,
                "expected a list, found string \"x\"",
                "write it in brackets",
            ),
            (b"[env.set]\nCI = 1", 2, "expected a string, found integer `1`", "write it in quotes"),
            (b"files = 3", 1, "expected a table, found integer `3`", "write `name = value`"),
            (b"\nversion = 2", 2, "this hardpan reads version 1, not 2", "update hardpan"),
            (b"# caf\xe9", 1, "this is not UTF-8 text", "save the file as UTF-8"),
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!((error.line.unwrap().number, &*error.message), (number, message));
            assert!(error.hint.starts_with(hint), "{}", error.hint);
        }
    }

    #[test]
    fn the_published_schema_has_exactly_the_keys_that_are_read() {
        let schema: serde_json::Value =
            serde_json::from_str(include_str!("../data/hardpan.schema.json")).unwrap();
        let tables = ["files", "env", "limits", "network", "calls"]
            .map(|table| (format!("[{table}]"), &schema["properties"][table]));
        let named = [
            ("", &schema),
            ("[parts.p]", &schema["definitions"]["part"]),
            ("[tools.t]", &schema["definitions"]["tool"]),
            ("[tools.t.params.p]", &schema["definitions"]["parameter"]),
        ];
        for (header, described) in
            named.map(|(header, table)| (header.to_owned(), table)).into_iter().chain(tables)
        {
            let hint = parse(format!("{header}\nunheard_of = 1").as_bytes()).unwrap_err().hint;
            let mut read: Vec<_> =
                hint.strip_prefix("the keys here are: ").unwrap().split(", ").collect();
            read.sort_unstable();
            assert_eq!(Vec::from_iter(described["properties"].as_object().unwrap().keys()), read);
            assert_eq!(described["additionalProperties"], false);
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = format!("[files]\nread = {}", "[".repeat(100_000));
        assert_eq!(parse(text.as_bytes()).unwrap_err().line.unwrap().number, 2);
    }
}
