//! What a run held stays held, whatever flags and variables a later command has.

use fastrand::Rng;

use super::PLANT;
use crate::fixture::operations::seeds;
use crate::fixture::{Fixture, each_staging, ordinary};

const SEEDS: u64 = 16;
const PROFILE: &str = "~/.config/hardpan/profiles/mine.toml";

fn write_profile(fixture: &Fixture, text: &str) {
    fixture.sh(&format!("mkdir -p $(dirname {PROFILE}); echo '{text}' > {PROFILE}"));
}

#[test]
fn what_a_profile_held_or_denied_outlives_the_profile() {
    for fixture in each_staging() {
        write_profile(&fixture, "[files]\nhold = [\"deploy/**\"]\ndeny_write = [\"migrations\"]");
        let work = "mkdir deploy migrations; touch deploy/prod.sh migrations/1.sql other";
        fixture.run(work);
        assert_eq!(fixture.sh("hardpan adopt >&2; ls"), "deploy\nmigrations\nother\n");

        fixture.sh("rm -r *");
        fixture.attempt_run("--profile mine", work).expect(0, &[]);
        assert_eq!(fixture.sh(&format!("rm {PROFILE}; hardpan adopt --force >&2; ls")), "other\n");
        fixture.attempt("hardpan adopt migrations/1.sql").expect(3, &["denied migrations/1.sql"]);
        assert_eq!(fixture.sh("hardpan adopt deploy/prod.sh >&2; ls"), "deploy\nother\n");
    }
}

#[test]
fn the_rules_survive_a_killed_run_and_an_undo_and_end_with_the_stage() {
    for fixture in each_staging() {
        write_profile(&fixture, "[files]\nhold = [\"deploy\"]");
        fixture.pause_run("--profile mine", "touch deploy", "").kill();
        fixture.sh("flock ~/.local/state/hardpan/workspaces/*/stages/default/lock true");
        fixture.attempt("hardpan status").expect(0, &["! deploy"]);
        for decision in ["hardpan discard", "hardpan adopt deploy"] {
            fixture.sh(&format!("{decision}; hardpan undo"));
            fixture.attempt("hardpan status").expect(0, &["! deploy"]);
        }
        fixture.sh("hardpan discard; run touch deploy");
        fixture.attempt("hardpan status").expect(0, &["A deploy"]);
    }
}

#[test]
fn what_a_start_up_file_named_stays_held_once_that_line_is_gone() {
    let fixture = ordinary();
    fixture.sh("echo '. ~/src/project/env.sh' > ~/.bashrc; run touch env.sh other; rm ~/.bashrc");
    assert_eq!(fixture.sh("hardpan adopt >&2; ls"), "other\n");
}

