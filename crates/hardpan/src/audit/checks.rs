//! The kinds of finding, each with the words that explain it in a SARIF log.

/// One kind of finding. Code scanning takes at most 1,024 characters of each text.
#[derive(Debug)]
pub(crate) struct Check {
    /// Its name, which is a finding's `rule`.
    pub(crate) name: &'static str,
    /// What it finds, as a title.
    pub(crate) title: &'static str,
    /// Why that matters.
    pub(crate) description: &'static str,
    /// What to do about it.
    pub(crate) help: &'static str,
    /// Whether its findings are about a line of the envelope, even where they name a file.
    pub(crate) is_about_rule: bool,
}

pub(super) const PRESENT_SOURCE: Check = Check {
    name: "present-source",
    title: "A permission source is in a writable folder",
    description: "Some program takes its rights or its commands from this path, so a change to it could widen a later run.",
    help: "Stage its folder, so that a change is held, or add the path to `deny_write`.",
    is_about_rule: false,
};

pub(super) const POSSIBLE_SOURCE: Check = Check {
    name: "possible-source",
    title: "A run could make a permission source",
    description: "A run can write in this folder, and so could make a file that some program later takes its rights or its commands from.",
    help: "Grant the folder with `stage` and not `write`, so that such a file is held.",
    is_about_rule: true,
};

pub(super) const CACHED_SOURCE: Check = Check {
    name: "cached-source",
    title: "An agent's settings are in a cache",
    description: "Later runs see what a run leaves in a cache, with no review, and an agent would obey these settings.",
    help: "Grant the folder with `stage` and not `cache`.",
    is_about_rule: true,
};

pub(super) const CREDENTIAL: Check = Check {
    name: "credential",
    title: "A run can read a credential",
    description: "A file or a variable that a run gets seems to hold a credential.",
    help: "Add the file to `hide`, or give the run a stand-in for the variable with `--secret`.",
    is_about_rule: false,
};

pub(super) const HIDDEN_BUT_TRACKED: Check = Check {
    name: "hidden-but-tracked",
    title: "A hidden file is in git's history",
    description: "A run cannot open this file, but can read it from git's objects.",
    help: "Take the file out of the history, or hide the git directory too.",
    is_about_rule: false,
};

pub(super) const SOCKET: Check = Check {
    name: "socket",
    title: "A socket is in a granted folder",
    description: "Whatever listens on a socket of the host's runs outside the sandbox.",
    help: "Remove the grant, or add the socket to `hide`.",
    is_about_rule: true,
};

pub(super) const DEVICE: Check = Check {
    name: "device",
    title: "A device is granted",
    description: "A device's driver runs outside the sandbox.",
    help: "Take the device out of `devices`.",
    is_about_rule: true,
};

pub(super) const EGRESS: Check = Check {
    name: "egress",
    title: "The hosts that a run can reach",
    description: "A run can send whatever it can read to each host that is allowed.",
    help: "Name only the hosts that the work needs, under `allow` in `[network]`.",
    is_about_rule: true,
};

pub(super) const HOST_PORT: Check = Check {
    name: "host-port",
    title: "A port of this machine is allowed",
    description: "Whatever listens on this port runs outside the sandbox.",
    help: "Add the port to `deny` in `[network]`, or start the server inside the run.",
    is_about_rule: true,
};

pub(super) const STATE_PATH: Check = Check {
    name: "state-path",
    title: "A listed state path cannot be used",
    description: "A call's change to its state path is live with no review. So no call may name a path that is restricted, and no call starts if a listed path could widen a later one.",
    help: "Take the path out of `allowed_state_paths`.",
    is_about_rule: true,
};

pub(super) const UNGUARDED_STATE: Check = Check {
    name: "unguarded-state",
    title: "A state path can be reached without a call",
    description: "A run that changes a tool's state by itself passes none of the tool's bounds, and leaves no receipt of a call.",
    help: "Set `reserved = true` in `[calls]`, and stage the folder that has the state.",
    is_about_rule: true,
};

pub(super) const WEAKENED_RESTRICTION: Check = Check {
    name: "weakened-restriction",
    title: "A restriction cannot cover new paths under a write grant",
    description: "Only a path that exists can be made read-only. Under a `write` grant, a new one that `deny_write` or `hold` covers is live at once, and is reported after the run.",
    help: "Grant the folder with `stage` and not `write`, or name a folder that exists.",
    is_about_rule: true,
};

pub(super) const HARD_LINK: Check = Check {
    name: "hard-link",
    title: "A protected file has a second name that a run can write",
    description: "A restriction protects a path and not its file, so a write to another hard link changes the file.",
    help: "Replace the link by a copy, or add it to `deny_write`.",
    is_about_rule: true,
};
