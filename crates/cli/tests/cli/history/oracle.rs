//! After random runs, checkpoints, restores, forks and adoptions, a restored stage shows a run what a plain
//! copy of that moment has.

use fastrand::Rng;

use crate::fixture::operations::{Round, operations, seeds};
use crate::fixture::{Fixture, Started, each_staging};

const SEEDS: u64 = 2;
const STEPS: usize = 30;

const GIT_COMMANDS: [&str; 10] = [
    "git add -A",
    "git add -A; git commit -m more",
    "git add -A; git commit -m more; git tag -a -m tag v$N",
    "git checkout -b branch$N",
    "git checkout main",
    "git stash",
    "git reset --hard HEAD~",
    "git reset --hard; git clean -fd",
    "git gc",
    "mkdir -p target; echo $N > target/$N",
];

/// A checkpoint, with a copy of what a run saw then.
#[derive(Clone)]
struct Moment {
    label: String,
    copy: String,
}

#[derive(Clone)]
struct Stage {
    name: String,
    is_running: bool,
    moments: Vec<Moment>,
}

struct Trial<'a> {
    fixture: &'a Fixture,
    random: Rng,
    stages: Vec<Stage>,
    story: String,
    restores: usize,
}

impl Stage {
    fn launcher(&self) -> String {
        let command = if self.is_running { "hardpan exec" } else { "run" };
        format!("{command} --name {} --", self.name)
    }
}

impl Trial<'_> {
    fn tell(&mut self, line: &str) {
        self.story += &format!("\n{line}");
    }

    /// Runs a command of hardpan's on `stage`, which has to end with one of these exit `codes`.
    fn command(&mut self, stage: &Stage, words: &str, codes: &[i32]) {
        let script = format!("hardpan {words} --name {}", stage.name);
        let ended = self.fixture.attempt(&script);
        self.tell(&format!("{script}\n# {}{}", ended.stdout, ended.stderr));
        assert!(codes.contains(&ended.code), "{}", self.story);
    }

    fn check(&self, stage: &Stage, copy: &str) {
        let seen = self.fixture.seen_by(&stage.launcher());
        let only_in = |one: &str, other: &str| -> Vec<String> {
            let lines = one.lines().filter(|line| !other.lines().any(|known| known == *line));
            lines.map(Into::into).collect()
        };
        let (more, less) = (only_in(&seen, copy), only_in(copy, &seen));
        assert!(seen == copy, "{}\nthe run sees {more:#?}\nand not {less:#?}", self.story);
    }

    fn work(&mut self, stage: &Stage, step: usize) {
        // What is in a folder that a run has locked cannot be known until that run ends.
        let round = if stage.is_running { Round::Unlocked } else { Round::Early };
        let operations = operations(&mut self.random, round);
        let git = self.random.choice(GIT_COMMANDS).unwrap();
        let script = format!("{} sh -c 'N={step}; {git}; true'", stage.launcher());
        self.tell(&format!("{operations}\n{script}"));
        self.fixture.interpret(&stage.launcher(), &operations);
        self.fixture.sh(&script);
    }

    fn checkpoint(&mut self, stage: &Stage, step: usize) -> Moment {
        let label = format!("at-{step}");
        self.command(stage, &format!("checkpoint {label}"), &[0]);
        Moment { label, copy: self.fixture.seen_by(&stage.launcher()) }
    }

    fn restore(&mut self, stage: &Stage, moment: &Moment) {
        let before = self.fixture.seen_by(&stage.launcher());
        let live = self.fixture.content();
        self.command(stage, &format!("restore {}", moment.label), &[0]);
        self.check(stage, &moment.copy);
        self.fixture.content().assert_is(&live, &self.story);
        self.restores += 1;

        if before != moment.copy && self.random.u8(..3) == 0 {
            self.tell("hardpan undo");
            let undone = self.fixture.attempt("hardpan undo");
            assert_eq!(undone.code, 0, "{}\n{undone:#?}", self.story);
            self.check(stage, &before);
        }
    }

    fn fork(&mut self, stage: &Stage, step: usize) {
        let fork = Stage { name: format!("fork{step}"), is_running: false, ..stage.clone() };
        self.command(stage, &format!("fork {}", fork.name), &[0]);
        self.check(&fork, &self.fixture.seen_by(&stage.launcher()));
        self.stages.push(fork);
    }

    fn adopt(&mut self, stage: &Stage) {
        let before = self.fixture.seen_by(&stage.launcher());
        // A live path that its owner cannot read can neither be adopted over nor be taken back.
        if before.contains("Permission denied") {
            return;
        }
        // If the live index has a file where the live tree has a folder, replacing that is taken for a conflict.
        let stale = "git diff --cached --name-only -z | xargs -0 sh -c 'for name; do [ ! -d \"$name\" ] || echo folder; done' sh";
        if !self.fixture.sh(stale).is_empty() {
            return;
        }
        self.command(stage, "adopt", &[0]);
        self.check(stage, &before);
        // To the other stages this was a live edit, which a restore keeps.
        self.stages.retain(|other| other.name == stage.name);
    }

    fn step(&mut self, step: usize) {
        let index = self.random.usize(..self.stages.len());
        let stage = self.stages[index].clone();
        match self.random.u8(..12) {
            0..=4 => {
                self.work(&stage, step);
                let moment = self.checkpoint(&stage, step);
                self.stages[index].moments.push(moment);
            }
            5 => self.work(&stage, step),
            6..=9 => {
                let moment = self.random.choice(&stage.moments).unwrap();
                self.restore(&stage, moment);
            }
            10 => self.fork(&stage, step),
            _ => self.adopt(&stage),
        }
    }
}

fn check(fixture: Fixture, seed: u64, is_running: bool) {
    let mut random = Rng::with_seed(seed);
    let base = operations(&mut random, Round::Base);
    fixture.interpret("", &base);
    let has_reftables = random.u8(..3) == 0;
    let fixture = if has_reftables { fixture.with_reftables() } else { fixture.with_repository() };
    let story = format!("seed {seed}\n{base}\n# all is committed, with reftables: {has_reftables}");

    let play = |fixture: &Fixture| {
        let mut trial = Trial { fixture, random, stages: vec![], story, restores: 0 };
        let mut stage = Stage { name: "default".to_owned(), is_running, moments: vec![] };
        stage.moments.push(trial.checkpoint(&stage, 0));
        trial.stages.push(stage);
        for step in 1..=STEPS {
            trial.step(step);
        }
        assert!(trial.restores > 0, "{}", trial.story);
    };
    if is_running { play(&Started::new(fixture, "")) } else { play(&fixture) }
}

/// Each seed has a fixture of its own. The seeds go through each user and staging method in turn,
/// from the one at `start`. So the two tests have them all between them.
fn each_seed(first: u64, start: usize) -> impl Iterator<Item = (Fixture, u64)> {
    let fixtures = (0..).flat_map(|_| each_staging()).skip(start);
    fixtures.zip(first..).take(seeds(SEEDS) as usize)
}

#[test]
fn a_restored_stage_equals_a_copy_of_that_moment() {
    for (fixture, seed) in each_seed(0, 0) {
        check(fixture, seed, false);
    }
}

#[test]
fn a_restored_run_sees_a_copy_of_that_moment() {
    for (fixture, seed) in each_seed(1000, 2) {
        check(fixture, seed, true);
    }
}
