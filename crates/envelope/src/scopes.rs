//! Merging the scopes into one envelope.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toml::Spanned;

use crate::document::{Document, Tables};
use crate::profile::{self, Profile};
use crate::quantities::{duration, nonzero, size};
use crate::{
    Error, Granting, Grants, HostRule, Key, Network, Origin, Redirect, Restrictions, Rule, Scope,
    StatePath, Variable,
};
use hardpan_host::{ENVELOPE_FILE, Host};

/// In one file.
const MOST_RULES: usize = 1000;
/// The same for the bytes from each glob's first wildcard on. Every changed path is matched against
/// them all, and a file that only narrows needs no trust.
const MOST_GLOB_BYTES: usize = 64 << 10;

/// The last scope: what the caller adds for one command.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Flags {
    /// Entries of `[files]`. A relative path starts from the caller's folder.
    pub files: Vec<(Key, PathBuf)>,
    /// Variables to set, or without a value, to pass on.
    pub variables: Vec<(OsString, Option<OsString>)>,
    /// A time limit.
    pub timeout: Option<Duration>,
    /// A file that grants in place of the workspace's.
    pub envelope: Option<PathBuf>,
    /// Entries of `allow`.
    pub hosts: Vec<String>,
    /// Entries of `publish`.
    pub publish: Vec<u16>,
    /// The floor, in place of the one that the user's or the system's envelope chooses.
    pub floor: Option<Floor>,
    /// The text of an envelope that grants in place of the workspace's file, as `envelope` does.
    pub envelope_text: Option<String>,
    /// The names of profiles.
    pub profiles: Vec<String>,
}

/// How the kernel enforces an envelope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Floor {
    /// With namespaces, Landlock and seccomp.
    #[default]
    Namespaces,
    /// With the last two alone, for a host that has no user namespaces. It keeps fewer promises.
    Landlock,
}

impl Floor {
    /// As it is written.
    pub fn name(self) -> &'static str {
        if self == Self::Landlock { "landlock" } else { "namespaces" }
    }
}

/// The rules of every scope.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    /// What it allows.
    pub grants: Grants,
    /// What it forbids, whatever allows it.
    pub restrictions: Restrictions,
    /// How the kernel enforces it.
    pub floor: Floor,
    /// What its hash is taken of: each scope's name and content, but no flag's variable's value.
    pub content: Vec<u8>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// The one among them that was given as `--envelope`.
    pub named: Option<PathBuf>,
    /// The workspace's own file, if it grants anything and so needs to be trusted.
    pub granting: Option<Granting>,
}

/// How much of a file counts.
#[derive(Clone, Copy, PartialEq)]
enum Take {
    Everything,
    Narrowing,
}

impl Envelope {
    /// Reads every scope from live files.
    pub fn load(host: &Host, workspace: &Path, flags: &Flags) -> Result<Self, Error> {
        let mut envelope = Self::default();
        for (file, scope) in
            [(&host.system_envelope, Scope::System), (&host.user_envelope(), Scope::User)]
        {
            if let Some(document) = Document::read(file, scope)? {
                envelope.add(&document, host, workspace, Take::Everything)?;
            }
        }
        let folders: Vec<_> = workspace.ancestors().collect();
        for folder in folders.into_iter().rev() {
            let scope = if folder == workspace { Scope::Workspace } else { Scope::Above };
            if let Some(document) = Document::<Tables>::read(&folder.join(ENVELOPE_FILE), scope)? {
                let grants = scope == Scope::Workspace && flags.envelope.is_none();
                envelope.granting = (grants && document.grants())
                    .then(|| Granting { file: document.path.clone(), text: document.text.clone() });
                let take = if grants { Take::Everything } else { Take::Narrowing };
                envelope.add(&document, host, folder, take)?;
            }
        }
        if let Some(file) = &flags.envelope {
            let file = host.folder.join(file);
            let document = Document::read(&file, Scope::Named)?.ok_or_else(|| {
                Error::new(format!("{} does not exist", file.display()), "correct the path")
                    .at(&Origin::Flag("--envelope"))
            })?;
            envelope.add(&document, host, workspace, Take::Everything)?;
            envelope.named = Some(file);
        }
        for name in &flags.profiles {
            envelope
                .add_profile(name, host, workspace)
                .map_err(|error| error.or_at(&Origin::Flag("--profile")))?;
        }
        envelope.add_flags(flags, host)?;
        envelope.grants.publish.sort_by_key(|(port, _)| *port);
        envelope.grants.publish.dedup_by_key(|(port, _)| *port);
        envelope.network().refuse_loops()?;
        Ok(envelope)
    }

    /// The rules of `[network]`.
    pub fn network(&self) -> Network {
        Network {
            allow: self.grants.hosts.clone(),
            deny: self.restrictions.hosts.clone(),
            publish: self.grants.publish.clone(),
        }
    }

    /// The `hide`, `deny_write` and `hold` rules, resolved on this host.
    pub fn narrowing(&self) -> crate::Narrowing {
        crate::Narrowing::of(&self.restrictions.files)
    }

