//! Fuzzes the reading of the refs in a git push.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hardpan_egress::fuzz::push(bytes));
