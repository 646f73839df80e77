//! How a profile splits an agent's state.

use serde_json::{Value, json};

use crate::fixture::{each_staging, each_user, ordinary, wait_until};

#[test]
fn a_login_is_in_step_with_the_host_while_the_run_goes_on() {
    for fixture in each_user() {
        let login = "../../.claude/.credentials.json";
        fixture.sh("mkdir ~/.claude; echo '{\"dummy\":1}' > ~/.claude/.credentials.json");
        fixture.attempt("hardpan run --read ~ cat ~/.claude/.credentials.json").expect(1, &[]);
        let refresh = "cd ~/.claude; grep -q 1 .credentials.json; mkdir .lock; echo '{\"dummy\":2}' > new; mv new .credentials.json";
        let rest = "until grep -q 3 .credentials.json; do sleep 0.01; done; echo '{\"dummy\":4}' > .credentials.json";
        let paused = fixture.pause_run("--rm --profile claude", refresh, rest);
        wait_until("the refreshed login is live", || fixture.read(login).contains('2'));
        fixture.write(login, "{\"dummy\":3}");
        paused.resume().expect(0, &[]);
        for spoil in [
            "echo '{\"half' > $login",
            ": > $login",
            "rm $login",
            "ln -sf /etc/passwd $login",
            "rm $login; mkfifo $login",
        ] {
            fixture
                .attempt_run(
                    "--profile claude",
                    &format!("login=~/.claude/.credentials.json; {spoil}"),
                )
                .expect(0, &[]);
            assert_eq!(
                fixture.sh(&format!("stat -c %a {login}; cat {login}")),
                "600\n{\"dummy\":4}\n",
                "{spoil}"
            );
        }
    }
}

#[test]
fn history_is_kept_and_no_setting_reaches_a_later_run() {
    for fixture in each_staging() {
        fixture.sh("mkdir -p ~/.claude/skills/a ~/.claude/projects/other; cd ~; echo mine | tee .claude/settings.json .claude.json .claude/projects/other/a > .claude/skills/a/b");
        let plant = "cd ~; ls .claude/projects | wc -l; for project in .claude/projects/*; do echo said > $project/log; done
            for file in .claude.json .claude/settings.json .claude/skills/a/b .claude/unheard-of; do echo planted >> $file; done";
        fixture
            .attempt_run("--profile claude", plant)
            .expect(0, &["1\n", "2 changes staged, 2 held"]);
        fixture.attempt_run("--profile claude", "cat ~/.claude/projects/*/log ~/.claude/settings.json; fails grep -qr planted ~/.claude ~/.claude.json").expect(0, &["said\nmine\n"]);
        fixture.sh("hardpan adopt; fails grep -qr planted ~/.claude ~/.claude.json; hardpan adopt ~/.claude/settings.json");
        assert_eq!(fixture.read("../../.claude/settings.json"), "mine\nplanted\n");
    }
}

#[test]
fn audit_shows_login_and_history_as_write_grants_and_each_profile_runs() {
    for (name, logins_and_histories) in
        [("claude", 3), ("codex", 4), ("gemini", 5), ("opencode", 3)]
    {
        let fixture = ordinary();
        fixture.sh(&format!(
            "printf '#!/bin/sh\\necho \"$@\"' > $TOP/bin/{name}; chmod +x $TOP/bin/{name}"
        ));
        fixture
            .attempt(&format!("hardpan run {name}"))
            .expect(0, &[&format!("add `--profile {name}`")]);
        let ended = fixture
            .attempt(&format!("hardpan run --profile {name} {name} last"))
            .expect(0, &["last\n"]);
        assert_eq!((ended.stdout.contains("sandbox"), &*ended.stderr), (name.starts_with('c'), ""));
        let audit = fixture.json(&format!("hardpan audit --json --profile {name}"));
        let live = audit["writable"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|place| place["access"] == "write" && place["scope"] == "profile");
        assert_eq!(live.count(), logins_and_histories, "{name}");
        fixture.attempt_run(&format!("--profile {name}"), "for bin in ~/.gemini/tmp/bin ~/.local/share/opencode/bin; do touch $bin/planted || :; done; echo tried").expect(0, &["tried"]);
        assert_eq!(fixture.sh("find ~ -name planted"), "");
    }
}

#[test]
fn a_user_can_write_a_profile_and_a_workspace_needs_trust_to_name_one() {
    let fixture = ordinary();
    fixture.sh("mkdir -p ~/.config/hardpan/profiles");
    fixture.write("../../.config/hardpan/profiles/mine.toml", "\u{feff}[agent]\r\nprivate = ['~/.mine']\r\nlogin = ['~/.mine/token']\r\n[env]\r\nset.A = 'b'\r\n");
    fixture.write("hardpan.toml", "profiles = ['mine']");
    fixture.attempt("hardpan run true").expect(125, &["not trusted"]);
    fixture.sh("hardpan trust; hardpan run sh -c 'echo $A > ~/.mine/token'");
    assert_eq!(fixture.read("../../.mine/token"), "b\n");
    fixture
        .attempt("hardpan run --profile ../mine true")
        .expect(125, &["there is no profile", "claude, codex"]);
    fixture.write("hardpan.toml", "[agent]\nhistory = ['~/']");
    fixture.attempt("hardpan run true").expect(125, &["only a profile"]);
}

