//! A user and a run take turns at random in one repository, and bare git says what there is.
//!
//! Every edit writes a word of its own on a line of its own. So the state is a set of facts, such as
//! "the index has u3" or "the tag v1 is at this commit". A step of hardpan's may take a fact away, or
//! bring back one that the user took away, only if a git command in a run did the same in plain sight.

use std::collections::{BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use crate::fixture::{Ended, Fixture, ordinary};

/// For each of the four tests.
const SEQUENCES: u64 = 11;
const STEPS: usize = 9;
const FILES: [&str; 3] = ["a", "b", "c"];
const BRANCHES: [&str; 3] = ["main", "side", "topic"];
const TAGS: [&str; 2] = ["v1", "v2"];

/// Prints each fact as `PLACE:WHAT`, with a file's name in between for a word.
const FACTS: &str = r#"facts() {
    trees=
    for ref in $(git for-each-ref --format='%(refname):%(objectname)' refs/heads refs/tags refs/stash); do
        case $ref in
            refs/heads/*) trees="$trees ${ref%:*}"; echo exists:${ref%:*}; echo tip $ref;;
            refs/tags/*) echo $ref;;
            *) for stash in $(git rev-list -g refs/stash); do echo stash:$stash; trees="$trees $stash $stash^2"; done
        esac
    done
    git grep --threads 1 '^[ur]' $trees || :
    for word in $(git grep --threads 1 --cached '^[ur]'); do echo index:$word; done
    for file in a b c; do while read word; do case $word in [ur]*) echo work:$word; esac; done < $file; done
}
# After a live `git pack-refs`, an overlay may not list a branch that a run can still use.
seen() { facts; git grep --threads 1 '^[ur]' $(git symbolic-ref HEAD) -- || :; }"#;

type Facts = BTreeSet<(String, String)>;

fn parse(lines: &str) -> Facts {
    let mut facts = Facts::new();
    for line in lines.lines().filter(|line| !line.starts_with("tip ")) {
        let Some(((place, _), (_, what))) = line.split_once(':').zip(line.rsplit_once(':')) else {
            continue;
        };
        let is_stash = !place.starts_with("refs/") && place.len() >= 40;
        facts.insert((if is_stash { "stashed" } else { place }.to_owned(), what.to_owned()));
    }
    facts
}

fn is_word(what: &str) -> bool {
    what.len() < 5 && what.starts_with(['u', 'r'])
}

fn words(facts: &Facts) -> BTreeSet<String> {
    facts.iter().map(|(_, what)| what.clone()).filter(|what| is_word(what)).collect()
}

#[derive(Debug, Default, PartialEq)]
struct State {
    facts: Facts,
    /// Each branch, with each commit that it leads to.
    commits: Facts,
}

/// A git command, or an edit.
struct Move {
    script: String,
    /// Whether taking things away, or bringing them back, is its purpose.
    is_deliberate: bool,
}

struct Game<'a> {
    fixture: &'a Fixture,
    random: Rng,
    edits: usize,
    state: State,
    /// What a run's deliberate moves took away, and what they brought.
    taken: Facts,
    brought: Facts,
    /// The words that such a move left nowhere.
    destroyed: BTreeSet<String>,
    /// What the user has taken away.
    removed: Facts,
    removed_commits: Facts,
    /// The words that the user has ever taken from any place.
    thinned: BTreeSet<String>,
    /// What adoptions have added.
    adopted: Facts,
    /// Each word that a run could see in the live files, with each branch that lacked it then.
    uncommitted: Facts,
    /// What the last run saw at its end, if the user has done nothing since the stage was empty.
    expected: Option<Facts>,
    is_staged: bool,
    is_disturbed: bool,
    log: Vec<String>,
}

/// How often things came out each way. A test in which nothing is ever adopted would prove nothing.
#[derive(Debug, Default)]
struct Counts {
    alone: usize,
    beside_the_user: usize,
    conflicts: usize,
    undone: usize,
    rebased: usize,
}

impl Game<'_> {
    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names[self.random.usize(..names.len())]
    }

    fn edit(&mut self, who: char) -> String {
        self.edits += 1;
        let file = self.pick(&FILES);
        format!("sed -i '{}s/.*/{who}{}/' {file}", self.edits * 3, self.edits)
    }

    fn next_move(&mut self, who: char) -> Move {
        let branch = self.pick(&BRANCHES);
        let tag = self.pick(&TAGS);
        let commit = format!("git commit -q -m {who}{}", self.log.len());
        let (script, is_deliberate) = match self.random.u8(..20) {
            0..=3 => (self.edit(who), false),
            4 => (format!("{}; git add -A", self.edit(who)), false),
            5..=8 => (format!("{}; {commit} -a", self.edit(who)), false),
            9 => (format!("{commit} -a"), false),
            10 => (format!("{}; {commit} -a --amend", self.edit(who)), false),
            11 => ("git reset -q --hard HEAD~".to_owned(), true),
            12 => (format!("git reset -q --{} HEAD~", self.pick(&["soft", "mixed"])), true),
            13 | 14 => (format!("git switch -q {branch} || git switch -qc {branch}"), true),
            15 => (format!("git tag -f {} {tag}", self.pick(&["", "-am note"])), true),
            16 => (format!("git tag -d {tag} || git branch -D {branch}"), true),
            17 => ("git stash -q".to_owned(), true),
            18 => (format!("git stash {}", self.pick(&["drop", "list"])), true),
            _ => ("git pack-refs --all".to_owned(), false),
        };
        Move { script: format!("({script}) >/dev/null 2>&1 || :"), is_deliberate }
    }

    fn look(&self) -> State {
        let script = format!(
            "{FACTS}; git fsck --strict --no-dangling >&2; facts; echo =; git log --branches --format='%H %P'"
        );
        let ended = self.fixture.attempt(&script);
        assert_eq!((ended.code, &*ended.stderr), (0, ""), "{}", self.log.join("\n"));
        let parts = Vec::from_iter(ended.stdout.split("=\n"));
        let parents =
            HashMap::<_, _>::from_iter(parts[1].lines().filter_map(|line| line.split_once(' ')));
        let mut commits = Facts::new();
        for (branch, tip) in
            parts[0].lines().filter_map(|line| line.strip_prefix("tip ")?.split_once(':'))
        {
            let history = std::iter::successors(Some(tip), |commit| parents.get(commit).copied());
            commits.extend(
                history.filter(|id| !id.is_empty()).map(|id| (branch.to_owned(), id.to_owned())),
            );
        }
        State { facts: parse(parts[0]), commits }
    }

    #[track_caller]
    fn check<T: std::fmt::Debug>(&self, what: &str, found: impl IntoIterator<Item = T>) {
        let found = Vec::from_iter(found);
        assert!(found.is_empty(), "{what}: {found:?}\n{}", self.log.join("\n"));
    }

    fn users_turn(&mut self) {
        let script = self.next_move('u').script;
        self.users_move(&script);
    }

    fn users_move(&mut self, script: &str) {
        self.log.push(format!("user: {script}"));
        self.fixture.sh(script);
        let now = self.look();
        let is_at_hand = |word: &String| {
            ["work", "index"]
                .iter()
                .any(|place| now.facts.contains(&(place.to_string(), word.clone())))
        };
        self.removed.extend(self.state.facts.difference(&now.facts).cloned());
        self.thinned.extend(words(&self.removed));
        // What is in the files or the index is for the next commit to take.
        self.removed.retain(|fact| !now.facts.contains(fact) && !is_at_hand(&fact.1));
        self.removed_commits.extend(self.state.commits.difference(&now.commits).cloned());
        self.removed_commits.retain(|fact| !now.commits.contains(fact));
        self.is_disturbed |= self.is_staged;
        self.state = now;
    }

    fn note_uncommitted(&mut self) {
        for (_, branch) in self.state.facts.iter().filter(|(place, _)| place == "exists") {
            let in_files = self.state.facts.iter().filter(|(place, _)| place == "work");
            let facts = in_files.map(|(_, word)| (branch.clone(), word.clone()));
            self.uncommitted.extend(facts.filter(|fact| !self.state.facts.contains(fact)));
        }
    }

    /// A script that reports the facts before and after each deliberate move.
    fn runs_moves(&mut self) -> String {
        self.note_uncommitted();
        let mut script = format!("{FACTS}\n");
        for _ in 0..self.random.usize(1..=2) {
            let Move { script: one, is_deliberate } = self.next_move('r');
            self.log.push(format!("  run: {one}"));
            if is_deliberate {
                script +=
                    &format!("{{ echo BEFORE; seen; {one}; echo AFTER; seen; echo END; }} >&2\n");
            } else {
                script += &format!("{one}\n");
            }
        }
        script
    }

    fn runs_turn(&mut self, is_interrupted: bool) {
        self.log.push("run".to_owned());
        let first = self.runs_moves();
        self.is_staged = true;
        let ended = if is_interrupted {
            let paused = self.fixture.pause_run("", &first, "eval \"$line\"; facts");
            self.users_turn();
            // `status` waits for the flow. Otherwise the user's move could arrive in the middle of the
            // run's, which would then take away what it had not reported seeing.
            self.fixture.sh("hardpan status");
            // The rest is chosen only now, so that the log has the moves in their order.
            let rest = self.runs_moves();
            paused.resume_with(&rest[FACTS.len() + 1..].replace('\n', "; "))
        } else {
            self.fixture.attempt_run("", &format!("{first}facts"))
        };
        self.note(&ended, &[0]);
        for report in ended.stderr.split("BEFORE\n").skip(1) {
            let (before, after) =
                report.split_once("END\n").unwrap().0.split_once("AFTER\n").unwrap();
            let before = parse(before);
            let after = parse(after);
            self.taken.extend(before.difference(&after).cloned());
            self.brought.extend(after.difference(&before).cloned());
            self.destroyed.extend(&words(&before) - &words(&after));
        }
        self.expected = Some(parse(&ended.stdout));
        self.check_untouched();
    }

    fn note(&mut self, ended: &Ended, codes: &[i32]) {
        let said = ended.stderr.lines().filter(|line| line.contains("hardpan"));
        self.log.extend(said.map(|line| format!("    {line}")));
        self.check("exit code", (!codes.contains(&ended.code)).then_some(ended));
    }

    fn decide(&mut self, command: &str, codes: &[i32]) -> Ended {
        let ended = self.fixture.attempt(&format!("hardpan {command}"));
        self.log
            .push(format!("{command}\n    {}", ended.stdout.trim_end().replace('\n', "\n    ")));
        self.note(&ended, codes);
        ended
    }

    fn check_untouched(&self) {
        let now = self.look();
        self.check(
            "the live repository changed",
            (now != self.state).then_some((&self.state, now)),
        );
    }

    fn adopt(&mut self, counts: &mut Counts) {
        let Ended { code, stdout, .. } = self.decide("adopt", &[0, 1]);
        let now = self.look();
        // A run had committed it, and the user took it out of the files, as the next commit then does.
        let is_withdrawn = |fact: &(String, String)| {
            self.adopted.contains(fact)
                && self.thinned.contains(&fact.1)
                && !self.state.facts.contains(&("work".to_owned(), fact.1.clone()))
        };
        let lost = self.state.facts.difference(&now.facts).filter(|fact| !is_withdrawn(fact));
        // A run may throw away or stash an edit that the user commits only afterwards.
        let is_put_away = |word: &String| {
            let was_uncommitted = self.uncommitted.iter().any(|fact| fact.1 == *word);
            self.destroyed.contains(word)
                || was_uncommitted && self.brought.contains(&("stashed".to_owned(), word.clone()))
        };
        let is_meant = |fact: &&(String, String)| self.taken.contains(fact) || is_put_away(&fact.1);
        self.check("taken away", lost.filter(|fact| !is_meant(fact)));
        // Each side may have removed one of two copies.
        let doubled = &words(&self.taken) | &words(&self.adopted);
        let given_up = &self.destroyed | &(&doubled & &self.thinned);
        self.check("lost", &(&words(&self.state.facts) - &words(&now.facts)) - &given_up);
        let is_brought = |(place, what): &&(String, String)| {
            self.brought.iter().any(|fact| fact.1 == *what && (fact.0 == *place || is_word(what)))
        };
        let is_committed = |word: &String| {
            now.facts.iter().any(|fact| fact.0.starts_with("refs/heads") && fact.1 == *word)
        };
        // A run's stash or commit may have taken in a word while it was still in the files.
        let is_taken_in = |(place, what): &&(String, String)| {
            what.starts_with('r') && is_word(what)
                || place == "stashed"
                || place == "index" && is_committed(what)
        };
        let back = self
            .removed
            .intersection(&now.facts)
            .filter(|fact| !is_taken_in(fact) && !self.uncommitted.contains(fact));
        self.check("back", back.filter(|fact| !is_brought(fact)));
        let is_made_anew =
            |branch: &String| self.brought.contains(&("exists".to_owned(), branch.clone()));
        self.check(
            "commits back",
            self.removed_commits.intersection(&now.commits).filter(|fact| !is_made_anew(&fact.0)),
        );
        if let Some(expected) = self.expected.take().filter(|_| !self.is_disturbed) {
            self.check("a conflict with nobody", (code != 0).then_some(code));
            self.check("not what the run had", expected.symmetric_difference(&now.facts));
            counts.alone += 1;
        } else if code == 0 && now != self.state {
            counts.beside_the_user += 1;
        }
        counts.conflicts += usize::from(code == 1);
        self.adopted.extend(now.facts.difference(&self.state.facts).cloned());
        self.is_staged = stdout.contains("stay");
        self.is_disturbed = self.is_staged;
        self.accept(now);
    }

    fn rebase(&mut self, counts: &mut Counts) {
        let ended = self.decide("rebase", &[0, 1, 2]);
        self.check("git failed", ended.stderr.contains("git failed").then_some(&ended));
        self.check_untouched();
        if ended.stdout.starts_with("rebased") {
            counts.rebased += 1;
            let status = self.decide("status", &[0]).stdout;
            self.check("still to rebase", status.contains("hardpan rebase").then_some(status));
        }
    }

    /// Each side commits. Random moves would seldom leave something to rebase.
    fn both_commit(&mut self) {
        let script = format!("{}; git commit -qam r{}", self.edit('r'), self.log.len());
        self.log.push(format!("run\n  run: {script}"));
        self.note_uncommitted();
        let ended = self.fixture.attempt_run("", &format!("({script}) >/dev/null 2>&1 || :"));
        self.note(&ended, &[0]);
        self.is_staged = true;

        let script = format!("{}; git commit -qam u{}", self.edit('u'), self.log.len());
        self.users_move(&script);
    }

    fn discard(&mut self) {
        let what = self.pick(&["", "", ".git", "a"]);
        let code = self.decide(&format!("discard {what}"), &[0, 2]).code;
        self.check_untouched();
        if what.is_empty() {
            (self.is_staged, self.is_disturbed, self.expected) = (false, false, None);
        } else if code == 0 {
            // What a run had moved from one place to another may be in the part that is gone.
            self.destroyed.extend(words(&self.taken));
            self.is_disturbed = true;
        }
    }

    fn undo(&mut self, counts: &mut Counts) {
        if self.decide("undo", &[0, 1, 2]).code != 0 {
            return self.check_untouched();
        }
        let now = self.look();
        let own = &self.state.facts - &self.adopted;
        let lost = &words(&own) - &words(&now.facts);
        self.check(
            "lost by undo",
            lost.iter()
                .filter(|word| word.starts_with('u') && !words(&self.brought).contains(*word)),
        );
        let gone = self
            .state
            .facts
            .difference(&now.facts)
            .filter(|(place, _)| place == "stash" || place.starts_with("refs/tags"));
        self.check("taken away by undo", gone.filter(|fact| !self.brought.contains(fact)));
        counts.undone += 1;
        (self.is_staged, self.is_disturbed) = (true, true);
        self.accept(now);
    }

    fn accept(&mut self, now: State) {
        self.removed.retain(|fact| {
            !now.facts.contains(fact) && !now.facts.contains(&("work".to_owned(), fact.1.clone()))
        });
        self.removed_commits.retain(|fact| !now.commits.contains(fact));
        self.state = now;
    }
}

