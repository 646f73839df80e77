//! Tools of many kinds, each tried in one project.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hardpan_envelope::{Envelope, Flags};
use hardpan_host::Host;

use crate::{Source, Sources, Workspace};

/// The project that every command is tried in. A file that starts with `#!` is executable.
const FILES: [(&str, &str); 30] = [
    ("s", ""),
    ("notes", ""),
    ("data/rows", ""),
    ("x", "#!/bin/sh\n. \"$(dirname \"$0\")/lib/common\"\ncat ./notes > ./s\n"),
    ("lib/common", "./lib/deep\n"),
    ("bin/book", "#!/usr/bin/env python3\nimport json, shared\nopen('./s')\n"),
    ("pkg/__init__.py", ""),
    ("pkg/mod.py", "from . import helper\nfrom shared.rules import x\nrun(['./steps/one.sh'])\n"),
    ("pkg/state.json", ""),
    ("shared/rules.py", ""),
    ("apart/unused.py", ""),
    ("src/app/cli.py", ""),
    ("pyproject.toml", "[project.scripts]\nbook = 'app.cli:main'\n"),
    ("js/tool.js", "const fs = require('fs'), a = require('./a');\nfs.readFileSync('./s')\n"),
    ("js/a.js", "import b from \"../more/b.mjs\"\n"),
    ("js/unused.js", ""),
    ("js/uses.js", "require('left-pad')"),
    ("rb/tool.rb", "require_relative 'a'\n"),
    ("sub/run", "#!/bin/sh\n"),
    ("sub/Makefile", "all:\n\t./inner\n"),
    ("Makefile", "PY := python3\ninclude rules.mk\nbook:\n\t@$(PY) -m pkg.mod ./s\n"),
    ("rules.mk", "other: ; sh steps/two\n"),
    (
        "package.json",
        r#"{"scripts": {"book": "npm run inner", "inner": "node js/tool.js; npm run book",
            "prebook": "sh steps/two", "lint": "node js/unused.js"}}"#,
    ),
    ("loop.sh", ". ./loop.sh\n"),
    ("heredoc.sh", "python3 - <<END\nopen(\"./s\")\nEND\n"),
    ("imports.sh", "python3 - \"$@\" <<'END'\nimport pkg\nEND\necho import apart\n"),
    ("auto/Makefile", "all: ../js/tool.js ../notes\n\tnode $<\nboth: a b\n\tcat $^ | sh\n"),
    ("pl/tool.pl", "use lib \"$FindBin::Bin/own\";\nuse Book;\n"),
    ("pl/own/Book.pm", ""),
    ("store/a", ""),
];
const STATE_PATHS: [&str; 4] = ["s", "store", "pkg/state.json", "later/s"];

struct Project {
    host: Host,
    _home: tempfile::TempDir,
}

