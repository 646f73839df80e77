//! What a run staged cannot act on the host through a review or an adoption.

use crate::fixture::{Snapshot, Terminal, each_staging, each_user};

#[test]
fn a_live_folder_swapped_for_a_link_sends_no_write_outside() {
    for fixture in each_staging() {
        fixture.sh("mkdir folder ../outside; for top in folder ../outside; do echo old > $top/edited; echo old > $top/deleted; done");
        fixture.run("echo new | tee folder/edited folder/added; rm folder/deleted");
        fixture.sh("rm -r folder; ln -s ../outside folder");
        let outside = fixture.workspace.join("../outside");
        let before = Snapshot::exact(&outside);
        fixture.attempt("hardpan adopt").expect(1, &["folder above it"]);
        fixture.sh("hardpan adopt --force; test ! -L folder; test -e folder/added; hardpan undo; test -L folder");
        Snapshot::exact(&outside).assert_is(&before, "the link was not followed");
        fixture.sh("echo new > folder/added");
        assert_ne!(Snapshot::exact(&outside), before);
    }
}

#[test]
fn a_staged_link_is_never_followed() {
    for fixture in each_staging() {
        fixture.sh("echo DUMMY > ~/secret; mkdir out");
        fixture.run("ln -s ~/secret link; rmdir out; ln -s ~ out; mkfifo pipe");
        assert!(!fixture.sh("hardpan diff; hardpan diff --json").contains("DUMMY"));
        fixture.attempt_run("--write out", "touch out/planted").expect(125, &["out"]);
        fixture
            .attempt_run("--stage out", "touch out/planted")
            .expect(125, &["the stage has replaced or deleted"]);
        assert_eq!(
            fixture.sh("hardpan discard >&2; hardpan clean --all >&2; cat ~/secret"),
            "DUMMY\n"
        );
    }
}

#[test]
fn set_id_bits_and_attributes_are_never_adopted() {
    for fixture in each_staging() {
        fixture.sh("touch old");
        let inside = fixture.run("cp /bin/true new; chmod 6755 new old; python3 -c 'import os; os.setxattr(\"new\", \"user.planted\", b\"1\")'; stat -c %a new old");
        assert_eq!(inside, "6755\n6755\n");
        let live = fixture.sh("hardpan adopt >&2; stat -c %a new old; python3 -c 'import os; print(os.listxattr(\"new\"))'");
        assert_eq!(live, "755\n755\n[]\n");
    }
}

#[test]
fn escape_sequences_cannot_redraw_or_hide_part_of_the_review() {
    for fixture in each_user() {
        fixture.sh(r#"git init -q; git commit -q --allow-empty -m first; cat > ../work.sh <<'END'
odd=$(printf '\033[2J\302\233\342\200\256\r\b')
printf 'shown\n%sconcealed\n' "$odd" > "name$odd"
ln -s "$odd" link; touch ~/"$odd"; git branch "$(printf 'b\342\200\256')"
cp /bin/sleep "/tmp/$odd"; "/tmp/$odd" 600 &
while grep -qx sh /proc/$!/comm; do sleep 0.01; done
END"#);
        let mut terminal = Terminal::open(&fixture);
        // On any other terminal, a slow command draws its progress with escape sequences of its own.
        let mut outputs = vec![
            terminal
                .send("export TERM=dumb PAGER=; hardpan run sh -c \"$(cat ../work.sh)\"\n")
                .prompt(),
        ];
        for command in [
            "status",
            "status --json",
            "diff",
            "diff --stat",
            "diff --json",
            "diff | cat",
            "adopt name*x",
            "adopt",
            "undo",
        ] {
            outputs.push(terminal.send(&format!("hardpan {command}\n")).prompt());
            assert!(
                !command.starts_with("diff")
                    || command.contains("stat")
                    || outputs.last().unwrap().contains("concealed"),
                "{command}"
            );
        }
        for output in outputs {
            let text = output.replace("\r\n", "\n");
            assert!(!text.contains(['\x1b', '\r', '\x08', '\u{9b}', '\u{202e}']), "{text:?}");
        }
    }
}

#[test]
fn a_huge_sparse_file_stays_sparse() {
    for fixture in each_staging() {
        fixture.run("truncate -s 10G sparse; echo end >> sparse");
        let script = "ulimit -v 200000; hardpan diff; hardpan adopt >&2; tail -c 4 sparse; du -m sparse; hardpan undo >&2; ls";
        assert_eq!(
            fixture.sh(script),
            "# sparse: 10737418244 bytes, too large to show\nend\n1\tsparse\n"
        );
    }
}

#[test]
fn nesting_past_the_limit_is_refused_and_the_rest_is_adopted() {
    for fixture in each_staging() {
        fixture.run("touch plain; python3 -c 'import os\nfor _ in range(2000): os.mkdir(\"d\"); os.chdir(\"d\")\nopen(\"end\", \"w\")'");
        fixture
            .attempt("ulimit -n 128; hardpan adopt --force")
            .expect(1, &["adopted 1 change", "nested more than 256 folders"]);
        assert_eq!(fixture.run("find d -name end | wc -l"), "1\n");
        assert_eq!(fixture.sh("ulimit -n 128; hardpan discard >&2; hardpan clean --all >&2; ls; find ~/.local -name d"), "plain\n");
    }
}
