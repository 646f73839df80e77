//! A run that stays up beside a user: live edits flow in, and its changes are decided on meanwhile.

mod edits;
mod git;
mod hidden;
mod kills;
mod limits;
mod oracle;
mod programs;
mod review;
mod sync;
mod watchers;

use rustix::process::Signal;

use crate::fixture::{Fixture, Started, each_staging, wait_until};

/// Lists the workspace's names, kinds, modes and content, but for its git directory.
const LISTING: &str = r"find . -name .git -prune -o ! -name . -printf '%p %y %m %l\n' | sort
    find . -name .git -prune -o -type f -exec cksum {} + | sort";

/// A run on a repository, for each user and each staging method. `setup` comes before its start.
fn each_run(flags: &str, setup: &str) -> impl Iterator<Item = Started> {
    each_staging().map(move |fixture| {
        let fixture = fixture.with_repository();
        fixture.sh(setup);
        Started::new(fixture, flags)
    })
}

impl Fixture {
    /// Waits until `script` prints `expected` in the run.
    #[track_caller]
    fn sees(&self, script: &str, expected: &str) {
        wait_for_output(script, expected, || self.attempt_exec("", script).stdout);
    }

    /// Waits until `script` prints `expected` outside.
    #[track_caller]
    fn comes_to(&self, script: &str, expected: &str) {
        wait_for_output(script, expected, || self.attempt(script).stdout);
    }

    /// Waits until `script` prints the same in the run as outside.
    #[track_caller]
    fn sees_as_live(&self, script: &str) {
        self.sees(script, &self.sh(script));
    }
}

#[track_caller]
fn wait_for_output(script: &str, expected: &str, mut output: impl FnMut() -> String) {
    let mut last = None;
    wait_until(&format!("`{script}` printed {expected:?}"), || {
        let printed = output();
        // The harness shows this if the test fails.
        if printed != expected && last.as_ref() != Some(&printed) {
            eprintln!("so far: {printed:?}");
        }
        last.insert(printed) == expected
    });
}

impl Started {
    /// Has the run `look` at what a live `change` leaves, which is taken `back` before the flow's next step.
    fn looks_between_steps(&self, change: &str, look: &str, back: &str) {
        let script = format!("echo paused; read go; ({look}) > /dev/null 2>&1 || :; echo seen >&2");
        let mut reader = self.pause_exec(&script);
        self.suspend_between_steps();
        self.sh(change);
        reader.go_on_until("seen");
        self.sh(back);
        self.signal(Signal::CONT);
        reader.wait().expect(0, &[]);
    }
}
