//! Fuzzes the ClientHello reader, with arbitrary bytes after the start of a TLS record.

#![no_main]

/// The content type of a handshake record, and the version of TLS 1.0.
const RECORD_START: &[u8] = &[22, 3, 1];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hardpan_egress::fuzz::stream(&[RECORD_START, bytes].concat());
});
