//! For random operations, a run and an adoption give the tree that the operations give without
//! hardpan, and an undo gives back the original.

use fastrand::Rng;

use crate::fixture::{Fixture, Snapshot, each_staging};

const SEEDS: u64 = 12;
const NAMES: [&str; 4] = ["a", "b", "c d", "\\xff\\n"];

/// Carries out each operation that it is given, and prints how that went.
const INTERPRETER: &str = r#"
import os, shutil, stat, sys
def write(path, flags, data=b''):
    descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | flags, 0o666)
    os.write(descriptor, data)
    os.close(descriptor)
def remove(path):
    if stat.S_ISDIR(os.lstat(path).st_mode):
        for name in sorted(os.listdir(path)):
            remove(path + b'/' + name)
        os.rmdir(path)
    else:
        os.unlink(path)
for operation in sys.argv[1].splitlines():
    try:
        exec(operation)
    except OSError as error:
        print(operation, error.errno)
"#;

/// Which of the operations with a deliberate difference may be drawn.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// A live path that its owner cannot read is not adopted over.
    Base,
    Early,
    /// Hard links hold only within one run.
    Last,
}

fn operations(random: &mut Rng, round: Round) -> String {
    let path = |random: &mut Rng| {
        let depth = *random.choice(&[1, 1, 2, 2, 2, 3]).unwrap();
        let names: Vec<_> = (0..depth).map(|_| *random.choice(&NAMES).unwrap()).collect();
        format!("b'{}'", names.join("/"))
    };
    let modes: &[u32] = if round == Round::Base {
        &[0o755, 0o700, 0o555]
    } else {
        &[0, 0o100, 0o444, 0o555, 0o600, 0o755, 0o1777]
    };
    let operation = |_| {
        let one = path(random);
        let other = path(random);
        let data = random.u8(..4);
        match random.u8(..if round == Round::Base { 12 } else { 22 }) {
            0..=4 => format!("os.mkdir({one})"),
            5..=8 => format!("write({one}, os.O_CREAT | os.O_TRUNC, b'{data}')"),
            9 => format!("os.symlink({other}, {one})"),
            10 => format!("os.chmod({one}, {})", random.choice(modes).unwrap()),
            11 => format!("os.mkfifo({one})"),
            12 => format!("write({one}, os.O_APPEND, b'{data}')"),
            13 => format!("os.truncate({one}, {data})"),
            14 => format!("remove({one})"),
            15..=17 => format!("os.rename({one}, {other})"),
            18 => format!("remove({one}); os.mkdir({one})"),
            19 => format!("remove({one}); write({one}, os.O_CREAT, b'{data}')"),
            20 if round == Round::Last => format!("os.link({one}, {other}, follow_symlinks=False)"),
            _ => format!("remove({one}); os.symlink({other}, {one})"),
        }
    };
    (0..if round == Round::Base { 60 } else { 25 }).map(operation).collect::<Vec<_>>().join("\n")
}

fn check(fixture: &Fixture, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let interpret = |prefix: &str, operations: &str| {
        let mut command =
            fixture.command(&format!("{prefix} python3 -ISc \"$INTERPRETER\" \"$OPERATIONS\""));
        let output =
            command.env("INTERPRETER", INTERPRETER).env("OPERATIONS", operations).output().unwrap();
        crate::fixture::Ended::from(output).expect(0, &[]).stdout
    };
    // Inside a run, root has no capabilities either.
    let bare = "cd ../oracle; $([ $(id -u) = 0 ] && echo setpriv --bounding-set=-all)";
    fixture.sh(
        "mkdir -p ../oracle; chmod -R u+rwx . ../oracle; rm -rf ../oracle/* ./*; hardpan discard",
    );
    let mut story = operations(&mut random, Round::Base);
    interpret(bare, &story);
    fixture.sh("cp -a ../oracle/. .");
    let original = fixture.content();
    for round in [Round::Early, Round::Last].into_iter().skip(seed as usize % 2) {
        let operations = operations(&mut random, round);
        story = format!("{story}\n# the next run\n{operations}");
        assert_eq!(
            interpret("run", &operations),
            interpret(bare, &operations),
            "seed {seed}\n{story}"
        );
    }
    let expected = Snapshot::content(&fixture.workspace.join("../oracle"));
    let story = format!("seed {seed}\n{story}");
    fixture.content().assert_is(&original, &story);
    let staged = fixture.status();
    for _ in 0..2 {
        fixture.attempt("hardpan adopt").expect(0, &["adopted"]);
        fixture.content().assert_is(&expected, &story);
        assert_eq!(fixture.status(), [""; 0], "{story}");
        fixture.sh("hardpan undo");
        fixture.content().assert_is(&original, &story);
        assert_eq!(fixture.status(), staged, "{story}");
    }
}

/// `HARDPAN_SEEDS` asks for a longer search.
#[test]
fn run_and_adopt_match_the_bare_operations_and_undo_restores() {
    let count = std::env::var("HARDPAN_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    for (fixture, first) in each_staging().zip((0..).step_by(count as usize)) {
        for seed in first..first + count {
            check(&fixture, seed);
        }
    }
}
