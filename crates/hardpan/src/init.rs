//! A starting `hardpan.toml` that fits the project.

use std::io::Write;
use std::path::{Path, PathBuf};

use hardpan_host::ENVELOPE_FILE;
use hardpan_state::children;
use hardpan_view::holds_credentials;

use crate::{Error, Workspace};

/// The manifests that can name a dependency by its path.
const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"];
const MIGRATIONS: [&str; 4] = ["migrations", "db/migrate", "prisma/migrations", "alembic/versions"];
const DEPLOYMENT: [&str; 5] = ["deploy", "infra", "terraform", "k8s", "helm"];

impl Workspace {
    /// Writes the workspace's envelope, and returns its path. The file only narrows, so it needs no
    /// approval: grants are suggested in comments.
    #[doc(hidden)]
    pub fn init(&self) -> Result<PathBuf, Error> {
        let top = self.path();
        let existing = |names: &[&str]| {
            Vec::from_iter(
                names.iter().filter(|name| top.join(name).is_dir()).map(|&name| name.to_owned()),
            )
        };
        let entries =
            std::fs::read_dir(top).into_iter().flatten().flatten().map(|entry| entry.path());
        // These are only suggestions, so a folder that cannot be listed has none.
        let children = |folder: &Path| children(folder).unwrap_or_default();
        let nested = children(top).into_iter().filter(|folder| {
            ["certs", "config", "secrets"].iter().any(|name| folder.ends_with(name))
        });
        let files = entries
            .chain(nested.flat_map(|folder| children(&folder)))
            .filter(|path| holds_credentials(path));
        let mut secrets: Vec<_> = files
            .filter_map(|path| Some(path.strip_prefix(top).ok()?.to_str()?.to_owned()))
            .collect();
        secrets.sort();

        let line = |key: &str, found: Vec<String>, is_on: bool, example: &str, note: &str| {
            let hash = if is_on && !found.is_empty() { "" } else { "# " };
            let values: Vec<_> = if found.is_empty() { vec![example.to_owned()] } else { found }
                .iter()
                .map(|path| quoted(path))
                .collect();
            format!("{:40} # {note}\n", format!("{hash}{key} = [{}]", values.join(", ")))
        };
        let text = [
            "# What `hardpan run` may see and change here. `hardpan audit` shows the result.\nversion = 1\n\n[files]\n".to_owned(),
            line("hide", secrets, true, ".env", "fails to open"),
            line("deny_write", existing(&MIGRATIONS), false, "migrations", "read-only, and never adopted"),
            line("hold", existing(&DEPLOYMENT), true, "deploy/**", "adopted only when named"),
            "\n# These grant, so turning one on needs `hardpan trust`.\n".to_owned(),
            line("read", dependencies_outside(top), false, "../library", "read-only"),
            line("stage", Vec::new(), false, "~/.myapp", "staged, like the workspace"),
            "\n[env]\n".to_owned(),
            line("pass", Vec::new(), false, if top.join("Cargo.toml").exists() { "RUST_LOG" } else { "DEBUG" }, "handed on from the host"),
        ];
        let path = top.join(ENVELOPE_FILE);
        let written = std::fs::File::create_new(&path)
            .and_then(|mut file| file.write_all(text.concat().as_bytes()));
        written.map(|()| path.clone()).map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => Error::refused(
                format!("{} exists already", path.display()),
                "edit it, or remove it to start again",
            ),
            _ => Error::refused(
                format!("cannot write {}: {error}", path.display()),
                "check who owns the folder",
            ),
        })
    }
}

/// As a TOML string.
pub(crate) fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04x}", character as u32),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The existing folders outside `top` that its manifests name.
fn dependencies_outside(top: &Path) -> Vec<String> {
    let texts = MANIFESTS.iter().filter_map(|name| hardpan_host::read_small(&top.join(name)).ok());
    let text = texts
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect::<Vec<_>>()
        .join("\n");
    let words =
        text.split(|character: char| character.is_whitespace() || "\"':".contains(character));
    let mut found: Vec<_> = words
        .filter(|word| word.starts_with("../") && top.join(word).is_dir())
        .map(str::to_owned)
        .collect();
    found.sort();
    found.dedup();
    found
}
