//! Fuzzes the scrubbing of a WebSocket's frames.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hardpan_egress::fuzz::frames(bytes));
