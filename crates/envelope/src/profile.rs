//! Profiles: envelopes for particular agents, which also say how to split an agent's state.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use hardpan_host::Host;
use hardpan_host::glob::matches;
use toml::Spanned;

use crate::agent_arguments::{AgentArguments, name_of};
use crate::agent_path::{AgentPath, Role};
use crate::agent_path_reader::{PROJECT, PathReader};
use crate::agent_table::AgentTable;
use crate::document::Document;
use crate::error::Error;
use crate::login::LoginSettings;
use crate::mixed_settings::MixedSettings;
use crate::network::HostName;
use crate::origin::Scope;
use crate::syntax::Tables;
use crate::texts::FileTexts;
use crate::tools_offer::ToolsOffer;

/// The built-in profiles. Each is named after its agent's program.
const BUILT_IN: [(&str, &str); 6] = [
    ("aider", include_str!("../data/profiles/aider.toml")),
    ("claude", include_str!("../data/profiles/claude.toml")),
    ("codex", include_str!("../data/profiles/codex.toml")),
    ("copilot", include_str!("../data/profiles/copilot.toml")),
    ("gemini", include_str!("../data/profiles/gemini.toml")),
    ("opencode", include_str!("../data/profiles/opencode.toml")),
];

/// What a profile says beyond an ordinary envelope.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The name by which it was asked for.
    pub name: String,
    /// Its agent's state. A later path is placed over an earlier one.
    pub paths: Vec<AgentPath>,
    /// Which parts of its logins are settings.
    pub login_settings: LoginSettings,
    /// Which parts of its mixed files are settings.
    pub mixed_settings: MixedSettings,
    /// The folders, beside its history, in which the agent's own tools keep notes.
    pub notes: Vec<PathBuf>,
    /// What it does with its agent's command.
    pub arguments: AgentArguments,
    /// How it tells its agent of the envelope's tools.
    pub tools: ToolsOffer,
    /// Globs for the hosts that the agent tries unasked, and works without.
    unneeded_hosts: Vec<String>,
    /// What `{project}` stands for.
    project: String,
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

impl Profile {
    /// The profile in `file`, as each of `callers` would have it. There are none if the file is absent.
    pub fn read(file: &Path, callers: &[Host]) -> Result<Vec<Self>, Error> {
        let Some(document) = Document::read(file, Scope::Profile)? else {
            return Ok(Vec::new());
        };
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        callers.iter().map(|caller| Self::of(&name, &document, caller, None)).collect()
    }

    /// The user's profile of this name, else the system's, else the built-in one. It has none of the
    /// paths that depend on a workspace.
    pub fn named(name: &str, host: &Host) -> Result<Self, Error> {
        let document = find(name, host, &mut FileTexts::default())?;
        Self::of(name, &document, host, None)
    }

    pub(crate) fn of(
        name: &str,
        document: &Document<Tables>,
        host: &Host,
        workspace: Option<&Path>,
    ) -> Result<Self, Error> {
        let none = AgentTable::default();
        let table = document.tables.agent.as_ref().map_or(&none, Spanned::get_ref);
        let reader = PathReader::new(document, table, host)?;
        Ok(Self {
            name: name.to_owned(),
            paths: reader.paths(workspace)?,
            login_settings: LoginSettings::new(&table.login_settings),
            mixed_settings: MixedSettings::new(&table.mixed_settings),
            notes: reader.notes()?,
            arguments: AgentArguments::of(table),
            tools: ToolsOffer::of(table),
            unneeded_hosts: table.unneeded_hosts.clone(),
            project: reader.project,
        })
    }

    /// What is dropped after a run although it lies in `folder`, relative to that.
    pub fn dropped_within(&self, folder: &AgentPath) -> Vec<&Path> {
        let dropped =
            self.paths.iter().filter(|entry| matches!(entry.role, Role::Private | Role::Copy));
        let within = dropped.filter_map(|entry| entry.path.strip_prefix(&folder.path).ok());
        within.filter(|rest| !rest.as_os_str().is_empty()).collect()
    }

    /// Whether the agent tries this host unasked, and works without it.
    pub fn does_without(&self, host: &HostName) -> bool {
        let host = host.to_string();
        self.unneeded_hosts.iter().any(|glob| matches(glob.as_bytes(), host.as_bytes()))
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
        self.arguments.adjust(command);
    }
}
