//! Scopes, `trust` and `init`.

use crate::fixture::{Fixture, each_user};

#[test]
fn a_workspace_file_that_grants_needs_trust_for_its_exact_content() {
    for fixture in each_user().map(Fixture::with_repository) {
        fixture.sh("mkdir ../one ../two; printf '[files]\\nhide = [\"numbers\"]\\n' > hardpan.toml; run true; echo 'read = [\"../one\"]' >> hardpan.toml");
        fixture
            .attempt("run true")
            .expect(125, &["hardpan.toml grants access, and is not trusted", "hardpan trust"]);
        fixture.attempt("hardpan trust --dry-run").expect(1, &["+ read = [\"../one\"]"]);
        fixture
            .attempt("run --envelope hardpan.toml fails hardpan trust; run true")
            .expect(125, &["is not trusted"]);
        fixture.sh("hardpan trust; run ls ../one; git add .; git commit -qm envelope; git worktree add -q ../linked
            cd ../linked; sed -i 's/$/\\r/' hardpan.toml; run ls ../one");

        fixture.sh("printf '[files]\\nread = [\"../one\", \"../two\"]' > hardpan.toml");
        fixture.attempt("run true").expect(125, &["has changed since it was trusted"]);
        let shown = "beyond the version that you trusted, hardpan.toml allows:\n  + read = [\"../two\"]\n  - hide = [\"numbers\"]\nhardpan.toml is trusted\n";
        assert_eq!(fixture.sh("hardpan trust; run ls ../two"), shown);
        fixture.attempt("cp -a . ../copy; cd ../copy; run true").expect(125, &["not trusted"]);
    }
}

#[test]
fn the_envelope_is_read_from_live_files_and_never_from_the_stage() {
    for fixture in each_user() {
        fixture.sh("echo DUMMY > secret; printf '[files]\\nhide = [\"secret\"]' > hardpan.toml; run sh -c ': > hardpan.toml'; hardpan adopt");
        fixture.attempt("run cat secret").expect(1, &["Permission denied"]);
    }
}

#[test]
fn grants_add_up_and_a_folder_above_can_only_narrow() {
    for fixture in each_user() {
        fixture.sh("git init -q; mkdir -p ~/.config/hardpan ~/users ~/aboves ~/flags; touch secret
            printf '[files]\\nread = [\"~/users\"]\\n[limits]\\ntime = \"1h\"' > ~/.config/hardpan/hardpan.toml
            printf '[files]\\nread = [\"~/aboves\"]\\nhide = [\"*/secret\"]' > ../hardpan.toml");
        fixture
            .attempt("run --read ~/flags --write secret sh -c 'ls ~ | xargs; cat secret'")
            .expect(1, &["flags src users\n", "Permission denied"]);
        let why = |path: &str| fixture.sh(&format!("hardpan why {path}"));
        assert_eq!(
            why("secret"),
            "secret: hidden: it fails to open\n  rule: ~/src/hardpan.toml:3: hide = [\"*/secret\"]\n  scope: parent folder\n"
        );
        assert!(why("~/users/file").ends_with("scope: user\n"));
        assert!(
            why(".git/hooks/pre-commit")
                .contains("\n  held: git runs this outside the sandbox at your next commit")
        );
    }
}

#[test]
fn init_writes_a_file_that_fits_and_needs_no_trust() {
    for fixture in each_user() {
        fixture.sh("mkdir ../helper deploy; echo API_KEY=DUMMY > .env; echo 'helper = { path = \"../helper\" }' > Cargo.toml; hardpan init");
        let written = fixture.read("hardpan.toml");
        assert!(
            ["\nhide = [\".env\"]", "\nhold = [\"deploy\"]", "# read = [\"../helper\"]"]
                .iter()
                .all(|line| written.contains(line)),
            "{written}"
        );
        fixture.attempt("hardpan audit; run cat .env").expect(1, &["0 open", "Permission denied"]);
        fixture.attempt("hardpan init").expect(2, &["exists already"]);
        assert_eq!(fixture.read("hardpan.toml"), written);
        fixture.sh("mkdir ~/.myapp; sed -i -E 's/^# ([a-z_]+ = )/\\1/' hardpan.toml; hardpan trust; run ls ../helper");
    }
}
