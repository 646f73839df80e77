//! A tool's code is a permission source, and its data is not. The `sources` crate's own tests try more
//! kinds of command.

use crate::fixture::ordinary;

#[test]
fn a_state_file_that_inline_code_only_reads_does_not_stop_the_tool() {
    let fixture = ordinary();
    fixture.write("s", "a\n");
    fixture.envelope(
        "[calls]\nallowed_state_paths = ['s']\n[tools.show]\ncommand = ['sh', '-c', 'cat ./s']",
    );
    assert_eq!(fixture.sh("hardpan call show --state s"), "a\n");
}

#[test]
fn what_a_python_module_could_import_stays_held_and_its_state_can_be_called() {
    let fixture = ordinary();
    fixture.sh("mkdir pkg store; touch pkg/__init__.py pkg/helper.py");
    fixture.write(
        "pkg/mod.py",
        "import json\nfrom . import helper\nopen('store/a', 'w').write('1')\n",
    );
    fixture.envelope(
        "[calls]\nallowed_state_paths = ['store']\n[tools.put]\ncommand = ['python3', '-m', 'pkg.mod']",
    );
    fixture.sh("hardpan call put --state store");
    assert_eq!(fixture.read("store/a"), "1");

    fixture
        .run("for file in pkg/helper.py pkg/new.py json.py pkg/notes.txt; do echo 1 > $file; done");
    // Without the tool, only the rules that the stage has stored can hold these.
    fixture.sh("rm hardpan.toml; hardpan adopt");
    assert_eq!(fixture.read("pkg/helper.py"), "");
    let adopted = ["pkg/new.py", "json.py", "pkg/notes.txt"].map(|path| fixture.has(path));
    assert_eq!(adopted, [false, false, true]);
}

#[test]
fn a_databases_scripts_are_held_and_the_database_is_not() {
    let fixture = ordinary();
    fixture.sh("mkdir sql; touch db sql/read.sql sql/init sql/input.sql sql/other.sql");
    fixture.envelope(
        r#"calls.allowed_state_paths = ['db']
        tools.a.command = ['sqlite3', '{state}', '.read sql/read.sql']
        tools.b.command = ['sqlite3', '-init', 'sql/init', 'db']
        tools.c.command = ['sh', '-c', 'sqlite3 ./db < sql/input.sql']"#,
    );
    fixture.attempt_run("--adopt", "echo edit | tee db sql/*").expect(123, &[]);
    assert_eq!(fixture.sh("grep -l edit db sql/*"), "db\nsql/other.sql\n");
}
