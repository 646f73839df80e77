//! Old names that other crates still use.

impl crate::ignore::Ignores {
    /// The old name of [`Self::matches`].
    pub fn names(&mut self, path: &std::path::Path, is_folder: bool) -> bool {
        self.matches(path, is_folder)
    }
}
