//! The marks that overlayfs leaves in an upper layer.

use std::path::Path;

use crate::files::Tree;

/// Marks a folder of an upper layer as hiding the live one.
pub(crate) const OPAQUE: &str = "user.overlay.opaque";

/// Whether this folder of an upper layer hides the live one.
pub(crate) fn is_opaque(tree: &Tree, folder: &Path) -> bool {
    tree.has_attribute(folder, OPAQUE, Some(b"y"))
}
