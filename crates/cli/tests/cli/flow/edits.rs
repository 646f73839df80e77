//! The user's saves, new files, deletions and renames.

use super::{LISTING, each_run};
use crate::fixture::{Started, each_staging, ordinary};

const NO_CHANGES: [&str; 0] = [];

#[test]
fn each_kind_of_edit_reaches_the_run_and_is_no_change_of_its() {
    let setup = "mkdir -p deep/er old gone; for file in deep/er/a old/b gone/c x y z; do echo $file > $file; done";
    for run in each_run("", setup) {
        for edit in [
            "echo in place >> x",
            "echo by rename > x.tmp; mv x.tmp x",
            "echo again > x.tmp; mv x.tmp x",
            "echo new > new",
            "rm y",
            "echo back > y",
            "mv z renamed",
            "chmod +x renamed",
            "ln -s x link",
            "ln -sfn y link",
            "mkdir -p made/inside; echo made > made/inside/file",
            "echo more > made/inside/more",
            "mv old moved",
            "echo edited > moved/b",
            "rm -r gone",
            "rm -r deep; mkdir -p deep/other; echo b > deep/other/b",
            "chmod 700 deep",
            "rm x; mkdir x; echo inside > x/inside",
            "rm -r made; echo a file now > made",
            "mv moved old",
        ] {
            // An overlay remembers each name that it has looked up, even one that it has missed.
            run.exec(&format!("{LISTING}; ls new link made moved renamed deep/other 2>&1 || :"));
            run.sh(edit);
            run.sees_as_live(LISTING);
            run.sees_as_live("for name in x y z new old/b gone gone/c deep/er/a; do test -e $name || echo no $name; done");
            assert_eq!(run.status(), NO_CHANGES, "{edit}");
        }
        run.attempt("hardpan stop").expect(0, &[]);
        assert_eq!(run.status(), NO_CHANGES);
    }
}

#[test]
fn a_frozen_run_sees_no_live_edit() {
    let run = Started::new(ordinary().with_repository(), "--frozen");
    run.sh("echo saved >> numbers; echo new > new; rm src/one; git commit -qam second");
    run.exec("echo own > own");
    assert_eq!(run.status(), ["A own +1"]);
    assert_eq!(
        run.exec("tail -n 1 numbers; cat src/one; ls; git log --format=%s"),
        "20\none\nnumbers\nown\nsrc\nfirst\n"
    );

    run.sh("hardpan discard");
    run.sees("ls", "numbers\nsrc\n");
    run.attempt("hardpan run --rm --frozen --staging overlay true")
        .expect(125, &["--frozen", "overlay"]);
}

#[test]
fn a_run_with_a_command_gets_the_edits_of_its_first_moments_and_later_ones() {
    for fixture in each_staging() {
        for flags in ["", "--rm", "--adopt"] {
            fixture.sh("rm -rf ./*; echo old > saved; echo old > gone");
            let first = "cat saved gone new > /dev/null 2>&1 || :";
            let rest =
                "until test -e new && test ! -e gone && grep -q new saved; do sleep 0.01; done
                echo seen >&2; until grep -q later saved; do sleep 0.01; done; cat saved new";
            let mut paused = fixture.pause_run(&format!("{flags} --timeout 1m"), first, rest);
            fixture.sh("echo new > tmp; mv tmp saved; rm gone; echo new > new");
            paused.go_on_until("seen");
            fixture.sh("echo later > tmp; mv tmp saved");

            let ended = paused.wait().expect(0, &[]);
            assert_eq!(ended.stdout, "later\nnew\n");
            assert!(!ended.stderr.contains("hardpan"), "{ended:#?}");
            assert_eq!(fixture.status(), NO_CHANGES);
        }
    }
}

#[test]
fn distant_edits_merge_in_the_run_even_if_git_never_had_the_file() {
    for run in each_run("", "seq 1 20 > untracked") {
        for file in ["numbers", "untracked"] {
            run.exec(&format!("sed -i 1s/.*/run/ {file}"));
            run.status();
            run.sh(&format!("sed -i 20s/.*/user/ {file}"));
            run.sees(&format!("grep '[a-z]' {file}"), "run\nuser\n");

            run.exec(&format!("sed -i 3s/.*/again/ {file}"));
            run.sh(&format!("sed 17s/.*/too/ {file} > $TOP/edit; cat $TOP/edit > {file}"));
            run.sees(&format!("grep '[a-z]' {file}"), "run\nagain\ntoo\nuser\n");
        }
        assert_eq!(run.status(), ["M numbers +2 -2", "M untracked +2 -2"]);
        assert_eq!(run.sh("grep '[a-z]' untracked"), "too\nuser\n");
        run.sh("hardpan stop; hardpan adopt");
        assert_eq!(run.sh("grep '[a-z]' untracked"), "run\nagain\ntoo\nuser\n");
    }
}

