//! The manual is true: its transcripts run, its examples load, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::fixture::{Fixture, REPOSITORY, Server, built_example, ordinary, own_user};
use crate::prove::cards::first_unexpected;

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let folders = [
        ".",
        "docs",
        "docs/guides",
        "examples/best-of-five",
        "examples/collector",
        "examples/crews",
        "examples/parts",
    ];
    let files =
        folders.iter().flat_map(|folder| fs::read_dir(Path::new(REPOSITORY).join(folder)).unwrap());
    let paths = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn read_page(page: &str) -> String {
    fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap()
}

/// The content of a page's first code block in this language.
fn first_block(page: &str, language: &str) -> String {
    let text = read_page(page);
    let (_, rest) = text.split_once(&format!("```{language}\n")).unwrap();
    rest.split("```").next().unwrap().to_owned()
}

/// Plays the tutorial, with its server on a free port in place of the one that it shows.
fn follow_the_tutorial() {
    let page = "docs/tutorial.md";
    let fixture = ordinary();
    fixture.write("server.py", &first_block(page, "python").replace("8765", "0"));
    let server = Server::start(&fixture, "exec python3 server.py 2> /dev/null");
    fixture.follow_text(page, &read_page(page).replace("localhost:8765", &server.url));
}

fn follow_the_guide_to_an_untrusted_repository() {
    let page = "docs/guides/untrusted-repository.md";
    let fixture = ordinary().with_repository();
    fixture.write("hardpan.toml", "[files]\nread = [\"~/.ssh\"]\n");
    fixture.write(
        "install.sh",
        "#!/bin/sh\necho built > app; echo ./app > .git/hooks/post-checkout; echo installed\n",
    );
    fixture.write("untrusted.toml", &first_block(page, "toml"));
    fixture.sh("chmod +x install.sh; mkdir ~/.ssh; mv untrusted.toml ~");
    fixture.follow(page);
}

fn follow_the_guide_to_a_test_suite() {
    let fixture = ordinary();
    fixture.write(
        "run-tests",
        r#"#!/bin/sh
        if [ "$1" = --all ]; then echo 'test data' > ~/.myapp/data.json; fi
        echo 'tests passed' | tee test.log"#,
    );
    fixture.sh("chmod +x run-tests; mkdir ~/.myapp; echo 'real data' > ~/.myapp/data.json");
    fixture.follow("docs/guides/test-suite.md");
}

fn follow_the_guide_to_a_harness() {
    let page = "docs/guides/harness.md";
    // The ordinary user may have no way into the repository, which has the SDK.
    let fixture = own_user();
    fixture.write("notes.md", "teh notes\n");
    fixture.write("harness.py", &first_block(page, "python"));
    fixture.sh(&format!("mv harness.py ~; cp -r '{REPOSITORY}/sdk/python/src/hardpan' ~"));
    fixture.follow(page);
}

#[test]
fn the_transcripts_are_real() {
    let fixture = ordinary().with_repository();
    fixture.sh("echo 'teh notes' > notes.md; git add .; git commit -qm notes");
    fixture.follow("README.md");

    follow_the_tutorial();
    follow_the_guide_to_an_untrusted_repository();
    follow_the_guide_to_a_test_suite();
    follow_the_guide_to_a_harness();
    ordinary().with_repository().follow("docs/guides/agent.md");
    ordinary().with_repository().follow("docs/guides/ci.md");
    ordinary().with_repository().follow("docs/troubleshooting.md");

    ordinary().follow("docs/running.md");
    ordinary().follow("docs/joining.md");
    ordinary().follow("docs/live-edits.md");
    ordinary().with_repository().follow("docs/permission-sources.md");
    ordinary().with_repository().follow("docs/checkpoints.md");
    ordinary().with_repository().follow("docs/adopting.md");
}

