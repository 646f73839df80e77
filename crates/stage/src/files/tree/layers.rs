//! Reads an overlay's upper layer together with the layer below it, as the kernel merges the two.
//!
//! While a run is going, a stage's large ignored trees are in that lower layer. With this, whatever reads
//! the stage finds them where they would be if the run had them in its upper layer.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use super::Tree;

/// The attribute that marks a folder of one layer as hiding those below.
pub(crate) const OPAQUE: &str = "user.overlay.opaque";

/// An overlay's two layers, each as a plain tree.
pub(super) struct Layers {
    upper: Tree,
    lower: Tree,
    /// The last folder that was asked about, and whether the upper layer hides what the lower has in it.
    last_hidden: RefCell<Option<(PathBuf, bool)>>,
}

impl Tree {
    /// Makes this upper layer show the folder `lower` too, if that exists.
    pub(crate) fn over(self, lower: &Path) -> io::Result<Self> {
        let lower = match Self::at(lower) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(self),
            opened => opened?,
        };
        let top = self.top.clone();
        let layers = Layers { upper: self, lower, last_hidden: RefCell::default() };
        Ok(Self {
            top,
            last_folder: RefCell::default(),
            stat_cache: None,
            layers: Some(Box::new(layers)),
        })
    }

    /// Returns the lower layer, if it is what shows at `path`.
    pub(crate) fn lower_showing(&self, path: &Path) -> Option<&Tree> {
        let layers = self.layers.as_ref()?;
        let is_shown = layers.lower.has(path)
            && !layers.upper.has(path)
            && !path.parent().is_some_and(|folder| layers.hides_lower_in(folder));
        is_shown.then_some(&layers.lower)
    }

    /// Returns the lower layer, if what it has in `folder` shows.
    pub(crate) fn lower_showing_in(&self, folder: &Path) -> Option<&Tree> {
        let layers = self.layers.as_ref()?;
        let is_shown = layers.lower.has_folder(folder) && !layers.hides_lower_in(folder);
        is_shown.then_some(&layers.lower)
    }

    /// Whether `folder` is marked as hiding the layers below. If the mark cannot be read it is not, so
    /// nothing there is taken for deleted.
    pub(crate) fn has_opaque_mark(&self, folder: &Path) -> bool {
        self.attribute(folder, OPAQUE).is_ok_and(|value| value == b"y")
    }
}

impl Layers {
    pub(super) fn forget(&self) {
        self.upper.forget();
        self.lower.forget();
        self.last_hidden.take();
    }

    /// Whether the upper layer has removed or replaced `folder`, or a folder above it.
    fn hides_lower_in(&self, folder: &Path) -> bool {
        if let Some((last, is_hidden)) = &*self.last_hidden.borrow()
            && last == folder
        {
            return *is_hidden;
        }
        let is_hidden = folder.ancestors().any(|above| {
            let stat = self.upper.stat_if_visible(above);
            stat.is_some_and(|stat| !stat.is_folder() || self.upper.has_opaque_mark(above))
        });
        self.last_hidden.replace(Some((folder.to_owned(), is_hidden)));
        is_hidden
    }
}
