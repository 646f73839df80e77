//! Hooks that are kept in home run inside, and a run says so if one cannot.

use super::references::MAKERS;
use crate::fixture::{each_user, ordinary, peers, with_node};

const COMMIT: &str = "git commit -q --allow-empty -m try";

#[test]
fn a_git_hook_refuses_a_commit_wherever_it_is_kept() {
    for fixture in each_user().map(crate::fixture::Fixture::with_repository) {
        fixture.sh(&format!(
            r#"{MAKERS} script ~/hooks/pre-commit '. "$(dirname "$(readlink -f "$0")")/say.sh"; say; ~/checks/fail'
            echo 'say() {{ echo REFUSED; }}' > ~/hooks/say.sh; script ~/checks/fail 'exit 1'"#
        ));
        for (set_up, undo) in [
            ("git config core.hooksPath ~/hooks", "git config --unset core.hooksPath"),
            (
                "git config --global core.hooksPath '~/hooks'",
                "git config --global --unset core.hooksPath",
            ),
            ("ln -s ~/hooks/pre-commit .git/hooks/", "rm -r .git/hooks"),
            ("ln -s ~/hooks .git/hooks", "rm .git/hooks"),
        ] {
            fixture.sh(set_up);
            assert_eq!(fixture.attempt(COMMIT).expect(1, &[]).stderr, "REFUSED\n");
            assert_eq!(
                fixture.attempt_run("--rm", COMMIT).expect(1, &[]).stderr,
                "REFUSED\n",
                "{set_up}"
            );
            fixture.sh(undo);
        }
    }
}

#[test]
fn a_hook_that_cannot_be_shown_is_named_at_the_start() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!(
        "{MAKERS} script ~/hooks/pre-commit 'exit 1'; script ~/.ssh/pre-commit 'exit 1'; link ~/hooks/pre-commit tracked
        script ~/other/pre-commit '. ~/keys.sh'; echo export API_TOKEN=DUMMY > ~/keys.sh"
    ));
    for (folder, flags, reason) in [
        ("~/hooks", "--hide ~/hooks", "without ~/hooks: `hide` at --hide covers it"),
        ("~/.ssh", "", "without ~/.ssh: it has secrets"),
        ("~/other", "", "without ~/keys.sh: it seems to hold a credential"),
        ("~/hooks", "--write .", "could have made .git/config; to allow it: --read ~/hooks"),
        (
            "tracked",
            "",
            "could have made tracked/pre-commit; to allow it: --read ~/hooks/pre-commit",
        ),
    ] {
        fixture.sh(&format!("git config core.hooksPath {folder}"));
        fixture.attempt_run(flags, "true").expect(0, &["a hook cannot run here", reason]);
    }
    let granted = fixture.attempt_run("--read ~/hooks/pre-commit", COMMIT);
    assert_eq!(granted.expect(1, &[]).stderr, "");
}

#[test]
fn an_agent_has_its_scripts_imports_and_skills_but_not_what_they_guard() {
    let fixture = ordinary();
    fixture.sh(&format!(
        r#"{MAKERS} cd; mkdir -p .claude/skills dots/claude notes .agents/skills/s private .ssh
        script dots/guard.sh 'grep -f "$(dirname "$0")/denied.txt" || echo "never ~/private/plan" > /dev/null; ls ~/private/plan'
        echo rm > dots/denied.txt
        printf 'import rules\nprint(rules.NAME)\n' > dots/check.py; echo 'NAME = "module"' > dots/rules.py
        printf '\357\273\277@style.md\r\n`@~/private/plan` @~/.ssh/id\r\n' > dots/claude/CLAUDE.md
        echo 'style @~/notes/more.md' > dots/claude/style.md; echo more > notes/more.md; echo skill > .agents/skills/s/SKILL.md
        ln -s ~/dots/claude/CLAUDE.md .claude/; ln -s ../../.agents/skills/s .claude/skills/
        for file in private/plan .ssh/id dots/other.py notes/diary.md; do echo DUMMY > $file; done
        echo '{{"hooks": {{"Stop": [{{"hooks": [{{"command": "$DOTS/guard.sh"}}, {{"command": "python3 ~/dots/check.py ~/private/plan"}}]}}]}}}}' > .claude/settings.json"#
    ));
    let inside = "echo rm -r | $DOTS/guard.sh 2> /dev/null; python3 ~/dots/check.py; cd ~/.claude
        cat style.md ~/notes/more.md skills/s/SKILL.md; grep -rls DUMMY ~; true";
    let ended = fixture.attempt(&format!("DOTS=~/dots run --rm --profile claude sh -c '{inside}'"));
    let ended = ended.expect(0, &["the agent will not see ~/.ssh/id"]);
    assert_eq!(ended.stdout, "rm -r\nmodule\nstyle @~/notes/more.md\nmore\nskill\n");

    fixture.sh("mkdir .claude; echo '{\"hooks\": {\"Stop\": [{\"command\": \"sh ~/dots/other.py\"}]}}' > .claude/settings.json");
    let said =
        ["a hook cannot run here without ~/dots/other.py", "could have made .claude/settings.json"];
    fixture.attempt_run("--rm --profile claude", "test ! -e ~/dots/other.py").expect(0, &said);
}

