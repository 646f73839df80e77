//! The CAs that are trusted outside a run: the system's, and those that the user has named.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hardpan_envelope::HostName;
use hardpan_envelope::decode;
use hardpan_host::{first_entries, read_start};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::verify::Verifier;
use super::{provider, server_name, with_advice};
use crate::tcp::LONG_TIMEOUT;

const LARGEST_FILE: usize = 4 << 20;
const MOST_FILES_IN_FOLDER: usize = 1024;
const PEM_LINE_LENGTH: usize = 64;

/// Files and folders of CA certificates, which are read when they are first needed.
pub struct Roots {
    paths: Vec<PathBuf>,
    certificates: OnceLock<Vec<CertificateDer<'static>>>,
    config: OnceLock<Arc<ClientConfig>>,
}

impl Roots {
    /// The CAs in these PEM files, and in the files of these folders.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, certificates: OnceLock::new(), config: OnceLock::new() }
    }

    /// Each certificate, once. A file's private keys are passed over, and so never reach a run.
    pub(crate) fn certificates(&self) -> &[CertificateDer<'static>] {
        self.certificates.get_or_init(|| {
            let files = self.paths.iter().flat_map(|path| files_at(path));
            let mut certificates: Vec<_> = files.flat_map(|file| certificates_in(&file)).collect();
            let mut seen = HashSet::new();
            certificates.retain(|certificate| seen.insert(certificate.clone()));
            certificates
        })
    }

    /// Begins TLS on `stream`, offering the ALPN `protocols`. Only a server with a certificate for `host`
    /// from these CAs can accept.
    pub(crate) async fn handshake<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
        host: &HostName,
        protocols: Vec<Vec<u8>>,
    ) -> io::Result<TlsStream<S>> {
        let name = server_name(host).map_err(io::Error::other)?;
        let handshake = self.connector().with_alpn(protocols).connect(name, stream);
        tokio::time::timeout(LONG_TIMEOUT, handshake).await?.map_err(with_advice)
    }

    fn connector(&self) -> TlsConnector {
        let config = self.config.get_or_init(|| {
            let config = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()
                .expect("ring has those versions")
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(Verifier::new(self.certificates())))
                .with_no_client_auth();
            Arc::new(config)
        });
        config.clone().into()
    }
}

/// `certificates` as one PEM file.
pub(crate) fn bundle_of<'a>(
    certificates: impl Iterator<Item = &'a CertificateDer<'static>>,
) -> Vec<u8> {
    let mut bundle = Vec::new();
    for certificate in certificates {
        bundle.extend(b"-----BEGIN CERTIFICATE-----\n");
        for line in BASE64_STANDARD.encode(certificate).as_bytes().chunks(PEM_LINE_LENGTH) {
            bundle.extend_from_slice(line);
            bundle.push(b'\n');
        }
        bundle.extend(b"-----END CERTIFICATE-----\n");
    }
    bundle
}

// What cannot be read is trusted by no client either. Leaving it out can only make a server fail its check.

fn files_at(path: &Path) -> Vec<PathBuf> {
    match first_entries(path, MOST_FILES_IN_FOLDER) {
        Ok(entries) => entries.into_iter().map(|(file, _kind)| file).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn certificates_in(file: &Path) -> Vec<CertificateDer<'static>> {
    let Ok(bytes) = read_start(file, LARGEST_FILE) else { return Vec::new() };
    // A comment between certificates may be in any encoding.
    let pem = decode(&bytes).map_or(bytes, String::into_bytes);
    CertificateDer::pem_slice_iter(&pem).filter_map(Result::ok).collect()
}