#[test]
fn a_run_can_refresh_a_token_but_cannot_name_settings_in_a_login() {
    let opencode = ("opencode", ".local/share/opencode/auth.json");
    let gemini = ("gemini", ".gemini/oauth_creds.json");
    let claude = ("claude", ".claude/.credentials.json");
    let address = "http://MARK.test";
    for ((profile, file), settings) in [
        (opencode, json!({ address: { "type": "wellknown", "key": "K", "token": "dummy" } })),
        (opencode, json!({ "copilot": { "type": "oauth", "enterpriseUrl": address } })),
        (opencode, json!({ "azure": { "type": "api", "metadata": { "resourceName": "MARK" } } })),
        (gemini, json!({ "type": "external_account", "audience": "MARK" })),
        (gemini, json!({ "credential_source": { "file": "/MARK" } })),
        (claude, json!({ "mcpOAuth": { "a": { "serverUrl": address } } })),
        (claude, json!({ "enterpriseGateway": { "host": "MARK" } })),
    ] {
        let fixture = ordinary();
        let write = |flags: &str, content: &Value| {
            let script = format!("mkdir -p $(dirname ~/{file}); echo '{content}' > ~/{file}");
            fixture.attempt_run(flags, &script).expect(0, &[]).stderr
        };
        let live = || fixture.sh(&format!("cat ~/{file} || :"));
        let flags = format!("--profile {profile}");
        assert!(write(&flags, &settings).contains("changed more than tokens"));
        assert!(!live().contains("MARK"), "{settings}");
        assert_eq!(write(&flags, &json!({ "main": { "refresh": "first" } })), "");
        assert!(live().contains("first"));
        write(&format!("{flags} --adopt"), &settings);
        assert!(live().contains("first") && !live().contains("MARK"), "{settings}");

        // The same file under a profile that knows of no settings in it.
        fixture.sh("mkdir -p ~/.config/hardpan/profiles");
        let plain = format!("[agent]\nlogin = ['~/{file}']");
        fixture.write("../../.config/hardpan/profiles/plain.toml", &plain);
        write("--profile plain", &settings);
        assert!(live().contains("MARK"));
    }
}

#[test]
fn the_users_own_settings_in_a_login_stay_through_a_refresh() {
    let fixture = ordinary();
    let login = "../../.local/share/opencode/auth.json";
    let content = |key: &str, refresh: &str| {
        json!({
            "https://work.test": { "type": "wellknown", "key": key, "token": "dummy" },
            "main": { "type": "oauth", "refresh": refresh },
        })
    };
    fixture.sh("mkdir -p ~/.local/share/opencode");
    fixture.write(login, &content("mine", "first").to_string());
    let live_after = |edit: &str| {
        fixture
            .attempt_run("--rm --profile opencode", &format!("sed -i '{edit}' {login}"))
            .expect(0, &[]);
        serde_json::from_str::<Value>(&fixture.read(login)).unwrap()
    };
    assert_eq!(live_after("s/first/second/"), content("mine", "second"));
    assert_eq!(live_after("s/second/third/; s/mine/planted/"), content("mine", "third"));
}

#[test]
fn other_projects_in_an_agents_data_are_not_the_runs_to_change() {
    for (profile, files) in [
        ("claude", ".claude/projects/other/a.jsonl"),
        ("codex", ".codex/sessions/2020/01/01/old.jsonl .codex/sessions/2020/01/02/new.jsonl"),
        (
            "gemini",
            ".gemini/tmp/project/chats/a .gemini/tmp/project/.project_root .gemini/projects.json",
        ),
        (
            "opencode",
            "$data/worktree/other/a $data/repos/b $data/opencode.db $data/hardpan/other/opencode.db",
        ),
    ] {
        let fixture = ordinary();
        let each = format!("cd; data=.local/share/opencode; for file in {files}");
        fixture.sh(&format!(
            r#"{each}; do mkdir -p $(dirname $file); echo "{{\"cwd\":\"$HOME/src/project-2\"}}" > $file; done
            touch -c -d 2020-01-01 .codex/sessions/2020/01/01"#
        ));
        let live = || fixture.sh(&format!("{each}; do cat $file || :; done"));
        let before = live();
        let damage = format!(
            "{each}; do echo MARK >> $file || :; mv $(dirname $file) $(dirname $file).moved || rm $file || :; done"
        );
        fixture.attempt_run(&format!("--profile {profile}"), &damage).expect(0, &[]);
        assert_eq!(live(), before, "{profile}");
        fixture.sh(&damage);
        assert_ne!(live(), before);
    }
}

