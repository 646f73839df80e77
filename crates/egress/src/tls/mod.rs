//! Both ends of TLS: the CA that a run trusts, and the CAs that hardpan trusts outside.
//!
//! | Module | Job |
//! | --- | --- |
//! | `roots` | Reading the system's and the user's CAs |
//! | `verify` | Checking a server against those |
//! | `authority` | The run's own CA, and the certificates that the relay shows to the run |
//! | `java` | The same CAs in Java's format |

pub(crate) mod authority;
pub(crate) mod java;
pub(crate) mod roots;
mod verify;

use std::io;
use std::sync::Arc;

use hardpan_envelope::HostName;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{InvalidDnsNameError, ServerName};
use rustls::{CertificateError, Error};

/// The cryptography behind all of hardpan's TLS.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, which `docs/secrets.md` says"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The name that a certificate for `host` has to have.
fn server_name(host: &HostName) -> Result<ServerName<'static>, InvalidDnsNameError> {
    match host {
        HostName::Name(name) => name.clone().try_into(),
        HostName::Address(address) => Ok((*address).into()),
    }
}

/// The error of a handshake with a server or a proxy, with what to do about the usual causes.
fn with_advice(error: io::Error) -> io::Error {
    let advice = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "if you trust its CA, name that in SSL_CERT_FILE outside the run"
        }
        Some(Error::InvalidMessage(_)) => "it does not seem to speak TLS, so try http://",
        _ => return error,
    };
    io::Error::other(format!("{error}; {advice}"))
}
