//! Reviewing a whole day's work: what is folded, what stands out, and git's usual flags.

use crate::fixture::{Terminal, ordinary};

#[test]
fn status_mentions_other_stages_and_can_list_only_what_is_held() {
    let fixture = ordinary();
    fixture.sh("run touch plain .envrc; run --name side touch b; run --name idle true");
    let ended =
        fixture.attempt("hardpan status --held").expect(0, &["other stages have work: side ("]);
    assert!(ended.stdout.contains(".envrc") && !ended.stdout.contains("plain"), "{ended:#?}");
    assert_eq!(
        fixture.json("hardpan status --held --json")["changes"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn new_folders_fold_but_held_changes_and_renames_in_them_do_not() {
    let fixture = ordinary().with_repository();
    fixture.run(
        "mkdir -p .pytest_cache/v vendor/deep small; echo '*' > .pytest_cache/.gitignore; touch .pytest_cache/v/last
        for n in $(seq 60); do echo $n > vendor/deep/$n; done; touch vendor/.envrc small/a; mv numbers vendor",
    );
    let status = fixture.status();
    let starts = [
        "A .pytest_cache/ 2 files, 2 B; `adopt` takes it",
        "A small/a",
        "A vendor/ 60 files, 171 B; `adopt` takes it",
        "! vendor/.envrc held",
        "R numbers -> vendor/numbers",
    ];
    assert_eq!(status.len(), starts.len(), "{status:#?}");
    assert!(status.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{status:#?}");
    assert_eq!(fixture.sh("hardpan status vendor/deep | wc -l"), "60\n");
    assert_eq!(fixture.sh("hardpan diff --name-only vendor/deep | wc -l"), "60\n");
    fixture.sh("hardpan adopt; test -e vendor/deep/60; test ! -e vendor/.envrc");
}

#[test]
fn renames_are_found_among_as_many_files_as_git_finds_them() {
    let fixture = ordinary();
    fixture.sh("mkdir old; python3 -c \"
for n in range(300): open(f'old/a{n}', 'w').write(''.join(f'line {n} {line}\\n' for line in range(9)))\"");
    let fixture = fixture.with_repository();
    let by_git = fixture.run("mkdir new; for n in $(seq 0 299); do { cat old/a$n; echo edit; } > new/b$n; done; rm -r old
        export GIT_INDEX_FILE=/tmp/index; git add -A; git diff --cached --name-status | cut -f2,3 | sort");
    assert_eq!(by_git.lines().filter(|line| line.contains('\t')).count(), 300);
    assert_eq!(fixture.sh("hardpan diff --name-status | grep ^R | cut -f2,3 | sort"), by_git);
}

#[test]
fn a_branch_that_lost_a_commit_stands_out_among_many_new_tags() {
    let fixture = ordinary().with_repository();
    fixture.sh("git commit -q --allow-empty -m second; git branch work");
    fixture.run("seq 300 | sed 's|.*|create refs/tags/v& HEAD|' | git update-ref --stdin; git branch -f work HEAD~");
    assert_eq!(fixture.status(), ["G .git work: 1 commit dropped; 300 new tags"]);
}

#[test]
fn diff_takes_gits_usual_flags() {
    let fixture = ordinary();
    fixture.sh("echo old > gone");
    let fixture = fixture.with_repository();
    let work =
        "sed -i 's/^5$/five/; s/^15$/ 15/' numbers; echo ' one' > src/one; echo new > new; rm gone";
    fixture.run(work);
    fixture.sh(&format!("git clone -q . ../plain; cd ../plain; {work}; git add -A"));
    for flags in ["--name-only", "--name-status", "-U0", "-U1", "--unified=7", "-w"] {
        let by_git = fixture.sh(&format!("git -C ../plain diff --cached --full-index {flags}"));
        assert_eq!(fixture.sh(&format!("hardpan diff {flags}")), by_git, "{flags}");
    }
}

#[test]
fn diff_uses_the_users_pager_for_git_and_never_a_staged_one() {
    let fixture = ordinary().with_repository();
    fixture.sh("git config --global core.pager 'sed s/^/mine:/'");
    fixture.run("echo new > new; git config core.pager 'sed s/^/staged:/' || :");
    let mut terminal = Terminal::open(&fixture);
    let shown = terminal.send("hardpan diff new\n").prompt();
    assert!(shown.contains("mine:") && !shown.contains("staged:"), "{shown}");
    let shown = terminal.send("GIT_PAGER='sed s/^/env:/' hardpan diff new\n").prompt();
    assert!(shown.contains("\nenv:") && !shown.contains("mine:"), "{shown}");
}

#[test]
fn a_dry_run_says_what_an_adoption_does_and_does_nothing() {
    let fixture = ordinary().with_repository();
    fixture.run("touch plain .envrc; echo agent > src/one");
    fixture.sh("echo user > src/one");
    let (live, staged) = (fixture.content(), fixture.status());

    fixture
        .attempt("hardpan adopt --dry-run")
        .expect(1, &["would adopt 1 change", "plain", "src/one"]);
    let planned = fixture.attempt("hardpan adopt --dry-run --json").expect_json(1);
    fixture.content().assert_is(&live, "");
    assert_eq!(fixture.status(), staged);
    assert_eq!(
        planned["adopted"],
        fixture.attempt("hardpan adopt --json").expect_json(1)["adopted"]
    );
}

#[test]
fn many_short_lines_take_little_memory_to_count() {
    let fixture = ordinary();
    fixture.sh("yes | head -n 400000 > lines");
    fixture.run("sed -i 200000s/y/n/ lines");
    fixture.attempt("ulimit -d 24000; hardpan status").expect(0, &["+1 -1"]);
}
