//! Writes a starting `hardpan.toml` that fits the project.
//!
//! Everything found here is only a suggestion, so what cannot be read is left out.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hardpan_host::{ENVELOPE_FILE, list, read_small};
use hardpan_state::children;
use hardpan_view::holds_credentials;

use crate::error::Error;
use crate::text::toml_quoted;
use crate::workspace::Workspace;

/// The manifests that can name a dependency by its path.
const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"];
/// The folders that are searched for credentials, besides the top one.
const CREDENTIAL_FOLDERS: [&str; 3] = ["certs", "config", "secrets"];
const MIGRATIONS: [&str; 4] = ["migrations", "db/migrate", "prisma/migrations", "alembic/versions"];
const DEPLOYMENT: [&str; 5] = ["deploy", "infra", "terraform", "k8s", "helm"];

impl Workspace {
    /// Writes a starting envelope for the workspace, and returns its path. An existing one is kept.
    ///
    /// The file only restricts, so it needs no approval. Grants are suggested in comments.
    pub fn init(&self) -> Result<PathBuf, Error> {
        let text = starting_envelope(self.path());
        let path = self.path().join(ENVELOPE_FILE);

        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        match written {
            Ok(()) => Ok(path),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Error::refused(
                format!("{} exists already", path.display()),
                "edit it, or remove it to start again",
            )),
            Err(error) => Err(Error::refused(
                format!("cannot write {}: {error}", path.display()),
                "check who owns the folder",
            )),
        }
    }
}

fn starting_envelope(top: &Path) -> String {
    let credentials = credential_files(top);
    let migrations = existing_folders(top, &MIGRATIONS);
    let deployment = existing_folders(top, &DEPLOYMENT);
    let dependencies = dependencies_outside(top);
    let variable = if top.join("Cargo.toml").exists() { "RUST_LOG" } else { "DEBUG" };

    let lines = [
        "# What `hardpan run` may see and change here. `hardpan audit` shows the result.",
        "version = 1",
        "",
        "[files]",
        &with_note(&setting("hide", &credentials, ".env"), "fails to open"),
        &with_note(
            &suggestion("deny_write", &migrations, "migrations"),
            "read-only, and never adopted",
        ),
        &with_note(&setting("hold", &deployment, "deploy/**"), "adopted only when named"),
        "",
        "# These grant, so turning one on needs `hardpan trust`.",
        &with_note(&suggestion("read", &dependencies, "../library"), "read-only"),
        &with_note(&suggestion("stage", &[], "~/.myapp"), "staged, like the workspace"),
        "",
        "[env]",
        &with_note(&suggestion("pass", &[], variable), "handed on from the host"),
    ];
    lines.join("\n") + "\n"
}

/// Sets `key` to what was found. If nothing was, this only suggests the example.
fn setting(key: &str, found: &[String], example: &str) -> String {
    if found.is_empty() {
        return suggestion(key, found, example);
    }
    let values: Vec<_> = found.iter().map(|value| toml_quoted(value)).collect();
    format!("{key} = [{}]", values.join(", "))
}

/// Returns a comment that would set `key` to what was found, or else to the example.
fn suggestion(key: &str, found: &[String], example: &str) -> String {
    if found.is_empty() {
        return format!("# {key} = [{}]", toml_quoted(example));
    }
    format!("# {}", setting(key, found, example))
}

fn with_note(line: &str, note: &str) -> String {
    format!("{line:40} # {note}")
}

fn existing_folders(top: &Path, names: &[&str]) -> Vec<String> {
    names.iter().filter(|name| top.join(name).is_dir()).map(|&name| name.to_owned()).collect()
}

/// Returns the files that seem to hold a credential, relative to `top`.
fn credential_files(top: &Path) -> Vec<String> {
    let entries = list(top).unwrap_or_default();
    let mut candidates: Vec<_> = entries.into_iter().map(|(path, _)| path).collect();
    for folder in CREDENTIAL_FOLDERS {
        candidates.extend(children(&top.join(folder)).unwrap_or_default());
    }

    let mut found = Vec::new();
    for path in candidates.iter().filter(|path| holds_credentials(path)) {
        // TOML cannot name a path that is not UTF-8.
        if let Ok(relative) = path.strip_prefix(top)
            && let Some(relative) = relative.to_str()
        {
            found.push(relative.to_owned());
        }
    }
    found.sort();
    found
}

/// Returns the existing folders outside `top` that its manifests name.
fn dependencies_outside(top: &Path) -> Vec<String> {
    let is_separator = |character: char| character.is_whitespace() || "\"':".contains(character);

    let mut found = Vec::new();
    for manifest in MANIFESTS {
        let Ok(content) = read_small(&top.join(manifest)) else { continue };
        for word in String::from_utf8_lossy(&content).split(is_separator) {
            if word.starts_with("../") && top.join(word).is_dir() {
                found.push(word.to_owned());
            }
        }
    }
    found.sort();
    found.dedup();
    found
}