fn play(fixture: &Fixture, seed: u64, counts: &mut Counts) {
    fixture.sh("rm -rf .git ~/.local; cp -a ../start/. .");
    let mut game = Game {
        fixture,
        random: Rng::with_seed(seed),
        edits: 2,
        state: State::default(),
        taken: Facts::new(),
        brought: Facts::new(),
        destroyed: BTreeSet::new(),
        removed: Facts::new(),
        removed_commits: Facts::new(),
        thinned: BTreeSet::new(),
        adopted: Facts::new(),
        uncommitted: Facts::new(),
        expected: None,
        is_staged: false,
        is_disturbed: false,
        log: vec![format!("seed {seed}")],
    };
    game.state = game.look();
    for _ in 0..STEPS {
        match game.random.u8(..24) {
            20 => game.both_commit(),
            21 => game.rebase(counts),
            22 => {
                game.both_commit();
                game.rebase(counts);
            }
            23 => {
                game.adopt(counts);
                game.undo(counts);
            }
            0..=6 => game.users_turn(),
            7..=10 => game.runs_turn(false),
            11..=13 => game.runs_turn(true),
            _ if !game.is_staged && game.log.iter().all(|step| !step.starts_with("adopt")) => {
                game.runs_turn(false)
            }
            14..=16 => game.adopt(counts),
            17 => game.discard(),
            _ => game.undo(counts),
        }
    }
    game.adopt(counts);
}

