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
