//! `[limits]`. Each program is bounded, and would end by itself with 0.

use std::time::Duration;

use crate::fixture::{each_staging, each_user, ordinary};

const FLOORS: [&str; 2] = ["--floor namespaces", "--floor landlock"];

/// `use_up` stays under the limit with the first amount, and exceeds it with the second.
fn assert_stopped(limit: &str, use_up: &str, [little, much]: [u32; 2], message: &str) {
    let resource = limit.split(' ').next().unwrap();
    for fixture in each_user() {
        fixture.write("hardpan.toml", &format!("[limits]\n{limit}"));
        for floor in FLOORS {
            fixture.attempt_run(floor, &format!("N={little} PAUSE=0.1; {use_up}")).expect(0, &[]);
            fixture.sh("hardpan discard");
            let script = format!("echo kept > early; N={much} PAUSE=30; {use_up}");
            fixture.attempt_run(floor, &script).expect(124, &[message, "hardpan.toml:2"]);
            assert!(fixture.status().contains(&"A early +1".to_owned()));
            let receipt = fixture.receipts().pop().unwrap();
            assert_eq!(receipt["outcome"]["limit"], resource);
            assert!(receipt["protections"]["limits"][resource]["kept_by"].is_string());
            fixture.sh("hardpan discard");
        }
    }
}

#[test]
fn memory_is_counted_over_all_processes() {
    let each = r#"python3 -c "import time; held = b'x' * ($N << 20); time.sleep($PAUSE)""#;
    assert_stopped(
        "memory = '100MiB'",
        &format!("{each} & {each} & {each}; wait"),
        [4, 40],
        "limit on memory of 100.00 MiB",
    );
}

#[test]
fn processes_are_counted() {
    assert_stopped(
        "processes = 12",
        "for n in $(seq $N); do sleep $PAUSE & done; wait",
        [8, 40],
        "limit on processes of 12",
    );
}

#[test]
fn disk_covers_the_stage_home_and_tmp() {
    for file in ["big", "~/big", "${TMPDIR:-/tmp}/big"] {
        let fill = format!("head -c ${{N}}M /dev/zero > {file} || true; sleep $PAUSE");
        assert_stopped("disk = '4MiB'", &fill, [1, 16], "limit on disk of 4.00 MiB");
    }
}

#[test]
fn the_smallest_limit_wins_and_a_stopped_run_adopts_nothing() {
    for fixture in each_user() {
        fixture.sh("printf '[limits]\\ndisk = \"1MiB\"' > ../hardpan.toml; printf '[limits]\\ndisk = \"1GiB\"' > hardpan.toml");
        fixture
            .attempt_run("--adopt", "head -c 4M /dev/zero > big")
            .expect(124, &["src/hardpan.toml:2"]);
        assert!(!fixture.has("big"));
    }
}

#[test]
fn a_run_that_is_stopped_for_time_adopts_nothing() {
    for floor in FLOORS {
        let fixture = ordinary();
        let (ended, _) =
            fixture.time_out_run(&format!("{floor} --adopt"), Duration::from_secs(2), "touch half");
        ended.expect(124, &["time limit", "1 change staged"]);
        assert!(!fixture.has("half"));
    }
}

#[test]
fn disk_covers_folders_that_are_closed() {
    for mode in ["300", "600", "000"] {
        let fill = format!(
            "mkdir -p d/e; exec 3> d/e/big; chmod {mode} d/e d; head -c ${{N}}M /dev/zero >&3; sleep $PAUSE"
        );
        assert_stopped("disk = '4MiB'", &fill, [1, 16], "limit on disk of 4.00 MiB");
    }
}

#[test]
fn measuring_leaves_a_closed_folder_as_it_was() {
    for fixture in each_staging() {
        fixture.sh("printf '[limits]\\ndisk = \"4MiB\"' > hardpan.toml; mkdir -m 300 live");
        assert_eq!(fixture.run("mkdir -m 100 new; sleep 0.5"), "");
        assert_eq!(fixture.run("stat -c %a live new"), "300\n100\n");
        assert_eq!(fixture.status().len(), 1, "{:?}", fixture.status());
    }
}

#[test]
fn disk_covers_what_is_too_deep_to_name_and_stops_what_cannot_be_measured() {
    let fixture = ordinary();
    fixture.write("hardpan.toml", "[limits]\ndisk = '16MiB'");
    let run = |depth: u32, folders: &str, megabytes: u32, pause: f32| {
        let script = format!(
            "import os, time
for _ in range({depth}): [os.mkdir(name) for name in {folders}]; os.chdir(os.listdir()[-1])
open('big', 'wb').write(bytes({megabytes} << 20)); time.sleep({pause})"
        );
        fixture.write("../../../deep.py", &script);
        fixture.attempt(
            "hardpan run --rm --staging copy sh -c 'mkdir top; cd top; python3 -' < $TOP/deep.py",
        )
    };
    run(25, "['d' * 200]", 1, 0.1).expect(0, &[]);
    run(25, "['d' * 200]", 32, 30.0).expect(124, &["limit on disk"]);
    run(400, "'ab'", 0, 30.0).expect(124, &["cannot measure", "nested too deeply"]);
}

#[test]
fn memory_is_counted_whatever_a_process_is_called_and_without_its_first_thread() {
    let hold = "held = b'x' * ($N << 20); time.sleep($PAUSE)";
    let renamed = format!("ctypes.CDLL(None).prctl(15, bytes([255])); {hold}");
    let headless = format!(
        "threading.Thread(target=lambda: (time.sleep(0.1), exec('''{hold}'''), os._exit(0))).start(); ctypes.CDLL(None).pthread_exit(0)"
    );
    for program in [renamed, headless] {
        let script = format!("python3 -c \"import ctypes, os, threading, time; {program}\"");
        assert_stopped("memory = '100MiB'", &script, [4, 150], "limit on memory");
    }
}