/// `HARDPAN_SEEDS` asks for a longer search, and `HARDPAN_FIRST_SEED` for another one.
fn play_all(format: &str, staging: &'static str, offset: u64) {
    let number =
        |name, default| std::env::var(name).map_or(default, |text: String| text.parse().unwrap());
    let count = number("HARDPAN_SEEDS", SEQUENCES);
    let first = offset + number("HARDPAN_FIRST_SEED", 0);
    let mut fixture = ordinary();
    fixture.staging = staging;
    fixture.sh(&format!(
        "git config --global gc.auto 0; git config --global maintenance.auto false
        git init -q --template= --ref-format={format} ../start; cd ../start
        for file in a b c; do seq 120 > $file; done; git add .; git commit -qm first
        sed -i '3s/.*/u1/' a; git commit -qam second; git branch side; sed -i '6s/.*/u2/' b; git commit -qam third"
    ));
    let mut counts = Counts::default();
    let mut failed = Vec::new();
    for seed in first..first + count {
        // A long search should not end at its first find.
        if catch_unwind(AssertUnwindSafe(|| play(&fixture, seed, &mut counts))).is_err() {
            failed.push(seed);
        }
    }
    assert_eq!(failed, [0; 0], "these seeds failed");
    eprintln!("{format}, {staging}: {counts:?}");
    let Counts { alone, beside_the_user, conflicts, undone, rebased } = counts;
    assert!(
        count < SEQUENCES || ![alone, beside_the_user, conflicts, undone, rebased].contains(&0)
    );
}

#[test]
fn nothing_is_lost_or_back_with_loose_refs_and_an_overlay() {
    play_all("files", "overlay", 0);
}

#[test]
fn nothing_is_lost_or_back_with_loose_refs_and_a_copy() {
    play_all("files", "copy", 1_000_000);
}

#[test]
fn nothing_is_lost_or_back_with_reftables_and_an_overlay() {
    play_all("reftable", "overlay", 2_000_000);
}

#[test]
fn nothing_is_lost_or_back_with_reftables_and_a_copy() {
    play_all("reftable", "copy", 3_000_000);
}