#[test]
fn in_a_clash_the_run_keeps_its_version_and_status_says_so() {
    for run in each_run("", "echo old > deleted; echo old > removed") {
        run.exec("sed -i 1s/.*/run/ numbers; echo run > both; echo run > deleted; rm removed");
        run.status();
        run.sh("sed -i 1s/.*/user/ numbers; echo user > both; rm deleted; echo user > removed");

        let status = run.status();
        assert_eq!(status.iter().filter(|line| line.starts_with("C ")).count(), 4, "{status:?}");
        assert_eq!(
            run.exec("head -qn 1 numbers both deleted; test ! -e removed"),
            "run\nrun\nrun\n"
        );
        run.attempt("hardpan adopt").expect(1, &["the live version has changed too"]);
        assert_eq!(run.sh("head -qn 1 numbers both removed"), "user\nuser\nuser\n");

        // Either side can end a conflict.
        run.exec("git checkout -q numbers");
        run.sees("head -n 1 numbers", "user\n");
        run.sh("echo run > both; hardpan discard deleted removed");
        run.sees_as_live(LISTING);
        assert_eq!(run.status(), NO_CHANGES);
    }
}

#[test]
fn a_live_folder_that_goes_leaves_the_runs_own_files() {
    for run in each_run("", "echo two > src/two") {
        run.exec("echo own > src/own");
        run.sh("rm -r src");
        run.sees("ls src", "own\n");
        run.attempt("hardpan adopt").expect(1, &["a live folder above it was replaced or deleted"]);

        run.sh("git checkout -q src");
        run.sees("ls src", "one\nown\n");
        assert_eq!(run.status(), ["A src/own +1"]);

        run.sh("rm -r src; hardpan discard");
        run.sees_as_live(LISTING);
    }
}

#[test]
fn the_runs_deletion_outlasts_a_folder_that_is_away_for_a_while() {
    for run in each_run("", "echo two > src/two") {
        run.exec("rm src/one");
        run.status();
        run.sh("mv src ../away");
        run.sees("ls src", "");
        run.attempt("hardpan adopt").expect(1, &["src/one"]);

        run.sh("mv ../away src");
        run.sees("ls src", "two\n");
        run.sh("hardpan adopt");
        assert_eq!(run.sh("ls src"), "two\n");
    }
}

#[test]
fn the_runs_change_to_what_has_flowed_in_is_its_own() {
    for run in each_run("", "") {
        run.sh("echo saved > src/one; mkdir made; echo a > made/a; echo b > made/b; rm numbers");
        run.sees_as_live(LISTING);
        run.exec("touch -r src/one /tmp/time; echo SAVED > src/one; touch -r /tmp/time src/one; rm made/a; echo own > numbers");
        let changes = ["D made/a -1", "A numbers +1", "M src/one +1 -1"];
        assert_eq!(run.status(), changes);

        run.sh("hardpan stop");
        assert_eq!(run.status(), changes);
        run.sh("hardpan adopt");
        assert_eq!(run.sh("ls made; cat src/one numbers"), "b\nSAVED\nown\n");
    }
}

#[test]
fn a_file_that_the_run_renames_or_links_is_no_conflict_beside_a_save() {
    for run in each_run("", "echo a > a") {
        run.exec("mv numbers renamed; ln a b");
        run.status();
        run.sh("echo new > tmp; mv tmp a");
        run.sees("cat a b", "new\na\n");
        assert_eq!(run.status(), ["A b +1", "R numbers -> renamed"]);
    }
}

#[test]
fn a_new_ignored_tree_shows_through_an_overlay_and_a_copy_says_that_it_lacks_it() {
    for run in each_run("", "") {
        run.exec("fails ls target");
        run.sh("mkdir -p target/debug; echo built > target/debug/program");
        if run.staging == "overlay" {
            run.sees("cat target/debug/program", "built\n");
        } else {
            run.attempt("hardpan status").expect(0, &["target: it is ignored", "restart"]);
        }
        assert_eq!(run.status(), NO_CHANGES);
    }
}

#[test]
fn a_folder_that_is_replaced_under_a_process_is_named_and_then_mended() {
    let mut fixture = ordinary().with_repository();
    fixture.staging = "overlay";
    let run = Started::new(fixture, "");
    let inside = run.pause_exec("cd src; echo paused; read line");
    run.sh("rm -r src; mkdir src; echo two > src/two");
    run.attempt("hardpan status").expect(0, &["src: it was removed or replaced while a process"]);

    inside.resume().expect(0, &[]);
    run.sees_as_live(LISTING);
    run.comes_to("hardpan status 2>&1", "hardpan: a run is still writing to this stage\n");
}

