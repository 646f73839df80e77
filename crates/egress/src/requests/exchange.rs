//! One request, from its verdict to the head of its answer.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hardpan_envelope::{Denial, HostName, Origin};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue, UPGRADE};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};

use super::body::RequestBody;
use super::upstream::{Failure, Upstream};
use super::{BoxError, Version, judge, response, swap};
use crate::outbound::Outbound;
use crate::policy::Policy;
use crate::secrets::Entry;

/// The largest body that is kept, so that its request can be sent again with a new value.
const LARGEST_REPEATABLE_BODY: u64 = 4 << 20;

pub(super) type Answer = Response<UnsyncBoxBody<Bytes, BoxError>>;

/// What the requests of one connection have in common.
pub(super) struct Session {
    pub(super) outbound: Arc<Outbound>,
    pub(super) upstream: Upstream,
    pub(super) version: Version,
    /// Both sides of a WebSocket, once the server has agreed to one.
    pub(super) upgrade: Mutex<Option<Upgrade>>,
}

pub(super) struct Upgrade {
    pub(super) client: OnUpgrade,
    pub(super) server: OnUpgrade,
}

impl Session {
    /// Every step of a request, in order. After an error the client gets no answer, as if the server had
    /// hung up on it.
    pub(super) async fn exchange(&self, request: Request<Incoming>) -> Result<Answer, BoxError> {
        let (mut head, mut body) = RequestBody::wrap(request).into_parts();
        // The query is left out, since it often has a token in it.
        let asked = format!("{:.20} {:.200}", head.method.as_str(), head.uri.path());
        let client_upgrade = keep_only_websocket(&mut head);

        let policy = self.outbound.context.open.policy();
        let secrets = match self.judge(&policy, &mut head, &mut body).await {
            Ok(secrets) => secrets,
            Err(denial) => return Ok(self.refuse(asked, denial)),
        };
        if !secrets.iter().all(|entry| self.outbound.record_use_of(&entry.secret)) {
            return Err("the use of a secret has no receipt".into());
        }
        if self.outbound.scrubber().is_some() {
            response::ask_for_readable(&mut head);
        }

        let mut response = match self.send(head, body, &secrets).await {
            Ok(response) => response,
            Err(Failure::Unreached(error)) => return Ok(self.fail(&error.to_string())),
            Err(Failure::Stale(denial)) => return Ok(self.refuse(asked, denial)),
            Err(Failure::Broken(error)) => return Err(error.into()),
        };
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let (Some(client), true) =
                (client_upgrade, is_websocket(response.headers().get(UPGRADE)))
            else {
                return Ok(self.fail("it switched to a protocol that was not asked for"));
            };
            let server = hyper::upgrade::on(&mut response);
            *self.upgrade.lock().expect("no holder panics") = Some(Upgrade { client, server });
        }
        Ok(self.for_client(response))
    }

    /// Returns the secrets that the request may have, and has the stand-ins of.
    async fn judge(
        &self,
        policy: &Policy,
        head: &mut Parts,
        body: &mut RequestBody,
    ) -> Result<Vec<&Entry>, Denial> {
        let port = self.outbound.port;
        let tls_name = self.upstream.tls_name();
        let host = judge::host_of(head, &self.outbound.host, port, |claimed| {
            let is_proven = tls_name.is_none_or(|proven| proven.is_same_host(claimed));
            is_proven && self.outbound.is_for(policy, claimed)
        })?;
        // A tunnel would carry requests that nobody judges, and a proxy's echo would have its password.
        if matches!(head.method, Method::CONNECT | Method::TRACE) {
            return Err(unrelayed(&head.method, &host));
        }
        judge::check_bounds(policy.bounds(), &host, port, head, body).await?;

        let Some(interception) = self.outbound.scrubber() else { return Ok(Vec::new()) };
        let is_given = |entry: &&Entry| {
            policy.gives(&entry.secret, &host, port) && swap::is_used(entry, &head.headers)
        };
        let secrets: Vec<_> = interception.vault.entries.iter().filter(is_given).collect();
        match secrets.first() {
            Some(entry) if tls_name.is_none() && !host.is_loopback() => {
                Err(in_the_clear(entry, &host))
            }
            _ => Ok(secrets),
        }
    }

    /// Sends the request with the values of `secrets`. If the server refuses those, and new ones can be
    /// had, it is sent once more.
    async fn send(
        &self,
        head: Parts,
        mut body: RequestBody,
        secrets: &[&Entry],
    ) -> Result<Response<Incoming>, Failure> {
        for entry in secrets.iter().filter(|entry| entry.has_expired()) {
            // The old value may still work. If it does not, the 401 leads to another try, and to its error.
            let _ = self.outbound.renew(entry, &entry.value());
        }
        let values: Vec<_> = secrets.iter().map(|entry| entry.value()).collect();
        if !secrets.iter().any(|entry| entry.is_renewable()) {
            return self.send_with(head, body, secrets, &values).await;
        }

        let length = body.size_hint().exact().filter(|&length| length <= LARGEST_REPEATABLE_BODY);
        let room =
            length.and_then(|length| self.outbound.context.budget.reserve(2 * length as usize));
        let mut second_body = None;
        if room.is_some() {
            second_body = Some(body.duplicate().await.map_err(Failure::Broken)?);
        }
        let response = self.send_with(head.clone(), body, secrets, &values).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }

        for (entry, value) in secrets.iter().zip(&values).filter(|(entry, _)| entry.is_renewable())
        {
            self.outbound.renew(entry, value).map_err(Failure::Stale)?;
        }
        let new_values: Vec<_> = secrets.iter().map(|entry| entry.value()).collect();
        match second_body {
            Some(body) if new_values != values => {
                // With HTTP/1, the next request has to wait until this answer is read or given up.
                drop(response);
                self.send_with(head, body, secrets, &new_values).await
            }
            _ => Ok(response),
        }
    }

    async fn send_with(
        &self,
        mut head: Parts,
        body: RequestBody,
        secrets: &[&Entry],
        values: &[Arc<str>],
    ) -> Result<Response<Incoming>, Failure> {
        for (entry, value) in secrets.iter().zip(values) {
            swap::swap(entry, value, &mut head.headers);
        }
        self.upstream.send(Request::from_parts(head, body), self.version).await
    }

    fn for_client(&self, response: Response<Incoming>) -> Answer {
        let Some(interception) = self.outbound.scrubber() else {
            return response.map(|body| body.map_err(BoxError::from).boxed_unsync());
        };
        match response::scrub(response, interception.clone()) {
            Ok(scrubbed) => scrubbed.map(BodyExt::boxed_unsync),
            Err(coding) => self.fail(&format!(
                "its answer has the encoding `{coding}`, which was not offered and could hide a secret"
            )),
        }
    }

    /// Records the denial of the request with this method and path, and words it for the client.
    fn refuse(&self, request: String, denial: Denial) -> Answer {
        let Denial { rule, origin, message, hint, .. } = &denial;
        let text = format!("hardpan: {message}\nrule: {rule} ({origin})\nnext: {hint}\n");
        let mut answer = own_answer(StatusCode::FORBIDDEN, text);
        answer.headers_mut().insert("hardpan-rule", rule.parse().expect("a rule's key is plain"));

        let Outbound { context, host, port, .. } = &*self.outbound;
        context.contacts.record_denied_request(host, *port, request, denial);
        answer
    }

    /// Records why the server cannot be used, and words it for the client.
    fn fail(&self, cause: &str) -> Answer {
        self.outbound.record_failure(cause);
        let cause = self.outbound.scrubbed(cause);
        let Outbound { host, port, .. } = &*self.outbound;
        own_answer(StatusCode::BAD_GATEWAY, format!("hardpan: cannot use {host}:{port}: {cause}\n"))
    }
}

