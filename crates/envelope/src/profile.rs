//! Profiles: envelopes for particular agents, which also say how to split an agent's state.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toml::Spanned;

use crate::document::Document;
use crate::error::Error;
use crate::login::LoginSettings;
use crate::origin::{Origin, Scope};
use crate::project_folder;
use crate::syntax::{AgentTable, Tables};
use crate::texts::FileTexts;
use hardpan_host::Host;
use hardpan_host::table::Roots;

/// The built-in profiles. Each is named after its agent's program.
const BUILT_IN: [(&str, &str); 4] = [
    ("claude", include_str!("../data/profiles/claude.toml")),
    ("codex", include_str!("../data/profiles/codex.toml")),
    ("gemini", include_str!("../data/profiles/gemini.toml")),
    ("opencode", include_str!("../data/profiles/opencode.toml")),
];
/// The variables that every profile can start a path with, and their defaults.
const BASE_FOLDERS: [(&str, &str); 3] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_CACHE_HOME", "~/.cache"),
];
/// The placeholder for the name of this project's own folder among an agent's data.
const PROJECT: &str = "{project}";
/// Claude Code cuts a folder's name to this length.
const LONGEST_FOLDER: usize = 200;

/// What happens to one part of an agent's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A folder or file that is live.
    History {
        /// Whether to make a folder, and not a file, if it is missing.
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
    /// The absolute path, with symlinks not yet followed.
    pub path: PathBuf,
    /// Where it was written.
    pub origin: Origin,
    /// Whether it is history that has other projects' conversations too.
    pub is_shared: bool,
    /// If it is missing on the host, it is made with this content.
    pub initial: Option<Vec<u8>>,
}

/// What a profile says beyond an ordinary envelope.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The name by which it was asked for.
    pub name: String,
    /// Its agent's state. A later path is placed over an earlier one.
    pub paths: Vec<AgentPath>,
    /// Which parts of its logins are settings.
    pub login_settings: LoginSettings,
    /// What `{project}` stands for.
    project: String,
    /// The names that its agent's program may have.
    programs: Vec<String>,
    /// What to put first among that program's arguments.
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
pub(crate) fn find(
    name: &str,
    host: &Host,
    texts: &mut FileTexts,
) -> Result<Document<Tables>, Error> {
    let users = host.user_envelope().with_file_name("profiles");
    let systems = host.system_envelope.with_file_name("profiles");
    // Any other name, such as `../x`, could lead out of those folders.
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain {
        for folder in [&users, &systems] {
            let file = folder.join(format!("{name}.toml"));
            if let Some(document) = texts.read(&file, Scope::Profile)? {
                return Ok(document);
            }
        }
    }

    let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
        let known = BUILT_IN.map(|(name, _)| name).join(", ");
        let hint = format!("use one of {known}, or write your own in {}", users.display());
        return Err(Error::new(format!("there is no profile `{name}`"), hint));
    };
    Document::parse(Path::new(&format!("profile {name}")), Scope::Profile, text.as_bytes())
}

/// Turns a profile's entries into paths.
struct PathReader<'a> {
    document: &'a Document<Tables>,
    roots: Roots<'a>,
    /// What `{folder}` stands for.
    folder: String,
}

impl<'a> PathReader<'a> {
    fn new(document: &'a Document<Tables>, table: &'a AgentTable, host: &'a Host) -> Self {
        let mut roots = Roots::on(host);
        let own = table.roots.iter().map(|(name, default)| (name.as_str(), default.as_str()));
        for (name, default) in BASE_FOLDERS.into_iter().chain(own) {
            roots.define(name, default);
        }
        // This is how Claude Code names the folder of a project's conversations.
        let is_replaced = |character: char| !character.is_ascii_alphanumeric();
        let mut folder = host.folder.to_string_lossy().replace(is_replaced, "-");
        folder.truncate(LONGEST_FOLDER);
        Self { document, roots, folder }
    }

    /// The absolute path that `text` stands for. It is the `entry`, or the start of that.
    fn expand(&self, text: &str, entry: &Spanned<String>) -> Result<PathBuf, Error> {
        let text = text.replace("{folder}", &self.folder);
        let has_known_start = text.starts_with('/') || self.roots.split(&text).0 != Path::new("/");
        if !has_known_start || text.contains('\0') {
            let hint = "start it with `/`, `~/`, or `$` and a name from `roots`";
            let error = Error::new(format!("`{entry}` has no known start"), hint);
            return Err(error.at(&self.document.origin(&entry.span())));
        }
        Ok(self.roots.expand(&text).components().collect())
    }

    fn agent_path(
        &self,
        entry: &Spanned<String>,
        role: Role,
        project: &str,
    ) -> Result<AgentPath, Error> {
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

    pub(crate) fn of(name: &str, document: &Document<Tables>, host: &Host) -> Result<Self, Error> {
        let none = AgentTable::default();
        let table = document.tables.agent.as_ref().map_or(&none, Spanned::get_ref);
        let reader = PathReader::new(document, table, host);
        let project = match &table.project_marker {
            Some(marker) => reader.marked_folder(marker, &table.private, &host.folder)?,
            None => project_folder::name_for(&host.folder),
        };
        let mut paths = Vec::new();
        for entry in &table.history {
            let role = Role::History { is_folder: entry.get_ref().ends_with('/') };
            paths.push(reader.agent_path(entry, role, &project)?);
        }
        for entry in &table.shared_history {
            let path = reader.agent_path(entry, Role::History { is_folder: true }, &project)?;
            paths.push(AgentPath { is_shared: true, ..path });
        }
        for (role, entries) in [
            (Role::Private, &table.private),
            (Role::Login, &table.login),
            (Role::Settings, &table.settings),
            (Role::Copy, &table.copies),
        ] {
            for entry in entries {
                paths.push(reader.agent_path(entry, role, &project)?);
            }
        }
        if let Some(marker) = &table.project_marker {
            // The run gets a copy. With the file itself, it could hand its folder to another project.
            let initial = Some(host.folder.as_os_str().as_bytes().to_vec());
            paths.push(AgentPath { initial, ..reader.agent_path(marker, Role::Copy, &project)? });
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
        match value.to_str() {
            Some(text) => text.replace(PROJECT, &self.project).into(),
            None => value.to_owned(),
        }
    }

    /// Puts the profile's arguments first, if the command is its agent.
    pub fn adjust(&self, command: &mut Vec<OsString>) {
        let Some(name) = command.first().and_then(|program| name_of(program)) else {
            return;
        };
        if self.programs.iter().any(|known| known == name) {
            command.splice(1..1, self.arguments.iter().map(Into::into));
        }
    }
}
