//! Turning the entries of a profile's `[agent]` table into paths on this host.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use hardpan_host::Host;
use hardpan_host::table::Roots;
use toml::Spanned;

use crate::agent_path::{AgentPath, REPOSITORY, Role};
use crate::agent_table::AgentTable;
use crate::document::Document;
use crate::error::Error;
use crate::syntax::Tables;
use crate::{inherited, project_folder};

/// The variables that every profile can start a path with, and their defaults.
const BASE_FOLDERS: [(&str, &str); 3] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_CACHE_HOME", "~/.cache"),
];
/// The placeholder for the name of this project's own folder among an agent's data.
pub(crate) const PROJECT: &str = "{project}";

/// Reads the paths of one profile for one caller.
pub(crate) struct PathReader<'a> {
    document: &'a Document<Tables>,
    table: &'a AgentTable,
    host: &'a Host,
    roots: Roots<'a>,
    /// What `{folder}` stands for.
    folder: String,
    /// What `{project}` stands for.
    pub(crate) project: String,
}

impl<'a> PathReader<'a> {
    pub(crate) fn new(
        document: &'a Document<Tables>,
        table: &'a AgentTable,
        host: &'a Host,
    ) -> Result<Self, Error> {
        let mut roots = Roots::on(host);
        let own = table.roots.iter().map(|(name, default)| (name.as_str(), default.as_str()));
        for (name, default) in BASE_FOLDERS.into_iter().chain(own) {
            roots.define(name, default);
        }
        let folder = project_folder::dashed(&host.folder);
        let project = project_folder::name_for(&host.folder);
        let mut reader = Self { document, table, host, roots, folder, project };
        if let Some(marker) = &table.project_marker {
            reader.project = reader.marked_folder(marker)?;
        }
        Ok(reader)
    }

    /// The agent's state, each path once. A later path is placed over an earlier one.
    pub(crate) fn paths(&self, workspace: Option<&Path>) -> Result<Vec<AgentPath>, Error> {
        let table = self.table;
        let mut paths = Vec::new();
        for entry in &table.history {
            let role = Role::History { is_folder: entry.get_ref().ends_with('/') };
            paths.push(self.agent_path(entry, role)?);
        }
        for entry in &table.shared_history {
            let path = self.agent_path(entry, Role::History { is_folder: true })?;
            paths.push(AgentPath { is_shared: true, ..path });
        }
        for entry in &table.private {
            paths.push(self.agent_path(entry, Role::Private)?);
        }
        for entry in &table.login {
            paths.extend(self.with_matches(entry, Role::Login)?);
        }
        for entry in &table.settings {
            paths.extend(self.with_matches(entry, Role::Settings)?);
        }
        for entry in &table.mixed {
            for path in self.with_matches(entry, Role::Settings)? {
                paths.push(AgentPath { is_mixed: true, ..path });
            }
        }
        for entry in &table.copies {
            paths.extend(self.with_matches(entry, Role::Copy)?);
        }
        if let Some(marker) = &table.project_marker {
            // The run gets a copy. With the file itself, it could hand its folder to another project.
            let initial = Some(self.host.folder.as_os_str().as_bytes().to_vec());
            paths.push(AgentPath { initial, ..self.agent_path(marker, Role::Copy)? });
        }
        if let Some(workspace) = workspace {
            for entry in &table.inherited {
                paths.extend(self.inherited(entry, workspace)?);
            }
        }
        Ok(without_repeats(paths))
    }

    /// The folders in `notes`.
    pub(crate) fn notes(&self) -> Result<Vec<PathBuf>, Error> {
        let entries = self.table.notes.iter();
        entries.map(|entry| Ok(self.agent_path(entry, Role::Private)?.path)).collect()
    }

    fn mistake(&self, entry: &Spanned<String>, problem: &str, hint: &str) -> Error {
        Error::new(format!("`{entry}` {problem}"), hint).at(&self.document.origin(&entry.span()))
    }

