//! `prove --serve`, in a browser.

use crate::fixture::{Server, peers, with_node};

#[test]
fn hands_are_dealt_between_start_and_stop() {
    let fixture = with_node();
    let server = Server::start(&fixture, "TMPDIR=$TOP exec hardpan prove --serve --seed 1");
    fixture.sh(&format!(
        "node {}/dealing.js '{}' {}/prove.png",
        peers().display(),
        server.url,
        env!("CARGO_TARGET_TMPDIR")
    ));
}
