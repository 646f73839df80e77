//! `hardpan hook`: checks a call that an agent's pre-tool hook describes on stdin.

use std::io::stdin;
use std::panic::catch_unwind;

use clap::{Args, ValueEnum};
use hardpan::envelope::Flags;
use hardpan::run::is_inside_a_run;
use hardpan::{Error, ErrorKind};
use hardpan_serve::hook;

use super::flags::EnvelopeFlags;
use crate::render::{self, json};

/// The only exit code that makes every agent block the call.
const BLOCK: u8 = 2;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Print the settings that make this agent call the hook
    #[arg(long, value_name = "AGENT")]
    print_config: Option<Agent>,
    #[command(flatten)]
    envelope: EnvelopeFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Agent {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

impl From<Agent> for hook::Agent {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::Claude => Self::Claude,
            Agent::Codex => Self::Codex,
            Agent::Gemini => Self::Gemini,
        }
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let flags = arguments.envelope.into();
    match arguments.print_config {
        Some(agent) => print_config(agent.into(), &flags),
        None => Ok(check(&flags)),
    }
}

fn print_config(agent: hook::Agent, flags: &Flags) -> Result<u8, Error> {
    // Without /proc this program's path is not known, and the agent has to find it on PATH.
    let program = std::env::current_exe().unwrap_or_else(|_| "hardpan".into());
    let settings = agent.settings(hook::command_line(&program, flags)?);

    for (name, value) in &flags.variables {
        if value.is_some() {
            let name = name.display();
            render::say(format!(
                "left out the value of {name}, which could be a secret: set it where you start the agent"
            ));
        }
    }
    render::say(agent.instructions());
    json::print_indented(&settings)
}

/// Judges the call on stdin, and returns the exit code. A call that passes prints nothing, so that the
/// agent still asks whatever it would have asked.
pub(crate) fn check(flags: &Flags) -> u8 {
    let judge_and_report = || match judge(flags) {
        Ok(()) => 0,
        Err(error) => {
            render::error(&error);
            BLOCK
        }
    };
    // A panic would exit with 101, which lets the call go ahead.
    catch_unwind(judge_and_report).unwrap_or(BLOCK)
}

fn judge(flags: &Flags) -> Result<(), Error> {
    let workspace = hook::workspace()?;
    match hook::check(&workspace, flags, stdin()) {
        // The usual next step, `hardpan trust`, would not help there.
        Err(error) if error.kind() == ErrorKind::Untrusted && is_inside_a_run() => {
            Err(Error::refused(
                "the hook is inside a run, where it cannot tell whether hardpan.toml is trusted",
                "the user can take the hook out of the settings that runs get; see docs/hooks.md",
            ))
        }
        verdict => verdict,
    }
}
