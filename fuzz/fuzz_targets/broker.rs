//! Fuzzes the broker with arbitrary requests.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hardpan::fuzz_broker(bytes);
});
