//! The mounts of the floor with namespaces. There is one node for each place.

use std::path::{Path, PathBuf};

use hardpan_floor::{Layer, Node, NodeKind, Store};
use hardpan_stage::{Stage, StagingMethod};
use hardpan_view::{Access, View};

use crate::inside::BROKER_IN_RUN;
use crate::run::request::Run;
use crate::run::stores::{is_likely_in_memory, stores_in_memory};

/// Where the writes to each sort of place go.
pub(super) struct Layers<'a> {
    pub(super) method: StagingMethod,
    pub(super) stage: Store,
    pub(super) caches: Store,
    /// The caches that the kernel would put no overlay on.
    pub(super) read_only_caches: &'a [PathBuf],
    /// All caches share one overlay over this folder, since an overlay is the dearest mount.
    pub(super) home: &'a Path,
    /// Where the broker's socket is on the host, if the run has one.
    pub(super) broker: Option<&'a Path>,
    /// The state paths that the run's calls can replace.
    pub(super) state_paths: Vec<PathBuf>,
}

/// The nodes, in the order of the view's places.
pub(super) fn nodes(view: &View, layers: &Layers) -> Vec<Node> {
    let mut nodes = Vec::with_capacity(view.places.len());
    for (path, place) in &view.places {
        let kind = match view.replacements.get(path) {
            Some(content) if place.access == Access::Hidden => {
                NodeKind::Replacement(content.clone())
            }
            _ => node_kind(path, &place.access, layers),
        };
        nodes.push(Node { path: path.clone(), kind });
    }
    nodes
}

/// Those nodes of an unfinished view that can be made before the run has its stores.
pub(in crate::run) fn draft_nodes(draft: &View, run: &Run, home: &Path) -> Vec<Node> {
    let (stage, caches) = stores_in_memory();
    let layers = Layers {
        method: StagingMethod::Overlay,
        stage,
        caches,
        read_only_caches: &[],
        home,
        broker: None,
        state_paths: Vec::new(),
    };
    let mut nodes = nodes(draft, &layers);
    if !is_likely_in_memory(run) {
        // An overlay on disk has to wait for its lock, and what lies in it has to wait for the overlay.
        let mut overlay: Option<PathBuf> = None;
        nodes.retain(|node| {
            let is_in_one = overlay.as_ref().is_some_and(|top| node.path.starts_with(top));
            let is_one = matches!(node.kind, NodeKind::Overlay(_));
            if is_one && !is_in_one {
                overlay = Some(node.path.clone());
            }
            !is_one && !is_in_one
        });
    }
    nodes
}

fn node_kind(path: &Path, access: &Access, layers: &Layers) -> NodeKind {
    match access {
        Access::Absent => NodeKind::Frame,
        Access::Private { mode } => NodeKind::Private { mode: *mode },
        Access::System => NodeKind::Read,
        Access::Read if layers.state_paths.iter().any(|state| state.starts_with(path)) => {
            NodeKind::ReadReplaceable
        }
        Access::Read => NodeKind::ReadWithoutSockets,
        Access::Stage => staged(path, layers),
        Access::Cache | Access::Scratch => cached(path, layers),
        Access::Write | Access::History => NodeKind::Write { source: path.to_owned() },
        Access::Socket => {
            let broker = layers.broker.filter(|_| path == Path::new(BROKER_IN_RUN));
            NodeKind::Socket { source: broker.unwrap_or(path).to_owned() }
        }
        Access::Device => NodeKind::Device,
        Access::Kernel if path == Path::new("/proc") => NodeKind::Procfs,
        Access::Kernel if path == Path::new("/sys") => NodeKind::Sysfs,
        Access::Kernel => NodeKind::Devpts,
        Access::Hidden => NodeKind::Mask,
        Access::WriteProtected => NodeKind::Freeze,
        Access::Pinned => NodeKind::Pin,
        Access::Settings(content) => NodeKind::File(content.clone()),
        Access::Link(target) => NodeKind::Link(target.clone()),
    }
}

fn staged(path: &Path, layers: &Layers) -> NodeKind {
    if layers.method == StagingMethod::Copy
        && let Store::Disk(folder) = &layers.stage
    {
        return NodeKind::Write { source: Stage::copy_of(folder, path) };
    }
    NodeKind::Overlay(Layer { store: layers.stage.clone(), shared_from: None })
}

fn cached(path: &Path, layers: &Layers) -> NodeKind {
    // The kernel has refused an overlay here, so there is no use in asking for one that hides sockets.
    if layers.read_only_caches.iter().any(|cache| cache == path) {
        return NodeKind::Read;
    }
    let shared_from = Some(layers.home.to_owned());
    NodeKind::Overlay(Layer { store: layers.caches.clone(), shared_from })
}
