//! Everything in an envelope that can only take away.

use std::time::Duration;

use crate::call_restrictions::CallRestrictions;
use crate::key::Restriction;
use crate::network::{Bounds, HostRule};
use crate::origin::Origin;
use crate::rule::Rule;
use crate::secrets::SecretCommand;

/// What an envelope forbids. Any file may add to this, trusted or not, and no scope lifts another's.
#[derive(Clone, Debug, Default)]
pub struct Restrictions {
    /// `hide`, `deny_write` and `hold`, the weakest scope first, and then the reserved state paths.
    pub files: Vec<Rule<Restriction>>,
    /// `deny`: the hosts that cannot be reached, whatever allows them.
    pub hosts: Vec<HostRule>,
    /// The `requests` and `push` of each file that has any.
    pub bounds: Vec<Bounds>,
    /// The smallest time limit.
    pub time: Option<(Duration, Origin)>,
    /// The smallest limit on memory, in bytes.
    pub memory: Option<(u64, Origin)>,
    /// The smallest limit on the number of processes and threads.
    pub processes: Option<(u64, Origin)>,
    /// The smallest limit on what is written to disk, in bytes.
    pub disk: Option<(u64, Origin)>,
    /// The commands of the tools in every file, even in one that may not grant them. A change to a
    /// script that they name is held, since the file may be trusted later.
    pub tool_commands: Vec<Vec<String>>,
    /// The same for the commands that print secrets.
    pub secret_commands: Vec<SecretCommand>,
    /// What narrows the calls of tools.
    pub calls: CallRestrictions,
}

impl Restrictions {
    /// Adds another scope's restrictions to these.
    pub(crate) fn merge(&mut self, other: Self) {
        // With no `..`, a new field cannot be forgotten here.
        let Self {
            files,
            hosts,
            bounds,
            time,
            memory,
            processes,
            disk,
            tool_commands,
            secret_commands,
            calls,
        } = other;
        self.files.extend(files);
        self.hosts.extend(hosts);
        self.bounds.extend(bounds);
        lower(&mut self.time, time);
        lower(&mut self.memory, memory);
        lower(&mut self.processes, processes);
        lower(&mut self.disk, disk);
        self.tool_commands.extend(tool_commands);
        self.secret_commands.extend(secret_commands);
        self.calls.merge(calls);
    }

    /// Makes the rules that `reserved` comes to. One scope may have that key, and another the paths.
    pub(crate) fn reserve_state_paths(&mut self) {
        self.release_state_paths();
        self.files.extend(self.calls.reserved_rules());
    }

    /// Takes away the rules that `reserved` came to, for the guarded call that they are reserved for.
    pub fn release_state_paths(&mut self) {
        self.files.retain(|rule| rule.key != Restriction::Reserved);
    }

    /// Lowers the time limit to this, unless it is lower already.
    pub fn limit_time(&mut self, limit: (Duration, Origin)) {
        lower(&mut self.time, Some(limit));
    }
}

/// Keeps the smaller of two limits. Of two equal ones, it keeps the one that was there.
fn lower<T: Ord>(limit: &mut Option<(T, Origin)>, other: Option<(T, Origin)>) {
    let Some((value, origin)) = other else {
        return;
    };
    if limit.as_ref().is_none_or(|(known, _)| value < *known) {
        *limit = Some((value, origin));
    }
}
