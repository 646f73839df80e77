//! The library's `start`, `exec` and `stop`, in a program that has several threads.

use crate::fixture::{built_example, own_user};

#[test]
fn the_example_starts_a_run_joins_it_and_stops_it() {
    let example = built_example("joining");

    let fixture = own_user();
    let scripts = "'echo hello > /tmp/note; sleep 600 &' 'cat /tmp/note; touch file; exit 3' 'yes | tr -d \\\\n | head -c 1M'";
    let printed = fixture.sh(&format!("{} {scripts}", example.display()));
    assert_eq!(printed, format!("0: \n3: hello\\n\n0: {} and more\n1 staged\n", "y".repeat(64)));

    let busy = fixture.pause_run("--name example", "", "");
    fixture.attempt(&example.display().to_string()).expect(1, &["Busy"]);
    busy.resume().expect(0, &[]);
}