    /// The absolute path that `text` stands for. It is the `entry`, or the start of that.
    fn expand(&self, text: &str, entry: &Spanned<String>) -> Result<PathBuf, Error> {
        let text = text.replace("{folder}", &self.folder);
        let has_known_start = text.starts_with('/') || self.roots.split(&text).0 != Path::new("/");
        if !has_known_start || text.contains('\0') {
            let hint = "start it with `/`, `~/`, or `$` and a name from `roots`";
            return Err(self.mistake(entry, "has no known start", hint));
        }
        Ok(self.roots.expand(&text).components().collect())
    }

    fn agent_path(&self, entry: &Spanned<String>, role: Role) -> Result<AgentPath, Error> {
        let text = entry.get_ref();
        if text.contains(REPOSITORY) && !matches!(role, Role::History { .. }) {
            let problem = format!("has `{REPOSITORY}`, which is only for history");
            return Err(self.mistake(entry, &problem, "use `{folder}` or `{project}`"));
        }
        let is_pattern = text.contains('*');
        let (folder, _name) = text.trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        let may_be_pattern = match role {
            Role::Private => self.is_in_history_pattern(text),
            Role::History { is_folder } => is_folder && !folder.contains('*'),
            Role::Login | Role::Settings | Role::Copy => !folder.contains('*'),
        };
        if is_pattern && !may_be_pattern {
            let hint = "keep `*` to the last name of a path; in `history`, that has to be a folder";
            return Err(self.mistake(entry, "cannot have a `*` there", hint));
        }

        let path = self.expand(&text.replace(PROJECT, &self.project), entry)?;
        let origin = self.document.origin(&entry.span());
        Ok(AgentPath { is_pattern, ..AgentPath::new(role, path, origin) })
    }

    /// Whether `text` is one of the history folders that have a `*`, followed by plain names.
    fn is_in_history_pattern(&self, text: &str) -> bool {
        let folders = self.table.history.iter().chain(&self.table.shared_history);
        let mut rests =
            folders.filter_map(|folder| Path::new(text).strip_prefix(folder.get_ref()).ok());
        rests.any(|rest| !rest.as_os_str().as_bytes().contains(&b'*'))
    }

    /// The path of an entry, and if that is a pattern, the live paths that match it.
    fn with_matches(&self, entry: &Spanned<String>, role: Role) -> Result<Vec<AgentPath>, Error> {
        let path = self.agent_path(entry, role)?;
        let mut paths = Vec::new();
        if path.is_pattern {
            paths = path.live_matches().map_err(|error| Error::from(error).at(&path.origin))?;
        }
        paths.push(path);
        Ok(paths)
    }

    /// What the folders above the workspace have under the name in `entry`.
    fn inherited(
        &self,
        entry: &Spanned<String>,
        workspace: &Path,
    ) -> Result<Vec<AgentPath>, Error> {
        let name = Path::new(entry.get_ref());
        let is_plain = name.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_plain || entry.get_ref().is_empty() {
            let hint = "write it like `RULES.md` or `.myagent/rules`";
            return Err(self.mistake(entry, "is not a path within a folder", hint));
        }
        let origin = self.document.origin(&entry.span());
        let inherit = |path| AgentPath {
            is_inherited: true,
            ..AgentPath::new(Role::Settings, path, origin.clone())
        };
        Ok(inherited::find(name, workspace).into_iter().map(inherit).collect())
    }

    /// The name of the folder that `marker` gives to the caller's folder, or else a new one.
    fn marked_folder(&self, marker: &Spanned<String>) -> Result<String, Error> {
        let project = &self.host.folder;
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
        for entry in &self.table.private {
            let taken = self.expand(entry.get_ref(), entry)?;
            names.retain(|name| parent.join(name) != taken);
        }
        Ok(names.into_iter().next().unwrap_or_else(|| project_folder::name_for(project)))
    }
}

/// Two entries name one path if a variable has its default, or if home is above the workspace.
fn without_repeats(paths: Vec<AgentPath>) -> Vec<AgentPath> {
    let mut kept: Vec<AgentPath> = Vec::new();
    for entry in paths {
        // A pattern for settings may also match a login, which has to stay one.
        let is_repeat = |earlier: &AgentPath| {
            earlier.path == entry.path
                && (earlier.role == entry.role || earlier.role == Role::Login)
        };
        if !kept.iter().any(is_repeat) {
            kept.push(entry);
        }
    }
    kept
}
