//! Fuzzes the swap in a secret's header.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hardpan_egress::fuzz::header(bytes));
