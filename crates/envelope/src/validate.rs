//! Turning a file's entries into rules, and refusing those that are mistakes.

use std::collections::BTreeMap;
use std::path::Path;

use hardpan_host::glob::has_wildcard;
use hardpan_host::{Host, is_absent};
use toml::Spanned;

use crate::call_restrictions::CallRestrictions;
use crate::document::Document;
use crate::error::Error;
use crate::grants::{Grants, StatePath, Variable};
use crate::key::{Grant, Restriction};
use crate::network::{Bounds, HostRule};
use crate::origin::{Origin, Scope};
use crate::parsed::{Parsed, WrittenGrants, WrittenRestrictions};
use crate::quantities::{duration, size};
use crate::replacement::Replacement;
use crate::restrictions::Restrictions;
use crate::rule::Rule;
use crate::secrets::declare::SecretTable;
use crate::secrets::{Secret, SecretSource};
use crate::syntax::{LimitsTable, Tables, Text};
use crate::tools::{Declaration, is_name};

/// The most entries that one file may have.
const MOST_RULES: usize = 1000;
/// The most bytes that one file's globs may have, each counted from its first wildcard. Every changed
/// path is matched against them all, and a file that only restricts needs no trust.
const MOST_GLOB_BYTES: usize = 64 << 10;

/// One file, and what is needed to read its paths.
pub(crate) struct Validator<'a> {
    document: &'a Document<Tables>,
    /// The folder that its relative paths start from.
    pub(crate) base: &'a Path,
    pub(crate) host: &'a Host,
}

impl<'a> Validator<'a> {
    pub(crate) fn new(document: &'a Document<Tables>, base: &'a Path, host: &'a Host) -> Self {
        Self { document, base, host }
    }

    /// The line on which `entry` is written.
    pub(crate) fn origin<T>(&self, entry: &Spanned<T>) -> Origin {
        self.document.origin(&entry.span())
    }

