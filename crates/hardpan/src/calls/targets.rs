//! Judging what an agent's own tool would touch. Nothing here is enforced: it is only a check.

use std::path::Path;
use std::thread;

use hardpan_envelope::{Denial, Envelope, Grant, Origin, Restriction, Rule as FileRule};
use hardpan_protocol::error::Rule;
use hardpan_sources::{FileKind, PathChange};
use hardpan_view::{Reach, Verdict, View};

use super::agent_folders::AgentFolders;
use super::request::Target;
use crate::receipts::convert::rule;
use crate::{Error, Workspace};

const LEAVE_IT: &str = "leave it to the user";
/// A run has its own of these, and an agent with no run has only the host's.
const TEMPORARY_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];
/// How the names of Kerberos tickets in those folders start.
const TICKET: &[u8] = b"krb5cc";

/// What a tool would do with a path.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

impl Use {
    /// The restrictions that forbid it. A hold forbids a write, since an agent's own writes are live at
    /// once and cannot wait to be named.
    fn forbidden_by(self) -> &'static [Restriction] {
        match self {
            Self::Read => &[Restriction::Hide],
            Self::Write => &[
                Restriction::Hide,
                Restriction::DenyWrite,
                Restriction::Hold,
                Restriction::Reserved,
            ],
        }
    }

    /// Whether a run with this reach could do the same. A write to a cache does not count, since a run's
    /// never becomes live.
    fn is_within(self, reach: Reach) -> bool {
        match self {
            Self::Read => {
                matches!(reach, Reach::Read | Reach::Scratch | Reach::Stage | Reach::Write)
            }
            Self::Write => matches!(reach, Reach::Stage | Reach::Write),
        }
    }

    fn participle(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "written",
        }
    }
}

/// Denies the first target that is not allowed. Otherwise returns the rule that allows the last, or `None`
/// if there are no targets.
pub(super) fn judge(
    workspace: &Workspace,
    envelope: &Envelope,
    targets: &[Target],
) -> Result<Option<Rule>, Error> {
    let mut judge = Judge { workspace, envelope, view: None };
    let mut last_rule = None;
    for target in targets {
        last_rule = Some(match target {
            Target::Read(path) => judge.path(path, Use::Read)?,
            Target::Write(path) => judge.path(path, Use::Write)?,
            Target::Fetch(host, port) => {
                rule("network.allow", &envelope.network().verdict(host, *port)?.origin)
            }
        });
    }
    Ok(last_rule)
}

/// Judges paths by what a run could do with them.
struct Judge<'a> {
    workspace: &'a Workspace,
    envelope: &'a Envelope,
    /// A run's view, which is worked out when the first path needs it.
    view: Option<View>,
}

