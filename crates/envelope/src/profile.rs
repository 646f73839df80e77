//! Profiles: envelopes for particular agents, which also say how to split an agent's state.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::document::Document;
use crate::{Error, LoginSettings, Origin, Scope, project_folder};
use hardpan_host::Host;
use hardpan_host::table::Roots;

/// Each is named after its agent's program.
const BUILT_IN: [(&str, &str); 4] = [
    ("claude", include_str!("../data/profiles/claude.toml")),
    ("codex", include_str!("../data/profiles/codex.toml")),
    ("gemini", include_str!("../data/profiles/gemini.toml")),
    ("opencode", include_str!("../data/profiles/opencode.toml")),
];
const BASE_FOLDERS: [(&str, &str); 3] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_CACHE_HOME", "~/.cache"),
];
const PROJECT: &str = "{project}";
/// Claude Code cuts a folder's name to this length.
const LONGEST_FOLDER: usize = 200;

/// `[agent]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Table {
    programs: Vec<String>,
    arguments: Vec<String>,
    roots: BTreeMap<String, String>,
    private: Vec<Spanned<String>>,
    login: Vec<Spanned<String>>,
    login_settings: Vec<String>,
    history: Vec<Spanned<String>>,
    shared_history: Vec<Spanned<String>>,
    project_marker: Option<Spanned<String>>,
    settings: Vec<Spanned<String>>,
    copies: Vec<Spanned<String>>,
}

/// What happens to one part of an agent's state. Each is placed after the ones before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A folder or file that is live.
    History {
        /// Which of the two to make if it is missing.
        is_folder: bool,
    },
    /// A folder that starts out empty.
    Private,
    /// A file whose copy and live version are kept in step.
    Login,
    /// A file whose changes are held.
    Settings,
    /// A file or folder whose changes are dropped.
    Copy,
}

/// One path of an agent's state.
#[derive(Clone, Debug)]
pub struct AgentPath {
    /// What happens to it.
    pub role: Role,
    /// Absolute, with links not yet followed.
    pub path: PathBuf,
    /// Where it was written.
    pub origin: Origin,
    /// It is history that has other projects' conversations too.
    pub is_shared: bool,
    /// If it is missing on the host, it is made with this content.
    pub initial: Option<Vec<u8>>,
}

/// What a profile says beyond an ordinary envelope.
#[derive(Clone, Debug)]
pub struct Profile {
    /// As it was asked for.
    pub name: String,
    /// Its agent's state.
    pub paths: Vec<AgentPath>,
    /// Which parts of its logins are settings.
    pub login_settings: LoginSettings,
    /// What `{project}` stands for.
    project: String,
    programs: Vec<String>,
    arguments: Vec<String>,
}

fn name_of(program: &OsStr) -> Option<&str> {
    Path::new(program).file_name()?.to_str()
}

/// The built-in profile for this program, if there is one.
pub fn profile_for(program: &OsStr) -> Option<&'static str> {
    BUILT_IN.iter().map(|(name, _)| *name).find(|name| Some(*name) == name_of(program))
}

/// The user's profile of this name, else the system's, else the built-in one.
pub(crate) fn find(name: &str, host: &Host) -> Result<Document, Error> {
    let folders = [host.user_envelope(), host.system_envelope.clone()]
        .map(|file| file.with_file_name("profiles"));
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    for folder in folders.iter().filter(|_| is_plain) {
        if let Some(document) =
            Document::read(&folder.join(format!("{name}.toml")), Scope::Profile)?
        {
            return Ok(document);
        }
    }
    let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name).ok_or_else(|| {
        let hint = format!(
            "use one of {}, or write your own in {}",
            BUILT_IN.map(|(name, _)| name).join(", "),
            folders[0].display()
        );
        Error::new(format!("there is no profile `{name}`"), hint)
    })?;
    Document::parse(Path::new(&format!("profile {name}")), Scope::Profile, text.as_bytes())
}

/// Turns a profile's entries into paths.
struct Paths<'a> {
    document: &'a Document,
    roots: Roots<'a>,
    /// What `{folder}` stands for.
    folder: String,
}

impl<'a> Paths<'a> {
    fn new(document: &'a Document, table: &'a Table, host: &'a Host) -> Self {
        let mut roots = Roots::on(host);
        let own = table.roots.iter().map(|(name, default)| (name.as_str(), default.as_str()));
        for (name, default) in BASE_FOLDERS.into_iter().chain(own) {
            roots.define(name, default);
        }
        // As Claude Code names a folder.
        let is_replaced = |character: char| !character.is_ascii_alphanumeric();
        let mut folder = host.folder.to_string_lossy().replace(is_replaced, "-");
        folder.truncate(LONGEST_FOLDER);
        Self { document, roots, folder }
    }

