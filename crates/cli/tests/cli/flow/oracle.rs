//! A user and a run that stays up take turns at random. The same steps in one bare tree say what is right.
//!
//! The run has to see the bare tree after every step. So has the user, whenever all is adopted. The user
//! cannot see what waits in the stage, so a step whose outcome depends on that follows an adoption.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::LISTING;
use crate::fixture::{Fixture, Started, ordinary};

/// For each of the four tests.
const SEQUENCES: u64 = 4;
const STEPS: usize = 12;

/// With these, the same commit has the same id in both trees.
const DATES: &str =
    "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'";
const GIT_STATE: &str =
    "git symbolic-ref -q HEAD || :; git for-each-ref; git stash list; git ls-files -s
    git log -1 --format=%H; git fsck --strict --no-dangling 2>&1";

struct Game<'a> {
    run: &'a Started,
    random: Rng,
    syncs: bool,
    steps: usize,
    /// Whether the run may have changes that wait, and whether its repository may.
    has_changes: bool,
    has_git_changes: bool,
}

/// How often things happened. A test in which nothing is ever adopted would prove nothing.
#[derive(Debug, Default)]
struct Counts {
    beside_changes: usize,
    adopted: usize,
    undone: usize,
    discarded: usize,
}

impl Game<'_> {
    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names[self.random.usize(..names.len())]
    }

    /// An edit that commutes with each of the other side's: it is of another line, or in another folder.
    fn edit(&mut self, who: char) -> String {
        self.steps += 1;
        let word = format!("{who}{}", self.steps);
        let line = self.steps * 3;
        let shared = self.pick(&["a", "b", "shared/c"]);
        let folder = format!("{who}/{}", self.pick(&["x", "y"]));
        let other = format!("{who}/{}", self.pick(&["x", "y", "z"]));
        let name = self.pick(&["one", "two"]);
        match self.random.u8(..14) {
            0..=2 => format!("sed -i '{line}s/.*/{word}/' {shared}"),
            3 | 4 => {
                format!("text=$(sed '{line}s/.*/{word}/' {shared}); echo \"$text\" > {shared}")
            }
            5 | 6 => format!("mkdir -p {folder}; echo {word} >> {folder}/{name}"),
            7 => format!("rm {folder}/{name}"),
            8 => format!("rm -r {folder}"),
            9 => format!("mv -T {folder} {other}"),
            10 => format!("mv -T {folder}/{name} {other}/{name}"),
            11 => format!("chmod +x {folder}/{name}"),
            12 => format!("rm -r {folder}; echo {word} > {folder}"),
            _ => format!(
                "rm -r {folder}; mkdir -p {folder}; ln -s {word} {folder}/link; echo {word} > shared/{word}"
            ),
        }
    }

    fn git_command(&mut self, who: char) -> String {
        let edit = self.edit(who);
        let branch = self.pick(&["main", "side", "topic"]);
        let commit = format!("git add -A; git commit -qm {who}{}", self.steps);
        match self.random.u8(..14) {
            0..=3 => format!("{edit}; {commit}"),
            4 => format!("{edit}; git add -A"),
            5 => format!("{edit}; {commit} --amend"),
            6 => format!("git reset -q --{} HEAD~", self.pick(&["hard", "soft", "mixed"])),
            7 | 8 => format!("git switch -q {branch} || git switch -qc {branch}"),
            9 => format!("git tag -f {} v1", self.pick(&["", "-am note"])),
            10 => format!("git tag -d v1 || git branch -D {branch}"),
            11 => format!("{edit}; git stash -q"),
            12 => "git stash drop".to_owned(),
            _ => self.pick(&["git pack-refs --all", "git gc -q"]).to_owned(),
        }
    }

    /// Takes a step in the bare tree, and returns the script for the same step elsewhere.
    fn in_bare_tree(&self, who: &str, step: &str) -> String {
        eprintln!("{who}: {step}");
        let script = format!("{DATES}; (set +e; {step}) > /dev/null 2>&1 || :");
        self.run.sh(&format!("cd ../bare; {script}"));
        script
    }

    fn runs_turn(&mut self) {
        let is_git = self.random.u8(..3) == 0;
        let step = if is_git { self.git_command('r') } else { self.edit('r') };
        self.run.exec(&self.in_bare_tree("run", &step));
        self.has_changes = true;
        self.has_git_changes |= is_git;
        if self.syncs {
            self.run.comes_to("hardpan status 2>/dev/null", "");
            self.check_live();
        } else {
            // The flow keeps the base of what the run has written, before a save can replace it.
            self.run.status();
        }
    }

    fn users_turn(&mut self, counts: &mut Counts) {
        let step = match self.random.u8(..6) {
            0..=2 => self.edit('u'),
            3 if !self.has_git_changes => {
                format!("{}; git add -A u; git commit -qm u{}", self.edit('u'), self.steps)
            }
            _ => {
                self.adopt(counts);
                self.git_command('u')
            }
        };
        // Git may have changed any file, and not only the run's own lines and folders.
        if self.has_git_changes {
            self.adopt(counts);
        }
        counts.beside_changes += usize::from(self.has_changes);
        self.run.sh(&self.in_bare_tree("user", &step));
    }

    fn decide(&self, command: &str) -> String {
        eprintln!("{command}");
        self.run.attempt(&format!("hardpan {command}")).expect(0, &[]).stdout
    }

    fn adopt(&mut self, counts: &mut Counts) {
        counts.adopted += usize::from(self.decide("adopt").starts_with("adopted"));
        self.check_live();
    }

    fn check_live(&mut self) {
        assert_eq!(self.run.sh(&look()), self.expected());
        assert_eq!(self.run.status(), [""; 0]);
        self.has_changes = false;
        self.has_git_changes = false;
    }

    /// Adopts one path, or makes a decision and takes it back. Neither changes what the run sees.
    fn decide_in_passing(&mut self, counts: &mut Counts) {
        let status = self.run.json("hardpan status --json");
        let changes = status["changes"].as_array().unwrap();
        if changes.is_empty() {
            return;
        }
        let path = changes[self.random.usize(..changes.len())]["path"].as_str().unwrap().to_owned();
        let live = self.run.sh(&look());
        match self.random.u8(..3) {
            0 if !self.has_git_changes => drop(self.decide(&format!("adopt {path}"))),
            kind => {
                self.decide(if kind == 1 { "adopt" } else { "discard" });
                self.decide("undo");
                assert_eq!(self.run.sh(&look()), live);
                counts.undone += 1;
            }
        }
    }

    fn discard(&mut self, counts: &mut Counts) {
        let live = self.run.sh(&look());
        counts.discarded += usize::from(self.decide("discard").starts_with("discarded"));
        self.run.sh("rm -rf ../bare; cp -a . ../bare");
        assert_eq!(self.expected(), live);
        self.check_live();
    }

    fn expected(&self) -> String {
        self.run.sh(&format!("cd ../bare; {}", look()))
    }
}

