//! What the relay needs to read a run's requests: the run's CA, and the values of its secrets.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use hardpan_envelope::{Error, Secret};
use hardpan_host::Host;
use memchr::memmem;
use rustls::pki_types::CertificateDer;

use crate::secrets::Vault;
use crate::tls::authority::Authority;
use crate::tls::java;
use crate::tls::roots::{Roots, bundle_of};

/// The CA and the secrets of one run. Only a run with a secret or a request rule has this.
///
/// It has keys in it, so no process of the run may be a fork of the one that made it.
pub struct Interception {
    pub(crate) vault: Vault,
    pub(crate) authority: Authority,
    pub(crate) roots: Arc<Roots>,
}

impl Interception {
    /// Fetches the value of each secret, and makes a CA. Servers will be checked against `roots`.
    pub fn new(secrets: &[Secret], host: &Host, roots: Arc<Roots>) -> Result<Self, Error> {
        let vault = Vault::fill(secrets, host)?;
        let authority = Authority::new().map_err(|error| {
            Error::new(format!("cannot make the run's CA: {error}"), "try again")
        })?;
        // They are read now, so that nothing which the run writes can add to them.
        roots.certificates();
        Ok(Self { vault, authority, roots })
    }

    /// The CAs that servers are checked against.
    pub fn roots(&self) -> Arc<Roots> {
        self.roots.clone()
    }

    /// The name and the stand-in of each secret.
    pub fn stand_ins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.vault.entries.iter().map(|entry| (&*entry.secret.name, &*entry.stand_in))
    }

    /// `text`, with the stand-in in place of each value.
    pub fn conceal(&self, text: &OsStr) -> OsString {
        OsString::from_vec(self.vault.forms().scrub(text.as_bytes()).into())
    }

    /// The words of a command, with the stand-in in place of each value.
    pub fn conceal_all(&self, words: &[OsString]) -> Vec<OsString> {
        words.iter().map(|word| self.conceal(word)).collect()
    }

    /// The name of a secret whose value is in `content`.
    pub fn secret_in(&self, content: &[u8]) -> Option<&str> {
        let mut entries = self.vault.entries.iter();
        let found =
            entries.find(|entry| memmem::find(content, entry.value().as_bytes()).is_some())?;
        Some(&found.secret.name)
    }

    /// The CAs that the run trusts, in PEM: the system's, the user's and its own.
    pub fn bundle(&self) -> Vec<u8> {
        bundle_of(self.trusted_inside())
    }

    /// The same CAs, added to Java's `existing` trust store.
    pub fn java_store(&self, existing: &[u8]) -> Vec<u8> {
        java::store_with(existing, self.trusted_inside())
    }

    fn trusted_inside(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        self.roots.certificates().iter().chain([self.authority.certificate()])
    }
}