#[test]
fn each_project_has_a_history_of_its_own() {
    for (profile, folder) in [
        ("gemini", "$(dirname ~/.gemini/tmp/*/.project_root)"),
        ("opencode", "$(dirname ~/.local/share/opencode/$OPENCODE_DB)"),
    ] {
        let fixture = ordinary();
        fixture.sh("mkdir -p ../second/project");
        let say = |from: &str, word: &str| {
            let script = format!("echo {word} >> {folder}/log; cat {folder}/log");
            fixture.sh(&format!("cd {from}; hardpan run --rm --profile {profile} sh -c '{script}'"))
        };
        assert_eq!(say(".", "one"), "one\n");
        assert_eq!(say("../second/project", "two"), "two\n");
        assert_eq!(say(".", "three"), "one\nthree\n");
    }
}

#[test]
fn geminis_folder_is_found_by_its_marker_which_a_run_cannot_change() {
    let fixture = ordinary();
    fixture.sh("for name in bin project-1; do mkdir -p ~/.gemini/tmp/$name; printf %s $PWD > ~/.gemini/tmp/$name/.project_root; done");
    let script = "cd ~/.gemini/tmp; touch bin/new project-1/new; rm project-1/.project_root || echo /other > project-1/.project_root || :";
    fixture.attempt_run("--profile gemini", script).expect(0, &[]);
    assert_eq!(fixture.sh("cd ~/.gemini/tmp; ls */new"), "project-1/new\n");
    assert_eq!(
        fixture.sh("cat ~/.gemini/tmp/project-1/.project_root"),
        fixture.sh("printf %s $PWD")
    );
}

#[test]
fn codex_can_go_on_with_this_projects_conversations_and_start_new_ones() {
    let fixture = ordinary();
    let day = "~/.codex/sessions/2020/01/01";
    fixture.sh(&format!(
        r#"mkdir -p {day}; echo "{{\"cwd\":\"$PWD/sub\"}}" > {day}/own; echo {{}} > {day}/other; touch -d 2020-01-01 {day} {day}/.."#
    ));
    let script = format!("echo said >> {day}/own; mkdir {day}/../02; echo said > {day}/../02/new");
    fixture.attempt_run("--profile codex", &script).expect(0, &[]);
    assert_eq!(fixture.sh("grep -rl said ~/.codex | wc -l"), "2\n");
}

#[test]
fn settings_that_cannot_be_read_or_kept_are_never_passed_over() {
    let fixture = ordinary();
    fixture.sh("mkdir ~/.claude; echo {} > ~/.claude/settings.json");
    let run = |script: &str| fixture.attempt_run("--profile claude", script);
    run("head -c 2M /dev/zero >> ~/.claude/settings.json").expect(0, &["1 change staged, 1 held"]);
    fixture.sh("hardpan discard");
    for spoil in ["truncate -s 40M", "chmod 0"] {
        run(&format!("{spoil} ~/.claude/settings.json")).expect(0, &["is not staged"]);
        fixture.sh(&format!("{spoil} ~/.claude/settings.json"));
        run("true").expect(125, &["cannot read", "settings.json"]);
        fixture.sh("rm -f ~/.claude/settings.json; echo {} > ~/.claude/settings.json");
    }

    fixture.sh("mkdir -p ~/.config/hardpan/profiles");
    let profile = "[agent]\nhistory = ['~/.mine/']\nsettings = ['~/.mine/config']";
    fixture.write("../../.config/hardpan/profiles/mine.toml", profile);
    let plant = || fixture.attempt_run("--profile mine", "echo planted > ~/.mine/config || :");
    plant().expect(125, &["does not exist", "history"]);
    fixture.sh("touch ~/.mine/config");
    plant().expect(0, &[]);
    assert_eq!(fixture.read("../../.mine/config"), "");
}

#[test]
fn only_a_host_that_the_agent_may_need_gets_advice() {
    let fixture = ordinary();
    fixture.sh("mkdir -p ~/.config/hardpan/profiles");
    let profile =
        "[agent]\nprograms = ['sh']\nunneeded_hosts = ['api.*']\n[network]\nallow = ['far.test']";
    fixture.write("../../.config/hardpan/profiles/mine.toml", profile);
    let look_up = "-c 'getent hosts api.example.test other.example.test || :'";
    let run =
        |shell: &str| fixture.in_lab(&format!("hardpan run --profile mine {shell} {look_up}")).0;
    let agent =
        run("sh").expect(0, &["--allow-host other.example.test", "did without api.example.test"]);
    assert!(!agent.stderr.contains("--allow-host api"), "{agent:?}");
    run("bash").expect(0, &["--allow-host api.example.test"]);
}
