//! A live file that a program has open is not replaced, and a database is one change.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::fixture::{Ended, Fixture, each_staging, each_user, ordinary};

const CREATE: &str = "pragma journal_mode=wal; create table t(x); insert into t values(1)";
const OPEN: &str = "a program has the live version open for writing";

/// A command that opens the database, runs `sql` and prints the rows of `t`. Then it does `last`.
fn python(sql: &str, last: &str) -> String {
    format!(
        "/usr/bin/python3 -c \"import os, sqlite3, sys; db = sqlite3.connect('dev.db', isolation_level=None)
db.executescript('{sql}'); print(*(x for x, in db.execute('select x from t')), flush=True); {last}\""
    )
}

/// A program outside, which goes on when it is given a line.
struct Program(Child);

impl Program {
    fn start(fixture: &Fixture, script: &str) -> Self {
        let mut child =
            fixture.command(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    fn with_database(fixture: &Fixture, sql: &str) -> Self {
        Self::start(fixture, &python(sql, "db.executescript(input()); db.close()"))
    }

    fn finish(mut self, line: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert!(self.0.wait().unwrap().success());
    }
}

fn rows(fixture: &Fixture) -> String {
    fixture.sh(&python("", "assert db.execute('pragma integrity_check').fetchone() == ('ok',)"))
}

#[test]
fn a_log_that_is_open_keeps_its_later_lines_unless_forced() {
    for fixture in each_user() {
        for work in ["echo run >> logs/log", "rm logs/log", "rm -r logs", "mv logs/log moved"] {
            fixture.sh("hardpan discard; rm -f moved; mkdir -p logs; echo first > logs/log");
            let logger =
                Program::start(&fixture, "exec 3>> logs/log; echo; read line; echo $line >&3");
            fixture.run(work);
            assert!(fixture.sh("hardpan status").contains(OPEN), "{work}");
            fixture
                .attempt("hardpan adopt")
                .expect(1, &[OPEN, "stop the program that has logs/log"]);
            logger.finish("later");
            assert_eq!(fixture.read("logs/log"), "first\nlater\n", "{work}");
        }
        fixture.sh("hardpan discard; run sh -c 'echo run > logs/log'");
        let logger = Program::start(&fixture, "exec 3>> logs/log; echo; read line; echo $line >&3");
        fixture.sh("hardpan adopt --force");
        logger.finish("later");
        assert_eq!(fixture.read("logs/log"), "run\n");
    }
}

#[test]
fn a_reader_is_no_obstacle_and_a_writer_stops_an_undo() {
    for fixture in each_user() {
        fixture.sh("echo old > file; run sh -c 'echo new > file'; hardpan adopt 3< file");
        fixture.attempt("hardpan undo 3>> file").expect(1, &[OPEN]);
        assert_eq!(fixture.sh("cat file; hardpan undo >&2; cat file"), "new\nold\n");
    }
}

/// Runs `hardpan COMMAND`, and opens `file` for appending after the swap of `a`, which comes before
/// that file's. A line is appended when the command has ended.
#[must_use]
fn open_midway(fixture: &Fixture, command: &str, file: &str) -> Ended {
    // The signal stops it once that call has been made, and until then waking it does nothing.
    fixture.attempt(&format!(
        "before=$(cat a)
        strace -o /dev/null -e inject=renameat2:signal=STOP:when=1 \
            sh -c 'echo $$ > ../pid; exec hardpan {command}' &
        while grep -q $before a; do sleep 0.01; done; exec 3>> {file}
        while kill -CONT $(cat ../pid) 2>&-; do sleep 0.01; done
        echo later >&3; wait $!"
    ))
}

#[test]
fn a_file_that_is_opened_during_the_adoption_rolls_it_back_unless_forced() {
    for work in ["echo run >> logs/log", "rm logs/log", "rm -r logs"] {
        let fixture = ordinary();
        fixture.sh("echo old > a; mkdir logs; echo first > logs/log");
        fixture.run(&format!("echo new > a; {work}"));
        open_midway(&fixture, "adopt", "logs/log").expect(1, &["logs/log: ", OPEN]);
        assert_eq!(fixture.sh("cat a logs/log; ls -A logs"), "old\nfirst\nlater\nlog\n", "{work}");

        open_midway(&fixture, "adopt --force", "logs/log").expect(0, &[]);
        assert_eq!(fixture.read("a"), "new\n", "{work}");
    }
}

#[test]
fn a_file_that_is_opened_during_an_undo_rolls_it_back() {
    let fixture = ordinary();
    // An undo goes through the paths backwards.
    fixture.sh("echo old > a; echo old > 0.log; run sh -c 'echo new | tee a > 0.log'");
    fixture.sh("hardpan adopt");
    open_midway(&fixture, "undo", "0.log").expect(1, &["0.log: ", OPEN]);
    assert_eq!(fixture.sh("cat a 0.log"), "new\nnew\nlater\n");
}

/// Kills an adoption just before it swaps `path`.
fn kill_before(fixture: &Fixture, path: &str) {
    let strace = format!("strace -o /dev/null -P {path} -P $PWD/{path}");
    fixture
        .attempt(&format!("{strace} -e inject=renameat2:signal=KILL hardpan adopt"))
        .expect_killed();
}

#[test]
fn a_rollback_leaves_a_new_version_that_a_program_has_opened() {
    for before in ["echo old > log", ":"] {
        let fixture = ordinary();
        fixture.sh(&format!("{before}; echo old > a; echo old > z"));
        fixture.run("echo new | tee a log > z");
        kill_before(&fixture, "z");
        let logger = Program::start(&fixture, "exec 3>> log; echo; read line; echo $line >&3");
        let status = fixture.attempt("echo mine > z; hardpan status");
        status.expect(0, &["rolled back", "log keeps the new version"]);
        logger.finish("later");
        assert_eq!(fixture.sh("cat a log z | xargs"), "old new later mine\n", "{before}");
    }
}

#[test]
fn a_rollback_never_parts_a_database_from_what_was_committed_to_it_since() {
    let endings = ["db.close()", "os._exit(0)"];
    // How the live and the staged database were left decides whether each has a log.
    for (live, staged) in endings.into_iter().flat_map(|live| endings.map(|staged| (live, staged)))
    {
        let fixture = ordinary();
        fixture.sh(&format!("echo old > z; {}", python(CREATE, live)));
        fixture.run(&format!("echo new > z; {}", python("insert into t values(7)", staged)));
        kill_before(&fixture, "z");
        fixture.sh(&python("insert into t values(2)", "os._exit(0)"));
        let status = fixture.attempt("echo mine > z; hardpan status");
        status.expect(0, &["rolled back", "keeps the new version"]);
        assert_eq!(rows(&fixture), "1 7 2\n", "{live} {staged}");
    }
}

#[test]
fn a_database_that_gains_a_log_before_its_swap_is_not_replaced() {
    let fixture = ordinary();
    fixture.sh(&format!("echo old > a; {}", python(CREATE, "db.close()")));
    fixture.run(&format!("echo new > a; {}", python("insert into t values(7)", "db.close()")));
    kill_before(&fixture, "a");
    fixture.sh(&python("insert into t values(2)", "os._exit(0)"));
    fixture.attempt("hardpan status").expect(0, &["rolled back"]);
    assert_eq!(fixture.read("a"), "old\n");
    assert_eq!(rows(&fixture), "1 2\n");
}

#[test]
fn a_database_whose_name_leaves_no_room_for_a_log_is_adopted() {
    let fixture = ordinary();
    let name = "n".repeat(255);
    fixture.sh(&format!("{}; cp dev.db {name}", python(CREATE, "db.close()")));
    fixture.run(&format!("{}; cp dev.db {name}", python("insert into t values(7)", "db.close()")));
    fixture.sh(&format!("hardpan adopt; cmp dev.db {name}; hardpan undo; cmp dev.db {name}"));
    assert_eq!(rows(&fixture), "1\n");
}

#[test]
fn reading_a_database_is_no_change() {
    for fixture in each_staging() {
        let program = Program::with_database(&fixture, CREATE);
        for ending in ["db.close()", "os._exit(0)"] {
            assert_eq!(
                fixture.attempt_run("--adopt", &python("", ending)).expect(0, &[]).stdout,
                "1\n"
            );
            assert_eq!(fixture.sh("hardpan status --all"), "");
        }
        let paused = fixture.pause_run("", &format!("{} >&2", python("", "db.close()")), "");
        fixture.sh(&python("insert into t values(2)", ""));
        paused.resume().expect(0, &[]);
        assert_eq!(fixture.status(), [""; 0]);
        program.finish("insert into t values(3)");
        assert_eq!(rows(&fixture), "1 2 3\n");

        fixture.run(&python("", "os._exit(0)"));
        assert_eq!(fixture.status(), [""; 0]);
    }
}

#[test]
fn a_database_that_both_sides_use_is_one_conflict() {
    for fixture in each_staging() {
        let program = Program::with_database(&fixture, CREATE);
        fixture.run(&python("insert into t values(7)", "db.close()"));
        let status = fixture.status();
        assert!(
            matches!(&status[..], [line] if line.starts_with("C dev.db ") && line.ends_with(OPEN)),
            "{status:?}"
        );
        fixture.attempt("hardpan adopt dev.db-wal").expect(1, &[OPEN]);
        program.finish("insert into t values(2)");
        fixture.attempt("hardpan adopt").expect(1, &[]);
        assert_eq!(rows(&fixture), "1 2\n");
    }
}

#[test]
fn a_staged_log_goes_with_its_database_even_if_it_is_ignored() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("echo '*-wal' >> .gitignore");
        fixture.run(&python(CREATE, "os._exit(0)"));
        assert_eq!(fixture.status().len(), 1);
        fixture.sh("hardpan discard dev.db");
        assert_eq!(fixture.status(), [""; 0]);
        fixture.sh("hardpan undo; hardpan adopt");
        assert_eq!(rows(&fixture), "1\n");
    }
}

