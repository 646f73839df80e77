//! The pids that a run gives out.

use crate::fixture::{Fixture, each_user, ordinary};

/// Prints the pids of the shell and of twenty children.
const PRINT_PIDS: &str = "echo $$; for child in $(seq 20); do true & echo $!; done; wait";

/// Runs a script in a pid namespace of its own, in which no other test uses pids up, or makes them wrap.
fn alone(fixture: &Fixture, script: &str) -> String {
    let mut command = fixture.command(
        r#"unshare -rpf --mount-proc unshare --map-user=$(id -u) --map-group=$(id -g) sh -ec "$SCRIPT""#,
    );
    let output = command.env("SCRIPT", script).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_run_has_no_pid_that_an_earlier_run_or_the_host_had() {
    for fixture in each_user() {
        let outside = format!("sh -ec '{PRINT_PIDS}'");
        let inside = format!("hardpan run --rm -- {outside}");
        let printed = alone(&fixture, &[&*outside, &inside, &inside, &outside, &inside].join("\n"));

        let mut pids: Vec<_> = printed.lines().collect();
        pids.sort_unstable();
        pids.dedup();
        assert_eq!(pids.len(), 5 * 21, "{printed}");
    }
}

#[test]
fn a_run_starts_where_the_kernel_will_not_move_its_pids() {
    let refuse =
        "strace -fqq -o /dev/null -P /proc/sys/kernel/ns_last_pid -e inject=all:error=ENOENT";
    let ended = ordinary().attempt(&format!("{refuse} hardpan run --rm -- sh -c 'echo $$'"));
    assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (0, "2\n", ""));
}
