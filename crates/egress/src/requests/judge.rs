//! Judging one request: the host that it names, and the rules for that host.

use hardpan_envelope::{Bounds, Denial, HostName, Origin, RequestPath};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HOST, HeaderValue, TRANSFER_ENCODING};
use hyper::http::request::Parts;
use hyper::{Method, Uri};

use super::body::RequestBody;
use super::push::CommandParser;
use crate::inspect::{MAX_HEAD_SIZE, NameField, Violation};

/// Some servers go by these in place of the request's own method, path or host.
const OVERRIDING_HEADERS: [&str; 6] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
];
/// Others go by this parameter in place of the method.
const OVERRIDING_PARAMETER: &str = "_method=";
const PUSH_SERVICE: &str = "git-receive-pack";

/// The one host that a request names. `accepts` says whether the connection to `host` and `port` is for it.
pub(super) fn host_of(
    request: &Parts,
    host: &HostName,
    port: u16,
    accepts: impl Fn(&HostName) -> bool,
) -> Result<HostName, Denial> {
    // hyper's own limit is only that of its buffer, which one read can exceed.
    let header_sizes =
        request.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    if header_sizes.sum::<usize>() > MAX_HEAD_SIZE {
        return Err(Violation::Malformed(NameField::HttpHost).denial(host, port));
    }

    let in_headers = request.headers.get_all(HOST).iter().map(HeaderValue::as_bytes);
    let in_target = request.uri.authority().map(|authority| authority.as_str().as_bytes());

    let mut named: Option<HostName> = None;
    for text in in_headers.chain(in_target).map(String::from_utf8_lossy) {
        let is_right = |(claimed, claimed_port): &(HostName, Option<u16>)| {
            let is_the_only_one = named.as_ref().is_none_or(|first| first == claimed);
            accepts(claimed)
                && claimed_port.is_none_or(|claimed| claimed == port)
                && is_the_only_one
        };
        let Some((claimed, _port)) = HostName::with_port(&text).filter(is_right) else {
            let name = text.into_owned();
            return Err(
                Violation::WrongName { field: NameField::HttpHost, name }.denial(host, port)
            );
        };
        named = Some(claimed);
    }
    // With no name, the server would choose among its hosts.
    named.ok_or_else(|| Violation::Malformed(NameField::HttpHost).denial(host, port))
}

/// Judges a request to `host` and `port` by each file's `bounds`, and gives it the path that was judged.
pub(super) async fn check_bounds(
    bounds: &[Bounds],
    host: &HostName,
    port: u16,
    request: &mut Parts,
    body: &mut RequestBody,
) -> Result<(), Denial> {
    let mut entries = bounds.iter().flat_map(|each| each.entries_for(host, port));
    let Some((key, _text, origin)) = entries.next() else { return Ok(()) };
    let path = normalise(request).map_err(|what| ambiguous(key, origin, host, what))?;
    for each in bounds {
        each.check_request(host, port, request.method.as_str(), &path)?;
    }

    let Some(origin) = bounds.iter().find_map(|each| each.push_origin(host, port)) else {
        return Ok(());
    };
    let push = read_push(request, &path, body).await;
    if let Some(Push { repository, refs }) =
        push.map_err(|what| ambiguous("network.push", origin, host, what))?
    {
        for each in bounds {
            each.check_push(host, port, &repository, &refs)?;
        }
    }
    Ok(())
}

fn ambiguous(key: &str, origin: &Origin, host: &HostName, what: &str) -> Denial {
    let message = format!("a request to {host} has {what}, so it cannot be judged");
    Denial::new(key.to_owned(), origin.clone(), message, "send it without that".to_owned())
}

/// Normalises the request's path, and returns that. An error says what is ambiguous about the request.
fn normalise(request: &mut Parts) -> Result<RequestPath, &'static str> {
    // CGI and its heirs read `_` in a header's name as `-`.
    let mut names = request.headers.keys().map(|name| name.as_str().replace('_', "-"));
    if names.any(|name| OVERRIDING_HEADERS.contains(&&*name)) {
        return Err("a header that overrides its method, path or host");
    }
    let query = request.uri.query();
    let decoded =
        percent_encoding::percent_decode_str(query.unwrap_or_default()).decode_utf8_lossy();
    if decoded.split(['&', ';']).any(|parameter| parameter.starts_with(OVERRIDING_PARAMETER)) {
        return Err("a parameter that overrides its method");
    }

    let path = RequestPath::parse(request.uri.path())?;
    let target = query.map_or_else(|| path.to_string(), |query| format!("{path}?{query}"));
    let mut parts = request.uri.clone().into_parts();
    parts.path_and_query = Some(target.parse().map_err(|_| "too long a path")?);
    request.uri = Uri::from_parts(parts).map_err(|_| "no path")?;
    Ok(path)
}

/// A push, or the question that comes before one. That has no refs.
struct Push {
    repository: RequestPath,
    refs: Vec<String>,
}

/// The push that a request is, if it is one. An error says why that cannot be told.
async fn read_push(
    request: &Parts,
    path: &RequestPath,
    body: &mut RequestBody,
) -> Result<Option<Push>, &'static str> {
    if matches!(request.method, Method::GET | Method::HEAD) {
        // git prints the body of a refusal only at this step.
        let is_question = request.uri.query() == Some(&format!("service={PUSH_SERVICE}"));
        let repository = path.without_end(&["info", "refs"]).filter(|_| is_question);
        return Ok(repository.map(|repository| Push { repository, refs: Vec::new() }));
    }

    let Some(repository) = path.without_end(&[PUSH_SERVICE]) else {
        let types = request.headers.get_all(CONTENT_TYPE).iter();
        let mut texts = types
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
            .chain([path.to_string()]);
        let is_disguised = texts.any(|text| text.to_ascii_lowercase().contains(PUSH_SERVICE));
        return if is_disguised { Err("a push at an unusual path") } else { Ok(None) };
    };
    let mut codings = request.headers.get_all(TRANSFER_ENCODING).iter();
    if request.headers.contains_key(CONTENT_ENCODING) || codings.any(|coding| coding != "chunked") {
        return Err("a push that is compressed");
    }

    let mut parser = CommandParser::default();
    while !parser.advance(body.start())? {
        if !body.read_more().await.map_err(|_| "a body that breaks off")? {
            return Err("a list of refs with no end");
        }
    }
    Ok(Some(Push { repository, refs: parser.refs }))
}