#[test]
fn edits_flow_in_without_namespaces() {
    let run = Started::new(ordinary().with_repository(), "--floor landlock");
    run.sh("echo saved > src/one; git commit -qam second");
    run.sees("cat src/one; git log -1 --format=%s", "saved\nsecond\n");
    assert_eq!(run.status(), NO_CHANGES);
}

#[test]
fn a_folder_that_comes_back_just_as_its_removal_flows_in_is_no_conflict() {
    let fixture = ordinary();
    fixture.sh("seq 400 | xargs mkdir");
    let run = Started::new(fixture, "");
    run.exec("true");
    // The flow takes a removal up after a pause of 12 ms. The gaps are spread around that moment.
    run.sh("python3 -c 'import os, time
for n in range(1, 401):
    os.rmdir(str(n)); time.sleep(0.012 + n % 20 / 10000)
    os.mkdir(str(n)); os.symlink(\"there\", f\"{n}/link\"); time.sleep(0.015)'");
    run.sees("find . -name link | wc -l", "400\n");
    assert_eq!(run.status(), [""; 0]);
}

#[test]
fn what_comes_and_goes_between_two_steps_of_the_flow_does_not_stay_in_the_run() {
    for run in each_run("", "") {
        // This leaves the flow with a record of each name.
        run.exec("echo run > file; mkdir folder");
        run.status();
        run.exec("rm -r file folder");

        let make = "echo user > file; mkdir folder; echo user > folder/inner";
        run.looks_between_steps(make, "cat file folder/inner", "rm -r file folder");
        run.sees("ls -d file folder folder/inner numbers", "numbers\n");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_passing_file_that_the_run_has_open_goes_once_it_is_closed() {
    for run in each_run("", "") {
        run.exec("echo run > file");
        run.status();
        run.exec("rm file");

        let hold = "test -e file && exec 9< file; sleep 600 & echo $! > /tmp/holder; exec 9<&-";
        run.looks_between_steps("echo user > file", hold, "rm file");
        run.status();
        run.exec("kill $(cat /tmp/holder)");
        run.sees("ls -d file numbers", "numbers\n");
    }
}

#[test]
fn a_folder_that_is_away_only_between_two_steps_of_the_flow_stays_in_the_run() {
    for run in each_run("", "mkdir -p lib/part; echo one > lib/part/one; echo tree >> .gitignore") {
        // The flow gets a record of the folder. Then a new ignored tree has an overlay forget its names.
        run.sh("hardpan exec true; touch lib/part; hardpan status; mkdir tree; hardpan status");
        run.looks_between_steps("mv lib/part ../away", "cat lib/part/one", "mv ../away lib/part");
        run.sees("cat lib/part/one", "one\n");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn files_that_flow_in_while_their_folder_is_away_for_a_moment_still_arrive() {
    for run in each_run("", "mkdir -p lib/part") {
        run.sh("touch lib");
        run.status();
        // So many files keep one step of the flow busy for as long as the folder is away.
        run.sh("python3 -c 'import os, time
for pause in 0.02, 0.04, 0.08:
    for n in range(200): open(f\"lib/part/{pause}-{n}\", \"w\").close()
    time.sleep(pause)
    os.rename(\"lib\", \"../away\"); time.sleep(0.005); os.rename(\"../away\", \"lib\")
    os.system(\"hardpan status\")'");
        run.sees("cat lib/part/* && ls lib/part | wc -l", "600\n");
        assert_eq!(run.status(), [""; 0]);
    }
}

#[test]
fn a_folder_that_comes_and_goes_all_the_time_leaves_no_change() {
    for run in each_run(
        "",
        "mkdir -p $(seq -f %g/part 40); for n in $(seq 40); do seq 5 > $n/part/one; done",
    ) {
        run.exec("true");
        run.sh("python3 -c 'import os, random, time
random.seed(1)
for lap in range(300):
    # This has the flow read its events, whose queue would overflow on a busy machine.
    if lap % 60 == 0: os.system(\"hardpan status\")
    for n in map(str, range(1, 41)):
        os.utime(n + \"/part/one\"); os.rename(n, \"../away\" + n)
    time.sleep(random.random() / 500)
    for n in map(str, range(1, 41)): os.rename(\"../away\" + n, n)
    time.sleep(random.random() / 500)'");
        run.sees_as_live(LISTING);
        assert_eq!(run.status(), [""; 0]);
    }
}