    /// The same, with every write staged: for a run that must change nothing live.
    pub fn fenced(&self, host: &Host) -> Self {
        let mut fenced = self.clone();
        for profile in &mut fenced.grants.profiles {
            profile.paths.clear();
        }
        for rule in fenced.grants.files.iter_mut().filter(|rule| rule.key == crate::Grant::Write) {
            let path = rule.base.join(&rule.path);
            rule.key = if path.is_file() { crate::Grant::Read } else { crate::Grant::Stage };
            fenced.grants.redirects.extend(
                (rule.key == crate::Grant::Read)
                    .then(|| Redirect::staged(host.resolve(&path), &rule.origin)),
            );
        }
        fenced
    }

    /// Adds the rules that narrow from a file that an earlier run was given, if it is still there.
    pub fn narrow_by(&mut self, file: &Path, host: &Host, workspace: &Path) -> Result<(), Error> {
        Document::read(file, Scope::Named)?
            .map_or(Ok(()), |document| self.add(&document, host, workspace, Take::Narrowing))
    }

    fn add(
        &mut self,
        document: &Document,
        host: &Host,
        base: &Path,
        take: Take,
    ) -> Result<(), Error> {
        let tables = &document.tables;
        self.files.extend(Some(document.path.clone()).filter(|path| path.is_absolute()));
        if let Some(agent) = tables.agent.as_ref().filter(|_| document.scope != Scope::Profile) {
            return Err(Error::new("only a profile can have `[agent]`", "move it to one")
                .at(&document.origin(&agent.span())));
        }
        // A file's own entries come after its profiles', and so can set their variables anew.
        for name in tables.profiles.iter().filter(|_| take == Take::Everything) {
            self.add_profile(name.get_ref(), host, base)
                .map_err(|error| error.or_at(&document.origin(&name.span())))?;
        }
        self.note(document.scope.name(), document.text.as_bytes());
        let passed = tables.env.pass.iter().map(|name| (name.get_ref(), None, name.span()));
        let set =
            tables.env.set.iter().map(|(name, value)| (name, Some(value.get_ref()), value.span()));
        let variables: Vec<_> = passed.chain(set).collect();
        let lists =
            [&tables.network.allow, &tables.network.deny, &tables.calls.allowed_state_paths];
        let others = lists.map(Vec::len).iter().sum::<usize>()
            + tables.tools.len()
            + tables.parts.len()
            + tables.network.publish.len();
        if tables.entries().count() + variables.len() + others > MOST_RULES {
            let message = format!("{} has more than {MOST_RULES} entries", document.path.display());
            return Err(Error::new(message, "name folders or globs instead of single files"));
        }
        let globs = tables.entries().filter_map(|(_, entry)| {
            let text = entry.get_ref();
            Some(text.len() - text.find(['*', '?', '['])?)
        });
        if globs.sum::<usize>() > MOST_GLOB_BYTES {
            let file = document.path.display();
            let message = format!("{file} has more than {} KiB of globs", MOST_GLOB_BYTES >> 10);
            return Err(Error::new(message, "use fewer or shorter globs"));
        }
        for (key, entry) in tables.entries() {
            let (path, origin) = (Path::new(entry.get_ref()), document.origin(&entry.span()));
            match key.into() {
                crate::Effect::Restricts(key) => {
                    self.restrictions.files.push(Rule::parse(key, path, base, host, origin)?)
                }
                crate::Effect::Grants(key) => {
                    let rule = Rule::parse(key, path, base, host, origin)?;
                    if take == Take::Everything {
                        self.grants.files.push(rule);
                    }
                }
            }
        }
        for (name, value, span) in variables {
            let variable = variable(name.into(), value.map(Into::into), document.origin(&span))?;
            self.grants.variables.extend((take == Take::Everything).then_some(variable));
        }
        if let Some(time) = &tables.limits.time {
            self.restrictions.limit_time(duration(time, document)?);
        }
        let (limits, sized) = (&tables.limits, |text: &Option<_>| {
            text.as_ref().map(|text| size(text, document)).transpose()
        });
        let processes = limits
            .processes
            .as_ref()
            .map(|most| (most.get_ref().get().into(), document.origin(&most.span())));
        for (known, new) in [
            (&mut self.restrictions.memory, sized(&limits.memory)?),
            (&mut self.restrictions.processes, processes),
            (&mut self.restrictions.disk, sized(&limits.disk)?),
        ] {
            *known = known.take().into_iter().chain(new).min_by_key(|(most, _)| *most);
        }
        if let Some(floor) = &tables.floor {
            let message = "only your own envelope, the system's, or `--floor` can choose the floor";
            let error =
                || Error::new(message, "remove that line").at(&document.origin(&floor.span()));
            self.floor = Some(*floor.get_ref())
                .filter(|_| matches!(document.scope, Scope::System | Scope::User))
                .ok_or_else(error)?;
        }
        let host_rule = |entry: &Spanned<String>| {
            HostRule::parse(entry.get_ref(), document.origin(&entry.span()))
        };
        for entry in &tables.network.deny {
            self.restrictions.hosts.push(host_rule(entry)?);
        }
        let commands = tables.tools.values().filter_map(|tool| tool.command.as_ref());
        self.restrictions.tool_commands.extend(commands.map(|command| command.get_ref().clone()));
        if take == Take::Narrowing {
            return Ok(());
        }
        for entry in &tables.network.allow {
            self.grants.hosts.push(host_rule(entry)?);
        }
        self.grants.publish.extend(
            tables
                .network
                .publish
                .iter()
                .map(|port| (*port.get_ref(), document.origin(&port.span()))),
        );
        for entry in &tables.calls.allowed_state_paths {
            let Rule { base, path, origin, .. } = Rule::parse(
                Key::Stage,
                Path::new(entry.get_ref()),
                base,
                host,
                document.origin(&entry.span()),
            )?;
            self.grants.state_paths.push(StatePath {
                written: entry.get_ref().clone(),
                path: base.join(path),
                origin,
            });
        }
        for (name, table) in &tables.parts {
            self.grants.parts.push(table.declare(name, document)?);
        }
        for (name, table) in &tables.tools {
            if let Some(command) = &table.command
                && let Some(earlier) = crate::tools::Tool::find(self, name.get_ref())
                    .ok()
                    .filter(|tool| tool.command().is_some_and(|known| known != command.get_ref()))
            {
                let message = format!("`{name}` has another command at {}", earlier.origin());
                return Err(Error::new(message, "rename one of the two")
                    .at(&document.origin(&command.span())));
            }
            self.grants.tools.push(table.declare(name, document, (base, host))?);
        }
        Ok(())
    }

