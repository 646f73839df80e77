//! Random calls on overlapping state paths, from outside a run and inside, among edits and kills.
//!
//! Each call adds its number to the files of its state, so those say which calls took effect, and in
//! which order. `HARDPAN_SEEDS` sets how many rounds there are.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::STAGES;
use crate::fixture::operations::seeds;
use crate::fixture::{Fixture, JOURNALS_LOCK, Started, ordinary};

const CALLERS: u64 = 4;
const CALLS_EACH: u64 = 6;
const EDITS: usize = 4;
/// Each state path, and the files that a call on it changes.
const STATES: [(&str, &[&str]); 3] = [("d", &["d/a", "d/b"]), ("d/a", &["d/a"]), ("d/b", &["d/b"])];

const ENVELOPE: &str = "
    calls = { allowed_state_paths = ['d', 'd/a', 'd/b'], reserved = true }
    tools.add.command = ['sh', '-e', 'tool.sh', '{state}', '{number}']
    tools.add.params.number.type = 'integer'";
/// It reads, waits and writes, so that it would lose whatever came between.
const TOOL: &str = r#"for file in $(find $1 -type f); do old=$(cat $file); sleep 0.01; printf '%s\n' $old $2 > $file; done"#;

/// What a caller learns of its call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reported {
    Success,
    Failure,
    /// It was killed before it could say.
    Nothing,
}

fn make_call(fixture: &Fixture, number: u64, random: &mut fastrand::Rng) -> Reported {
    let (state, _) = random.choice(STATES).unwrap();
    let launcher = if random.u8(..3) == 0 { "hardpan exec --" } else { "" };
    let signal = random.choice([None, None, None, Some(Signal::TERM), Some(Signal::KILL)]).unwrap();

    let script = format!("exec {launcher} hardpan call add --state {state} number={number}");
    let mut command = fixture.command(&script);
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    if let Some(signal) = signal {
        thread::sleep(Duration::from_millis(random.u64(..250)));
        kill_process(Pid::from_child(&child), signal).unwrap();
    }

    let ended = child.wait_with_output().unwrap();
    match ended.status.code() {
        Some(0) => Reported::Success,
        Some(1) => Reported::Failure,
        // Outside a run, SIGTERM ends a call only if that has changed nothing.
        None if signal == Some(Signal::TERM) && launcher.is_empty() => Reported::Failure,
        None | Some(125 | 143) if signal.is_some() => Reported::Nothing,
        _ => panic!("{script}: {ended:?}"),
    }
}

fn edit(fixture: &Fixture, random: &mut fastrand::Rng) {
    for number in 0..EDITS {
        thread::sleep(Duration::from_millis(random.u64(..500)));
        // An edit in the very moment of a swap can leave an adoption half taken back, and says so. That
        // has tests of its own.
        fixture.sh(&format!("flock {JOURNALS_LOCK} sh -c 'echo edit-{number} >> d/b'"));
    }
}

/// Plays one round, and returns what each call's caller has learnt, by the call's number.
fn play(fixture: &Fixture, seed: u64) -> BTreeMap<u64, Reported> {
    let mut random = fastrand::Rng::with_seed(seed);
    thread::scope(|scope| {
        let callers = Vec::from_iter((0..CALLERS).map(|caller| {
            let mut random = random.fork();
            let numbers = caller * CALLS_EACH..(caller + 1) * CALLS_EACH;
            let call = move |number| (number, make_call(fixture, number, &mut random));
            scope.spawn(move || Vec::from_iter(numbers.map(call)))
        }));
        edit(fixture, &mut random);
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    })
}

/// The state path and number of each call that the log says has succeeded, in the log's order.
fn logged_successes(fixture: &Fixture) -> Vec<(String, u64)> {
    let receipts = fixture.receipts();
    let mut successes = Vec::new();
    for intent in receipts.iter().filter(|receipt| receipt["stage"].is_string()) {
        let outcomes =
            Vec::from_iter(receipts.iter().filter(|each| each["of"] == intent["number"]));
        let [outcome] = outcomes[..] else { panic!("{intent} has the outcomes {outcomes:?}") };
        if outcome["outcome"]["end"] == "exited" && outcome["outcome"]["failure"].is_null() {
            let asked = &intent["asked"];
            let number = asked["params"]["number"].as_str().unwrap().parse().unwrap();
            successes.push((asked["state"].as_str().unwrap().to_owned(), number));
        }
    }
    successes
}

#[test]
fn the_state_is_that_of_the_calls_that_succeeded_in_the_order_of_their_receipts() {
    let seeds = seeds(2);
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let fixture = ordinary();
        fixture.sh("mkdir d; touch d/a d/b");
        fixture.write("tool.sh", TOOL);
        fixture.envelope(ENVELOPE);
        let run = Started::new(fixture, "--tools");

        let reported = play(&run, seed);
        run.sh("hardpan stop; hardpan receipts verify");
        let successes = logged_successes(&run);
        assert!(!successes.is_empty());
        for (number, reported) in reported {
            let is_logged = successes.iter().any(|(_, logged)| *logged == number);
            let contrary = if is_logged { Reported::Failure } else { Reported::Success };
            assert_ne!(reported, contrary, "the log and the exit code differ on call {number}");
        }

        for (file, edits) in [("d/a", 0), ("d/b", EDITS)] {
            let changes_it = |state: &str| {
                STATES.iter().any(|(path, files)| *path == state && files.contains(&file))
            };
            let expected = successes.iter().filter(|(state, _)| changes_it(state));
            let content = run.read(file);
            let (edited, called): (Vec<_>, Vec<_>) =
                content.lines().partition(|line| line.starts_with("edit"));
            assert_eq!(
                called,
                Vec::from_iter(expected.map(|(_, number)| number.to_string())),
                "{file}"
            );
            assert_eq!(edited, Vec::from_iter((0..edits).map(|number| format!("edit-{number}"))));
        }
        let left = run.sh(&format!("ls -A d; ls {STAGES} | grep run- || true"));
        assert_eq!(left, "a\nb\n");
    }
}
