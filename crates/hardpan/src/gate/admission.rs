//! What refuses a gate before any leg runs. The subject's source is never looked at: the kernel
//! redirects every way of building a path, and no scan could find them all.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::file::Leg;

use super::{GateReport, Legs, Setup};

const SUBJECT: &str = "{subject}";

pub(super) fn admit(setup: &Setup, report: &mut GateReport) {
    let file = &setup.file;
    let missing = file.subjects().filter(|subject| !subject.is_file());
    report.refusals.extend(missing.map(|subject| {
        format!("the subject {} is missing, or no file (rule: subject)", setup.show(subject))
    }));
    if matches!(setup.gate.legs, Legs::Runner { .. }) {
        return;
    }
    if file.subject.is_none() {
        report.refusals.push(
            "the gate has no subject; set `subject`, or give `--subject` (rule: subject)"
                .to_owned(),
        );
    }
    if !file.legs.iter().flat_map(|leg| &leg.run).any(|word| word.contains(SUBJECT)) {
        report
            .refusals
            .push(format!("no leg uses {SUBJECT}, so none would test it (rule: subject)"));
    }
    for leg in &file.legs {
        let refusals = refusals_of(setup, leg);
        report.refused += usize::from(!refusals.is_empty());
        report
            .refusals
            .extend(refusals.into_iter().map(|refusal| format!("leg `{}`: {refusal}", leg.name)));
    }
}

fn refusals_of(setup: &Setup, leg: &Leg) -> Vec<String> {
    let mut refusals = Vec::new();
    for word in leg.run.iter().chain(leg.same_as.iter().flat_map(|other| &other.run).flatten()) {
        let (flag, value) = word.split_once('=').unzip();
        if setup
            .file
            .refuse_args
            .iter()
            .any(|refused| refused == word || Some(refused.as_str()) == flag)
        {
            refusals.push(format!("the argument `{word}` is refused (rule: refuse_args)"));
        }
        let attached = word
            .strip_prefix('-')
            .filter(|rest| !rest.starts_with('-'))
            .and_then(|rest| rest.get(1..));
        let mut paths = [Some(word.as_str()), value, attached]
            .into_iter()
            .flatten()
            .filter(|path| !path.is_empty() && *path != SUBJECT);
        if let Some(protected) =
            paths.find_map(|path| protected_by(setup, path)).filter(|_| !leg.names_protected)
        {
            refusals.push(format!("the argument `{word}` names the protected path {} (rule: protect; `names_protected = true` allows it)", setup.show(protected)));
        }
    }
    let is_unprotected = |path: &&std::path::PathBuf| {
        !setup.places_of(path).iter().any(|place| setup.is_protected(place))
    };
    let strays = leg.writes.iter().flatten().filter(is_unprotected);
    refusals.extend(strays.map(|path| {
        format!("`writes` lists {}, which is not protected (rule: writes)", setup.show(path))
    }));
    refusals
}

/// The protected path that an argument is, is in, or is another name of.
fn protected_by<'a>(setup: &'a Setup, argument: &str) -> Option<&'a Path> {
    let host = &setup.workspace.host;
    let path =
        host.anchor(&setup.folder, setup.expand(argument, setup.file.subject.as_deref()).as_ref());
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let (places, own) = (host.places_of(&path), identity(&path));
    let is_named = |top: &&Path| {
        places.iter().any(|place| place.starts_with(top)) || own.is_some() && own == identity(top)
    };
    setup.protected.iter().map(AsRef::as_ref).find(is_named)
}
