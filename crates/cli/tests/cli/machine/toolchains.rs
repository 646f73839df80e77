//! Version managers, package stores and caches that are kept in home.

use super::references::MAKERS;
use crate::fixture::ordinary;

#[test]
fn mise_keeps_its_pinned_versions_and_its_trust_wherever_they_are() {
    let fixture = ordinary().with_peer("mise");
    let caller = "export MISE_OFFLINE=1 MISE_DATA_DIR=~/tools MISE_CONFIG_DIR=~/settings XDG_STATE_HOME=$TOP/state
        export PATH=~/tools/shims:$PATH";
    fixture.sh(&format!(
        r#"{MAKERS} {caller}; mkdir -p ~/settings/conf.d
        script ~/tools/installs/node/18.0.0/bin/node 'echo 18 $FIRST $SECOND'; script ~/tools/installs/node/20.0.0/bin/node 'echo 20 $FIRST $SECOND'
        printf '[tools]\nnode = "18.0.0"\n' > ~/settings/config.toml; printf '[env]\nFIRST = "global"\n' > ~/settings/conf.d/env.toml
        printf '[env]\nSECOND = "trusted"\n' > mise.toml; mise trust -q; mise reshim"#
    ));
    let both = format!("{caller}; node; run --rm node");
    assert_eq!(fixture.sh(&both), "18 global trusted\n".repeat(2));
    fixture.sh("echo node 20.0.0 > ../.tool-versions");
    assert_eq!(fixture.sh(&both), "20 global trusted\n".repeat(2));
}

#[test]
fn pnpm_adds_to_a_project_from_the_store_that_it_has_outside() {
    let fixture = ordinary().with_peer("pnpm");
    fixture.sh(r#"for name in one two; do
            mkdir ~/$name; echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > ~/$name/package.json; tar czf $name.tgz -C ~ $name
        done
        echo {} > package.json; printf 'offline: true\nupdateNotifier: false\n' > pnpm-workspace.yaml; pnpm add ./one.tgz"#);
    let inside = fixture
        .run("pnpm add ./two.tgz >&2; ls node_modules; find . -name .pnpm-store; pnpm store path");
    assert_eq!(inside, format!("one\ntwo\n{}", fixture.sh("pnpm store path")));

    // A store that the project or the user has chosen stays theirs.
    for file in ["~/.config/pnpm/config.yaml", "pnpm-workspace.yaml"] {
        fixture.sh(&format!("mkdir -p ~/.config/pnpm; echo storeDir: $(mktemp -d -p ~) >> {file}"));
        assert_eq!(fixture.run("pnpm store path"), fixture.sh("pnpm store path"));
    }
}

#[test]
fn pre_commit_runs_the_hooks_that_it_has_fetched_outside() {
    let fixture = ordinary().with_repository();
    let caller = "export PRE_COMMIT_HOME=~/stores/pre-commit";
    fixture.sh(&format!(
        r#"{caller}; git init -q ~/checks; cd ~/checks
        echo '- {{id: stop, name: stop, entry: STOPPED, language: fail, files: bad}}' > .pre-commit-hooks.yaml
        git add .; git commit -qm checks; git tag v1; cd -
        echo "repos: [{{repo: $HOME/checks, rev: v1, hooks: [{{id: stop}}]}}]" > .pre-commit-config.yaml
        pre-commit install --install-hooks; rm -rf ~/checks"#
    ));
    let commit = "touch bad; git add .; git commit -qm bad";
    fixture.attempt(&format!("{caller}; run --rm sh -c '{commit}'")).expect(1, &["STOPPED"]);
}

#[test]
fn stores_are_warm_at_their_usual_places_and_where_variables_move_them() {
    let fixture = ordinary();
    let stores = [
        ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright", "chromium-1"),
        ("BUN_INSTALL", ".bun", "install/cache"),
        ("DENO_DIR", ".cache/deno", "npm"),
        ("YARN_GLOBAL_FOLDER", ".yarn/berry", "cache"),
        ("NUGET_PACKAGES", ".nuget/packages", "library"),
        ("CONDA_PKGS_DIRS", ".conda/pkgs", "python"),
        ("PIXI_CACHE_DIR", ".cache/rattler", "pkgs"),
        ("PIPX_HOME", ".local/share/pipx", "venvs"),
        ("UV_TOOL_DIR", ".local/share/uv/tools", "ruff"),
        ("VOLTA_HOME", ".volta", "tools"),
    ];
    let mut usual = String::new();
    let mut moved = String::new();
    let mut caller = String::new();
    for (variable, top, folder) in stores {
        usual += &format!(" ~/{top}/{folder}");
        moved += &format!(" ~/moved/{top}/{folder}");
        caller += &format!("export {variable}=~/moved/{top}\n");
    }

    for (caller, folders) in [("", usual), (&*caller, moved)] {
        let each = |code: &str| format!("for folder in {folders}; do {code}; done");
        fixture.sh(&format!("{MAKERS} {}", each("script $folder/tool 'echo warm'")));
        let inside = each("$folder/tool; touch $folder/new");
        assert_eq!(
            fixture.sh(&format!("{caller} run sh -ec '{inside}'")),
            "warm\n".repeat(stores.len())
        );
        fixture.sh(&each("test ! -e $folder/new"));
    }

    fixture.sh("cd ~/.cache/ms-playwright; mkdir mcp-chrome-1; echo DUMMY > mcp-chrome-1/Cookies");
    fixture
        .attempt_run("", "cat ~/.cache/ms-playwright/mcp-chrome-1/Cookies")
        .expect(1, &["Permission denied"]);
}
