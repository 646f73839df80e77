//! The keys of `hardpan.toml`, as serde reads them. `data/hardpan.schema.json` describes the same
//! keys for editors.
//!
//! A new key does not compile until `parsed.rs` says whether it grants or restricts.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;
use toml::Spanned;

use crate::agent_table::AgentTable;
use crate::document::Versioned;
use crate::floor::Floor;
use crate::parts::PartTable;
use crate::path_entry::PathEntry;
use crate::secrets::declare::SecretTable;
use crate::server_request::ServerRequest;
use crate::tools::syntax::ToolTable;

/// A string, with its place in the file.
pub(crate) type Text = Spanned<String>;

/// The top level of an envelope's file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tables {
    /// The version of this format.
    pub(crate) version: Option<Spanned<i64>>,
    pub(crate) floor: Option<Spanned<Floor>>,
    pub(crate) profiles: Vec<Text>,
    /// Only a profile has this.
    pub(crate) agent: Option<Spanned<AgentTable>>,
    pub(crate) files: FilesTable,
    pub(crate) env: EnvTable,
    pub(crate) limits: LimitsTable,
    pub(crate) network: NetworkTable,
    pub(crate) secrets: BTreeMap<Text, SecretTable>,
    pub(crate) calls: CallsTable,
    pub(crate) tools: BTreeMap<Text, ToolTable>,
    pub(crate) parts: BTreeMap<Text, PartTable>,
}

impl Versioned for Tables {
    fn version(&self) -> Option<&Spanned<i64>> {
        self.version.as_ref()
    }
}

/// `[files]`: what a run may do with which paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct FilesTable {
    /// Read-only.
    pub(crate) read: Vec<PathEntry>,
    /// Writable, with the writes staged. The workspace is staged by default.
    pub(crate) stage: Vec<PathEntry>,
    /// Writable, and live at once.
    pub(crate) write: Vec<PathEntry>,
    /// Writable, kept for later runs, and never adopted.
    pub(crate) cache: Vec<PathEntry>,
    /// Fails to open, whatever grants it. Takes globs.
    pub(crate) hide: Vec<Text>,
    /// Read-only and never adopted, whatever grants it. Takes globs.
    pub(crate) deny_write: Vec<Text>,
    /// The user's own permission sources, which are adopted only when named. Takes globs.
    pub(crate) hold: Vec<Text>,
    /// Device nodes, such as a GPU's.
    pub(crate) devices: Vec<PathEntry>,
    /// Treated like what git ignores. Takes globs.
    pub(crate) ignore: Vec<Text>,
    /// For each path, the file that a run finds there in place of the host's.
    pub(crate) replace: BTreeMap<String, Text>,
}

/// `[env]`: a run's environment, beyond the default allow-list.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct EnvTable {
    /// Variables to pass on from the host. A name may end in `*`.
    pub(crate) pass: Vec<Text>,
    /// Variables to set.
    pub(crate) set: BTreeMap<String, Text>,
}

/// `[limits]`: what a run may use. The smallest limit of any scope counts.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct LimitsTable {
    /// How long the command may run, such as "90s" or "1h 30m".
    pub(crate) time: Option<Text>,
    /// How much memory its processes may use together, such as "4GiB".
    pub(crate) memory: Option<Text>,
    /// How many processes and threads it may have at once.
    pub(crate) processes: Option<Spanned<NonZeroU32>>,
    /// How much it may write.
    pub(crate) disk: Option<Text>,
}

/// `[network]`: what a run may connect to, and what may connect to it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct NetworkTable {
    /// Hosts that may be reached.
    pub(crate) allow: Vec<Text>,
    /// Hosts that may not, whatever allows them.
    pub(crate) deny: Vec<Text>,
    /// The run's ports that can be reached on the host's loopback.
    pub(crate) publish: Vec<Spanned<u16>>,
    /// The paths of Unix sockets that may be reached.
    pub(crate) sockets: Vec<PathEntry>,
    /// The only methods and paths that the hosts named here may get.
    pub(crate) requests: Vec<Text>,
    /// The only refs that git may push to the hosts named here.
    pub(crate) push: Vec<Text>,
}

/// `[calls]`: what applies to the calls of every tool.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct CallsTable {
    /// The paths that a call may keep its state in.
    pub(crate) allowed_state_paths: Vec<Text>,
    /// Whether only a guarded call may change a state path.
    pub(crate) reserved: Option<Spanned<bool>>,
    /// The tools that may not be called, whatever lists them. Takes globs.
    pub(crate) deny: Vec<Text>,
    /// What a server behind the gateway may ask of the client.
    pub(crate) server_requests: Vec<Spanned<ServerRequest>>,
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::document::Document;
    use crate::error::Error;
    use crate::origin::Scope;

    fn parse(bytes: &[u8]) -> Result<Document<Tables>, Error> {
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
            (
                b"[files]\nread = [\n{ path = 'x', optinal = true }]",
                3,
                "unknown key `optinal`",
                "did you mean `optional`?",
            ),
            (b"[files]\nread = [{ optional = true }]", 2, "`path` is missing", "add it"),
            (
                b"[files]\nhide = [{ path = 'x' }]",
                2,
                "expected a string, found a table",
                "write it",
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
            ("[secrets.s]", &schema["definitions"]["secret"]),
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
