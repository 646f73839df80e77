//! Judging a request by one file's `requests` and `push`.

use super::host_name::HostName;
use super::host_rule::HostRule;
use super::request_path::RequestPath;
use super::request_rules::{PushRule, RequestRule};
use crate::denial::Denial;
use crate::error::Error;
use crate::origin::Origin;

/// One file's `requests` and `push`. A host that one of those lists names gets only what it lists.
///
/// The files' lists are not joined, since any file could then add to what another allows. A request has
/// to pass each file's.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    requests: Vec<RequestRule>,
    pushes: Vec<PushRule>,
}

impl Bounds {
    /// Reads the entries of the two lists, each with where it was written.
    pub fn parse<'a>(
        requests: impl IntoIterator<Item = (&'a str, Origin)>,
        pushes: impl IntoIterator<Item = (&'a str, Origin)>,
    ) -> Result<Self, Error> {
        let requests = requests.into_iter().map(|(text, origin)| RequestRule::parse(text, &origin));
        let pushes = pushes.into_iter().map(|(text, origin)| PushRule::parse(text, &origin));
        Ok(Self {
            requests: requests.collect::<Result<_, _>>()?,
            pushes: pushes.collect::<Result<_, _>>()?,
        })
    }

    /// Each entry that names this host and port: its key, its text and where it was written.
    pub fn entries_for(&self, host: &HostName, port: u16) -> Vec<(&'static str, &str, &Origin)> {
        let requests = self.requests_for(host, port);
        let requests = requests.map(|rule| ("network.requests", &*rule.text, &rule.host.origin));
        let pushes = self.pushes_for(host, port);
        requests
            .chain(pushes.map(|rule| ("network.push", &*rule.text, &rule.host.origin)))
            .collect()
    }

    /// Whether a connection to this host and port could carry a request that these bound.
    pub fn concern(&self, host: &HostName, port: u16) -> bool {
        self.hosts().any(|rule| rule.shares_a_server(host) && rule.is_on_port(port))
    }

    /// Whether the two have the same entries, wherever those were written.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }

    /// Whether `requests` names this host and port.
    pub fn lists_requests_for(&self, host: &HostName, port: u16) -> bool {
        self.requests_for(host, port).next().is_some()
    }

    /// Where the first entry of `push` that names this host and port was written.
    pub fn push_origin(&self, host: &HostName, port: u16) -> Option<&Origin> {
        self.pushes_for(host, port).next().map(|rule| &rule.host.origin)
    }

    /// Judges a request by `requests`.
    pub fn check_request(
        &self,
        host: &HostName,
        port: u16,
        method: &str,
        path: &RequestPath,
    ) -> Result<(), Denial> {
        let rules: Vec<_> = self.requests_for(host, port).collect();
        if rules.is_empty() || rules.iter().any(|rule| rule.matches(method, path)) {
            return Ok(());
        }
        let asked = format!("{method:.20} {:.200}", path.to_string());
        let mut message = format!("{asked} is not among the requests that {host} may get");
        if path.has_unclear_segments() {
            message += ", and no wildcard matches an encoded slash or a `;`";
        }
        let hint = hint_for(rules.iter().map(|rule| &rule.text));
        Err(Denial::new("network.requests".to_owned(), rules[0].host.origin.clone(), message, hint))
    }

    /// Judges a push of these `refs` to the repository at `path` by `push`. With no refs, this says
    /// whether the repository takes any.
    pub fn check_push(
        &self,
        host: &HostName,
        port: u16,
        path: &RequestPath,
        refs: &[String],
    ) -> Result<(), Denial> {
        let rules: Vec<_> = self.pushes_for(host, port).collect();
        let Some(first) = rules.first() else { return Ok(()) };
        let deny = |what: &str| {
            let message =
                format!("{what:.200} may not be pushed to {host}{:.200}", path.to_string());
            let hint = hint_for(rules.iter().map(|rule| &rule.text));
            Err(Denial::new("network.push".to_owned(), first.host.origin.clone(), message, hint))
        };

        let about_it: Vec<_> = rules.iter().filter(|rule| rule.is_about(path)).collect();
        if about_it.is_empty() {
            return deny("refs");
        }
        match refs.iter().find(|name| !about_it.iter().any(|rule| rule.allows_ref(name))) {
            Some(forbidden) => deny(forbidden),
            None => Ok(()),
        }
    }

    fn requests_for(&self, host: &HostName, port: u16) -> impl Iterator<Item = &RequestRule> {
        self.requests.iter().filter(move |rule| bounds(&rule.host, host, port))
    }

    fn pushes_for(&self, host: &HostName, port: u16) -> impl Iterator<Item = &PushRule> {
        self.pushes.iter().filter(move |rule| bounds(&rule.host, host, port))
    }

    /// The host of each entry.
    pub fn hosts(&self) -> impl Iterator<Item = &HostRule> {
        let of_pushes = self.pushes.iter().map(|rule| &rule.host);
        self.requests.iter().map(|rule| &rule.host).chain(of_pushes)
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        let of_pushes = self.pushes.iter().map(|rule| &rule.text);
        self.requests.iter().map(|rule| &rule.text).chain(of_pushes)
    }
}

/// Whether an entry with this host bounds a request that names `host` and `port`.
fn bounds(rule: &HostRule, host: &HostName, port: u16) -> bool {
    // A server that is reached as `app.localhost` is also reached as `localhost`, which must not get more.
    let is_by_alias = host.is_plain_loopback() && rule.shares_a_server(host);
    (rule.names(host) || is_by_alias) && rule.is_on_port(port)
}

/// What to do after a denial. It names the first few entries.
fn hint_for<'a>(texts: impl ExactSizeIterator<Item = &'a String>) -> String {
    const MOST_LISTED: usize = 5;
    let more = texts.len().saturating_sub(MOST_LISTED);
    let listed: Vec<_> = texts.take(MOST_LISTED).map(|text| format!("`{text}`")).collect();
    let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!("keep to {}{rest}, or ask the user to list more", listed.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(requests: &[&str], pushes: &[&str]) -> Result<Bounds, Error> {
        let with_origin = |text| (text, Origin::Flag("a test"));
        Bounds::parse(
            requests.iter().copied().map(with_origin),
            pushes.iter().copied().map(with_origin),
        )
    }

    fn target(text: &str) -> (HostName, u16, RequestPath) {
        let (authority, path) = text.split_at(text.find('/').unwrap());
        let (host, port) = HostName::with_port(authority).unwrap();
        (host, port.unwrap_or(443), RequestPath::parse(path).unwrap())
    }

    #[test]
    fn a_named_host_gets_only_the_listed_requests() {
        let listed = [
            "GET a.example/repos/app/**",
            "POST,PUT a.example/repos/app/issues/*/comments",
            "GET a.example/projects/acme%2fapp/**",
            "GET whole.example/**",
            "* localhost:8080/ok",
        ];
        let bounds = bounds(&listed, &[]).unwrap();
        for (method, text, is_allowed) in [
            ("GET", "a.example/repos/app", true),
            ("HEAD", "a.example/repos/app/x/y/", true),
            ("GET", "a.example/repos/%61pp/x", true),
            ("GET", "a.example:8443/other", false),
            ("GET", "a.example/repos/application", false),
            ("GET", "a.example/repos/app/../other", false),
            ("GET", "a.example/repos/app/a%2Fb", false),
            ("GET", "a.example/repos/app/a;b", false),
            ("get", "a.example/repos/app", false),
            ("DELETE", "a.example/repos/app", false),
            ("PUT", "a.example/repos/app/issues/1/comments", true),
            ("PUT", "a.example/repos/app/issues/1/2/comments", false),
            ("GET", "a.example/projects/acme%2Fapp/issues", true),
            ("GET", "a.example/projects/acme%2Fapp/a%2Fb", false),
            ("GET", "whole.example/@scope%2Fname", true),
            ("DELETE", "unnamed.example/anything", true),
            ("PATCH", "127.0.0.1:8080/ok", true),
            ("GET", "127.0.0.1:8080/other", false),
            ("GET", "localhost:8081/other", true),
        ] {
            let (host, port, path) = target(text);
            let verdict = bounds.check_request(&host, port, method, &path);
            assert_eq!(verdict.is_ok(), is_allowed, "{method} {text}");
        }
    }

    #[test]
    fn a_named_host_takes_only_the_listed_refs() {
        let listed = ["a.example/acme/app.git:agent/*", "a.example:443/acme/*:refs/tags/try-*"];
        let bounds = bounds(&[], &listed).unwrap();
        for (text, refs, is_allowed) in [
            ("a.example/acme/app.git", "refs/heads/agent/x/y", true),
            ("a.example/acme/app", "refs/heads/agent/x refs/tags/try-1", true),
            ("a.example/acme/app.git", "refs/heads/agent/x refs/heads/main", false),
            ("a.example/acme/app.git", "refs/tags/agent/x", false),
            ("a.example/acme/other.git", "refs/heads/agent/x", false),
            ("a.example/other/app.git", "", false),
            ("b.example/acme/app.git", "refs/heads/main", true),
        ] {
            let (host, port, path) = target(text);
            let refs: Vec<_> = refs.split_whitespace().map(str::to_owned).collect();
            assert_eq!(bounds.check_push(&host, port, &path, &refs).is_ok(), is_allowed, "{text}");
        }
    }

    #[test]
    fn an_entry_that_could_never_match_is_a_mistake() {
        let long = format!("GET a.example/{}", "a".repeat(512));
        for entry in [
            "a.example/x",
            "get a.example/x",
            "GET a.example",
            "GET https://a.example/",
            "GET a.example/x?y=1",
            &long,
        ] {
            assert!(bounds(&[entry], &[]).is_err(), "{entry}");
        }
        for entry in
            ["a.example/app.git", "a.example:main", "a.example/app:", "git@a.example:app.git:main"]
        {
            assert!(bounds(&[], &[entry]).is_err(), "{entry}");
        }
    }
}
