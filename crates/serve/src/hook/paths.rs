//! Which files an agent could mean by a path or a glob. Where agents could read one in several ways, all
//! of those count. What cannot be read safely is refused, with a reason for the agent.

use std::path::{Path, PathBuf};

use hardpan::text::normalized;
use percent_encoding::percent_decode_str;

/// The most bytes in a path, which is the kernel's own limit.
const LONGEST_PATH: usize = 4096;
/// The characters that are special in some agent's globs.
const WILDCARDS: [char; 7] = ['*', '?', '[', '{', '(', '!', '\\'];

/// What an agent's paths depend on.
#[derive(Clone, Copy)]
pub(super) struct PathReader<'a> {
    /// The folder that a relative path starts from.
    pub(super) folder: &'a Path,
    pub(super) home: &'a Path,
    /// Gemini CLI also decodes URLs, and takes `@path` for `path`.
    pub(super) is_gemini: bool,
}

impl PathReader<'_> {
    /// Each absolute path that the agent could take `text` for.
    pub(super) fn readings(&self, text: &str) -> Result<Vec<PathBuf>, String> {
        if text.len() > LONGEST_PATH {
            return Err(format!("a path has more than {LONGEST_PATH} bytes"));
        }
        if self.is_gemini && (has_percent_escape(text) || text.starts_with("file:")) {
            return Err("Gemini would decode this path; give it plainly".to_owned());
        }

        let mut spellings = vec![text, text.trim()];
        if self.is_gemini
            && let Some(mentioned) = text.strip_prefix('@')
        {
            spellings.push(mentioned);
            spellings.push(mentioned.trim_start_matches('/'));
        }

        let mut paths = Vec::new();
        for spelling in spellings {
            let path = self.absolute(Path::new(spelling));
            // Node takes `..` before following a link, and the kernel after.
            paths.push(normalized(&path));
            paths.push(path);
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("~") {
            Ok(in_home) => self.home.join(in_home),
            Err(_) => self.folder.join(path),
        }
    }
}

fn has_percent_escape(text: &str) -> bool {
    percent_decode_str(text).ne(text.bytes())
}

/// The folder or file before a glob's first wildcard. All that the glob matches is at or below that.
pub(super) fn start_of_glob(glob: &str) -> Result<&str, String> {
    let Some(wildcard) = glob.find(WILDCARDS) else { return Ok(glob) };
    let folder_length = glob[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
    let (start, rest) = glob.split_at(folder_length);

    if could_leave_its_folder(rest) {
        return Err("this glob could leave its folder; name the folder instead".to_owned());
    }
    Ok(start)
}

/// Whether a glob has `..` or `~`, an alternative that starts at the root, or an escape that could hide
/// one of those.
fn could_leave_its_folder(glob: &str) -> bool {
    let mut names = glob.split(['/', '{', '}', ',', '(', ')', '|']);
    names.any(|name| name == ".." || name == "~")
        || ["{/", ",/", "(/", "|/"].iter().any(|rooted| glob.contains(rooted))
        || glob.contains('\\')
}
