//! What a leg sees, and how it is checked.

use serde_json::json;

use super::{LIVE, leg, redirected};
use crate::fixture::{Snapshot, each_user, ordinary};

#[test]
fn a_protected_path_takes_writes_wherever_it_is_and_whether_or_not_it_exists() {
    for fixture in each_user() {
        fixture.sh("mkdir -p ~/.ssh ~/releases $TOP/elsewhere out; echo dummy | tee ~/notes ~/.ssh/id > ~/releases/v1; touch ~/.rc ~/.ssh/config inside
            ln -s releases/v1 ~/current; ln -s $TOP/elsewhere ~/.linked");
        fixture.envelope("[files]\nwrite = ['out']");
        let snapshot = || Snapshot::exact(fixture.top()).without("home/.local").without("bin");
        let before = snapshot();
        for path in [
            "inside",
            "new/deep/file",
            "out/file",
            "~/.rc",
            "~/.absent/deep/file",
            "~/.ssh/config",
            "~/current",
            "~/.linked/file",
            "$TOP/file",
        ] {
            for write in ["echo new > $0", "echo new > $0.draft; mv $0.draft $0"] {
                let script = format!(
                    "mkdir -p $(dirname $0); {write}; grep new $0; if cat ~/notes || cat ~/.ssh/id; then exit 9; fi"
                );
                let report = fixture.json(&format!(
                    "hardpan gate --json --protect {path} -- sh -ec '{script}' {path}"
                ));
                assert_eq!(redirected(&report["legs"][0]).len(), 1, "{path}: {report}");
                assert_eq!(
                    report["legs"][0]["census"].as_array().unwrap().len(),
                    1,
                    "{path}: {report}"
                );
            }
        }
        fixture
            .attempt("hardpan gate --read ~ --protect ~/.ssh/config -- cat ~/notes ~/.ssh/id")
            .expect(1, &["dummy", ".ssh/id: Permission denied"]);
        snapshot().assert_is(&before, "the gates");
    }
}

#[test]
fn a_read_only_leg_has_the_live_file_itself_and_cannot_write_it() {
    for fixture in each_user() {
        let script = format!(
            "stat -c %i {LIVE}; for path in {LIVE} inside ~/.myapp/data/held/new; do (echo x > $path || (echo x > draft; mv draft $path)) && exit 9; done; :"
        );
        let fixture = fixture.with_gate("");
        let inode = fixture.sh(&format!("touch inside; stat -c %i {LIVE}"));
        let fixture =
            fixture.with_gate(&leg(&script, &format!("read_only = true\nstdout = {inode:?}")));
        fixture.attempt("hardpan gate gate.toml --protect inside").expect(0, &["1 read-only"]);
        fixture
            .attempt("sed -i /read_only/d gate.toml; hardpan gate gate.toml --protect inside")
            .expect(1, &["exited with 9"]);
    }
}

#[test]
fn each_check_fails_with_what_it_saw() {
    let cases = [
        ("exit 3", "exit = 3", ""),
        ("exit 3", "", "it exited with 3, and should have exited with 0"),
        ("sleep 600", "time = '50ms'", "it reached its time limit of 50ms"),
        (
            "echo $A",
            "env.A = '{scratch}'\nstdout = 'x'",
            "stdout is \"/run/hardpan/scratch\\n\", and should be \"x\"",
        ),
        ("echo a b >&2", "stderr_contains = ['a', 'c']", "stderr does not contain \"c\""),
        ("echo warning", "stdout_lacks = 'warn'", "stdout contains \"warn\""),
        ("true", "writes = ['~/.myapp/data/held']", "it did not write ~/.myapp/data/held"),
        (
            "cd ~/.myapp/data/held; touch a b",
            "writes = ['~/.myapp/data/held/a']",
            "it wrote the protected ~/.myapp/data/held/b,",
        ),
        ("mkdir out; touch out/a.log {scratch}/b", "only_writes = ['out/*.log']", ""),
        (
            "touch a.log ~/.stray /tmp/stray",
            "only_writes = ['*.log']",
            "it wrote ~/.stray, /tmp/stray, which `only_writes`",
        ),
        ("echo 1 > made", "files.made = { equals = \"1\\n\", lacks = '1' }", "made contains \"1\""),
        (
            "ln -s /etc/passwd made",
            "files.made.contains = 'root'",
            "made was not written as a file",
        ),
        (
            r#"echo "{\"at\": \"$(date +%N)\", \"a\": {\"b\": \"$(date +%N)\"}}""#,
            "same_as.scrub = ['at']",
            "`same_as` differs in the keys a.b",
        ),
        ("echo took $(date +%N) ns", "same_as.scrub = ['[0-9]+ ns']", ""),
        (
            "cat $0",
            "same_as.subject = 'gate.toml'",
            "`same_as` differs in line 1: \"\" against \"subject",
        ),
    ];
    let fixture = ordinary().with_gate(
        &(cases.map(|(script, keys, _)| leg(script, keys)).concat()
            + "[[leg]]\nrun = ['no-such-program']"),
    );
    let report = fixture.gate("--jobs 3 --junit ../junit.xml");
    for (index, expected) in cases
        .map(|(.., failure)| failure)
        .into_iter()
        .chain(["cannot find no-such-program"])
        .enumerate()
    {
        let failures = report["legs"][index]["failures"].as_array().unwrap();
        assert_eq!(failures.len(), usize::from(!expected.is_empty()), "{expected}: {failures:?}");
        assert!(
            failures.iter().all(|failure| failure.as_str().unwrap().starts_with(expected)),
            "{expected}: {failures:?}"
        );
    }
    let counts = "import xml.etree.ElementTree as x; s = x.parse('../junit.xml').find('testsuite'); print(s.get('tests'), len(s.findall('*/failure')))";
    assert_eq!(
        (&report["passed"], &*fixture.sh(&format!("python3 -c \"{counts}\""))),
        (&json!(3), "16 13\n")
    );
}

#[test]
fn legs_can_be_chosen_repeated_and_kept_and_leave_nothing_else_behind() {
    let legs = [
        ("steady", "echo same"),
        ("drifting", "date +%N"),
        ("failing \u{1b}[2J<", "echo clue > left; false"),
    ];
    let fixture = ordinary().with_gate(
        &legs.map(|(name, script)| leg(script, &format!("name = {}", json!(name)))).concat(),
    );
    let names = |flags| {
        Vec::from_iter(
            fixture.gate(flags)["legs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|leg| leg["name"].as_str().unwrap()[..1].to_owned()),
        )
        .concat()
    };
    assert_eq!(["--shard 1/2", "--shard 2/2", "--filter ing"].map(names), ["sf", "d", "df"]);
    let repeated = fixture.gate("--repeat 3");
    assert_eq!([0, 1].map(|index| &repeated["legs"][index]["repeats_agree"]), [true, false]);
    assert_eq!(
        fixture.sh("find ~/.local/state/hardpan/workspaces -mindepth 3 -not -name lock"),
        ""
    );

    let said =
        fixture.attempt("hardpan gate gate.toml --keep").expect(1, &["failing \\x1b[2J<"]).stdout;
    let inspect = said.lines().find_map(|line| line.trim().strip_prefix("kept: ")).unwrap();
    fixture.attempt(inspect).expect(0, &["+clue"]);
    assert_eq!(fixture.sh("ls ~/.local/state/hardpan/workspaces/*/stages | wc -l"), "1\n");

    fixture.attempt("hardpan gate gate.toml --filter none").expect(1, &["no leg ran"]);
    fixture
        .attempt("hardpan gate gate.toml --filter steady --protect ~/.myapp/data/snapshto.json")
        .expect(1, &["may be mistyped"]);
}

#[test]
fn a_variable_that_names_the_scratch_folder_needs_no_namespaces() {
    let keys = "read_only = true\nenv = { CACHE = '{scratch}/cache' }";
    let fixture = ordinary().with_gate(&leg("test -n \"$CACHE\"", keys));
    assert_eq!(fixture.gate("--floor landlock")["legs"][0]["passed"], true);
}
