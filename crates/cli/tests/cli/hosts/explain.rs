//! `run --explain`.

use crate::fixture::{Terminal, each_user, ordinary};

#[test]
fn a_build_that_needs_a_sibling_is_told_the_flag() {
    for fixture in each_user() {
        fixture.sh("mkdir -p ../shared-lib/include; echo '#define ANSWER 0' > ../shared-lib/include/answer.h");
        fixture.write(
            "main.c",
            "#include \"../shared-lib/include/answer.h\"\nint main(void) { return ANSWER; }",
        );
        for floor in ["", "--floor landlock"] {
            let build = format!("cc -I{} main.c -o main; ./main", fixture.workspace.display());
            let ended = fixture.attempt_run(&format!("--rm --explain {floor}"), &build);
            let hints = ended.expect(1, &[]).stderr;
            let hints = Vec::from_iter(hints.lines().filter(|line| line.contains("to allow it")));
            assert!(
                matches!(hints[..], [only] if only.ends_with("to allow it: --read ../shared-lib")),
                "{hints:#?}"
            );
            fixture
                .attempt_run(&format!("--rm --read ../shared-lib {floor}"), &build)
                .expect(0, &[]);
        }
    }
}

#[test]
fn secrets_and_permission_sources_come_with_a_warning() {
    let fixture = ordinary();
    fixture.sh("mkdir -p ~/.ssh ~/.claude ../plain; touch ~/.ssh/id ~/.claude/settings.json private ../plain/file");
    let tries =
        "cat ~/.ssh/id ~/.claude/settings.json private ../plain/missing; echo > ../plain/file";
    let report = fixture.json(&format!(
        "hardpan run --explain --hide private --report ../report sh -c '{tries}' || cat ../report"
    ));
    let hint = |subject: &str| {
        let hint =
            report["hints"].as_array().unwrap().iter().find(|hint| hint["subject"] == subject);
        ["fix", "warning"]
            .map(|field| hint.unwrap_or_else(|| panic!("{:#}", report["hints"]))[field].as_str())
    };
    assert_eq!(hint("../plain"), [Some("--stage ../plain"), None]);
    assert!(hint("~/.ssh")[1].unwrap().contains("has secrets"));
    assert!(hint("~/.claude")[1].is_some());
    assert!(
        matches!(hint("private"), [None, Some(warning)] if warning.contains("no flag lifts that"))
    );
    assert_eq!(report["hints"].as_array().unwrap().len(), 4);
}

#[test]
fn a_hosts_port_is_named_and_observing_changes_no_verdict() {
    let fixture = ordinary();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let connect = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{port}'");
    fixture
        .attempt_run("--explain", &connect)
        .expect(1, &[&format!("--allow-host localhost:{port}")]);
    fixture
        .attempt_run(&format!("--explain --allow-host localhost:{port}"), &connect)
        .expect(0, &["denied no path"]);
    fixture.sh("mkdir old; touch old/file");
    fixture
        .attempt_run("--explain", "python3 -c 'import os; os.rename(\"old\", \"new\")'")
        .expect(0, &[]);
}

#[test]
fn without_namespaces_it_says_where_the_runs_own_folders_are() {
    let script = "touch $0/live; touch /var/tmp/${0##*/}/missing";
    ordinary()
        .attempt(&format!("hardpan run --floor landlock --explain sh -c '{script}' $PWD"))
        .expect(1, &["a relative path leads to the run's copy", "$TMPDIR"]);
}

#[test]
fn it_is_mentioned_after_a_failure_on_a_terminal_only() {
    let fixture = ordinary();
    assert_eq!(fixture.attempt("hardpan run false").expect(1, &[]).stderr, "");
    Terminal::open(&fixture).send("hardpan run false\n").see("hardpan run --explain");
}
