//! Tells whether hardpan understands a repository's format. See `gitrepository-layout(5)`.

use crate::config::{self, Setting};

/// The setting for which hardpan cannot keep a repository with this config sound, if there is one.
///
/// An extension changes what the files of a git directory mean. With `compatObjectFormat`, for one,
/// each object also needs a line in a table that an adoption would not write.
pub fn unsupported_setting(settings: &[Setting]) -> Option<String> {
    let version = config::last(settings, "core", "repositoryformatversion").unwrap_or(b"0");
    if !matches!(version, b"0" | b"1") {
        return Some(format!("core.repositoryFormatVersion = {}", version.escape_ascii()));
    }

    for setting in settings.iter().filter(|setting| setting.section == "extensions") {
        let value = setting.value.as_deref().unwrap_or(b"true");
        let mut name = setting.key.as_str();
        let is_supported = match name {
            "noop" | "noop-v1" | "partialclone" | "preciousobjects" => true,
            "relativeworktrees" | "worktreeconfig" => true,
            "objectformat" => matches!(value, b"sha1" | b"sha256"),
            "refstorage" => matches!(value, b"files" | b"reftable"),
            "compatobjectformat" => {
                name = "compatObjectFormat";
                false
            }
            // In version 0, git passes over the extensions that it does not know.
            _ => version == b"0",
        };
        if !is_supported {
            return Some(format!("extensions.{name} = {}", value.escape_ascii()));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(version: u8, extension: &str) -> Option<String> {
        let text =
            format!("[core]\nrepositoryFormatVersion = {version}\n[extensions]\n{extension}");
        unsupported_setting(&config::parse(text.as_bytes()).unwrap())
    }

    #[test]
    fn only_what_is_known_to_be_harmless_is_supported() {
        assert_eq!(refused(1, "objectFormat = sha256\nworktreeConfig"), None);
        assert_eq!(refused(0, "novel = 1"), None);
        assert_eq!(refused(1, "novel = 1").unwrap(), "extensions.novel = 1");
        assert_eq!(refused(1, "refStorage = other").unwrap(), "extensions.refstorage = other");
        assert_eq!(refused(2, "").unwrap(), "core.repositoryFormatVersion = 2");
    }
}
