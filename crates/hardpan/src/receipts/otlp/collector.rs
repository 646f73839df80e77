//! Posting to a collector, and reading its answer as OTLP/HTTP says.

use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};

use crate::error::Error;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
const LARGEST_ANSWER: u64 = 1 << 20;
/// The most characters of an answer that an error quotes.
const LONGEST_QUOTE: usize = 200;
/// The statuses after which OTLP has a client try again.
const PASSING: [StatusCode; 4] = [
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::BAD_GATEWAY,
    StatusCode::SERVICE_UNAVAILABLE,
    StatusCode::GATEWAY_TIMEOUT,
];

pub(super) struct Collector {
    agent: Agent,
    url: Uri,
    headers: HeaderMap,
}

/// Why a collector has not taken a batch.
pub(super) enum Failure {
    /// It is down or busy.
    Passing { error: Error, retry_after: Option<Duration> },
    /// It would refuse the same batch again.
    Lasting(Error),
}

impl Collector {
    /// No error quotes the URL or a header's value, either of which may have a token.
    pub(super) fn new(url: &str, headers: &[(String, String)]) -> Result<Self, Error> {
        let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = url.parse().ok().filter(is_http).ok_or_else(|| {
            let hint = "give its OTLP/HTTP address, such as http://localhost:4318";
            Error::refused("the collector's address is no http or https URL", hint)
        })?;

        let mut map = HeaderMap::new();
        for (index, (name, value)) in headers.iter().enumerate() {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                let message = format!("header {} has a character that HTTP forbids", index + 1);
                return Err(Error::refused(message, "correct that header"));
            };
            map.append(name, value);
        }
        map.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));

        hardpan_floor::prepare_lookups();
        let config = Agent::config_builder()
            .tls_config(tls_config())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            // A redirect would take the headers to another host, or turn the POST into a GET.
            .max_redirects(0)
            .user_agent(concat!("hardpan/", env!("CARGO_PKG_VERSION")));
        Ok(Self { agent: config.build().into(), url, headers: map })
    }

    pub(super) fn send(&self, body: &[u8]) -> Result<(), Failure> {
        let unreached = |cause: ureq::Error| Failure::Passing {
            error: not_sent(format!("cannot reach the collector: {cause}")),
            retry_after: None,
        };
        let mut request = self.agent.post(&self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let mut response = request.send(body).map_err(unreached)?;
        let answer = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let answer = answer.map_err(unreached)?;

        let status = response.status();
        if status.is_success() {
            return check_partial_success(&answer).map_err(Failure::Lasting);
        }
        let quote: String = String::from_utf8_lossy(&answer).chars().take(LONGEST_QUOTE).collect();
        let error = not_sent(format!("the collector answered {status} {quote}").trim_end());
        if !PASSING.contains(&status) {
            return Err(Failure::Lasting(error));
        }
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after = seconds.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        let retry_after = retry_after.map(|time| time.min(LONGEST_RETRY_AFTER));
        Err(Failure::Passing { error, retry_after })
    }
}

/// Trusts the system's CAs, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
fn tls_config() -> TlsConfig {
    // A CA that cannot be read can only make a collector fail its check.
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .root_certs(roots.into())
        .unversioned_rustls_crypto_provider(hardpan_egress::crypto_provider())
        .build()
}

/// A collector can answer 200 and still drop some records. It does not say which, so the batch counts as unsent.
fn check_partial_success(answer: &[u8]) -> Result<(), Error> {
    // Some collectors answer with no body.
    let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
    let partial = &answer["partialSuccess"];
    // Protobuf's JSON has a 64-bit number as a string or as a number.
    let rejected = &partial["rejectedLogRecords"];
    let rejected = rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok());
    let Some(count @ 1..) = rejected else { return Ok(()) };
    let reason = partial["errorMessage"].as_str().unwrap_or("it gave no reason");
    Err(not_sent(format!("the collector rejected {count} of the receipts: {reason}")))
}

fn not_sent(message: impl Into<String>) -> Error {
    Error::refused(
        message,
        "remove the cause and export again, which goes on with the same receipts",
    )
}
