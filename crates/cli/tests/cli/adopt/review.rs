//! `status`, `diff` and `adopt --patch`.

use serde_json::json;

use crate::fixture::{Fixture, Snapshot, Terminal, each_staging, each_user};

const BEFORE: &str = r"seq 1 30 > edited; seq 100 130 > moved; seq 200 230 > reworked; echo gone > gone; echo run > script
    printf 'a\0b' > binary; ln -s edited link; echo file > kind; printf 'dos\r\nend' > dos; : > emptied";
const WORK: &str = r#"sed -i 's/^2$/two/; s/^28$/late/' edited; mv moved 'moved on'; sed s/^201$/x/ reworked > renamed; rm reworked gone emptied
    chmod +x script; printf 'c\0d' > binary; ln -sf script link; rm kind; ln -s dos kind; printf 'DOS\r\nend' > dos
    mkdir -p new/empty; : > new/nothing; printf 'caf\351\n' > "$(printf 'new/\303\251\t\377')"; printf '\033[2J\n' > escapes"#;

#[test]
fn status_has_one_line_for_each_change() {
    for fixture in each_staging() {
        fixture.sh(BEFORE);
        fixture.attempt_run("", WORK).expect(
            0,
            &["hardpan: 14 changes staged. Nothing live was touched. Review: hardpan diff\n"],
        );
        let expected = r" M binary                binary
 M dos                   +1 -1
 M edited                +2 -2
 D emptied
 A escapes               +1
 D gone                  -1
 T kind                  file -> link
 M link                  link
 R moved -> moved on
 A new/empty/
 A new/nothing
 A new/é\t\xff           +1
 R reworked -> renamed   +1 -1
 M script                mode 644 -> 755
";
        assert_eq!(fixture.sh("hardpan status"), expected);
        let stat = " edited | 4 ++--\n gone   | 1 -\n 2 changes, 2 insertions(+), 3 deletions(-)\n";
        assert_eq!(fixture.sh("hardpan diff --stat edited gone"), stat);
        let changes = &fixture.json("hardpan status --json new renamed")["changes"];
        assert_eq!(changes[2]["path_bytes"], json!(b"new/\xc3\xa9\t\xff"));
        assert_eq!(
            [&changes[3]["from"], &changes[3]["lines"]],
            [&json!("reworked"), &json!({ "added": 1, "removed": 1 })]
        );
    }
}

#[test]
fn git_apply_makes_the_same_tree_from_the_diff() {
    for fixture in each_staging() {
        fixture.sh(&format!("git init -q; {BEFORE}; cp -a . ../patched"));
        fixture.run(&format!("{WORK}; rmdir new/empty; git add edited; mkfifo .git/hooks/pipe; echo '[user]' >> .git/config"));
        fixture.sh("hardpan diff > ../patch; (cd ../patched; git apply ../patch); hardpan discard .git; hardpan adopt");
        let patched = Snapshot::content(&fixture.workspace.join("../patched"));
        patched
            .without(".git")
            .assert_is(&fixture.content().without(".git"), "the patch is the change");
    }
}

#[test]
fn on_a_terminal_the_diff_is_coloured_and_paged() {
    for fixture in each_user() {
        fixture.run("echo line > file");
        let mut terminal = Terminal::open(&fixture);
        assert!(
            terminal
                .send("PAGER='sed s/^/paged:/' hardpan diff\n")
                .prompt()
                .contains("paged:\x1b[32m+line\x1b[0m")
        );
        assert!(
            terminal.send("NO_COLOR=1 hardpan diff --no-pager\n").prompt().contains("\n+line\r\n")
        );
    }
}

#[test]
fn status_and_diff_work_while_a_run_is_going() {
    for fixture in each_staging().map(Fixture::with_repository) {
        let paused = fixture.pause_run(
            "",
            "echo new > file; rm numbers; git commit -qam work; mkdir -m 0 locked",
            "stat -c %a locked; touch later",
        );
        assert_eq!(
            fixture.status(),
            ["G .git main: 1 new commit", "A file +1", "A locked/", "D numbers -20"]
        );
        fixture.attempt("hardpan diff").expect(0, &["+new"]);
        fixture.attempt("hardpan status --all").expect(0, &["a run is going"]);
        assert_eq!(paused.resume().expect(0, &["5 changes staged"]).stdout, "0\n");
    }
}
