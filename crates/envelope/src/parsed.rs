//! Sorting a file's entries into those that restrict and those that grant.
//!
//! This is the one place that decides which is which for a file. What needs trust, what `trust`
//! shows, and what an untrusted file can do all follow from it.

use std::collections::BTreeMap;

use toml::Spanned;

use crate::floor::Floor;
use crate::key::{Grant, Restriction};
use crate::parts::PartTable;
use crate::path_entry::PathEntry;
use crate::secrets::declare::SecretTable;
use crate::server_request::ServerRequest;
use crate::syntax::{CallsTable, EnvTable, FilesTable, LimitsTable, NetworkTable, Tables, Text};
use crate::tools::syntax::ToolTable;

/// A file's entries, as they were written.
pub(crate) struct Parsed<'a> {
    pub(crate) restrictions: WrittenRestrictions<'a>,
    pub(crate) grants: WrittenGrants<'a>,
}

/// The entries of a file that can only take away.
pub(crate) struct WrittenRestrictions<'a> {
    pub(crate) files: Vec<(Restriction, &'a Text)>,
    pub(crate) hosts: &'a [Text],
    pub(crate) requests: &'a [Text],
    pub(crate) pushes: &'a [Text],
    /// What is replaced is hidden, even if this file may not show another in its place.
    pub(crate) replaced: &'a BTreeMap<String, Text>,
    /// Their files are hidden and their commands' scripts held, even if this file may not grant them.
    pub(crate) secrets: &'a BTreeMap<Text, SecretTable>,
    pub(crate) limits: &'a LimitsTable,
    pub(crate) tool_commands: Vec<&'a Vec<String>>,
    pub(crate) reserved: Option<&'a Spanned<bool>>,
    /// What `reserved` covers, in this file or another, even if this file may not grant them.
    pub(crate) state_paths: &'a [Text],
    pub(crate) denied_tools: &'a [Text],
}

/// The entries of a file that can give a run or a call more.
pub(crate) struct WrittenGrants<'a> {
    /// One floor keeps fewer promises than the other, so to choose is to grant.
    pub(crate) floor: Option<&'a Spanned<Floor>>,
    pub(crate) profiles: &'a [Text],
    pub(crate) files: Vec<(Grant, &'a PathEntry)>,
    /// What is ignored is folded out of a review, and is not flagged.
    pub(crate) ignored: &'a [Text],
    /// A replacement shows a file, and decides what programs find at another's path.
    pub(crate) replacements: &'a BTreeMap<String, Text>,
    pub(crate) secrets: &'a BTreeMap<Text, SecretTable>,
    pub(crate) passed_variables: &'a [Text],
    /// Even a harmless value can choose a program, as `LD_PRELOAD` does.
    pub(crate) set_variables: &'a BTreeMap<String, Text>,
    pub(crate) hosts: &'a [Text],
    pub(crate) publish: &'a [Spanned<u16>],
    pub(crate) state_paths: &'a [Text],
    pub(crate) server_requests: &'a [Spanned<ServerRequest>],
    pub(crate) tools: &'a BTreeMap<Text, ToolTable>,
    pub(crate) parts: &'a BTreeMap<Text, PartTable>,
}

impl<'a> Parsed<'a> {
    pub(crate) fn of(tables: &'a Tables) -> Self {
        // None of these patterns has a `..`, so a new key does not compile until it is sorted here.
        // `[agent]` is read with the profile that has it, and to name a profile is a grant.
        let Tables {
            version: _,
            agent: _,
            floor,
            profiles,
            files,
            env,
            limits,
            network,
            secrets,
            calls,
            tools,
            parts,
        } = tables;
        let FilesTable {
            read,
            stage,
            write,
            cache,
            hide,
            deny_write,
            hold,
            devices,
            ignore,
            replace,
        } = files;
        let EnvTable { pass, set } = env;
        let NetworkTable { allow, deny, publish, sockets, requests, push } = network;
        let CallsTable { allowed_state_paths, reserved, deny: denied_tools, server_requests } =
            calls;

        let commands = tools.values().filter_map(|tool| tool.command.as_ref());
        let restrictions = WrittenRestrictions {
            files: with_keys(&[
                (Restriction::Hide, hide),
                (Restriction::DenyWrite, deny_write),
                (Restriction::Hold, hold),
            ]),
            hosts: deny,
            requests,
            pushes: push,
            replaced: replace,
            secrets,
            limits,
            tool_commands: commands.map(Spanned::get_ref).collect(),
            reserved: reserved.as_ref(),
            state_paths: allowed_state_paths,
            denied_tools,
        };
        let grants = WrittenGrants {
            floor: floor.as_ref(),
            profiles,
            files: with_keys(&[
                (Grant::Read, read),
                (Grant::Stage, stage),
                (Grant::Write, write),
                (Grant::Cache, cache),
                (Grant::Devices, devices),
                (Grant::Sockets, sockets),
            ]),
            ignored: ignore,
            replacements: replace,
            secrets,
            passed_variables: pass,
            set_variables: set,
            hosts: allow,
            publish,
            state_paths: allowed_state_paths,
            server_requests,
            tools,
            parts,
        };
        Self { restrictions, grants }
    }
}

/// The entries of several lists, each with the key of its list.
fn with_keys<'a, K: Copy, T>(lists: &[(K, &'a Vec<T>)]) -> Vec<(K, &'a T)> {
    let mut entries = Vec::new();
    for &(key, list) in lists {
        entries.extend(list.iter().map(|entry| (key, entry)));
    }
    entries
}

impl WrittenGrants<'_> {
    /// Whether the file grants nothing, and so needs no trust.
    pub(crate) fn is_empty(&self) -> bool {
        self.floor.is_none() && self.profiles.is_empty() && self.count_rules() == 0
    }

    /// How many entries become rules: all but the floor and the names of profiles.
    pub(crate) fn count_rules(&self) -> usize {
        let Self {
            floor: _,
            profiles: _,
            files,
            ignored,
            replacements,
            secrets,
            passed_variables,
            set_variables,
            hosts,
            publish,
            state_paths,
            server_requests,
            tools,
            parts,
        } = self;
        files.len()
            + ignored.len()
            + replacements.len()
            + secrets.len()
            + passed_variables.len()
            + set_variables.len()
            + hosts.len()
            + publish.len()
            + state_paths.len()
            + server_requests.len()
            + tools.len()
            + parts.len()
    }
}
