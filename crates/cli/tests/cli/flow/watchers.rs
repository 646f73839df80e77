//! What the file watchers in a run hear.

use super::each_run;
use crate::fixture::Started;

const WATCH: &str = include_str!("../../peers/watch.py");

fn watch(run: &Started, paths: &str) {
    run.exec(&format!("cat > /tmp/watch.py <<'END'\n{WATCH}END\n/usr/bin/python3 /tmp/watch.py {paths} > /tmp/events 2>&1 &"));
    run.sees("head -n 1 /tmp/events", "watching\n");
}

#[track_caller]
fn hears(run: &Started, event: &str) {
    run.sees(
        &format!("grep -x -m 1 '{event}' /tmp/events || cat /tmp/events"),
        &format!("{event}\n"),
    );
}

#[test]
fn a_watcher_hears_saves_new_files_deletions_and_new_folders() {
    for run in each_run("", "echo old > src/unread; mkdir src/gone; echo old > src/gone/file") {
        watch(&run, ". src");
        for (edit, event) in [
            ("echo saved > tmp; mv tmp src/one", "to src/one"),
            ("echo saved >> numbers", "close numbers"),
            ("echo new > src/new", "to src/new"),
            ("rm src/unread", "delete src/unread"),
            ("mv src/new src/renamed", "delete src/new"),
            ("rm -r src/gone", "delete src/gone"),
            ("mkdir made", "create made"),
            ("echo inside > made/file", "to made/file"),
        ] {
            run.sh(edit);
            hears(&run, event);
        }
        run.exec("fails grep -F .hardpan /tmp/events");
    }
}

#[test]
fn a_program_that_watches_or_follows_one_file_gets_each_save_in_place() {
    for run in each_run("", "echo first > log") {
        watch(&run, "log");
        run.exec("tail -f log > /tmp/followed 2>&1 &");
        run.sees("cat /tmp/followed", "first\n");

        let mut expected = "first\n".to_owned();
        for line in ["second", "third"] {
            run.exec(": > /tmp/events");
            run.sh(&format!("echo {line} >> log"));
            expected += &format!("{line}\n");
            run.sees("cat /tmp/followed", &expected);
            run.sees("tr -d '\\0' < /tmp/events | grep -m 1 modify", "modify log\n");
        }
    }
}
