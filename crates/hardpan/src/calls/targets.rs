//! Judging what an agent's own tool would touch. Nothing here is enforced: it is only a check.

use std::path::Path;

use hardpan_envelope::{Denial, Envelope, Restriction};
use hardpan_sources::{Care, Edit, Form};
use hardpan_view::{Reach, View};
use serde_json::Value;

use super::Target;
use crate::{Error, Origin, Workspace, receipts};

/// The rule that allows the last target, as a receipt's fields, if there are any and all are allowed.
pub(super) fn judge(
    workspace: &Workspace,
    envelope: &Envelope,
    targets: &[Target],
) -> Result<Option<Value>, Error> {
    let (host, mut view, mut rule) = (&*workspace.host, None, None);
    for target in targets {
        let (path, is_write) = match target {
            Target::Fetch(name, port) => {
                rule = Some(receipts::rule(
                    "network.allow",
                    &envelope.network().verdict(name, *port)?.origin,
                ));
                continue;
            }
            Target::Read(path) => (path, false),
            Target::Write(path) => (path, true),
        };
        let view = match &mut view {
            Some(view) => view,
            // Fenced, it is spared the survey of each `write` grant.
            None => view.insert(View::resolve(&envelope.fenced(host), host, &workspace.found)?),
        };
        rule = Some(receipts::rule(
            "files",
            &judge_path(workspace, (envelope, view), path, is_write)?,
        ));
    }
    Ok(rule)
}

fn judge_path(
    workspace: &Workspace,
    (envelope, view): (&Envelope, &View),
    path: &Path,
    is_write: bool,
) -> Result<Origin, Denial> {
    let verdict = view.verdict(&workspace.host, path);
    let deny = |rule: &str, origin: &Origin, why: &str, hint: &str| {
        let message = format!(
            "{} may not be {}: {why}",
            path.display(),
            if is_write { "written" } else { "read" }
        );
        Err(Denial::new(rule.to_owned(), origin.clone(), message, hint.to_owned()))
    };
    let keys = if is_write {
        &[Restriction::Hide, Restriction::DenyWrite, Restriction::Hold][..]
    } else {
        &[Restriction::Hide]
    };
    for key in keys {
        if let Some(origin) =
            [&verdict.path, path].into_iter().find_map(|path| view.narrowing.rule(*key, path))
        {
            let name = key.name();
            return deny(
                &format!("files.{name}"),
                origin,
                &format!("`{name}` covers it"),
                "leave it to the user",
            );
        }
    }
    if verdict.reach < if is_write { Reach::Stage } else { Reach::Read } {
        let why = if verdict.reach == Reach::Hidden {
            "it is hidden"
        } else {
            "nothing in [files] grants that"
        };
        return deny(
            "files",
            &verdict.origin,
            why,
            "work inside the workspace, or ask the user for a grant",
        );
    }
    if !is_write {
        return Ok(verdict.origin);
    }
    let mut sources = workspace.sources(&[&verdict.path], envelope);
    verdict.path.ancestors().skip(1).for_each(|folder| sources.look_in(folder));
    let has = |other: &Path| verdict.path.starts_with(other) || other.symlink_metadata().is_ok();
    let edit = |path| Edit {
        path,
        before: None,
        after: Some(Form::File),
        is_remoded: false,
        has: &has,
        content: &|| None,
        old_content: &|| None,
    };
    let mut found = [&verdict.path, path].into_iter().filter_map(|path| sources.judge(&edit(path)));
    match found.find(|(source, _)| source.care >= Care::Held) {
        Some((source, _)) => deny(
            "permission-source",
            &Origin::BuiltIn("it is a permission source"),
            &workspace.describe(&source),
            "leave it to the user",
        ),
        None => Ok(verdict.origin),
    }
}
