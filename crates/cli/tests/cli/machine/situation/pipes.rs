//! Arguments that a shell's `<(…)` and `>(…)` make.

use crate::fixture::{Ended, Fixture, Started, ordinary};

fn bash(fixture: &Fixture, script: &str) -> Ended {
    let mut command = fixture.command(r#"exec bash -ec "$SCRIPT""#);
    command.env("SCRIPT", script).output().unwrap().into()
}

/// Reads and writes through pipes, in a command that `launcher` starts.
#[track_caller]
fn check_named_pipes(fixture: &Fixture, launcher: &str) {
    // The low numbers are those that hardpan's own processes use, and one message has to carry them all.
    let script = format!(
        r#"exec 100< <(echo unnamed)
        for number in $(seq 3 40); do eval "exec $number< <(echo $number)"; done
        {launcher} sh -ec 'cat "$@"; test ! -e /dev/fd/$((99 + 1))' sh /proc/self/fd/3 /dev/fd/{{4..40}}
        {launcher} dd status=none if=<(echo through) of=>(tr a-z A-Z); wait $!"#
    );
    let ended = bash(fixture, &script).expect(0, &[]);
    let numbers: String = (3..=40).map(|number| format!("{number}\n")).collect();
    assert_eq!(ended.stdout, numbers + "THROUGH\n");
    assert_eq!(ended.stderr, "");
}

#[test]
fn a_command_gets_the_pipes_that_its_arguments_name_and_no_other() {
    for floor in ["namespaces", "landlock"] {
        let fixture = ordinary();
        check_named_pipes(&fixture, &format!("hardpan run --rm --floor {floor} --"));
        let run = Started::new(fixture, &format!("--floor {floor}"));
        check_named_pipes(&run, "hardpan exec --");
    }
}

#[test]
fn a_descriptor_that_is_not_passed_on_gets_one_line() {
    let script = r#"echo DUMMY > ~/file; mkfifo ~/fifo
        exec 3< ~/file 4< ~ 5<> ~/fifo 6< /dev/zero 7< <(echo DUMMY)
        look='for path in /dev/fd/7 "$@"; do if test -e $path; then echo $path; fi; done'
        sh -ec "$look" sh /dev/fd/{3,4,5,6,8} | wc -l
        hardpan run --rm -- sh -ec "$look" sh /dev/fd/{3,4,5,6,8}"#;
    let ended = bash(&ordinary(), script).expect(0, &[]);
    assert_eq!(ended.stdout, "5\n");

    let lines: Vec<_> = ended.stderr.lines().collect();
    assert_eq!(lines.len(), 6, "{ended:#?}");
    let reasons = ["only pipes"; 4].into_iter().chain(["its path has to be", "hardpan was not"]);
    for (line, (number, reason)) in lines.iter().zip((3..).zip(reasons)) {
        let start = format!("hardpan: the command does not get descriptor {number}: {reason}");
        assert!(line.starts_with(&start), "{line}");
    }
}

#[test]
fn a_calls_parameter_names_no_pipe() {
    let fixture = ordinary();
    fixture
        .envelope("[tools.show]\ncommand = ['cat', '{file}']\nparams.file = { type = 'string' }");
    let script =
        "exec 7< <(echo unread); fails hardpan call show file=/dev/fd/7; cat /dev/fd/7 > left";
    bash(&fixture, script).expect(0, &["/dev/fd/7: No such file"]);
    assert_eq!(fixture.read("left"), "unread\n");
}
