//! Fuzzes the stub resolver with arbitrary queries.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hardpan_egress::fuzz::query(bytes));