impl Judge<'_> {
    fn view(&mut self) -> Result<&View, Error> {
        let view = match self.view.take() {
            Some(view) => view,
            None => {
                let host = &self.workspace.host;
                // Fenced, it is spared the survey of each `write` grant.
                View::resolve(&self.envelope.fenced(host), host, &self.workspace.working_tree)?
            }
        };
        Ok(self.view.insert(view))
    }

    /// What a run could do with `path` if, like the agent, it had the host's temporary folder.
    fn verdict(&mut self, path: &Path) -> Result<Verdict, Error> {
        let Workspace { host, working_tree, .. } = self.workspace;
        let view = self.view()?;
        let verdict = view.verdict(host, path);
        let (top, _) = view.place_of(&verdict.path);
        let is_temporary = TEMPORARY_FOLDERS.iter().any(|folder| top == Path::new(folder));
        if verdict.reach != Reach::Private || !is_temporary {
            return Ok(verdict);
        }

        // With a grant, the view hides the secrets that a variable has moved there.
        let origin = Origin::BuiltIn("it is in a temporary folder");
        let grant =
            FileRule { key: Grant::Stage, path: top.to_owned(), base: top.to_owned(), origin };
        let mut envelope = self.envelope.fenced(host);
        envelope.grants.files.push(grant);
        let granted = View::resolve(&envelope, host, working_tree)?.verdict(host, path);

        let is_ticket = granted.path.iter().any(|name| name.as_encoded_bytes().starts_with(TICKET));
        Ok(if is_ticket { verdict } else { granted })
    }

    fn path(&mut self, path: &Path, intended: Use) -> Result<Rule, Error> {
        let workspace = self.workspace;
        let envelope = self.envelope;
        let resolved = workspace.host.resolve(path);
        // An agent waits for this before each edit, and neither half needs the other.
        let (verdict, found) = thread::scope(|scope| {
            let mut finding = None;
            if intended == Use::Write {
                let find_source = || held_source_at(workspace, envelope, path, &resolved);
                // Without a thread, the source is looked for below.
                finding = thread::Builder::new().spawn_scoped(scope, find_source).ok();
            }
            let verdict = self.verdict(path);
            (verdict, finding.map(|finding| finding.join().expect("it does not panic")))
        });
        let verdict = verdict?;
        let view = self.view()?;
        let deny = |rule: &str, origin: &Origin, why: &str, hint: &str| {
            let message = format!("{} may not be {}: {why}", path.display(), intended.participle());
            Error::from(Denial::new(rule.to_owned(), origin.clone(), message, hint.to_owned()))
        };

        // A restriction counts whether it names a link or where that leads.
        for &restriction in intended.forbidden_by() {
            for spelling in [&verdict.path, &resolved, path] {
                if let Some(origin) = view.narrowing.rule(restriction, spelling) {
                    let why = format!("`{}` covers it", restriction.name());
                    return Err(deny(&restriction.rule(), origin, &why, LEAVE_IT));
                }
            }
        }

        if !intended.is_within(verdict.reach) {
            // As in a run, nothing in an agent's history is taken for a permission source.
            if verdict.reach != Reach::Hidden
                && let Some((reach, origin)) = AgentFolders::of(workspace)?.reach(&resolved)
                && intended.is_within(reach)
            {
                return Ok(rule("agent", origin));
            }
            let is_hidden = verdict.reach == Reach::Hidden;
            let why = if is_hidden { "it is hidden" } else { "nothing in [files] grants that" };
            let hint = "work inside the workspace, or ask the user for a grant";
            return Err(deny("files", &verdict.origin, why, hint));
        }

        let source = match (intended, found) {
            (Use::Read, _) => None,
            (Use::Write, Some(source)) if verdict.path == resolved => source,
            (Use::Write, _) => held_source_at(workspace, envelope, path, &verdict.path),
        };
        if let Some(source) = source {
            let origin = Origin::BuiltIn("it is a permission source");
            return Err(deny("permission-source", &origin, &source, LEAVE_IT));
        }
        Ok(rule("files", &verdict.origin))
    }
}

/// Describes the permission source that a new file at `path` would be, if a run's would be held. `resolved`
/// is where `path` leads.
fn held_source_at(
    workspace: &Workspace,
    envelope: &Envelope,
    path: &Path,
    resolved: &Path,
) -> Option<String> {
    let sources = workspace.sources_about(resolved, envelope, 0);

    // The write would make the file and the folders above it. What the user cannot look at, the agent
    // cannot either.
    let would_exist =
        |other: &Path| resolved.starts_with(other) || other.symlink_metadata().is_ok();
    for spelling in [resolved, path] {
        // The content is not known, so the path alone decides.
        let change = PathChange {
            path: spelling,
            before: None,
            after: Some(FileKind::File),
            is_mode_changed: false,
            exists_after: &would_exist,
            new_content: &|| None,
            old_content: &|| None,
        };
        if let Some(judgement) = sources.judge_change(&change)
            && judgement.source.is_held()
        {
            return Some(workspace.describe(&judgement.source));
        }
    }
    None
}