    /// `text` is the entry, or the start of it.
    fn expand(&self, text: &str, entry: &Spanned<String>) -> Result<PathBuf, Error> {
        let text = text.replace("{folder}", &self.folder);
        if !text.starts_with('/') && self.roots.split(&text).0 == Path::new("/")
            || text.contains('\0')
        {
            let hint = "start it with `/`, `~/`, or `$` and a name from `roots`";
            let error = Error::new(format!("`{entry}` has no known start"), hint);
            return Err(error.at(&self.document.origin(&entry.span())));
        }
        Ok(self.roots.expand(&text).components().collect())
    }

    fn of(&self, entry: &Spanned<String>, role: Role, project: &str) -> Result<AgentPath, Error> {
        Ok(AgentPath {
            role,
            path: self.expand(&entry.get_ref().replace(PROJECT, project), entry)?,
            origin: self.document.origin(&entry.span()),
            is_shared: false,
            initial: None,
        })
    }

    /// The name of the folder that `marker` gives to `project`, or else a new one.
    fn marked_folder(
        &self,
        marker: &Spanned<String>,
        private: &[Spanned<String>],
        project: &Path,
    ) -> Result<String, Error> {
        let origin = self.document.origin(&marker.span());
        let Some((parent, file)) = marker.get_ref().split_once(&format!("/{PROJECT}/")) else {
            let message = format!("`{marker}` is not in a folder called `{PROJECT}`");
            let hint = format!("write it like `~/.myagent/{PROJECT}/owner`");
            return Err(Error::new(message, hint).at(&origin));
        };
        let parent = self.expand(parent, marker)?;
        let mut names = project_folder::marked_for(project, &parent, Path::new(file))
            .map_err(|error| Error::from(error).at(&origin))?;
        // An agent may name the folder after the project, and so after a folder of its own.
        for entry in private {
            let taken = self.expand(entry.get_ref(), entry)?;
            names.retain(|name| parent.join(name) != taken);
        }
        Ok(names.into_iter().next().unwrap_or_else(|| project_folder::name_for(project)))
    }
}

impl Profile {
    /// The profile in `file`, as each of `callers` would have it. There are none if the file is absent.
    pub fn read(file: &Path, callers: &[Host]) -> Result<Vec<Self>, Error> {
        let Some(document) = Document::read(file, Scope::Profile)? else {
            return Ok(Vec::new());
        };
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        callers.iter().map(|caller| Self::of(&name, &document, caller)).collect()
    }

    pub(crate) fn of(name: &str, document: &Document, host: &Host) -> Result<Self, Error> {
        let none = Table::default();
        let table = document.tables.agent.as_ref().map_or(&none, Spanned::get_ref);
        let known = Paths::new(document, table, host);
        let project = match &table.project_marker {
            Some(marker) => known.marked_folder(marker, &table.private, &host.folder)?,
            None => project_folder::name_for(&host.folder),
        };
        let mut paths = Vec::new();
        for entry in &table.history {
            let role = Role::History { is_folder: entry.get_ref().ends_with('/') };
            paths.push(known.of(entry, role, &project)?);
        }
        for entry in &table.shared_history {
            let path = known.of(entry, Role::History { is_folder: true }, &project)?;
            paths.push(AgentPath { is_shared: true, ..path });
        }
        for (role, entries) in [
            (Role::Private, &table.private),
            (Role::Login, &table.login),
            (Role::Settings, &table.settings),
            (Role::Copy, &table.copies),
        ] {
            for entry in entries {
                paths.push(known.of(entry, role, &project)?);
            }
        }
        if let Some(marker) = &table.project_marker {
            // The run gets a copy. With the file itself, it could hand its folder to another project.
            let initial = Some(host.folder.as_os_str().as_bytes().to_vec());
            paths.push(AgentPath { initial, ..known.of(marker, Role::Copy, &project)? });
        }
        Ok(Self {
            name: name.to_owned(),
            paths,
            login_settings: LoginSettings::new(&table.login_settings),
            project,
            programs: table.programs.clone(),
            arguments: table.arguments.clone(),
        })
    }

    /// The value that the profile gives a variable, with `{project}` filled in.
    pub(crate) fn fill(&self, value: &OsStr) -> OsString {
        value.to_str().map_or(value.to_owned(), |text| text.replace(PROJECT, &self.project).into())
    }

    /// Puts the profile's arguments first, if the command is its agent.
    pub fn adjust(&self, command: &mut Vec<OsString>) {
        if command
            .first()
            .and_then(|program| name_of(program))
            .is_some_and(|name| self.programs.iter().any(|known| known == name))
        {
            command.splice(1..1, self.arguments.iter().map(Into::into));
        }
    }
}