    fn add_profile(&mut self, name: &str, host: &Host, base: &Path) -> Result<(), Error> {
        if self.grants.profiles.iter().any(|known| known.name == name) {
            return Ok(());
        }
        let document = profile::find(name, host)?;
        let profile = Profile::of(name, &document, host)?;
        self.grants.profiles.push(profile.clone());
        let first_variable = self.grants.variables.len();
        self.add(&document, host, base, Take::Everything)?;
        for variable in &mut self.grants.variables[first_variable..] {
            variable.value = variable.value.as_deref().map(|value| profile.fill(value));
        }
        Ok(())
    }

    fn note(&mut self, name: &str, content: &[u8]) {
        self.content.extend([name.as_bytes(), b"\0", content, b"\0"].concat());
    }

    fn add_flags(&mut self, flags: &Flags, host: &Host) -> Result<(), Error> {
        for (key, path) in &flags.files {
            let flag = match key {
                Key::Devices => "Key::Devices",
                Key::Sockets => "Key::Sockets",
                Key::Read => "--read",
                Key::Cache => "Key::Cache",
                Key::Stage => "--stage",
                Key::Write => "--write",
                Key::Hide => "--hide",
                Key::DenyWrite => "Key::DenyWrite",
                Key::Hold => "Key::Hold",
            };
            self.note(flag, path.as_os_str().as_bytes());
            match (*key).into() {
                crate::Effect::Restricts(key) => self.restrictions.files.push(Rule::parse(
                    key,
                    path,
                    &host.folder,
                    host,
                    Origin::Flag(flag),
                )?),
                crate::Effect::Grants(key) => self.grants.files.push(Rule::parse(
                    key,
                    path,
                    &host.folder,
                    host,
                    Origin::Flag(flag),
                )?),
            }
        }
        for (name, value) in flags.variables.clone() {
            self.note("--env", name.as_bytes());
            self.grants.variables.push(variable(name, value, Origin::Flag("--env"))?);
        }
        self.floor = flags.floor.unwrap_or(self.floor);
        for text in &flags.hosts {
            self.note("--allow-host", text.as_bytes());
            self.grants.hosts.push(HostRule::parse(text, Origin::Flag("--allow-host"))?);
        }
        for port in &flags.publish {
            self.note("--publish", port.to_string().as_bytes());
            self.grants.publish.push((*port, Origin::Flag("--publish")));
        }
        if let Some(time) = flags.timeout {
            self.note("--timeout", time.as_nanos().to_string().as_bytes());
            self.restrictions.limit_time(nonzero(time, Origin::Flag("--timeout"))?);
        }
        Ok(())
    }
}

fn variable(name: OsString, value: Option<OsString>, origin: Origin) -> Result<Variable, Error> {
    let has =
        |text: &OsString, bytes: &[u8]| text.as_bytes().iter().any(|byte| bytes.contains(byte));
    if name.is_empty() || has(&name, b"=\0") {
        let message = format!("`{}` is not a variable's name", name.display());
        return Err(Error::new(message, "a name is not empty, and has no `=` in it").at(&origin));
    }
    if value.as_ref().is_some_and(|value| has(value, b"\0")) {
        let message = format!("the value of {} holds a NUL character", name.display());
        return Err(Error::new(message, "remove it").at(&origin));
    }
    Ok(Variable { name, value, origin })
}
