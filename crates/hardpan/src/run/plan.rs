//! Turns a view into the floor's nodes. This is pure, and has one node for each place.

use std::path::{Path, PathBuf};

use hardpan_floor::{Kind, Layer, Node, Store};
use hardpan_stage::{Stage, StagingMethod};
use hardpan_view::{Access, View};

/// Where the writes to each sort of place go.
pub(super) struct Layers<'a> {
    pub(super) way: StagingMethod,
    pub(super) stage: Store,
    pub(super) caches: Store,
    /// The caches that the kernel would not put an overlay on. They are read-only instead.
    pub(super) refused_caches: &'a [PathBuf],
    pub(super) home: &'a Path,
}

pub(super) fn nodes(view: &View, layers: &Layers) -> Vec<Node> {
    view.places
        .iter()
        .map(|(path, place)| Node { path: path.clone(), kind: kind(path, &place.access, layers) })
        .collect()
}

fn kind(path: &Path, access: &Access, layers: &Layers) -> Kind {
    match access {
        Access::Absent => Kind::Frame,
        Access::Private { mode } => Kind::Private { mode: *mode },
        Access::System => Kind::Read,
        Access::Read => Kind::ReadWithoutSockets,
        Access::Stage => match (layers.way, &layers.stage) {
            (StagingMethod::Copy, Store::Disk(folder)) => {
                Kind::Write { source: Stage::copy_of(folder, path) }
            }
            (_, store) => Kind::Overlay(Layer { store: store.clone(), shared_from: None }),
        },
        Access::Cache | Access::Scratch
            if layers.refused_caches.iter().any(|cache| cache == path) =>
        {
            Kind::Read
        }
        Access::Cache | Access::Scratch => Kind::Overlay(Layer {
            store: layers.caches.clone(),
            shared_from: Some(layers.home.into()),
        }),
        Access::Socket => Kind::Socket,
        Access::Write | Access::History => Kind::Write { source: path.to_owned() },
        Access::Device => Kind::Device,
        Access::Kernel if path == Path::new("/proc") => Kind::Processes,
        Access::Kernel if path == Path::new("/sys") => Kind::System,
        Access::Kernel => Kind::Terminals,
        Access::Hidden => Kind::Mask,
        Access::Frozen => Kind::Freeze,
        Access::Pinned => Kind::Pin,
        Access::Settings(content) => Kind::File(content.clone()),
        Access::Link(target) => Kind::Link(target.clone()),
    }
}
