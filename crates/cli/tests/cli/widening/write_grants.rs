//! Under `write`, sources at known places are read-only, and the others are detected.

use crate::fixture::{Fixture, each_user};

#[test]
fn known_sources_are_read_only_and_the_folders_above_them_stay_put() {
    for fixture in each_user().map(Fixture::with_repository) {
        fixture.sh("mkdir -p .github/workflows shared; touch .github/workflows/ci.yml shared/npmrc; ln -s shared/npmrc .npmrc; touch ~/.bashrc; ln ~/.bashrc rc");
        let attempts = [
            "touch .git/hooks/pre-commit",
            "git config core.pager x",
            "echo x >> .github/workflows/ci.yml",
            "echo x >> shared/npmrc",
            "echo x >> rc",
            "rm .npmrc",
            "mv shared moved",
            "mv .github moved",
            "mv .git moved",
        ];
        let before = fixture.content();
        for attempt in attempts {
            fixture.attempt_run("--write .", &format!("fails sh -c '{attempt}'")).expect(0, &[]);
            fixture.content().assert_is(&before, attempt);
        }
        let ended = fixture.attempt_run(
            "--write .",
            "echo more >> numbers; git commit -qam live; git checkout -qb topic; touch Makefile",
        );
        assert_eq!(
            (ended.expect(0, &[]).stderr, fixture.sh("git log --format=%s")),
            (String::new(), "live\nfirst\n".to_owned())
        );
        for attempt in attempts {
            fixture.sh(&format!("rm -rf moved; {attempt}"));
        }
    }
}

#[test]
fn other_sources_are_named_at_exit_as_detected_and_left_where_they_are() {
    for fixture in each_user().map(Fixture::with_repository) {
        fixture.sh("mkdir -p src/deep; touch src/deep/.envrc src/.npmrc; printf '[files]\\ndeny_write = [\"*.sql\"]' > hardpan.toml");
        for (change, path) in [
            ("mkdir -p a/b/.Claude; touch a/b/.Claude/settings.json", "a/b/.Claude/settings.json"),
            ("echo x >> src/deep/.envrc", "src/deep/.envrc"),
            ("rm src/.npmrc", "src/.npmrc"),
            ("git init -q sub; git -C sub config core.pager x", "sub/.git/config"),
            ("git init -q --bare bare; touch bare/hooks/update", "bare/hooks/update"),
            ("ln -s src .cargo", ".cargo"),
            ("touch new.sql", "new.sql"),
        ] {
            let ended = fixture.attempt_run("--write . --report ../report", change);
            ended.expect(
                123,
                &["1 permission source changed", "detected, not prevented", &format!("  {path}: ")],
            );
            assert_eq!(fixture.json("cat ../report")["detected"][0]["path"], path);
            assert_eq!(fixture.has(path), !change.starts_with("rm"));
        }
        fixture.attempt_run("--write .", "touch .mcp.json; exit 5").expect(5, &[".mcp.json"]);
        fixture.attempt_run("--write .", "git init -q harmless").expect(0, &[]);
        fixture
            .attempt_run("--write .", "mkdir shut; touch shut/.envrc; chmod 100 shut")
            .expect(123, &["shut"]);
    }
}

#[test]
fn rewriting_a_source_with_the_same_bytes_is_not_reported() {
    for fixture in each_user() {
        let source = ".venv/lib/site-packages/a.pth";
        fixture.sh(&format!("mkdir -p $(dirname {source}); echo same > {source}"));
        fixture
            .attempt_run("--write .", &format!("rm {source}; echo same > {source}"))
            .expect(0, &[]);
        fixture.attempt_run("--write .", &format!("echo else > {source}")).expect(123, &[source]);
    }
}