/// Takes away an offer to switch to any other protocol, in which requests would go unjudged. A server
/// may ignore such an offer too. Returns the client's side of a WebSocket, if it has asked for one.
fn keep_only_websocket(head: &mut Parts) -> Option<OnUpgrade> {
    let upgrade = head.extensions.remove::<OnUpgrade>();
    let offers = head.headers.get_all(UPGRADE);
    if head.method == Method::GET && offers.iter().all(|offer| is_websocket(Some(offer))) {
        return upgrade;
    }
    head.headers.remove(UPGRADE);
    None
}

fn is_websocket(upgrade: Option<&HeaderValue>) -> bool {
    upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn own_answer(status: StatusCode, text: String) -> Answer {
    let mut answer = Response::new(Full::from(text).map_err(BoxError::from).boxed_unsync());
    *answer.status_mut() = status;
    answer
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    answer
}

fn unrelayed(method: &Method, host: &HostName) -> Denial {
    let origin = Origin::BuiltIn("the relay has to see each request and its answer");
    let message = format!("{method} is not passed on to {host}");
    Denial::new("network.requests".to_owned(), origin, message, "use another method".to_owned())
}

fn in_the_clear(entry: &Entry, host: &HostName) -> Denial {
    let secret = &entry.secret;
    let message = format!("{} goes to {host} only over TLS", secret.name);
    Denial::new(secret.rule(), secret.origin.clone(), message, "use https://".to_owned())
}
