//! `hardpan halt` and `hardpan resume`: throw the kill switch, and reset it.

use clap::Args;
use hardpan::Error;
use hardpan::halt::KillSwitch;
use hardpan::protocol::halt::Resumed;

use super::flags::Format;
use crate::render::{self, Output, json};

#[derive(Args)]
pub(crate) struct Halt {
    /// What to tell whoever is refused
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    switch: Switch,
}

#[derive(Args)]
pub(crate) struct Switch {
    /// For every workspace, not only this one
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Switch {
    /// The kill switch that the flags mean.
    fn find(&self) -> Result<KillSwitch, Error> {
        if self.all {
            return KillSwitch::for_all();
        }
        match super::workspace() {
            Ok((workspace, _paths)) => Ok(workspace.kill_switch()),
            Err(error) => {
                let hint = format!("{}, or add `--all`", error.hint());
                Err(Error::refused(error.to_string(), hint))
            }
        }
    }
}

pub(super) fn halt(arguments: &Halt) -> Result<u8, Error> {
    let switch = arguments.switch.find()?;
    let halted = switch.halt(arguments.reason.as_deref())?;
    if let Some(error) = &halted.unrecorded {
        render::say(format!("the halt has no receipt: {error}"));
    }

    if arguments.switch.format.json {
        return json::print(&halted);
    }
    let work = if halted.has_ended {
        "nothing is running"
    } else {
        "some hardpan may be suspended, or still taking in its stage"
    };
    let line =
        format!("halted {}; {work} (to go on: {})", switch.covers(), switch.resume_command());
    Output::print([line])
}

/// Exits with 1 if work still cannot start, because every workspace is halted.
pub(super) fn resume(arguments: &Switch) -> Result<u8, Error> {
    let switch = arguments.find()?;
    let was_thrown = switch.resume()?;
    let is_still_halted = KillSwitch::for_all()?.is_thrown();

    if arguments.format.json {
        json::print(&Resumed { resumed: was_thrown, halted: is_still_halted })?;
    } else {
        let line = if is_still_halted {
            "every workspace is still halted (to go on: hardpan resume --all)".to_owned()
        } else if was_thrown {
            format!("lifted the halt of {}", switch.covers())
        } else {
            format!("there was no halt of {}", switch.covers())
        };
        Output::print([line])?;
    }
    Ok(if is_still_halted { 1 } else { 0 })
}
