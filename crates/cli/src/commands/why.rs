//! `hardpan why`: shows what a run can do with a path or a host, and the rule behind that.

use std::path::{Path, PathBuf};

use clap::Args;
use hardpan::envelope::{Flags, HostName, Scope};
use hardpan::why::{Why, WhyHost};
use hardpan::{Error, Workspace};

use super::flags::{EnvelopeFlags, Format};
use crate::render::audit::UNTRUSTED;
use crate::render::{Output, Paths, json, references};

/// Common top-level domains that are not also the extension of a common kind of file.
const TOP_LEVEL_DOMAINS: [&str; 16] = [
    "com", "org", "net", "io", "dev", "ai", "app", "co", "edu", "gov", "cloud", "de", "uk",
    "internal", "example", "test",
];

#[derive(Args)]
pub(crate) struct Arguments {
    /// A path, which need not exist, or a host with an optional port. Start a path with ./ to be sure
    #[arg(value_name = "PATH|HOST")]
    path: PathBuf,
    #[command(flatten)]
    envelope: EnvelopeFlags,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let flags = Flags::from(arguments.envelope);

    if let Some(why) = as_host(&workspace, &arguments.path, &flags)? {
        if arguments.format.json {
            return json::print(&why);
        }
        return Output::print(host_lines(&why, &paths));
    }

    let why = workspace.why(&arguments.path, &flags)?;
    if arguments.format.json {
        return json::print(&why);
    }
    Output::print(path_lines(&why, &paths))
}

/// Explains `argument` as a host, unless it is more likely to be a path, as `notes.md` is.
fn as_host(
    workspace: &Workspace,
    argument: &Path,
    flags: &Flags,
) -> Result<Option<WhyHost>, Error> {
    if argument.symlink_metadata().is_ok() {
        return Ok(None);
    }
    let Some((host, port)) = argument.to_str().and_then(HostName::with_port) else {
        return Ok(None);
    };
    let why = workspace.why_host(&host, port, flags)?;

    let is_in_envelope = match &why.verdict {
        Ok(_) => true,
        Err(denial) => denial.origin.scope() != Scope::BuiltIn,
    };
    let name = host.to_string();
    let has_top_level_domain =
        name.rsplit_once('.').is_some_and(|(_, ending)| TOP_LEVEL_DOMAINS.contains(&ending));
    let is_host = is_in_envelope
        || has_top_level_domain
        || port.is_some()
        || host.is_localhost()
        || matches!(host, HostName::Address(_));
    Ok(is_host.then_some(why))
}

fn path_lines(why: &Why, paths: &Paths) -> Vec<String> {
    let verdict = &why.verdict;
    let mut lines = vec![
        format!("{}: {}", paths.show(&verdict.path), verdict.meaning),
        format!("  rule: {}", paths.origin(&verdict.origin)),
        format!("  scope: {}", verdict.origin.scope().name()),
    ];
    if let Some(reference) = &why.reference {
        lines.push(format!("  chain: {}", references::chain(reference, paths)));
        if let Some(reason) = references::why_withheld(reference, paths) {
            lines.push(format!("  not followed: {reason}"));
        }
    }
    if let Some(source) = &why.source {
        lines.push(format!("  {source}"));
    }
    if why.needs_trust {
        lines.push(format!("  {UNTRUSTED}"));
    }
    lines
}

fn host_lines(why: &WhyHost, paths: &Paths) -> Vec<String> {
    let mut lines = Vec::new();
    match &why.verdict {
        Ok(ports) => {
            lines.push(format!("{}: {}", why.host, why.meaning()));
            for (_, origin) in ports {
                lines.push(format!("  rule: {}", paths.origin(origin)));
            }
            // One rule often allows several ports.
            lines.dedup();
        }
        Err(denial) => {
            lines.push(format!("denied: {}", why.meaning()));
            lines.push(format!("  rule: {}", paths.origin(&denial.origin)));
        }
    }

    lines.push(format!("  scope: {}", why.origin().scope().name()));
    for (name, origin) in &why.secrets {
        lines.push(format!("  gets the secret {name} ({})", paths.origin(origin)));
    }
    for (key, text, origin) in &why.bounds {
        lines.push(format!("  {key}: {text} ({})", paths.origin(origin)));
    }
    if let Err(denial) = &why.verdict {
        lines.push(format!("  next: {}", denial.hint));
    }
    if why.needs_trust {
        lines.push(format!("  {UNTRUSTED}"));
    }
    lines
}
