//! Old names that other crates still use.

pub use hardpan_host::{
    LARGE_FILE, SMALL_FILE, Unreadable, first_entries, if_present, is_absent, read_if_present,
    read_small,
};

impl crate::ignore::Ignores {
    /// The old name of [`Self::matches`].
    pub fn names(&mut self, path: &std::path::Path, is_folder: bool) -> bool {
        self.matches(path, is_folder)
    }
}