    /// Sorts the file's entries, and refuses what is a mistake in any file, even in one whose grants
    /// do not count.
    pub(crate) fn parse(&self) -> Result<Parsed<'a>, Error> {
        let parsed = Parsed::of(&self.document.tables);
        self.check_scope()?;
        self.check_size(&parsed)?;
        for (key, entry) in &parsed.grants.files {
            self.rule(key, &entry.path)?;
        }
        self.ignored(&parsed.grants)?;
        self.variables(&parsed.grants)?;
        Ok(parsed)
    }

    /// Refuses the keys that this file's scope cannot have.
    fn check_scope(&self) -> Result<(), Error> {
        let Document { tables, scope, .. } = self.document;
        if let Some(agent) = &tables.agent
            && *scope != Scope::Profile
        {
            let error = Error::new("only a profile can have `[agent]`", "move it to one");
            return Err(error.at(&self.origin(agent)));
        }
        if let Some(floor) = &tables.floor
            && !matches!(scope, Scope::System | Scope::User)
        {
            let message = "only your own envelope, the system's, or `--floor` can choose the floor";
            return Err(Error::new(message, "remove that line").at(&self.origin(floor)));
        }
        Ok(())
    }

    fn check_size(&self, parsed: &Parsed) -> Result<(), Error> {
        let Parsed { restrictions, grants } = parsed;
        let file = self.document.path.display();

        let rules = grants.count_rules()
            + restrictions.files.len()
            + restrictions.hosts.len()
            + restrictions.requests.len()
            + restrictions.pushes.len()
            + restrictions.denied_tools.len();
        if rules > MOST_RULES {
            let message = format!("{file} has more than {MOST_RULES} entries");
            return Err(Error::new(message, "name folders or globs instead of single files"));
        }

        let granted = grants.files.iter().map(|(_, entry)| &entry.path);
        let restricted = restrictions.files.iter().map(|&(_, entry)| entry);
        let paths = granted.chain(restricted).chain(grants.ignored);
        if paths.map(glob_bytes).sum::<usize>() > MOST_GLOB_BYTES {
            let message = format!("{file} has more than {} KiB of globs", MOST_GLOB_BYTES >> 10);
            return Err(Error::new(message, "use fewer or shorter globs"));
        }
        Ok(())
    }

    pub(crate) fn restrictions(
        &self,
        written: &WrittenRestrictions,
    ) -> Result<Restrictions, Error> {
        let document = self.document;
        let LimitsTable { time, memory, processes, disk } = written.limits;
        let mut restrictions = Restrictions {
            files: self.rules(&written.files)?,
            time: time.as_ref().map(|text| duration(text, document)).transpose()?,
            memory: memory.as_ref().map(|text| size(text, document)).transpose()?,
            disk: disk.as_ref().map(|text| size(text, document)).transpose()?,
            processes: processes
                .as_ref()
                .map(|most| (most.get_ref().get().into(), self.origin(most))),
            hosts: self.host_rules(written.hosts)?,
            tool_commands: written.tool_commands.iter().map(|&command| command.clone()).collect(),
            calls: self.call_restrictions(written)?,
            bounds: Vec::from_iter(self.bounds(written)?),
            secret_commands: Vec::new(),
        };

        let mut private_files = Vec::new();
        for Replacement { path, origin, .. } in self.replacements(written.replaced)? {
            private_files.push((path, origin));
        }
        for Secret { source, origin, .. } in self.secrets(written.secrets)? {
            match source {
                SecretSource::Variable => {}
                SecretSource::File(path) => private_files.push((path, origin)),
                SecretSource::Command(command) => restrictions.secret_commands.push(command),
            }
        }
        // A run can neither read such a file, nor have one of its own adopted in its place.
        for (path, origin) in private_files {
            for key in [Restriction::DenyWrite, Restriction::Hide] {
                restrictions.files.push(Rule::literal(key, path.clone(), origin.clone()));
            }
        }
        Ok(restrictions)
    }

    fn bounds(&self, written: &WrittenRestrictions) -> Result<Option<Bounds>, Error> {
        if written.requests.is_empty() && written.pushes.is_empty() {
            return Ok(None);
        }
        let [requests, pushes] = [written.requests, written.pushes]
            .map(|list| list.iter().map(|entry| (entry.get_ref().as_str(), self.origin(entry))));
        Bounds::parse(requests, pushes).map(Some)
    }

    fn secrets(&self, tables: &BTreeMap<Text, SecretTable>) -> Result<Vec<Secret>, Error> {
        let tables = tables.iter();
        tables
            .map(|(name, table)| table.declare(name, self.document, self.base, self.host))
            .collect()
    }

    fn replacements(&self, entries: &BTreeMap<String, Text>) -> Result<Vec<Replacement>, Error> {
        let parse = |(path, shown): (&String, &Text)| {
            Replacement::parse(path, shown.get_ref(), self.base, self.host, self.origin(shown))
        };
        entries.iter().map(parse).collect()
    }

    fn call_restrictions(&self, written: &WrittenRestrictions) -> Result<CallRestrictions, Error> {
        let mut calls = CallRestrictions::default();
        if let Some(reserved) = written.reserved.filter(|reserved| *reserved.get_ref()) {
            calls.reserved = Some(self.origin(reserved));
        }
        for entry in written.state_paths {
            calls.state_paths.push(self.rule((), entry)?);
        }
        for entry in written.denied_tools {
            // A pattern that no name could match would deny nothing, and nobody would notice.
            if !is_name(&entry.get_ref().replace(['*', '?', '[', ']', '!', '^'], "x")) {
                let message = format!("`{entry}` cannot match a tool's name");
                let hint = "write one name, or a glob such as \"delete_*\"";
                return Err(Error::new(message, hint).at(&self.origin(entry)));
            }
            calls.denied.push((entry.get_ref().clone(), self.origin(entry)));
        }
        Ok(calls)
    }

    /// The file's declarations of tools, whether or not it may grant them.
    pub(crate) fn declarations(&self) -> Result<Vec<Declaration>, Error> {
        let tools = self.document.tables.tools.iter();
        tools
            .map(|(name, table)| table.declare(name, self.document, self.base, self.host))
            .collect()
    }

    /// The file's own grants, without those of its profiles. `known_tools` are the weaker scopes'.
    pub(crate) fn grants(
        &self,
        written: &WrittenGrants,
        known_tools: &[Declaration],
    ) -> Result<Grants, Error> {
        let mut grants = Grants {
            ignored: self.ignored(written)?,
            replacements: self.replacements(written.replacements)?,
            secrets: self.secrets(written.secrets)?,
            variables: self.variables(written)?,
            hosts: self.host_rules(written.hosts)?,
            ..Grants::default()
        };
        for &(key, entry) in &written.files {
            let rule = self.rule(key, &entry.path)?;
            if entry.is_optional && is_missing(&rule) {
                grants.absent.push(rule);
            } else {
                grants.files.push(rule);
            }
        }
        for port in written.publish {
            grants.publish.push((*port.get_ref(), self.origin(port)));
        }
        for entry in written.state_paths {
            let Rule { base, path, origin, .. } = self.rule(Grant::Stage, entry)?;
            let written = entry.get_ref().clone();
            grants.state_paths.push(StatePath { written, path: base.join(path), origin });
        }
        for request in written.server_requests {
            grants.server_requests.push((*request.get_ref(), self.origin(request)));
        }
        for (name, table) in written.parts {
            grants.parts.push(table.declare(name, self.document, self.base, self.host)?);
        }
        for (name, table) in written.tools {
            if let Some(command) = &table.command {
                self.check_same_command(name, command, known_tools)?;
            }
        }
        grants.tools = self.declarations()?;
        Ok(grants)
    }

    /// Every scope's bounds apply to a tool, so no scope may put another command under its name.
    fn check_same_command(
        &self,
        name: &Text,
        command: &Spanned<Vec<String>>,
        known_tools: &[Declaration],
    ) -> Result<(), Error> {
        let earlier: Vec<_> =
            known_tools.iter().filter(|tool| tool.name == *name.get_ref()).collect();
        let known = earlier.iter().find_map(|tool| tool.command.as_ref());
        if let Some(known) = known
            && let Some(nearest) = earlier.last()
            && known.written != *command.get_ref()
        {
            let message = format!("`{name}` has another command at {}", nearest.origin);
            return Err(Error::new(message, "rename one of the two").at(&self.origin(command)));
        }
        Ok(())
    }

    fn rule<K>(&self, key: K, entry: &Text) -> Result<Rule<K>, Error> {
        Rule::parse(key, Path::new(entry.get_ref()), self.base, self.host, self.origin(entry))
    }

    fn rules<K: Copy>(&self, entries: &[(K, &Text)]) -> Result<Vec<Rule<K>>, Error> {
        entries.iter().map(|&(key, entry)| self.rule(key, entry)).collect()
    }

    fn ignored(&self, written: &WrittenGrants) -> Result<Vec<Rule<()>>, Error> {
        written.ignored.iter().map(|entry| self.rule((), entry)).collect()
    }

    fn host_rules(&self, entries: &[Text]) -> Result<Vec<HostRule>, Error> {
        entries.iter().map(|entry| HostRule::parse(entry.get_ref(), self.origin(entry))).collect()
    }

    fn variables(&self, written: &WrittenGrants) -> Result<Vec<Variable>, Error> {
        let mut variables = Vec::new();
        for name in written.passed_variables {
            variables.push(Variable::new(name.get_ref().into(), None, self.origin(name))?);
        }
        for (name, value) in written.set_variables {
            let origin = self.origin(value);
            variables.push(Variable::new(name.into(), Some(value.get_ref().into()), origin)?);
        }
        Ok(variables)
    }
}

/// Whether nothing is at a rule's path. A path that cannot be looked at, or that was meant as a glob,
/// does not count as missing: the view says what is wrong with it.
fn is_missing(rule: &Rule<Grant>) -> bool {
    let found = rule.base.join(&rule.path).metadata();
    found.is_err_and(|error| is_absent(&error)) && !has_wildcard(&rule.path)
}

/// The bytes of an entry from its first wildcard.
fn glob_bytes(entry: &Text) -> usize {
    let text = entry.get_ref();
    text.find(['*', '?', '[']).map_or(0, |wildcard| text.len() - wildcard)
}
