//! Fuzzes the check of HTTP hosts, with arbitrary bytes after a valid request line.

#![no_main]

const REQUEST_LINE: &[u8] = b"GET / HTTP/1.1\r\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hardpan_egress::fuzz::stream(&[REQUEST_LINE, bytes].concat());
});