impl Project {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let top = home.path().join("project");
        for (name, text) in FILES {
            let path = top.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            if text.starts_with("#!") {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
        let host = Host::new(&top, [("HOME".into(), home.path().into())]).unwrap();
        Self { host, _home: home }
    }

    /// The sources under an envelope whose one tool has this command, with `|` between its words.
    /// A pipe is written `¦`.
    fn sources(&self, command: &str) -> Sources {
        let top = &self.host.folder;
        let text = format!("calls.allowed_state_paths = {STATE_PATHS:?}");
        fs::write(top.join("hardpan.toml"), text).unwrap();
        let mut envelope = Envelope::load(&self.host, top, &Flags::default()).unwrap();
        let words = command.split('|').map(|word| word.replace('¦', "|"));
        envelope.restrictions.tool_commands.push(words.collect());

        let workspace = Workspace { path: top.clone(), repository: None };
        Sources::derive(&self.host, &workspace, &[top], &envelope)
    }

    fn is_held(&self, sources: &Sources, path: &str) -> bool {
        sources.at(&self.host.folder.join(path)).is_some_and(|source| source.is_held())
    }

    /// The state paths that are a source or have a place for one, for which `call` refuses an envelope.
    fn refused_state_paths(&self, sources: &Sources) -> Vec<&str> {
        let has_place =
            |path: &str| sources.placed_in(&self.host.folder.join(path)).any(Source::is_held);
        let is_refused = |path: &&str| self.is_held(sources, path) || has_place(path);
        STATE_PATHS.into_iter().filter(is_refused).collect()
    }
}

#[test]
fn a_tools_code_is_held_however_it_is_started_and_its_data_is_not() {
    let package = "pkg/mod.py pkg/helper.py pkg/__pycache__/mod.cpython-312.pyc shared/rules.py";
    let script = "x lib/common lib/deep";
    let project = Project::new();
    let mut wrong = Vec::new();
    for (command, held, free) in [
        ("python3|-m|pkg.mod|./s", package, "apart/unused.py notes pkg/notes.txt"),
        ("python3|-m|pkg.mod", "json.py re/__init__.py steps/one.sh", "js/a.js"),
        ("/usr/bin/python3.12|-W|ignore|-uBmpkg", package, "ignore"),
        ("python3|-m|absent.mod", "absent/mod.py absent.py", "pkg/mod.py"),
        ("python3|-X|utf8|bin/book|notes", "bin/book bin/json.py shared/rules.py", "notes a.py"),
        ("python3|-c|import pkg; print({1: open('./s')})", package, "apart/unused.py"),
        ("python3|steps/{name}.py", "steps/any.py", "steps/any.txt"),
        ("python3|-m|pytest", "apart/unused.py", "notes"),
        ("./bin/book|{state}|./notes", "bin/book bin/json.py", "notes"),
        ("env|-u|A|B=1|PYTHONPATH=apart|python3|-m|unused", "apart/unused.py", "notes"),
        ("env|-S|python3 -m pkg", package, "notes"),
        ("timeout|-k|1|5|nice|./x", script, "notes"),
        ("uv|run|--with|rich|python|-m|pkg", "pkg/mod.py uv.lock .venv/bin/python", "notes"),
        ("uv|run|book", "src/app/cli.py pyproject.toml", "apart/unused.py"),
        ("some-runner|--fast|python3|-m|pkg", package, "notes"),
        ("some-interpreter|notes|./s|store/a", "notes", "data/rows"),
        ("node|js/tool", "js/tool.js js/a.js more/b.mjs", "js/unused.js node_modules/a/a.js"),
        ("node|--require=./js/a|-r|./early|--import|./b.mjs|-e|1", "js/a.js early.js b.mjs", "x"),
        ("node|js/uses.js", "node_modules/a/a.js js/node_modules/a.js package.json", "js/a.js"),
        ("npx|tsx|js/tool.js", "js/a.js node_modules/.bin/tsx", "js/unused.js"),
        ("npm|run|-s|book", "package.json js/a.js steps/two", "js/unused.js"),
        ("ruby|-Igems|rb/tool.rb", "rb/a.rb gems/a/b.rb", "rb/b.rb"),
        ("perl|-lane|print|./s|notes", "", "notes"),
        ("awk|-F|,|-f|prog|notes", "prog", "notes"),
        ("java|-Xmx1g|-jar|out/tool.jar|./s", "out/tool.jar", "A.class"),
        ("java|-cp|classes:jars/*|a.Main", "classes/a/Main.class jars/b.jar", "classes/a.txt"),
        ("make|book", "Makefile GNUmakefile rules.mk steps/two pkg/mod.py", "notes"),
        ("make|all|-C|sub", "sub/Makefile sub/inner", "sub/notes"),
        ("cargo|run|-q|--|./s", "src/main.rs a/build.rs Cargo.toml", "README.md target/a.json"),
        ("go|run|./cmd/book", "cmd/book/main.go inner/a.go go.mod", "README.md"),
        ("sh|-c|./x", script, "notes"),
        ("sh|-c|. ./lib.sh; source notes", "lib.sh notes", "data/rows"),
        ("bash|-euo|pipefail|-ce|{ cd sub && ./run ${A:-b}; }", "sub/run", "pipefail"),
        ("sh|-c|echo \"$(./x)\" `sh steps/two`", "x steps/two", "notes"),
        ("sh|-c|. \"$0\"; cat \"$1\"|lib/common|notes", "lib/common lib/deep", "notes"),
        ("sh|-c|for f in steps/*.sh; do sh $f; done", "steps/new.sh", "steps/a.txt"),
        ("sh|-c|cat notes ¦ sh; eval \"$(cat data/rows)\"", "notes data/rows", "x"),
        ("sh|-c|NODE_OPTIONS='-r ./early' PATH=tools:$PATH a", "early.js tools/a", "notes"),
        ("sh|loop.sh", "loop.sh", "lib.sh"),
        ("sh|heredoc.sh", "heredoc.sh", "notes"),
        ("sh|-c|cat ./s ./notes; wc -l < data/rows; (echo) > ./s", "", "notes data/rows"),
        ("sh|-c|n=$(cat ./s); case $n in */*) ls $(pwd)/;; esac", "", "notes data/rows"),
        ("sh|-c|echo $(( $(cat ./s) + 1 )) $(cat notes) > ./s", "", "notes"),
        ("sh|-c|echo $(date) > $1/a|sh|{state}", "", "store/a data/a"),
        ("sh|imports.sh", "pkg/mod.py", "apart/unused.py"),
        ("make|-C|auto", "js/tool.js js/a.js auto/a auto/b", "notes"),
        ("perl|pl/tool.pl", "pl/own/Book.pm", "notes"),
        ("sh|-c|top=$(git rev-parse --show-toplevel); . \"$top/lib/common\"", "lib/deep", "x"),
        ("sh|-c|tail -n +2 steps/a.sh ¦ sh; cp steps/b.sh /tmp", "steps/a.sh steps/b.sh", "notes"),
        ("some-tool|./later|--language|python|./s", "", "later/s"),
        ("grep|-c|a|pkg/mod.py|./x", "", "pkg/mod.py x"),
        ("sh|{script}", "", "notes"),
    ] {
        let sources = project.sources(command);
        let missed = held.split_whitespace().filter(|path| !project.is_held(&sources, path));
        wrong.extend(missed.map(|path| format!("{command}: {path} is not held")));

        let needless = free.split_whitespace().filter(|path| project.is_held(&sources, path));
        let needless = needless.chain(project.refused_state_paths(&sources));
        wrong.extend(needless.map(|path| format!("{command}: {path} is held")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_state_path_that_is_run_is_still_a_source() {
    let project = Project::new();
    for command in ["./s", "sh|s", "sh|-c|. ./s", "sh|-c|cat s ¦ sh", "sh|{state}", "sh|-c|sh <s"]
    {
        let sources = project.sources(command);
        assert!(project.refused_state_paths(&sources).contains(&"s"), "{command}");
    }
}

#[test]
fn a_script_in_a_state_folder_is_a_source_however_deep_that_folder_is() {
    let project = Project::new();
    let sources = project.sources("sh|{state}/job");
    assert!(project.is_held(&sources, "later/s/job") && !project.is_held(&sources, "data/job"));
}

#[test]
fn code_that_cannot_be_followed_to_its_end_holds_every_script() {
    let project = Project::new();
    let sources = project.sources(&format!("{}true", "env|".repeat(100)));
    assert!(project.is_held(&sources, "apart/unused.py"));
    assert!(!project.is_held(&sources, "notes"));
}