#[test]
fn a_run_on_the_dotfiles_has_what_they_name_and_cannot_add_to_that() {
    let fixture = ordinary().with_repository();
    fixture.sh("mkdir -p ~/.claude ~/src/other; mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig
        git config --global include.path '~/local'; git config -f ~/local user.name Local
        echo @style.md > main.md; echo style > style.md; ln -s $PWD/main.md ~/.claude/CLAUDE.md
        echo DUMMY > ~/diary.md; git config -f ~/private user.name DUMMY");
    assert_eq!(fixture.run("git config user.name"), "Local\n");

    fixture.run("git config -f gitconfig --add include.path '~/private'; echo @~/diary.md | tee -a main.md >> style.md");
    fixture.sh("hardpan adopt; grep -q diary style.md");
    let look = "--rm --profile claude sh -c 'cat ~/diary.md ~/private; true'";
    for folder in [".", "../other"] {
        let ended = fixture.attempt(&format!("cd {folder}; run {look}"));
        assert_eq!(ended.expect(0, &["will not see ~/diary.md", "style.md"]).stdout, "");
    }
}

#[test]
fn a_guard_hook_in_home_blocks_a_tool_in_the_real_claude_code() {
    let fixture = with_node().with_repository();
    let peers = peers().display();
    fixture.sh(&format!(
        r#"{MAKERS} script ~/guards/guard.sh 'echo BLOCKED-BY-GUARD >&2; exit 2'; mkdir ~/.claude; echo 'touch made' > $TOP/step
        echo '{{"hooks": {{"PreToolUse": [{{"matcher": "Bash", "hooks": [{{"type": "command", "command": "~/guards/guard.sh"}}]}}]}}}}' > ~/.claude/settings.json"#
    ));
    let session = |flags: &str| {
        let script = format!(
            ": > $TOP/requests; /usr/bin/python3 {peers}/model.py
            export ANTHROPIC_API_KEY=dummy-key ANTHROPIC_BASE_URL=http://localhost:9000 PATH={peers}/node_modules/.bin:$PATH
            hardpan run --profile claude --read {peers} --allow-host localhost:9000 --timeout 2m {flags} -- \\
                claude -p go --dangerously-skip-permissions"
        );
        fixture.in_lab(&script).0.expect(0, &["all done"])
    };

    session("");
    assert!(fixture.read("../../../requests").contains("BLOCKED-BY-GUARD"));
    assert!(!fixture.status().concat().contains("made"));

    // Without its script the agent lets the tool through, and only hardpan says so.
    session("--hide ~/guards").expect(0, &["a hook cannot run here without ~/guards/guard.sh"]);
    assert!(fixture.status().concat().contains("made"));
}

#[test]
fn a_hook_finds_the_scripts_in_a_folder_that_it_names_and_nothing_else_there() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!(
        "{MAKERS} script ~/hooks.d/10-a 'echo REFUSED; exit 1'; echo DUMMY > ~/hooks.d/notes
        git config --global core.hooksPath ~/hooks; git config --global hooks.secretscan enabled"
    ));
    for code in [
        r#"for hook in ~/hooks.d/1*; do [ ! -x "$hook" ] || "$hook" || exit 1; done"#,
        r#"PATH="$HOME/hooks.d:$PATH"; if command -v 10-a > /dev/null; then 10-a; fi"#,
        r#"[ "$(git config hooks.secretscan)" = enabled ] || exit 0; cd ~/hooks.d && sh ./10-a"#,
    ] {
        fixture.sh(&format!("{MAKERS} script ~/hooks/pre-commit '{code}'"));
        assert_eq!(fixture.attempt(COMMIT).expect(1, &[]).stderr, "REFUSED\n");
        assert_eq!(
            fixture.attempt_run("--rm", COMMIT).expect(1, &[]).stderr,
            "REFUSED\n",
            "{code}"
        );
        fixture.sh("fails hardpan run --rm cat ~/hooks.d/notes");
    }
}

