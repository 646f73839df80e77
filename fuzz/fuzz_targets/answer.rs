//! Fuzzes the unpacking and scrubbing of an answer's body.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hardpan_egress::fuzz::answer(bytes));