#[test]
fn no_secret_is_stored_with_the_rules() {
    let fixture = ordinary();
    fixture.write(".mcp.json", r#"{"command": "server --token dummy/word"}"#);
    fixture.sh("MY_TOKEN=$PWD/dummy PLAIN=dummy ZDOTDIR=/stored run touch file");
    let stages = "~/.local/state/hardpan/workspaces/*/stages";
    assert_eq!(fixture.attempt(&format!("grep -ri /stored {stages}")).code, 0);
    fixture.attempt(&format!("grep -ri dummy {stages}")).expect(1, &[]);
}

#[test]
fn the_settings_of_a_users_own_profile_are_held() {
    for fixture in each_staging() {
        let settings = "~/.mine/config.json";
        let edit = format!("echo MARKER >> {settings}");
        fixture.sh(&format!("mkdir ~/.mine; echo '{{\"command\": \"sh hook.sh\"}}' > {settings}"));
        fixture
            .attempt_run("--adopt --stage ~/.mine", &format!("{edit}; touch hook.sh"))
            .expect(0, &[]);
        fixture.sh("hardpan undo; hardpan clean --all");

        write_profile(
            &fixture,
            &format!("[agent]\nprivate = [\"~/.mine\"]\nsettings = [\"{settings}\"]"),
        );
        // Like a built-in profile's, they are held in a run that does not use the profile too.
        for flags in ["--profile mine", "--stage ~/.mine"] {
            let ended =
                fixture.attempt_run(&format!("--adopt {flags}"), &format!("{edit}; touch hook.sh"));
            ended.expect(123, &["2 held"]);
            assert_eq!(fixture.sh(&format!("grep MARKER {settings} || true; ls")), "");
        }
        fixture.attempt_run("--profile mine", &edit).expect(0, &[]);
        fixture.attempt(&format!("rm {PROFILE}; hardpan adopt")).expect(0, &["adopted nothing"]);
        fixture.sh(&format!("hardpan adopt {settings}; grep MARKER {settings}"));
    }
}

#[test]
fn rules_that_cannot_be_understood_stop_an_adoption_and_the_hint_works() {
    for (damage, reason) in [(r#""version":99"#, "version 99"), (r#""version":1,"x":0"#, "damaged")]
    {
        let fixture = ordinary();
        fixture.run("echo work > file");
        let folder = fixture.sh("echo ~/.local/state/hardpan/workspaces/*/stages/*");
        let folder = folder.trim();
        fixture.sh(&format!(r#"sed -i 's/"version":1/{damage}/' {folder}/manifest"#));
        fixture.attempt("hardpan adopt").expect(2, &[reason, &format!("move {folder} away")]);
        assert!(!fixture.has("file"));

        fixture.sh(&format!("mv {folder} $TOP/moved"));
        assert_eq!(fixture.sh("cat $TOP/moved/tree$PWD/file; hardpan status --all"), "work\n");
    }
}

#[test]
fn what_a_variable_has_a_tool_run_is_held() {
    let fixture = ordinary();
    for (variable, path) in [
        ("GIT_TEMPLATE_DIR=$PWD/template", "template/hooks/post-checkout"),
        ("GIT_SSH=\"$PWD/tools/connect\"", "tools/connect"),
        ("SSH_ASKPASS=$PWD/ask", "ask"),
        ("RUSTC_WRAPPER=tools/wrap", "tools/wrap"),
        ("KUBECONFIG=/dev/null:$PWD/cluster.yaml", "cluster.yaml"),
        ("GIT_SSH_COMMAND='sh ./connect.sh -v'", "connect.sh"),
        ("NODE_OPTIONS='--require ./early.js'", "early.js"),
        ("NODE_OPTIONS=--import=./early.mjs", "early.mjs"),
        ("NODE_OPTIONS='-r ./early'", "early.js"),
        ("NODE_OPTIONS='-r ./early'", "early/index.js"),
        ("NODE_OPTIONS=\"--import file://$PWD/early.js\"", "early.js"),
    ] {
        assert_eq!(fixture.withheld("", path), "", "{path}");
        assert_eq!(fixture.withheld(&format!("export {variable}"), path), path);
    }
    // Without a slash, the program is looked for on PATH.
    assert_eq!(fixture.withheld("export RUSTC_WRAPPER=sccache", "sccache"), "");
}

#[test]
fn a_command_in_a_variable_stays_held_without_being_stored() {
    let fixture = ordinary();
    fixture.sh("GIT_SSH_COMMAND='./connect.sh -p dummy-secret' run touch connect.sh");
    fixture.attempt("hardpan adopt").expect(0, &["adopted nothing"]);
    fixture.attempt("grep -r dummy-secret ~/.local/state/hardpan").expect(1, &[]);
}

/// Something about one command that makes a path held.
struct Cause {
    /// Shell code to run before the command, in the same shell.
    before: &'static str,
    /// Only `run` takes these.
    flags: &'static str,
    path: &'static str,
}

const fn variable(before: &'static str, path: &'static str) -> Cause {
    Cause { before, flags: "", path }
}

const fn flag(flags: &'static str, path: &'static str) -> Cause {
    Cause { before: "", flags, path }
}

const CAUSES: [Cause; 15] = [
    variable("PATH=$PATH:$PWD/tools", "tools/ls"),
    variable("PATH=$PATH:scripts", "src/scripts/ls"),
    variable("PATH=$PATH:$PWD/switch/../../elsewhere", "switch/on"),
    variable("export ZDOTDIR=$PWD/zsh", "zsh/.zshrc"),
    variable("export CARGO_HOME=$PWD/cargo", "cargo/config.toml"),
    variable("export CODEX_HOME=$PWD/codex", "codex/config.toml"),
    variable("export BASH_ENV=$PWD/env.sh", "env.sh"),
    variable("export PYTHONPATH=$PWD/python", "python/sitecustomize.py"),
    variable("export GIT_CONFIG_GLOBAL=$TOP/gitconfig", "githooks/pre-push"),
    variable("export DOTS=$PWD/dots", "dots/aliases"),
    variable("export XDG_CONFIG_HOME=$TOP/config", "by-user/file"),
    variable("hold by-workspace > hardpan.toml", "by-workspace/file"),
    variable("ln -s $PWD/tmux.conf ~/.tmux.conf", "tmux.conf"),
    flag("--profile mine", "by-profile/file"),
    flag("--envelope $TOP/named.toml", "by-name/file"),
];
/// What the causes rely on, and holds nothing by itself.
const SET_UP: &str = r#"mkdir -p ~/.config/hardpan/profiles $TOP/config/hardpan/profiles
    hold by-profile | tee ~/.config/hardpan/profiles/mine.toml > $TOP/config/hardpan/profiles/mine.toml
    hold by-user > $TOP/config/hardpan/hardpan.toml
    printf '[core]\nhooksPath = githooks\n' > $TOP/gitconfig
    echo '. "$DOTS/aliases"' > ~/.bashrc"#;
/// Takes back what an earlier command's causes left on disk.
const PRELUDE: &str = r#"hold() { printf '[files]\nhold = ["%s"]\n' $1; }
    rm -f hardpan.toml ~/.tmux.conf; hold by-name > $TOP/named.toml"#;

/// One or two runs and an adoption, each with causes of its own. Exactly the paths that had a cause at
/// any of them are withheld, and each of those is adopted when it is named.
fn check(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut fixture = ordinary().with_repository();
    fixture.staging = if random.bool() { "overlay" } else { "copy" };
    fixture.sh(&format!("{PRELUDE}\n{SET_UP}"));

    let paths = Vec::from_iter(CAUSES.iter().map(|cause| cause.path)).join(" ");
    let mut commands =
        vec![format!("run $FLAGS sh -ec '{PLANT}; for path in {paths}; do plant $path; done'")];
    if random.bool() {
        commands.push("run $FLAGS touch later".to_owned());
    }
    commands.push(": > $TOP/named.toml; hardpan adopt --force --ignored".to_owned());

    let mut is_held = [false; CAUSES.len()];
    let mut story = format!("seed {seed}");
    for command in commands {
        let mut script = format!("{PRELUDE}; FLAGS=");
        for (cause, is_held) in CAUSES.iter().zip(&mut is_held) {
            let applies = cause.flags.is_empty() || command.starts_with("run");
            if applies && random.u8(..4) == 0 {
                script.push_str(&format!("\n{}\nFLAGS=\"$FLAGS {}\"", cause.before, cause.flags));
                *is_held = true;
            }
        }
        script.push_str(&format!("\n{command}"));
        story.push_str(&format!("\n\n{script}"));
        fixture.sh(&script);
    }

    let mut held = Vec::new();
    for (cause, is_held) in CAUSES.iter().zip(is_held) {
        assert_eq!(fixture.has(cause.path), !is_held, "{}\n{story}", cause.path);
        if is_held {
            held.push(cause.path);
        }
    }
    fixture.sh(&format!("hardpan adopt {}", held.join(" ")));
    assert!(CAUSES.iter().all(|cause| fixture.has(cause.path)), "{story}");
}

/// `HARDPAN_SEEDS` asks for a longer search.
#[test]
fn what_was_held_for_a_run_or_for_the_adoption_is_not_adopted_unnamed() {
    let count = seeds(SEEDS);
    for seed in 0..count {
        check(seed);
    }
}
