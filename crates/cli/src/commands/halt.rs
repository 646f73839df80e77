//! `hardpan halt` and `hardpan resume`: throw the kill switch, and reset it.

use clap::Args;
use hardpan::Error;
use hardpan::halt::KillSwitch;
use hardpan::protocol::halt::Resumed;
use hardpan::protocol::path;
use hardpan::run::require_outside_a_run;

use super::FAILED;
use super::flags::Format;
use crate::render::{self, Output, json};

#[derive(Args)]
pub(crate) struct Halt {
    /// A reason, which each refused command will print
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    switch: Switch,
}

#[derive(Args)]
pub(crate) struct Switch {
    /// For every project, not only this one
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Switch {
    /// The kill switch that the flags mean.
    fn find(&self) -> Result<KillSwitch, Error> {
        require_outside_a_run()?;
        if self.all {
            return KillSwitch::for_all();
        }
        match super::workspace_as_it_is() {
            Ok((workspace, _paths)) => Ok(workspace.kill_switch()),
            Err(error) => {
                let hint = format!("{}, or add `--all`", error.hint());
                Err(Error::refused(error.to_string(), hint))
            }
        }
    }
}

/// Exits with 1 if the halt could not reach all that it covers.
pub(super) fn halt(arguments: &Halt) -> Result<u8, Error> {
    let switch = arguments.switch.find()?;
    let halted = switch.halt(arguments.reason.as_deref())?;
    if let Some(error) = &halted.unrecorded {
        render::say(format!("the halt has no receipt: {error}"));
    }
    for error in &halted.failures {
        render::say(format!("the halt is incomplete: {error}"));
    }

    if arguments.switch.format.json {
        json::print(&halted)?;
    } else {
        Output::print(render::halt::halted(&switch, &halted))?;
    }
    Ok(if halted.failures.is_empty() { 0 } else { FAILED })
}

/// Exits with 1 if another halt still refuses work in what the switch covers.
pub(super) fn resume(arguments: &Switch) -> Result<u8, Error> {
    let switch = arguments.find()?;
    let was_thrown = switch.resume()?;
    let left = switch.halts_in_force()?;

    if arguments.format.json {
        let still_halted = left.workspaces.iter().map(|workspace| path::text(workspace)).collect();
        json::print(&Resumed { resumed: was_thrown, halted: !left.is_empty(), still_halted })?;
    } else {
        Output::print(render::halt::resumed(&switch, was_thrown, &left))?;
    }
    Ok(if left.is_empty() { 0 } else { FAILED })
}
