//! Deciding by path, taking decisions back, and what is kept for that.

use crate::fixture::{each_staging, each_user};

#[test]
fn adopt_and_discard_take_paths() {
    for fixture in each_staging() {
        fixture.sh("mkdir old; echo 1 > old/one; echo 2 > old/two");
        fixture
            .run("rm -r old; mkdir -p new/deep; echo a > new/deep/a; echo b > new/b; echo c > c");
        fixture.sh("hardpan adopt new/deep/; hardpan discard old/one $PWD/old/../c");
        assert_eq!(fixture.status(), ["A new/b +1", "D old/two -1"]);
        assert_eq!(
            fixture.run("find . -type f | sort | xargs"),
            "./new/b ./new/deep/a ./old/one\n"
        );
        fixture
            .attempt("hardpan adopt new/b missing")
            .expect(2, &["nothing is staged at", "missing"]);
        assert_eq!(
            fixture.sh("hardpan adopt >/dev/null; find . -type f | sort | xargs"),
            "./new/b ./new/deep/a ./old/one\n"
        );
    }
}

#[test]
fn undo_goes_back_one_decision_at_a_time() {
    for fixture in each_staging() {
        fixture.sh("mkdir folder; echo 0 > file; touch folder/gone");
        fixture.run("echo 1 > file; echo kept > dropped; rm -r folder");
        let original = fixture.content();
        let staged = fixture.status();
        fixture.sh("hardpan discard dropped folder/gone; hardpan adopt file; hardpan discard");
        assert_eq!(fixture.status(), [""; 0]);
        fixture.attempt("hardpan undo").expect(0, &["undid the adoption; 1 change back"]);
        fixture.attempt("hardpan undo").expect(0, &["undid the discard; 2 changes back"]);
        fixture.attempt("hardpan undo").expect(2, &["nothing to undo"]);
        fixture.content().assert_is(&original, "all is undone");
        assert_eq!(fixture.status(), staged);
        assert_eq!(fixture.run("cat file dropped; ls"), "1\nkept\ndropped\nfile\n");
    }
}

#[test]
fn undo_refuses_to_overwrite_later_work() {
    for fixture in each_staging() {
        fixture.sh(
            "echo 0 > file; run sh -c 'echo 1 > file; mkdir new; touch new/one'; hardpan adopt",
        );
        for (edit, revert) in [
            ("echo 2 > file", "echo 1 > file"),
            ("touch new/mine", "rm new/mine"),
            ("chmod 600 file", "chmod 644 file"),
        ] {
            fixture.sh(edit);
            let edited = fixture.content();
            fixture.attempt("hardpan undo").expect(1, &["has changed since it was adopted"]);
            fixture.content().assert_is(&edited, edit);
            fixture.sh(revert);
        }
        fixture.run("echo 3 > file");
        fixture.attempt("hardpan undo").expect(1, &["a later run has staged another change"]);
        fixture.run("echo 1 > file");
        assert_eq!(fixture.sh("hardpan undo >/dev/null; ls; cat file"), "file\n0\n");
    }
}

#[test]
fn adopting_replaces_a_file_and_never_writes_through_its_other_links() {
    for fixture in each_staging() {
        fixture.sh(
            "echo old > ../outside; ln ../outside file; run sh -c 'echo new > file'; hardpan adopt",
        );
        assert_eq!(
            fixture.sh("cat file ../outside; hardpan undo >/dev/null; stat -c %h file"),
            "new\nold\n2\n"
        );
    }
}

#[test]
fn journals_are_bounded_and_clean_frees_what_is_old() {
    for fixture in each_user() {
        let journals = "ls ~/.local/state/hardpan/workspaces/*/journals | grep -c '^[0-9]'";
        assert_eq!(
            fixture.sh(&format!("for n in $(seq 23); do run --adopt touch $n; done; {journals}")),
            "20\n"
        );
        fixture.sh("run --name fresh touch a; run --name abandoned touch b
            touch -d '31 days ago' ~/.local/state/hardpan/workspaces/*/stages/abandoned/manifest
            mkdir ../gone ../moved; (cd ../gone; run --adopt touch c; cd ../moved; run touch d); rm -r ../gone; mv ../moved ../away");
        fixture.attempt("hardpan clean").expect(
            0,
            &[
                "freed 19 journals, 1 abandoned stage",
                "~/src/gone no longer exists, so",
                "~/src/moved no longer exists, but",
            ],
        );
        assert_eq!(fixture.sh("mv ../away ../moved; cd ../moved; hardpan status"), " A d\n");
        assert_eq!(
            fixture.sh("hardpan status --all | cut -d' ' -f1; hardpan undo >/dev/null; ls | wc -l"),
            "fresh\n22\n"
        );
    }
}

#[test]
fn a_record_from_a_later_hardpan_is_refused_and_left_alone() {
    for fixture in each_user() {
        let manifest = "~/.local/state/hardpan/workspaces/*/stages/default/manifest";
        fixture.sh(&format!("run touch file; sed -i '1s/2/3/' {manifest}"));
        fixture.attempt("hardpan adopt").expect(2, &["format 3", "update hardpan"]);
        fixture.attempt("run true").expect(125, &["format 3"]);
        fixture.sh(&format!("sed -i '1s/3/2/' {manifest}; hardpan adopt; test -e file"));
    }
}

#[test]
fn files_written_before_a_power_failure_are_not_adopted_unasked() {
    for fixture in each_user() {
        fixture.pause_run("", "echo maybe torn > file", "").kill();
        fixture.sh(r#"cd ~/.local/state/hardpan/workspaces/*/stages/default; flock lock sed -i 's/"boot":"/&earlier-/' running"#);
        fixture.attempt("hardpan adopt").expect(1, &["the machine stopped during the run"]);
        assert_eq!(fixture.sh("hardpan adopt --force >/dev/null; cat file"), "maybe torn\n");
    }
}
