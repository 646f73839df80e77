//! Judging what an MCP server asks of its client, by `server_requests` in `[calls]`.
//!
//! Through such a request a server could use the client's model, put a question to the user, or learn the
//! user's folders. None of that passes through the floor.

use hardpan_envelope::{Denial, Envelope, Origin, ServerRequest};
use hardpan_protocol::receipts::server::{self as protocol, ServerAsked};

use super::guard::{Admitted, Guard};
use crate::Error;
use crate::receipts::Durability;
use crate::receipts::convert::{self, envelope_hash, text};

const RULE: &str = "calls.server_requests";
/// This request asks for nothing, so it needs no grant and gets no receipt.
const PING: &str = "ping";
/// The most requests in one message. Each gets a receipt.
const MOST_AT_ONCE: usize = 64;

impl Guard {
    /// Whether `server_requests` has this entry, such as `sampling`. An envelope that cannot be used has none.
    pub fn grants_server_requests(&self, entry: &str) -> bool {
        self.envelope().is_ok_and(|envelope| {
            envelope.grants.server_requests.iter().any(|(granted, _)| granted.name() == entry)
        })
    }

    /// Judges the requests in one message of a server's, by their `methods`. `during` is the call whose
    /// result that is. Either each is allowed and gets a receipt, or the first that is refused gets one.
    pub fn admit_server_requests(
        &self,
        methods: &[String],
        during: Option<&Admitted>,
    ) -> Result<(), Error> {
        let methods: Vec<&String> = methods.iter().filter(|method| *method != PING).collect();
        let Some(first) = methods.first() else { return Ok(()) };

        let workspace = self.workspace();
        let envelope = self.envelope();
        let receipt_for = |method: &str| self.server_request(method, &envelope, during);
        if methods.len() > MOST_AT_ONCE {
            let message = format!("the server makes over {MOST_AT_ONCE} requests at once");
            let error = Error::refused(message, "do without that tool");
            return Err(workspace.write_refusal(&receipt_for(first), error));
        }

        let mut allowed = Vec::new();
        for method in methods {
            let mut request = receipt_for(method);
            let origin = self
                .judge_server_request(method, &envelope)
                .map_err(|error| workspace.write_refusal(&request, error))?;
            request.allowed_by = Some(convert::rule(RULE, origin));
            allowed.push(request);
        }
        for request in &allowed {
            let _has_no_outcome = workspace.write_intent(request, Durability::Synced)?;
        }
        Ok(())
    }

    /// Judges a request again, now that the client has answered it. Only a refusal gets a receipt.
    pub fn confirm_server_request(&self, method: &str) -> Result<(), Error> {
        self.confirm_under(&self.envelope(), method)
    }

    /// Does that under an `envelope` that has been read already.
    pub(super) fn confirm_under(
        &self,
        envelope: &Result<Envelope, Error>,
        method: &str,
    ) -> Result<(), Error> {
        if method == PING {
            return Ok(());
        }
        if let Err(error) = self.judge_server_request(method, envelope) {
            let request = self.server_request(method, envelope, None);
            return Err(self.workspace().write_refusal(&request, error));
        }
        Ok(())
    }

    /// Returns where the grant was written.
    fn judge_server_request<'a>(
        &self,
        method: &str,
        envelope: &'a Result<Envelope, Error>,
    ) -> Result<&'a Origin, Error> {
        let _switches = self.workspace().watch_switches()?;
        let envelope = envelope.as_ref().map_err(Error::clone)?;
        Ok(grant_for(method, envelope)?)
    }

    fn server_request(
        &self,
        method: &str,
        envelope: &Result<Envelope, Error>,
        during: Option<&Admitted>,
    ) -> protocol::ServerRequest {
        protocol::ServerRequest {
            via: self.via.clone(),
            envelope: envelope.as_ref().ok().map(envelope_hash),
            asked: ServerAsked { method: text(method) },
            during: during.map(|call| call.intent.number),
            allowed_by: None,
        }
    }
}

/// Where the entry that grants requests for `method` was written.
fn grant_for<'a>(method: &str, envelope: &'a Envelope) -> Result<&'a Origin, Denial> {
    let mut granted = envelope.grants.server_requests.iter();
    if let Some((_, origin)) = granted.find(|(request, _)| request.method() == method) {
        return Ok(origin);
    }

    let origin = Origin::BuiltIn("a server's request has to be granted");
    let mut known = ServerRequest::ALL.into_iter();
    let Some(request) = known.find(|request| request.method() == method) else {
        let message = "a server can ask only for sampling, elicitation and roots".to_owned();
        return Err(Denial::new(RULE.to_owned(), origin, message, "do without it".to_owned()));
    };
    let name = request.name();
    let message = format!("the server may not ask for {name}");
    let hint = format!("the user can add \"{name}\" to `server_requests` in [calls]");
    Err(Denial::new(RULE.to_owned(), origin, message, hint))
}
