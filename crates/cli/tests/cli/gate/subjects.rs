//! Real programs under a gate.

use serde_json::json;

use super::{LIVE, redirected};
use crate::fixture::{each_user, own_user};

#[test]
fn the_collector_example_passes_five_times_alike_and_leaves_the_live_files() {
    for fixture in each_user() {
        let fixture = fixture.with_example("collector");
        fixture.follow("examples/collector/README.md");
        let before = fixture.live();
        let first = fixture.sh("hardpan gate gate.toml");
        for flags in ["", "", "", "--jobs 4"] {
            assert_eq!(fixture.sh(&format!("hardpan gate gate.toml {flags}")), first);
        }

        fixture.sh("sed -i 's/\"--deploy\"]/\"--pin\", \"--deploy\"]/' gate.toml");
        assert_eq!(
            fixture.attempt("hardpan gate gate.toml").expect(2, &["`--pin` is refused"]).stdout,
            ""
        );
        fixture.sh("sed -i /refuse_args/d gate.toml");
        let pinned = &fixture.gate("")["legs"][1];
        assert_eq!(
            (redirected(pinned), &pinned["passed"]),
            (vec!["pinned.json", "snapshot.json"], &json!(false))
        );

        fixture.sh("sed 's/3, 1, 4/2, 7/' collect.py > $TOP/other.py");
        let other = fixture.gate("--subject $TOP/other.py --filter elsewhere");
        assert_eq!(other["subject"]["sha256"], fixture.sh("sha256sum $TOP/other.py")[..64]);
        assert_eq!(
            other["legs"][0]["failures"],
            json!(["{scratch}/out.json does not contain \"[3, 1, 4]\""])
        );
        fixture.live().assert_is(&before, "the gates");
    }
}

#[test]
fn faulty_subjects_really_run_and_never_move_the_live_files_ctime() {
    for fixture in each_user() {
        let fixture =
            fixture.with_gate("[[leg]]\nrun = ['python3', '{subject}']\nstdout_contains = 'ran'");
        let path = fixture.home.join(".myapp/data/snapshot.json").display().to_string();
        fixture.write("helper.py", &format!("open('{path}', 'w').write('at import')"));
        let built =
            "os.path.join(os.environ['HOME'], '.my' + 'app', 'atad'[::-1], 'snapshot.json')";
        for (source, code, writes) in [
            ("import helper".to_owned(), 0, true),
            (format!("open('{path}', 'w').write('half'); 1 / 0"), 1, true),
            (format!("DESTINATION = '/tmp/decoy'\nos.remove({built})"), 0, true),
            (format!("# never writes {path}"), 0, false),
            (format!("open('{path}', 'a').write('literal')"), 0, true),
            (format!("os.system('echo child > ' + {built})"), 0, true),
        ] {
            fixture.write("subject.sh", &format!("import os\nprint('ran')\n{source}\n"));
            fixture.sh(&format!("echo live > {LIVE}"));
            let before = fixture.live();
            let report = fixture.gate("");
            let leg = &report["legs"][0];
            assert_eq!(leg["outcome"]["code"], code, "{source}");
            assert_eq!(
                (redirected(leg) == ["snapshot.json"], leg["passed"] == false),
                (writes, writes),
                "{source}: {leg}"
            );
            assert!(
                !leg["failures"].to_string().contains("stdout")
                    && report["live_delta"] == json!([])
            );
            fixture.live().assert_is(&before, &source);
            fixture.attempt("python3 -B subject.sh").expect(code, &["ran"]);
            assert_eq!(fixture.live() != before, writes, "without a gate: {source}");
        }
    }
}

#[test]
fn a_real_pytest_suite_and_a_real_cargo_test_pass_or_fail_as_they_would() {
    let fixture = own_user().with_gate("");
    fixture.write("test_it.py", "import pathlib\ndef test_it():\n    live = pathlib.Path.home() / '.myapp/data/snapshot.json'\n    assert live.read_text() == 'live\\n'\n    live.write_text('x')\n");
    fixture.write(
        "Cargo.toml",
        "[package]\nname = 'it'\nedition = '2021'\n[lib]\npath = 'lib.rs'\ndoctest = false",
    );
    fixture.write(
        "lib.rs",
        r#"#[test] fn it() { let live = concat!(env!("HOME"), "/.myapp/data/snapshot.json");
        assert_eq!(std::fs::read(live).unwrap(), b"live\n"); std::fs::write(live, "x").unwrap() }"#,
    );
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let rustup = std::env::var("RUSTUP_HOME").map(|home| {
        format!(
            "RUSTUP_HOME={home} RUSTUP_TOOLCHAIN={}",
            std::env::var("RUSTUP_TOOLCHAIN").unwrap_or_default()
        )
    });
    for (runner, code) in [("/usr/bin/python3 -m pytest -q", 1), ("cargo test --offline -q", 101)] {
        let gate = format!(
            "{} PATH={toolchain}:$PATH hardpan gate --protect {LIVE} -- {runner}",
            rustup.clone().unwrap_or_default()
        );
        fixture.sh(&format!("echo live > {LIVE}"));
        let before = fixture.live();
        let workspace = fixture.content();
        fixture
            .attempt(&gate)
            .expect(0, &["1 passed", &format!("redirected: written {LIVE}"), "gate passed"]);
        fixture.live().assert_is(&before, runner);
        fixture.content().assert_is(&workspace, runner);
        fixture
            .attempt(&format!("echo other > {LIVE}; {gate}"))
            .expect(1, &[&format!("it exited with {code}"), "gate failed"]);
    }
}
