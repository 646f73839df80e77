//! A kill of a run's hardpan, or of `exec`, loses nothing that was written.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;

use super::{FLOORS, Sleeper, Started, each_run};
use crate::fixture::{each_staging, wait_until};

#[test]
fn killing_the_runs_hardpan_leaves_no_process_or_mount_and_keeps_the_writes() {
    for run in each_run() {
        let sleeper = Sleeper::new();
        run.exec(&format!("echo kept > file; setsid {} &", sleeper.command()));
        let paused = run.pause_exec(&format!("echo paused; {}", sleeper.command()));
        sleeper.wait_for(2);
        let init = run.init_pid();

        run.signal(Signal::KILL);
        paused.wait().expect(123, &["hardpan process has died"]);
        sleeper.wait_for(0);
        // The run's mounts are in a namespace that only its processes hold. A zombie has no command line.
        wait_until("pid 1 is gone", || {
            std::fs::read(format!("/proc/{init}/cmdline")).unwrap_or_default().is_empty()
        });
        run.sh("fails grep -F \"$TOP\" /proc/self/mountinfo");

        run.wait_for_stage();
        assert_eq!(run.json("hardpan status --all --json")["stages"][0]["running"], false);
        assert_eq!(run.status(), ["A file +1"]);
    }
}

/// Each writer prints a file's name once the file is written. So every name that was printed has to
/// be adopted in the end, with its content, wherever the kill fell.
#[test]
fn kills_at_random_moments_lose_nothing_that_was_written() {
    let seed = std::env::var("HARDPAN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);

    for mut fixture in each_staging() {
        let mut written = Vec::new();
        for round in 0..6 {
            // The floor without namespaces can only copy.
            let floor =
                if fixture.staging == "copy" { FLOORS[random.usize(..2)] } else { FLOORS[0] };
            let run = Started::new(fixture, floor);
            for writer in 0..random.usize(1..=3) {
                written.extend(write_until_killed(
                    &run,
                    &format!("{round}-{writer}"),
                    Victim::Exec,
                    &mut random,
                ));
            }
            written.extend(write_until_killed(
                &run,
                &format!("{round}-last"),
                Victim::Run,
                &mut random,
            ));
            run.wait_for_stage();
            fixture = run.fixture;
        }

        fixture.sh("hardpan adopt; hardpan receipts verify");
        assert!(!written.is_empty());
        for name in written {
            assert_eq!(fixture.read(&name), format!("{name}\n"), "seed {seed}");
        }
    }
}

#[derive(Clone, Copy)]
enum Victim {
    Exec,
    Run,
}

/// Returns the files that the writer said it had written.
fn write_until_killed(
    run: &Started,
    prefix: &str,
    victim: Victim,
    random: &mut fastrand::Rng,
) -> Vec<String> {
    let script = format!(
        "for n in $(seq 300); do echo {prefix}-$n > {prefix}-$n; echo {prefix}-$n; done; sleep 600"
    );
    let mut exec = run
        .command_joined("", &script)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(exec.stdout.take().unwrap()).lines().map(Result::unwrap);

    // The kill falls after some of the output, or else somewhere in the command's start.
    let mut written = Vec::new();
    if random.bool() {
        written.extend(lines.by_ref().take(random.usize(1..300)));
    } else {
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..15_000)));
    }
    match victim {
        Victim::Exec => exec.kill().unwrap(),
        Victim::Run => run.signal(Signal::KILL),
    }

    // A kill can cut the last line short.
    let mut rest: Vec<String> = lines.collect();
    rest.pop();
    exec.wait().unwrap();
    written.extend(rest);
    written
}