#[test]
fn a_log_is_never_put_with_another_version_of_its_database() {
    for fixture in each_staging() {
        fixture.sh(&python(CREATE, "db.close()"));
        fixture.run(&python("insert into t values(7)", "db.close()"));
        fixture.sh(&python("insert into t values(2)", "os._exit(0)"));
        fixture
            .attempt("hardpan adopt")
            .expect(1, &["changes in its log that the run did not see"]);
        fixture.sh("hardpan adopt --force");
        assert_eq!(rows(&fixture), "1 7\n");

        fixture.run(&python("insert into t values(8)", "os._exit(0)"));
        fixture.sh(&format!("sleep 0.02; {}", python("insert into t values(3)", "db.close()")));
        assert!(fixture.status()[0].starts_with("C dev.db "));
        assert_eq!(fixture.run(&python("", "db.close()")), "1 7 8\n");
        fixture.attempt("hardpan adopt").expect(1, &["conflict in dev.db"]);
        assert_eq!(rows(&fixture), "1 7 3\n");
    }
}

#[test]
fn undo_leaves_a_database_that_has_gained_a_log() {
    let fixture = ordinary();
    fixture.attempt_run("--adopt", &python(CREATE, "db.close()")).expect(0, &[]);
    fixture.sh(&python("insert into t values(2)", "os._exit(0)"));
    fixture.attempt("hardpan undo").expect(1, &["dev.db has changed"]);
    assert_eq!(rows(&fixture), "1 2\n");
}

/// The kernel refuses a lease on another user's file in just this way.
#[test]
fn where_the_kernel_will_not_say_only_a_database_is_a_conflict() {
    let fixture = ordinary();
    fixture.sh(&format!("echo old > plain; {}", python(CREATE, "db.close()")));
    fixture.run(&format!("echo new > plain; {}", python("insert into t values(7)", "db.close()")));
    let refusing = "strace -o /dev/null -P $PWD/plain -P $PWD/dev.db -e inject=fcntl:error=EACCES";
    fixture.attempt(&format!("{refusing} hardpan adopt")).expect(1, &["cannot tell whether"]);
    assert_eq!((fixture.read("plain"), rows(&fixture)), ("new\n".into(), "1\n".into()));
}
