//! The flow where inotify's limits are reached.

use rustix::process::Signal;

use super::{LISTING, each_run};
use crate::fixture::each_staging;

#[test]
fn with_too_few_watches_or_instances_scans_find_the_edits_and_the_run_says_so() {
    for fixture in each_staging() {
        let fixture = fixture.with_repository();
        // A user namespace has limits of its own, so the machine's stay as they are.
        for limit in ["echo 2 > max_inotify_watches", "echo 0 > max_inotify_instances"] {
            let script = format!(
                "(cd /proc/sys/user; {limit}); mkdir -p a/b/c; echo old > a/b/c/saved; echo old > a/b/c/gone; rm -f a/b/c/new
                hardpan start --staging {} --timeout 1m; trap 'hardpan stop' EXIT
                hardpan exec -- sh -c 'cat a/b/c/*; ls a/b/c/new; sed -i 1s/.*/run/ numbers' || :
                echo new > tmp; mv tmp a/b/c/saved; rm a/b/c/gone; echo new > a/b/c/new; sed -i 20s/.*/user/ numbers
                hardpan exec -- sh -c 'cd a/b/c; until grep -q new saved && test -e new && test ! -e gone && grep -q user ../../../numbers; do sleep 0.01; done'
                hardpan status; hardpan discard; git checkout -q numbers",
                fixture.staging
            );
            let ended = fixture
                .attempt_with_own_mounts(&script)
                .expect(0, &["inotify's limits are reached", "numbers"]);
            assert!(!ended.stdout.contains("a/b/c"), "{ended:#?}");
        }
    }
}

#[test]
fn after_an_overflow_a_scan_catches_up_and_the_run_says_so() {
    for run in each_run("", "echo old > gone; touch x y") {
        run.exec("cat numbers gone; fails ls new");
        run.signal(Signal::STOP);
        run.sh(r#"/usr/bin/python3 -c '
import os
for _ in range(int(open("/proc/sys/fs/inotify/max_queued_events").read())):
    os.utime("x"), os.utime("y")'
            echo saved > tmp; mv tmp numbers; rm gone; echo new > new; git commit -qam second"#);
        run.signal(Signal::CONT);

        run.sees_as_live(&format!("{LISTING}; test -e gone || git log --format=%s"));
        assert_eq!(run.attempt("hardpan status").expect(0, &["queue overflowed"]).stdout, "");
    }
}
