//! `hardpan discard`.

use std::path::PathBuf;

use clap::Args;
use hardpan::spelling::tidied;
use hardpan::{Change, ChangeKind, Error};
use serde_json::json;

use super::{Format, StageName};
use crate::render::{Output, counted, json};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Only the changes at or below these. With none, the cache layer goes too
    paths: Vec<PathBuf>,
    #[command(flatten)]
    stage: StageName,
    #[command(flatten)]
    format: Format,
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    let (workspace, paths) = super::workspace()?;
    let discarded = workspace.decide(&arguments.stage.name)?.discard(&arguments.paths)?;
    if arguments.format.json {
        return json::print(&json!({ "discarded": json::changes(&discarded, &paths) }));
    }
    let headline = match discarded.len() {
        0 => "nothing is staged".to_owned(),
        count => format!("discarded {} (undo: hardpan undo)", counted(count, "change")),
    };
    let named: Vec<_> =
        arguments.paths.iter().map(|path| tidied(&workspace.folder().join(path))).collect();
    let is_above = |change: &&Change| {
        matches!(change.what, ChangeKind::Modified { .. })
            && named.iter().any(|path| path.starts_with(&change.path) && *path != change.path)
    };
    let above = discarded.iter().filter(is_above).map(|change| {
        format!("  that includes what had replaced the folder {}", paths.show(&change.path))
    });
    let is_unnamed = |change: &&Change| {
        !named.is_empty()
            && !named
                .iter()
                .any(|path| change.path.starts_with(path) || path.starts_with(&change.path))
    };
    let others = discarded
        .iter()
        .filter(is_unnamed)
        .filter(|change| !matches!(change.what, ChangeKind::Renamed { .. }));
    let others = others.map(|change| {
        format!("  that includes {}, which belongs with it", paths.show(&change.path))
    });
    Output::print([headline].into_iter().chain(above).chain(others))
}