#[test]
fn hooks_are_found_through_gits_variables_and_its_template() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!(
        "{MAKERS} script ~/hooks/pre-commit 'echo REFUSED; exit 1'; link ~/hooks/pre-commit ~/template/hooks"
    ));
    let variables =
        "export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=~/hooks
        export GIT_CONFIG_KEY_1=http.https://example.org.extraHeader GIT_CONFIG_VALUE_1=DUMMY";
    fixture.attempt(&format!("{variables}; run --rm {COMMIT}")).expect(1, &["REFUSED"]);
    assert!(!fixture.sh(&format!("{variables}; run --rm env")).contains("DUMMY"));

    fixture.sh("git config --global init.templateDir ~/template");
    let in_a_new_one = format!("git init -q /tmp/new; cd /tmp/new; {COMMIT}");
    fixture.attempt_run("--rm", &in_a_new_one).expect(1, &["REFUSED"]);
}

#[test]
fn a_file_that_a_hook_names_and_that_is_no_code_is_named_at_the_start() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!(
        "{MAKERS} echo DUMMY | tee ~/.badwords > ~/.netrc; script .git/hooks/pre-commit 'grep -f ~/.badwords ~/.netrc'"
    ));
    let ended = fixture.attempt_run("--rm", "fails cat ~/.badwords 2> /dev/null");
    let said = ended.expect(0, &["a hook names ~/.badwords", "--read ~/.badwords"]).stderr;
    assert_eq!(said.lines().count(), 1, "{said}");
}

#[test]
fn an_agents_hook_is_found_wherever_its_settings_give_it() {
    let hooks = |line| format!(r#""hooks": {{"Stop": [{{"hooks": [{{"command": "{line}"}}]}}]}}"#);
    let with_variable =
        format!(r#"{{"env": {{"DIR": "HOME/guards"}}, {}}}"#, hooks("$DIR/guard.sh"));
    let from_its_folder = format!("{{{}}}", hooks("cd ~/guards && ./guard.sh"));
    let plain = format!("{{{}}}", hooks("~/guards/guard.sh"));
    let subagent = "---\nname: a\nhooks:\n  Stop:\n    - hooks:\n        - command: ~/guards/guard.sh\n---\nText";
    for (file, content, arguments) in [
        (".claude/settings.json", &*with_variable, ""),
        (".claude/settings.json", &from_its_folder, ""),
        (".claude/agents/a.md", subagent, ""),
        ("given.json", &plain, r#"--settings "$(cat ~/given.json)""#),
    ] {
        let fixture = ordinary();
        fixture.sh(&format!(
            "{MAKERS} script ~/guards/guard.sh 'echo guarded'; script ~/bin/claude '~/guards/guard.sh || exit 1'"
        ));
        let run = format!("hardpan run --rm --profile claude -- claude {arguments}");
        fixture.sh(&format!(
            "PATH=~/bin:$PATH; mkdir -p ~/.claude/agents; echo {{}} > ~/given.json; fails {run}"
        ));
        fixture.write(
            &format!("../../{file}"),
            &content.replace("HOME", fixture.home.to_str().unwrap()),
        );
        assert_eq!(fixture.sh(&format!("PATH=~/bin:$PATH; {run}")), "guarded\n", "{content}");
    }
}

#[test]
fn exec_says_that_it_does_not_see_a_commits_own_index() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!(
        "{MAKERS} hardpan start; script .git/hooks/pre-commit 'hardpan exec -- true'"
    ));
    let ended = fixture.attempt("echo more >> numbers; git commit -qam try; hardpan stop");
    ended.expect(0, &["in a git hook, use `hardpan run`"]);
}
