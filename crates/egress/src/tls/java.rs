//! Writing Java's trust store, `cacerts`, in the JKS format. Every Java reads that, whatever its own is.

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};
use rustls::pki_types::CertificateDer;

/// The magic number, and version 2.
const HEADER: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const TRUSTED_CERTIFICATE: u32 = 2;
/// The password of every `cacerts`. It only goes into the checksum.
const PASSWORD: &str = "changeit";
/// The format has this in its checksum too.
const CHECKSUM_PHRASE: &[u8] = b"Mighty Aphrodite";

/// A store with `certificates`, and with the entries of `existing` if that is in JKS too.
pub(crate) fn store_with<'a>(
    existing: &[u8],
    certificates: impl Iterator<Item = &'a CertificateDer<'static>>,
) -> Vec<u8> {
    let (mut count, entries) = entries_of(existing).unwrap_or_default();
    let mut entries = entries.to_vec();
    for certificate in certificates {
        count = count.saturating_add(1);
        entries.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        push_text(&mut entries, &format!("hardpan-{count}"));
        let time_of_creation = 0u64;
        entries.extend(time_of_creation.to_be_bytes());
        push_text(&mut entries, "X.509");
        entries.extend((certificate.len() as u32).to_be_bytes());
        entries.extend_from_slice(certificate);
    }

    let mut store = [&HEADER[..], &count.to_be_bytes(), &entries].concat();
    let mut checksum = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    checksum.update(&Vec::from_iter(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes)));
    checksum.update(CHECKSUM_PHRASE);
    checksum.update(&store);
    store.extend(checksum.finish().as_ref());
    store
}

/// How many entries a store has, and their bytes.
fn entries_of(store: &[u8]) -> Option<(u32, &[u8])> {
    let (count, rest) = store.strip_prefix(&HEADER)?.split_first_chunk()?;
    let (entries, _checksum) = rest.split_last_chunk::<SHA1_OUTPUT_LEN>()?;
    Some((u32::from_be_bytes(*count), entries))
}

fn push_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend((text.len() as u16).to_be_bytes());
    bytes.extend(text.bytes());
}
