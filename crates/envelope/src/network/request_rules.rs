//! One entry of `requests`, and one of `push`.

use hardpan_host::glob::{Budget, matches_name, matches_names};

use super::host_rule::HostRule;
use super::request_path::{ENCODED_SLASH, RequestPath};
use crate::error::Error;
use crate::origin::Origin;

/// The longest entry. Matching takes at most this times the length of a path.
const LONGEST_ENTRY: usize = 512;
const ANY: &str = "*";

/// An entry of `requests`, such as `GET api.example.com/items/**`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RequestRule {
    methods: Vec<String>,
    pub(super) host: HostRule,
    path: PathGlob,
    pub(super) text: String,
}

/// An entry of `push`, such as `example.com/acme/app.git:agent/*`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PushRule {
    pub(super) host: HostRule,
    repository: PathGlob,
    /// A glob for whole names. As in a refspec, its `*` matches slashes too.
    refs: String,
    pub(super) text: String,
}

/// A glob for each segment of a path.
#[derive(Clone, Debug, PartialEq)]
struct PathGlob(Vec<Vec<u8>>);

impl RequestRule {
    pub(crate) fn parse(text: &str, origin: &Origin) -> Result<Self, Error> {
        let mistake = || {
            let hint = "write a method in capitals or `*`, a space, and a host with a path, as in \
                        \"GET api.example.com/items/**\"";
            Error::new(format!("`{text:.100}` is not a request"), hint).at(origin)
        };
        let (methods, target) = text.split_once(' ').ok_or_else(mistake)?;
        let methods: Vec<_> = methods.split(',').map(str::to_owned).collect();
        let is_method = |word: &String| {
            word == ANY || (!word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase()))
        };
        if !methods.iter().all(is_method) || !target.contains('/') || target.starts_with('/') {
            return Err(mistake());
        }
        let (host, path) = host_and_path(target.trim_start(), origin)?;
        Ok(Self { methods, host, path, text: text.to_owned() })
    }

    pub(super) fn matches(&self, method: &str, path: &RequestPath) -> bool {
        let is_listed = |wanted: &str| self.methods.iter().any(|listed| listed == wanted);
        // HEAD is a GET without the body.
        let has_method =
            is_listed(ANY) || is_listed(method) || (method == "HEAD" && is_listed("GET"));
        has_method && self.path.matches(path)
    }
}

impl PushRule {
    pub(crate) fn parse(text: &str, origin: &Origin) -> Result<Self, Error> {
        let parts = text.rsplit_once(':').filter(|(repository, refs)| {
            let is_ref_glob = !refs.is_empty() && !refs.contains([' ', '\\', '[', '?']);
            repository.contains('/') && is_ref_glob && text.len() <= LONGEST_ENTRY
        });
        let Some((repository, refs)) = parts else {
            let hint = "write a host with a repository's path, `:` and its branches, as in \
                        \"example.com/acme/app.git:agent/*\"";
            return Err(Error::new(format!("`{text:.100}` names no refs"), hint).at(origin));
        };

        let repository = repository.trim_end_matches('/');
        let repository = repository.strip_suffix(".git").unwrap_or(repository);
        let (host, repository) = host_and_path(repository, origin)?;
        let folder = if refs.starts_with("refs/") { "" } else { "refs/heads/" };
        Ok(Self { host, repository, refs: format!("{folder}{refs}"), text: text.to_owned() })
    }

    /// Whether it is about the repository at `path`. Forges take that with or without `.git`.
    pub(super) fn is_about(&self, path: &RequestPath) -> bool {
        let mut path = path.clone();
        if let Some(last) = path.segments.last_mut()
            && let Some(stem) = last.strip_suffix(".git")
        {
            last.truncate(stem.len());
        }
        self.repository.matches(&path)
    }

    pub(super) fn allows_ref(&self, name: &str) -> bool {
        matches_name(self.refs.as_bytes(), name.as_bytes(), &Budget::unlimited())
    }
}

impl PathGlob {
    fn matches(&self, path: &RequestPath) -> bool {
        if self.0 == [b"**"] {
            return true;
        }
        if path.has_unclear_segments() && !self.spells_out_unclear_segments(path) {
            return false;
        }
        let segments: Vec<_> = path.segments.iter().map(String::as_bytes).collect();
        matches_names(&self.0, &segments, &Budget::unlimited())
    }

    /// Whether each encoded slash and `;` of `path` is in the glob too, so that no wildcard stands for one.
    fn spells_out_unclear_segments(&self, path: &RequestPath) -> bool {
        let glob = String::from_utf8_lossy(&self.0.join(&b'/')).into_owned();
        let path = path.to_string();
        [ENCODED_SLASH, ";"]
            .iter()
            .all(|mark| glob.matches(mark).count() == path.matches(mark).count())
    }
}

/// Reads `HOST[:PORT]/PATH`.
fn host_and_path(target: &str, origin: &Origin) -> Result<(HostRule, PathGlob), Error> {
    let refuse = |what: &str, hint: &str| {
        Err(Error::new(format!("`{target:.100}` has {what}"), hint).at(origin))
    };
    if target.len() > LONGEST_ENTRY {
        return refuse(&format!("over {LONGEST_ENTRY} bytes"), "shorten it with `*` or `**`");
    }
    if target.contains("://") {
        return refuse("a scheme", "start with the host");
    }
    if target.contains(['?', '#', ' ', '[', ']']) && !target.starts_with('[') {
        return refuse(
            "more than a path",
            "only the path is judged, and its wildcards are `*` and `**`",
        );
    }

    let (host, path) = target.split_at(target.find('/').unwrap_or(target.len()));
    let host = HostRule::parse(host, origin.clone())?;
    match RequestPath::parse(if path.is_empty() { "/" } else { path }) {
        Ok(path) => {
            Ok((host, PathGlob(path.segments.into_iter().map(String::into_bytes).collect())))
        }
        Err(ambiguity) => refuse(ambiguity, "no request with such a path is allowed"),
    }
}
