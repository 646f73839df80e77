//! The permission sources that one command keeps for the next never outlive what they came from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::furnished::furnished;
use crate::fixture::{Fixture, ordinary};

/// Runs `command` until it recalls the sources. A record is not made of files that have only just changed.
const UNTIL_RECALLED: &str = "until_recalled() {
    rm -rf ~/.local/state/hardpan/sources
    for try in $(seq 100); do
        strace -f -o ../second -e trace=%file \"$@\" > /dev/null
        grep -q /.xinitrc ../second || return 0
        mv ../second ../first
    done
    return 1
}";

/// The paths outside hardpan's own folders that a `trace` names.
fn paths_in(fixture: &Fixture, trace: &str) -> BTreeSet<PathBuf> {
    let trace = fixture.read(trace);
    let quoted = trace.lines().filter_map(|line| line.split('"').nth(1));
    let is_own = |path: &str| path.contains("/state/hardpan/") || path.starts_with("/proc");
    quoted.filter(|path| path.starts_with('/') && !is_own(path)).map(PathBuf::from).collect()
}

#[test]
fn a_record_is_checked_against_each_path_that_was_looked_at() {
    let fixture = furnished();
    fixture.sh(&format!(
        "{UNTIL_RECALLED}; . ~/activate; mkdir nested; git -C nested init -q; echo 'source_env tools/env' > .envrc
        echo '. ~/dotfiles/private.sh; PATH=node_modules/.bin:$PATH' > ~/.bashrc
        hardpan run touch new; until_recalled hardpan status"
    ));

    let checked = paths_in(&fixture, "../second");
    let looked_at = paths_in(&fixture, "../first");
    assert!(looked_at.len() > 2 * checked.len());
    let is_checked = |path: &Path| path.canonicalize().is_ok_and(|real| checked.contains(&real));
    for path in looked_at.difference(&checked) {
        let folder = path.ancestors().skip(1).find(|above| above.is_dir()).unwrap();
        assert!(is_checked(folder), "{}", path.display());
    }

    // A file that was read has to be checked itself.
    let first = fixture.read("../first");
    let opened = first.lines().filter(|line| line.contains("O_RDONLY") && !line.contains("= -1"));
    for path in opened.filter_map(|line| line.split('"').nth(1)).map(Path::new) {
        let is_covered = !looked_at.contains(path) || checked.contains(path) || is_checked(path);
        assert!(is_covered, "{}", path.display());
    }
}

#[test]
fn each_kind_of_change_on_the_host_reaches_the_next_verdict() {
    let fixture = ordinary().with_repository();
    fixture.sh("mkdir -p ~/bin ~/choices ~/.claude/skills; touch ~/.bashrc; ln -s ../choices/tool ~/bin/tool");
    for (number, change) in [
        "echo \". $PWD/FILE\" >> ~/.bashrc",
        "ln -s $PWD/FILE ~/bin/new",
        "ln -s $PWD/FILE ~/choices/tool",
        "mkdir ~/.claude/skills/new; ln -s $PWD/FILE ~/.claude/skills/new/SKILL.md",
        "git config core.fsmonitor ./FILE",
        "export BASH_ENV=$PWD/FILE",
    ]
    .into_iter()
    .enumerate()
    {
        let script = format!(
            r#"{UNTIL_RECALLED}; PATH=~/bin:$PATH; until_recalled hardpan why FILE
            edit() {{ echo '{{"tool_name": "Edit", "tool_input": {{"file_path": "FILE"}}}}' | hardpan hook; }}
            edit; edit; {change}; if edit; then exit 1; fi; hardpan why FILE"#
        );
        let answer = fixture.sh(&script.replace("FILE", &format!("src/{number}.sh")));
        assert!(answer.contains("held: "), "{change}: {answer}");
    }
}
