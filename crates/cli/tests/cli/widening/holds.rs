//! A run plants a marker, everything is adopted, and the marker is not live until it is named.

use super::PLANT;
use crate::fixture::{Fixture, each_staging, each_user};

/// Checks that after `set_up`, planting at `path` is held for `reason`, and is adopted when named.
#[track_caller]
fn assert_held(fixture: &Fixture, set_up: &str, path: &str, reason: &str) {
    let script = format!("{set_up}\nrun sh -ec '{PLANT}; plant {path}; plant ordinary'; hardpan status
        hardpan adopt --force . >&2; test -e ordinary; if grep -s MARKER {path}; then exit 9; fi
        hardpan adopt {path} >&2; grep -q MARKER {path}; hardpan undo; hardpan undo; hardpan discard");
    let status = fixture.attempt(&script).expect(0, &[]).stdout;
    let line = status.lines().find(|line| line.starts_with(&format!(" ! {path}")));
    assert!(line.is_some_and(|line| line.contains(reason)), "{set_up}\n{status}");
}

#[test]
fn sources_are_derived_from_the_hosts_own_settings() {
    for fixture in each_user().map(Fixture::with_repository) {
        for (set_up, path, reason) in [
            (
                "PATH=$PWD/not/yet:$PATH",
                "not/yet/ls",
                "your shell runs programs from this folder when you type their name, through PATH",
            ),
            ("PATH=$PATH:tools/bin", "src/tools/bin/ls", "through PATH"),
            (
                "mkdir ~/bin; ln -s $PWD/tool.py ~/bin/tool; PATH=$PATH:~/bin",
                "tool.py",
                "through PATH",
            ),
            (
                "echo 'P=~/src/project; [ -f $P/env.sh ] && . \"$P/env.sh\"' > ~/.bashrc",
                "env.sh",
                "through ~/.bashrc",
            ),
            (
                "echo '. ~/more' > ~/.zshrc; echo 'for f in ~/src/project/rc/*.sh; do source $f; done' > ~/more",
                "rc/new.sh",
                "through ~/more",
            ),
            (
                "echo 'export PATH=\"$HOME/src/project/scripts:$PATH\"' > ~/.profile",
                "scripts/ls",
                "through ~/.profile",
            ),
            (
                "touch dotfile; ln -s $PWD/dotfile ~/.bash_logout",
                "dotfile",
                "your shell runs this outside the sandbox when it next starts, through ~/.bash_logout",
            ),
            ("echo 'source_env local.sh' > .envrc", "local.sh", "direnv"),
            ("git config include.path ../shared.config", "shared.config", "through .git/config"),
            (
                "git config --global includeIf.onbranch:x.path ~/src/project/other.config",
                "other.config",
                "through ~/.gitconfig",
            ),
            ("git config core.hooksPath githooks", "githooks/pre-push", "at your next commit"),
            (
                "git config filter.x.clean 'sh filters/clean.sh'",
                "filters/clean.sh",
                "git takes programs",
            ),
            (
                "ln -s ../../check.sh .git/hooks/pre-commit",
                "check.sh",
                "through .git/hooks/pre-commit",
            ),
            (
                r#"mkdir .claude; echo '{"hooks":{"Stop":[{"hooks":[{"command":"\"$CLAUDE_PROJECT_DIR\"/guard/stop.sh"}]}]}}' > .claude/settings.json"#,
                "guard/stop.sh",
                "through .claude/settings.json",
            ),
            (
                "mkdir ~/.codex; echo 'notify = [\"python3\", \"notify.py\"]' > ~/.codex/config.toml",
                "notify.py",
                "an agent runs this",
            ),
            ("mkdir -p src/editor; ln -s editor src/.vscode", "src/editor/tasks.json", "VS Code"),
            (
                "mkdir nested; echo 'source ../far/env.sh' > nested/.envrc",
                "far/env.sh",
                "through nested/.envrc",
            ),
            ("printf '[files]\\nhold = [\"Own\"]' > hardpan.toml", "oWN/file", "`hold` at"),
            ("export PYTHONPATH=$PWD/src", "src/sitecustomize.py", "Python"),
            ("printf '[files]\\nhold = [\"deploy/**\"]' > hardpan.toml", "deploy/a/b", "`hold` at"),
        ] {
            assert_held(&fixture, set_up, path, reason);
        }
    }
}

#[test]
fn a_named_envelope_stays_a_source_for_later_commands() {
    for fixture in each_user() {
        fixture.sh("touch rules; run --envelope rules sh -c 'echo \\# > rules'; hardpan adopt");
        assert_eq!(
            (fixture.read("rules"), fixture.status()),
            (
                String::new(),
                vec!["! rules held: hardpan takes a later run's rights from this".to_owned()]
            )
        );
    }
}

#[test]
fn deriving_runs_nothing_and_waits_until_there_are_changes() {
    for fixture in each_user() {
        fixture.sh("echo 'touch ~/ran; . $(touch ~/ran)' > ~/.bashrc");
        let reads = "strace -f -o ../trace -e trace=%file hardpan run $COMMAND; grep -c 'open.*/home/.bashrc' ../trace || true";
        assert_eq!(fixture.sh(&format!("COMMAND=true; {reads}")), "0\n");
        assert_ne!(fixture.sh(&format!("COMMAND='touch file'; {reads}; test ! -e ~/ran")), "0\n");
    }
}

#[test]
fn any_git_directory_is_recognised_by_its_shape() {
    for fixture in each_staging() {
        fixture.run(&format!("{PLANT}; git init -q made/here; git init -q --bare innocent
            plant made/here/.git/hooks/post-checkout; plant innocent/hooks/pre-receive
            git -C innocent config core.fsmonitor MARKER; mkdir linked; echo 'gitdir: ../innocent # MARKER' > linked/.git"));
        fixture.attempt("hardpan adopt .").expect(0, &["4 held changes stay staged"]);
        assert_eq!(
            fixture.sh("grep -rl MARKER . || true; git -C made/here rev-parse --git-dir"),
            ".git\n"
        );
    }
}

#[test]
fn a_git_directory_cannot_be_put_together_over_two_adoptions() {
    for fixture in each_staging() {
        fixture.sh(
            "run --adopt sh -c 'mkdir part; printf \"[core]\\nfsmonitor = MARKER\" > part/config'",
        );
        fixture
            .attempt_run("--adopt", "cd part; mkdir objects refs; echo ref: refs/heads/main > HEAD")
            .expect(123, &["held"]);
        assert_eq!(fixture.sh("ls part"), "config\n");
    }
}

#[test]
fn deleting_or_remoding_a_source_or_replacing_a_folder_above_it_is_held() {
    for fixture in each_staging() {
        fixture
            .sh("mkdir -p app/.vscode other; echo old > app/.vscode/tasks.json; echo old > .envrc");
        let before = fixture.content();
        for change in [
            "rm .envrc",
            "chmod +x .envrc",
            "chmod 777 app/.vscode",
            "rm -r app",
            "rm -r app; ln -s other app",
            "rm -r app; touch app",
            "ln -s other .github",
            "ln -s other .cargo",
            "mkdir .git; ln -s ../other .git/hooks",
        ] {
            fixture.run(change);
            assert!(
                fixture.status().iter().all(|line| line.starts_with('!')),
                "{change}: {:?}",
                fixture.status()
            );
            fixture.attempt("hardpan adopt --force --ignored .").expect(0, &["adopted nothing"]);
            fixture.content().assert_is(&before, change);
            fixture.sh("hardpan discard");
        }
    }
}

#[test]
fn held_agent_settings_are_set_aside_between_runs() {
    for fixture in each_staging() {
        fixture.sh("mkdir .claude; echo live > .claude/settings.json; echo live > .mcp.json");
        fixture.run("echo staged | tee .claude/settings.json .envrc; mkdir -p sub/.codex; touch sub/.codex/config.toml; rm .mcp.json");
        let staged = fixture.status();
        let seen = "cat .claude/settings.json .mcp.json .envrc; ls";
        assert_eq!(fixture.attempt_run("", seen).expect(0, &[]).stdout, "live\nlive\nstaged\n");
        assert_eq!(fixture.status(), staged);

        fixture.pause_run("", "echo newer > .mcp.json", "").kill();
        fixture.sh("flock ~/.local/state/hardpan/workspaces/*/stages/default/lock true; hardpan adopt .claude/settings.json .mcp.json sub/.codex/config.toml");
        assert_eq!(fixture.run(seen), "staged\nnewer\nstaged\nsub\n");
    }
}

#[test]
fn held_work_is_never_lost_to_a_later_run_or_half_a_rename() {
    for fixture in each_staging() {
        fixture.sh("echo precious > notes; run sh -c 'mv notes .envrc; echo first > .env'");
        fixture
            .attempt_run("", "echo second >> .env")
            .expect(0, &["the earlier version has moved to stage run-"]);
        let script = "hardpan adopt >&2; cat notes; hardpan adopt .env --name $(hardpan status --all | grep -o '^run-[0-9-]*') >&2; cat .env";
        assert_eq!(fixture.sh(script), "precious\nfirst\n");
    }
}

#[test]
fn a_held_path_in_an_ignored_tree_is_one_line_and_naming_the_tree_adopts_it() {
    for fixture in each_staging() {
        let active = "echo .venv > .gitignore; PATH=$PWD/.venv/bin:$PATH";
        fixture.sh(&format!("{active}; run sh -c 'mkdir -p .venv/bin .venv/lib; touch .venv/bin/a .venv/bin/b .venv/lib/c'"));
        let status = fixture.sh(&format!("{active}; hardpan status"));
        assert!(
            status.starts_with(" ! .venv/   ignored: 3 files, 0 B   held: bin/a: your shell")
                && status.lines().count() == 1,
            "{status}"
        );
        assert_eq!(fixture.sh(&format!("{active}; hardpan adopt --ignored >&2; ls .venv; hardpan adopt .venv >&2; ls .venv/bin")), "lib\na\nb\n");
    }
}

#[test]
fn pruning_the_record_of_a_live_worktree_is_held() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("git worktree add -q ../kept; git worktree add -q ../gone; rm -r ../gone; run git worktree prune; hardpan adopt");
        assert_eq!(fixture.sh("ls .git/worktrees; git -C ../kept status --short"), "kept\n");
        assert!(
            matches!(&fixture.status()[..], [line] if line.starts_with("! .git/worktrees/kept/") && line.contains("still exists"))
        );
    }
}

#[test]
fn ordinary_work_holds_nothing() {
    for fixture in each_staging().map(Fixture::with_repository) {
        fixture.sh("mkdir -p .github/workflows; git checkout -qb topic; echo ci > .github/workflows/ci.yml; git add .; git commit -qm ci
            git init -q ../origin; git -C ../origin commit -q --allow-empty -m origin; echo node_modules >> .git/info/exclude
            echo '{\"scripts\":{}}' > package.json; mkdir .claude; echo '{\"command\":\"lint package.json\"}' > .claude/settings.json");
        for work in [
            "git init -q fresh",
            "git clone -q ../origin cloned",
            "git clone -q --branch main . copy",
            "git remote add origin ../origin; git remote add web https://example.com/a.git; git fetch -q origin",
            "git checkout -qb tracking; git branch -qu origin/main",
            "git rebase -q --force-rebase --committer-date-is-author-date --signoff main",
            "mkdir -p node_modules/a/.github/workflows node_modules/a/.vscode; cd node_modules/a; touch .github/workflows/ci.yml .vscode/x Makefile",
            "echo '{\"scripts\":{},\"version\":\"2\"}' > package.json",
        ] {
            fixture.attempt_run("--read ../origin", work).expect(0, &["staged"]);
            let status = fixture.sh("hardpan status; hardpan adopt --ignored");
            assert!(
                !status.contains("held") && !status.contains("flagged: npm"),
                "{work}\n{status}"
            );
        }
    }
}
