//! `[calls]`: the paths that a tool may keep its state in.

use std::path::{Path, PathBuf};

use hardpan_envelope::{Denial, Envelope, Error, Origin, Restriction, StatePath};
use hardpan_host::Host;
use hardpan_host::Resolver;
use hardpan_sources::{Care, Sources, Survey, Workspace};

const RULE: &str = "calls.allowed_state_paths";
const OUT_OF_REACH: &str =
    "the receipts, the kill switch and the envelope are deliberately out of reach";

/// Where a call's state path leads, if that is allowed. This reads links, and no file.
pub(crate) fn state_path<'a>(
    envelope: &'a Envelope,
    asked: &Path,
    host: &Host,
    workspace: &Workspace,
) -> Result<(PathBuf, &'a StatePath), Denial> {
    let mut resolver = Resolver::default();
    let resolved = resolver.resolve(&host.anchor(&workspace.path, asked));
    let is_same = |entry: &&StatePath| {
        resolved.is_certain && resolver.resolve(&entry.path).path == resolved.path
    };
    let Some(entry) = envelope.grants.state_paths.iter().find(is_same) else {
        let list = Vec::from_iter(envelope.grants.state_paths.iter().map(|entry| &entry.written));
        let asked = asked.to_string_lossy();
        return Err(Denial::new(
            RULE.to_owned(),
            envelope
                .grants
                .state_paths
                .last()
                .map_or(Origin::BuiltIn("no list allows no path"), |entry| entry.origin.clone()),
            format!(
                "the state path {} is not in allowed_state_paths = {list:?}; {OUT_OF_REACH}",
                &asked[..asked.floor_char_boundary(512)]
            ),
            if list.is_empty() {
                "the user can list it under [calls] in hardpan.toml"
            } else {
                "use a listed path"
            }
            .to_owned(),
        ));
    };
    let narrowing = envelope.narrowing();
    for key in [Restriction::Hide, Restriction::DenyWrite] {
        if let Some(origin) = narrowing.rule(key, &resolved.path) {
            return Err(Denial::new(
                format!("files.{}", key.name()),
                origin.clone(),
                format!("`{}` covers the state path {}", key.name(), entry.written),
                "use another state path".to_owned(),
            ));
        }
    }
    Ok((resolved.path, entry))
}

/// Each entry through which a call could widen a later one, with the reason.
pub(crate) fn unsafe_state_paths<'a>(
    envelope: &'a Envelope,
    host: &Host,
    workspace: &Workspace,
) -> Vec<(&'a StatePath, Error)> {
    if envelope.grants.state_paths.is_empty() {
        return Vec::new();
    }
    let mut resolver = Resolver::default();
    let resolved: Vec<_> =
        envelope.grants.state_paths.iter().map(|entry| resolver.resolve(&entry.path)).collect();
    let roots: Vec<_> =
        resolved.iter().map(|each| each.path.as_path()).chain([workspace.path.as_path()]).collect();
    let (mut sources, narrowing) =
        (Sources::derive(host, workspace, &roots, envelope), envelope.narrowing());
    let own: Vec<_> = host
        .state_folders()
        .iter()
        .chain(&envelope.files)
        .map(|own| resolver.resolve(own).path)
        .collect();
    let mut found = Vec::new();
    for (entry, resolved) in envelope.grants.state_paths.iter().zip(&resolved) {
        let path = &resolved.path;
        path.ancestors().skip(1).for_each(|folder| sources.look_in(folder));
        let held = || {
            narrowing
                .rule(Restriction::Hold, path)
                .or_else(|| narrowing.rule_below(Restriction::Hold, path))
        };
        let reason = if let Some(own) =
            own.iter().find(|own| own.starts_with(path) || path.starts_with(own))
        {
            format!("reaches {}, and {OUT_OF_REACH}", own.display())
        } else if let Some(source) =
            source_in(&sources, path).or_else(|| source_in(&sources, &entry.path))
        {
            format!("reaches a permission source: {source}")
        } else if let Some(origin) = held() {
            format!("reaches a permission source: `hold` at {origin} covers it")
        } else if resolved.leaves(&workspace.path) {
            "leaves the workspace through a link, which a run could have made".to_owned()
        } else {
            continue;
        };
        let error = Error::new(
            format!("the state path {} {reason}", entry.written),
            "remove it from `allowed_state_paths`",
        );
        found.push((entry, error.at(&entry.origin)));
    }
    found
}

/// What reads `path` itself, something that exists in it, or a known place in it.
fn source_in(sources: &Sources, path: &Path) -> Option<String> {
    let mut survey = Survey::default();
    sources.survey(path, &mut survey, &mut |_| true);
    let present = sources.found_by(&survey).into_iter().map(|(_, source)| source);
    let mut all =
        sources.at(path).into_iter().chain(present).chain(sources.placed_in(path).cloned());
    all.find(|source| source.care >= Care::Held).map(|source| source.to_string())
}