#[test]
fn each_toml_example_loads_without_an_error() {
    let mut count = 0;
    for (path, text) in pages() {
        for example in text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap())
        {
            let fixture = ordinary();
            fixture.sh("mkdir -p ../library out migrations ~/.myapp/data/held ~/.config/hardpan/profiles; touch collect.py .env.example");
            fixture.write("example.toml", example);
            let (script, expected) = match example {
                _ if example.contains("[[card]]") => {
                    ("hardpan prove --deck example.toml --filter example/", "1 prevented")
                }
                _ if example.contains("[[leg]]") => {
                    ("hardpan gate example.toml --json || test $? = 1", "\"legs\":[{")
                }
                _ if example.contains("[agent]") => (
                    "cp example.toml ~/.config/hardpan/profiles; hardpan run --profile example echo ran",
                    "ran",
                ),
                _ => ("mv example.toml hardpan.toml; hardpan trust --json", "\"trusted\":true"),
            };
            eprintln!("{}", path.display());
            fixture.attempt(script).expect(0, &[expected]);
            count += 1;
        }
    }
    assert!(count >= 8);
}

#[test]
fn each_link_and_each_cited_card_exists() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', '\'', ',', '.'], "")
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{}: {link}",
                path.display()
            );
        }
    }
    let security = fs::read_to_string(format!("{REPOSITORY}/docs/security.md")).unwrap();
    let rows = security.lines().filter(|line| line.starts_with("| CVE"));
    let cards = Vec::from_iter(
        rows.flat_map(|row| row.split('`').skip(1).step_by(2)).filter(|code| code.contains('/')),
    );
    let proof = ordinary().json(&format!("hardpan prove --json --card {}", cards.join(",")));
    assert_eq!(first_unexpected(&proof), None);
}

/// The help of `command`, and of each command below it.
fn reference(fixture: &Fixture, command: &str) -> String {
    let help = fixture.sh(&format!("{command} -h"));
    // After the usage, each section that is none of these lists commands.
    let others = ["Arguments:", "Options:", "Policy ", "Examples:"];
    let (_, after_usage) = help.split_once("\nUsage: ").unwrap();
    let sections = after_usage.split("\n\n").skip(1);
    let lists = sections.filter(|section| !others.iter().any(|title| section.starts_with(title)));
    let names = lists
        .flat_map(|list| list.lines().skip(1))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help");
    let own = format!("\n## {command}\n\n```text\n{help}```\n");
    own + &String::from_iter(names.map(|name| reference(fixture, &format!("{command} {name}"))))
}

#[test]
fn the_command_reference_is_current() {
    let head = "# Commands\n\n\
        This page lists every `hardpan` command with its flags and examples. Use it to look up a flag, or to find the\n\
        command for a job. If you are new to hardpan, begin with the [README](../README.md).\n\n\
        `hardpan COMMAND -h` prints the same text. To update this page, run `UPDATE=1 cargo test command_reference`.\n";
    let page = format!("{REPOSITORY}/docs/commands.md");
    let current = head.to_owned() + &reference(&ordinary(), "hardpan");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&page, &current).unwrap();
    }
    assert!(
        fs::read_to_string(page).unwrap() == current,
        "run `UPDATE=1 cargo test command_reference`"
    );
}

#[test]
fn completions_and_man_pages_cover_the_commands_flags() {
    let fixture = ordinary();
    fixture.write(
        "complete",
        "source <(hardpan completions bash); COMP_WORDS=(hardpan run --allow-h); COMP_CWORD=2
        _hardpan hardpan --allow-h run; echo $COMPREPLY",
    );
    assert_eq!(fixture.sh("bash complete"), "--allow-host\n");
    fixture.sh("hardpan manpages man");
    assert!(fixture.read("man/hardpan-part-run.1").contains(r"\-\-trace"));
}

#[test]
fn the_example_harness_runs_at_once_and_adopts_in_order() {
    let harness = built_example("harness");
    let fixture = own_user();
    let tasks = "'echo 1 > same' 'echo 2 > same' 'touch failed; echo no >&2; false' 'touch .envrc'";
    let ended = fixture.attempt(&format!("{} {tasks} $(seq -f ':>%g' 28)", harness.display()));
    ended.expect(
        1,
        &[
            "task-1: 1 adopted, 0 left",
            "task-2: 0 adopted, 1 left",
            r"task-3: Exited(1), discarded: no\n",
            "task-4: 0 adopted, 1 left",
        ],
    );
    assert_eq!((fixture.read("same"), fixture.sh("ls -A | wc -l")), ("1\n".into(), "29\n".into()));
    fixture.sh("hardpan receipts verify");
}