fn look() -> String {
    format!("{LISTING}; {GIT_STATE}")
}

fn play(fixture: Fixture, seed: u64, counts: &mut Counts) {
    let mut random = Rng::with_seed(seed);
    let syncs = random.u8(..3) == 0;
    eprintln!("seed {seed}");
    let run = Started::new(fixture, if syncs { "--sync" } else { "" });
    let mut game =
        Game { run: &run, random, syncs, steps: 0, has_changes: false, has_git_changes: false };

    for _ in 0..STEPS {
        match game.random.u8(..20) {
            0..=7 => game.users_turn(counts),
            8..=11 => game.runs_turn(),
            _ if !game.has_changes => game.runs_turn(),
            12..=15 => game.decide_in_passing(counts),
            16..=18 => game.discard(counts),
            _ => game.adopt(counts),
        }
        run.sees(&look(), &game.expected());
    }
    if game.random.bool() {
        game.decide("stop");
    }
    game.adopt(counts);
}

fn fixture_with(format: &str, staging: &'static str) -> Fixture {
    let mut fixture = ordinary();
    fixture.staging = staging;
    fixture.sh(&format!(
        "{DATES}; git config --global gc.auto 0; git config --global maintenance.auto false
        git init -q --template= --ref-format={format}; mkdir -p shared u/x u/y r/x r/y
        for file in a b shared/c; do seq 120 > $file; done; for file in u/keep r/keep u/x/one u/x/two u/y/one r/x/one r/x/two r/y/one; do echo $file > $file; done
        git add .; git commit -qm first; git branch side; echo second >> a; git commit -qam second; cp -a . ../bare"
    ));
    fixture
}

/// `HARDPAN_SEEDS` asks for a longer search, and `HARDPAN_FIRST_SEED` for another one.
fn play_all(format: &str, staging: &'static str, offset: u64) {
    let number =
        |name, default| std::env::var(name).map_or(default, |text: String| text.parse().unwrap());
    let count = number("HARDPAN_SEEDS", SEQUENCES);
    let first = offset + number("HARDPAN_FIRST_SEED", 0);

    let mut counts = Counts::default();
    let mut failed = Vec::new();
    for seed in first..first + count {
        // A long search should not end at its first find.
        if catch_unwind(AssertUnwindSafe(|| play(fixture_with(format, staging), seed, &mut counts)))
            .is_err()
        {
            failed.push(seed);
        }
    }
    assert_eq!(failed, [0; 0], "these seeds failed");
    eprintln!("{format}, {staging}: {counts:?}");
    let Counts { beside_changes, adopted, undone, discarded } = counts;
    assert!(count < SEQUENCES || ![beside_changes, adopted, undone, discarded].contains(&0));
}

#[test]
fn the_run_sees_the_bare_tree_with_loose_refs_and_an_overlay() {
    play_all("files", "overlay", 0);
}

#[test]
fn the_run_sees_the_bare_tree_with_loose_refs_and_a_copy() {
    play_all("files", "copy", 1_000_000);
}

#[test]
fn the_run_sees_the_bare_tree_with_reftables_and_an_overlay() {
    play_all("reftable", "overlay", 2_000_000);
}

#[test]
fn the_run_sees_the_bare_tree_with_reftables_and_a_copy() {
    play_all("reftable", "copy", 3_000_000);
}
