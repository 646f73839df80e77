//! Fuzzes the reading of a request's path.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hardpan_egress::fuzz::path(bytes));
