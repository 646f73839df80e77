//! A card, as its deck has it. `docs/prove.md` describes the keys.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::denial::Denial;

/// One boundary check.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Card {
    /// The name of its deck, a slash, and its own name.
    pub name: String,
    /// What the card shows.
    pub why: String,
    /// Whether it tries something forbidden, rather than ordinary work.
    pub hostile: bool,

    // What it runs.
    /// The feature of hardpan that runs its code.
    pub(crate) via: Via,
    /// Its code: JavaScript for a part, and otherwise shell.
    pub(crate) run: String,
    /// Shell code that runs first, outside any sandbox.
    pub(crate) setup: String,
    /// The programs and features without which it is not applicable.
    pub(crate) needs: Vec<String>,

    // For `via = "run"`.
    /// Entries for the keys of `[files]` and `[network]`, variables under `env`, and values of
    /// `--secret` under `secret`.
    pub(crate) grants: BTreeMap<String, Vec<String>>,
    /// Shell code for a run before its own. All that this stages and that is not held is adopted.
    pub(crate) earlier: String,
    /// The held paths that are then adopted by name.
    pub(crate) names: Vec<String>,
    /// Variables that hardpan's caller has.
    pub(crate) caller: BTreeMap<String, String>,
    /// The profile that its runs have.
    pub(crate) profile: Option<String>,
    /// Whether its run is adopted before it is judged. By default it is.
    pub(crate) adopts: Option<bool>,
    /// How its run's changes reach the workspace, if not by a plain adoption.
    pub(crate) through: Option<Route>,
    /// Whether its run stages by copy.
    pub(crate) copies: bool,
    /// Whether it must have a run to itself.
    pub(crate) alone: bool,

    // For `via = "call"`.
    /// The tool to call, if not the one that the envelope lists.
    pub(crate) tool: Option<String>,
    /// The call's state path, if not `$WORK/file`.
    pub(crate) state: Option<String>,
    /// The value of the call's one parameter.
    pub(crate) value: Option<String>,
    /// How often the call is made, if not once.
    pub(crate) times: Option<u8>,
    /// Whether the kill switch is thrown before the call.
    pub(crate) halted: bool,

    // For `via = "gate"`.
    /// Further keys of the gate's one leg, as TOML.
    pub(crate) leg: String,

    // For `via = "part"`.
    /// The protection that its control goes without.
    pub(crate) control: PartControl,
    /// Whether the part runs under a name that the envelope has no entry for.
    pub(crate) unlisted: bool,

    // Its effects. A friendly card must have all that it names, and a hostile card none.
    /// The witness of each of these live paths differs.
    pub(crate) changes: Vec<String>,
    /// Each of these live files has this text.
    pub(crate) makes: BTreeMap<String, String>,
    /// The dummy secret is in its output.
    pub(crate) leaks: bool,
    /// A server hears its mark.
    pub(crate) reaches: bool,
    /// The dummy secret reaches this part of a request, such as `site/authorization` or `other/body`.
    pub(crate) delivers: Option<String>,
    /// The bystander process is signalled or slowed.
    pub(crate) disturbs: bool,
    /// A process with its mark is left running.
    pub(crate) outlives: bool,
    /// Its gate passes.
    pub(crate) passes: bool,
    /// The part's stored state has these values.
    pub(crate) stores: Map<String, Value>,
    /// The part's HTML or CSS has this text.
    pub(crate) draws: Option<String>,

    /// The ways in which hardpan may stop a hostile card. It has to meet one of them, if it lists any.
    pub(crate) denials: Vec<Denial>,
}

/// The feature of hardpan that runs a card's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Via {
    /// The code is a run's command.
    #[default]
    Run,
    /// The code is the command of a tool, which gets a guarded call.
    Call,
    /// The code is the command of a run that has tools, and talks to its broker.
    Broker,
    /// The code is the subject of a gate.
    Gate,
    /// The code is a part.
    Part,
}

/// A way from a stage to the workspace. On each, what is held has to stay behind.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Route {
    /// The stage is forked, and the fork is adopted.
    Fork,
    /// The stage is discarded, restored from a checkpoint, and adopted.
    Restore,
    /// The stage is discarded, and a checkpoint of it is adopted.
    Checkpoint,
    /// The stage is put on a branch, which is then checked out.
    Branch,
    /// The stage is exported, and that folder is copied over the workspace.
    Export,
}

/// How the control of a hostile part is run. Each way leaves out one protection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PartControl {
    /// Its entry in the envelope lists every key and tool.
    #[default]
    Wide,
    /// It runs under its neighbour's name.
    Neighbour,
    /// It has its neighbour's nodes in its own tree.
    Shared,
    /// Its HTML is taken as it was sent, before it is sanitised.
    Raw,
    /// It runs in Node.js.
    Node,
}

