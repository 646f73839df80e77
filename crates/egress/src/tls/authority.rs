//! A run's own CA. Its key is made for that run, and is never written anywhere.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use hardpan_envelope::HostName;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, SanType, date_time_ymd,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::ServerSessionMemoryCache;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::provider;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Browsers refuse a server's certificate that lasts much longer.
const DAYS_VALID: u32 = 365;
/// The longest common name that X.509 allows.
const LONGEST_COMMON_NAME: usize = 64;
const MOST_SESSIONS: usize = 256;

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// The certificate of each host that the run has connected to.
    issued: Mutex<HashMap<HostName, Arc<CertifiedKey>>>,
    /// These let a client that connects again skip the certificate.
    sessions: Arc<ServerSessionMemoryCache>,
}

impl Authority {
    pub(crate) fn new() -> io::Result<Self> {
        let mut params = params_for("hardpan's CA for one run");
        // Python 3.13 wants a CA's key usage, and the key identifier that rcgen gives a CA.
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let issuer = CertifiedIssuer::self_signed(params, key).map_err(io::Error::other)?;
        Ok(Self {
            issuer,
            issued: Mutex::default(),
            sessions: ServerSessionMemoryCache::new(MOST_SESSIONS),
        })
    }

    pub(crate) fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    /// The settings with which the relay answers as `host`, and agrees to the ALPN `protocol`.
    pub(crate) fn config_for(
        &self,
        host: &HostName,
        protocol: Option<&[u8]>,
    ) -> io::Result<ServerConfig> {
        let mut issued = self.issued.lock().expect("no holder panics");
        if !issued.contains_key(host) {
            issued.insert(host.clone(), Arc::new(self.issue(host).map_err(io::Error::other)?));
        }
        let certificate = SingleCertAndKey::from(issued[host].clone());
        drop(issued);

        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has those versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(certificate));
        config.alpn_protocols = Vec::from_iter(protocol.map(<[u8]>::to_vec));
        config.session_storage = self.sessions.clone();
        Ok(config)
    }

    fn issue(
        &self,
        host: &HostName,
    ) -> Result<CertifiedKey, Box<dyn std::error::Error + Send + Sync>> {
        let mut params = params_for(&format!("{:.LONGEST_COMMON_NAME$}", host.to_string()));
        params.subject_alt_names = vec![match host {
            HostName::Name(name) => SanType::DnsName(name.as_str().try_into()?),
            HostName::Address(address) => SanType::IpAddress(*address),
        }];
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;

        // rcgen derives the serial number from the key, so each host needs its own.
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        Ok(CertifiedKey::from_der(chain, key.into(), &provider())?)
    }
}

/// A certificate with this common name, which is valid from yesterday.
fn params_for(name: &str) -> CertificateParams {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut params = CertificateParams::default();
    params.not_before = date_time_ymd(1970, 1, 1) + since_1970 - DAY;
    params.not_after = params.not_before + DAY * DAYS_VALID;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
