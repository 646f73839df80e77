//! `hardpan allow`: lets a run that is going reach a host, or takes that back.

use clap::Args;
use hardpan::Error;
use hardpan::hosts::{Allow, Allowed};

use super::flags::{Format, StageName};
use crate::render::{Output, Paths, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Such as example.org, *.example.org or an IP address. With no port, on 80 and 443
    #[arg(value_name = "HOST[:PORT]")]
    host: String,
    /// Stop allowing the host, and close its connections. With no port, on every port
    #[arg(long)]
    revoke: bool,
    /// Change the project's hardpan.toml too, for later runs
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace_as_it_is()?;
    let mut allow = Allow::new(&arguments.host);
    allow.revoke = arguments.revoke;
    allow.save = arguments.save;

    let allowed = workspace.allow(&arguments.stage.name, &allow)?;
    if arguments.format.json {
        return json::print(&allowed);
    }
    Output::print(lines(&allowed, &paths))
}

fn lines(allowed: &Allowed, paths: &Paths) -> Vec<String> {
    let Allow { host, revoke, save, .. } = &allowed.asked;
    let mut lines = Vec::new();
    if allowed.stage.is_some() {
        lines.push(match (revoke, allowed.closed) {
            (false, _) => format!("the run can reach {host} now"),
            (true, 0) => format!("the run can no longer reach {host}"),
            (true, closed) => {
                format!(
                    "the run can no longer reach {host}; closed {}",
                    counted(closed, "connection")
                )
            }
        });
    }

    match (allowed.saved.as_ref().map(|file| paths.show(file)), revoke) {
        (Some(file), false) => lines.push(format!("added {host} to {file}")),
        (Some(file), true) => lines.push(format!("removed {host} from {file}")),
        (None, false) if *save => lines.push(format!("hardpan.toml has {host} already")),
        (None, true) if *save => {
            lines.push(format!(
                "hardpan.toml does not list {host}. What allows it: hardpan why {host}"
            ));
        }
        (None, _) => {}
    }
    if allowed.needs_trust {
        lines.push("that file has other grants that are not trusted yet: hardpan trust".to_owned());
    }
    lines
}
