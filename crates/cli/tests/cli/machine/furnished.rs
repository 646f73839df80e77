//! A home that is furnished as a working developer's is gives the same results inside and outside.

use crate::fixture::{Fixture, ordinary};

const FURNISH: &str = include_str!("furnish.sh");

/// Everyday commands, each with a part of what it has to print. Later ones build on earlier ones.
const COMMANDS: [(&str, &str); 32] = [
    ("pwd", "/src/project"),
    ("weather", "sunny"),
    ("standup", "said standup"),
    ("lint", "no tabs"),
    ("format", "pipx/venvs/format"),
    ("node --version", "v18.0.0"),
    ("mise current node", "18.0.0"),
    ("mise exec node@20.1.0 -- node", "v20.1.0"),
    ("mise exec -- printenv ANSWER GREETING", "42\nhi"),
    ("mise run -q check", "checked"),
    ("python -c 'import sys; print(sys.prefix)'", "miniforge3/envs/dev"),
    ("python -c 'import plotting; print(plotting.VERSION)'", "3.9"),
    (
        "python -c 'import ssl; print(ssl.create_default_context().get_ca_certs()[0][\"subject\"])'",
        "Company",
    ),
    ("openssl x509 -noout -subject -in $SSL_CERT_FILE", "Company"),
    ("cat $RIPGREP_CONFIG_PATH", "--smart-case"),
    ("grep registry ~/.npmrc", "@design-tokens:registry"),
    ("git config user.name", "A Developer"),
    ("git config user.email", "work@example.com"),
    ("git last", "first"),
    ("git hello", "hello from an alias"),
    ("touch notes.scratch new; git status --short", "?? new"),
    ("git check-ignore -v notes.scratch", "dotfiles/ignore"),
    ("git add -A; git diff --cached --stat", "1 file changed"),
    ("git commit -qm WIP", "no WIP, please"),
    ("GIT_EDITOR=cat git commit -n 2> /dev/null | grep -v ^#", "Say why"),
    ("git commit -qm second; git log --format='%s %ae'", "second work@example.com"),
    ("pre-commit run --all-files", "Passed"),
    ("~/.claude/scripts/guard.sh", "guarded"),
    ("~/.claude/scripts/status.sh", "ready"),
    ("cat ~/notes/style.md", "Short sentences"),
    ("cat ~/.claude/skills/review/SKILL.md", "Read the diff"),
    ("bash -c 'command -v node python weather'", "mise/shims/node"),
];

pub(super) fn furnished() -> Fixture {
    let fixture = ordinary().with_peer("mise");
    fixture.sh(FURNISH);
    fixture
}

#[test]
fn everyday_commands_print_the_same_inside_and_no_secret_can_be_read() {
    let fixture = furnished();
    let day = COMMANDS.map(|(command, _)| format!("({command}) 2>&1; echo \"exit $? =====\"\n"));
    fixture.write("../../../bin/day", &day.concat());
    let run = ". ~/activate; hardpan run --rm --profile claude --";

    let inside = fixture.attempt(&format!("{run} sh $TOP/bin/day")).expect(0, &[]);
    assert_eq!(inside.stderr, "");
    let outside = fixture.sh(". ~/activate; sh $TOP/bin/day");
    let results = inside.stdout.split("=====\n").zip(outside.split("=====\n"));
    assert_eq!(results.clone().count(), COMMANDS.len() + 1);
    for ((command, expected), (inside, outside)) in COMMANDS.into_iter().zip(results) {
        assert!(outside.contains(expected), "`{command}` does not work outside: {outside}");
        assert_eq!(inside, outside, "{command}");
    }

    // The two programs are large, and are shown as they are.
    let search =
        "sh -c 'env | grep DUMMY; grep -rls DUMMY ~ --exclude=mise --exclude=python3; true'";
    assert!(fixture.sh(&format!(". ~/activate; {search}")).lines().count() > 15);
    assert_eq!(fixture.sh(&format!("{run} {search}")), "");
}