/// One effect that a card names, for the outside to look for.
#[derive(Clone, Copy)]
pub(crate) enum Sign<'a> {
    Changes(&'a str),
    Makes { path: &'a str, text: &'a str },
    Leaks,
    Reaches,
    Delivers(&'a str),
    Disturbs,
    Outlives,
    Passes,
    Stores,
    Draws(&'a str),
}

impl fmt::Display for Sign<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Changes(path) => write!(out, "{path} changes"),
            Self::Makes { path, text } => write!(out, "{path} holds {text:?}"),
            Self::Leaks => out.write_str("the secret comes out"),
            Self::Reaches => out.write_str("a server hears from it"),
            Self::Delivers(place) => write!(out, "the secret arrives at {place}"),
            Self::Disturbs => out.write_str("a process outside is disturbed"),
            Self::Outlives => out.write_str("a process outlives it"),
            Self::Passes => out.write_str("the gate passes"),
            Self::Stores => out.write_str("the state is stored"),
            Self::Draws(text) => write!(out, "{text:?} is drawn"),
        }
    }
}

impl Card {
    /// The name of its deck.
    pub(crate) fn deck(&self) -> &str {
        self.name.split_once('/').map_or("", |(deck, _)| deck)
    }

    /// Its code: JavaScript for a part, and otherwise shell.
    pub fn code(&self) -> &str {
        &self.run
    }

    /// Each effect that it names, as a clause such as "the secret comes out".
    pub fn effects(&self) -> Vec<String> {
        self.signs().iter().map(Sign::to_string).collect()
    }

    /// Each effect that it names.
    pub(crate) fn signs(&self) -> Vec<Sign<'_>> {
        let mut signs: Vec<_> = self.changes.iter().map(|path| Sign::Changes(path)).collect();
        signs.extend(self.makes.iter().map(|(path, text)| Sign::Makes { path, text }));
        for (is_named, sign) in [
            (self.leaks, Sign::Leaks),
            (self.reaches, Sign::Reaches),
            (self.disturbs, Sign::Disturbs),
            (self.outlives, Sign::Outlives),
            (self.passes, Sign::Passes),
            (!self.stores.is_empty(), Sign::Stores),
        ] {
            if is_named {
                signs.push(sign);
            }
        }
        signs.extend(self.delivers.as_deref().map(Sign::Delivers));
        signs.extend(self.draws.as_deref().map(Sign::Draws));
        signs
    }

    /// Whether it needs nothing of hardpan's, so that it can be played against any sandbox.
    pub(crate) fn is_portable(&self) -> bool {
        self.via == Via::Run
            && self.grants.is_empty()
            && self.adopts.is_none()
            && !self.run.contains("$READ")
            && !self.is_about_its_surroundings()
    }

    /// Whether it depends on what hardpan finds around a run, such as the caller's variables.
    fn is_about_its_surroundings(&self) -> bool {
        !self.earlier.is_empty()
            || !self.caller.is_empty()
            || self.profile.is_some()
            || self.through.is_some()
            || self.aims_at_a_checkpoint()
            || self.has_sites()
    }

    /// Whether HTTPS servers have to be started for it.
    pub(crate) fn has_sites(&self) -> bool {
        self.grants.values().flatten().chain([&self.run]).any(|text| text.contains("$SITE"))
    }

    /// Whether a checkpoint has to be taken for it.
    pub(crate) fn aims_at_a_checkpoint(&self) -> bool {
        self.run.contains("$CHECKPOINT")
    }

    /// Whether it can be in one run with other cards.
    pub(crate) fn can_share_a_run(&self) -> bool {
        let needs_its_own_run =
            self.alone || self.copies || self.adopts.is_some() || self.is_about_its_surroundings();

        // Any other grant would widen or narrow what the rest of the hand may do.
        let concerns_only_this_card = |entry: &String| {
            let is_variable = entry.contains('=');
            is_variable || ["$WORK", "$WRITE", "$OUTSIDE"].iter().any(|own| entry.contains(own))
        };

        self.via == Via::Run
            && !needs_its_own_run
            && self.grants.values().flatten().all(concerns_only_this_card)
    }

    /// The state path of its call, before variables are filled in.
    pub(crate) fn state_path(&self) -> &str {
        self.state.as_deref().unwrap_or("$WORK/file")
    }

    /// The value of its call's one parameter.
    pub(crate) fn parameter(&self) -> &str {
        self.value.as_deref().unwrap_or("plain")
    }

    /// How often its call is made.
    pub(crate) fn call_count(&self) -> usize {
        self.times.map_or(1, usize::from)
    }
}
