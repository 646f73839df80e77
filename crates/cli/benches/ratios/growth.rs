//! Time and memory at a usual size and at ten times that. Neither should grow faster than the job.

use crate::fixture::{self, COMMIT_ALL, Fixture};
use crate::measure::{self, Contender, Length, median, peak_memory};
use crate::selection;

const EACH_COMMAND: Length = Length::Seconds(2);

/// Something that can grow.
struct Row {
    /// What chooses it on the command line.
    word: &'static str,
    what: &'static str,
    usual: usize,
    /// A script whose files are then committed. All three scripts have the size in `$N`.
    committed: &'static str,
    /// The script that runs next, with no sandbox.
    live: &'static str,
    /// The last script, which runs in the stage that is measured.
    staged: &'static str,
    /// The commands that it could slow.
    commands: &'static [Measured],
}

struct Measured {
    line: &'static str,
    /// Whether a run edits one file before each round, so that the command has something to do.
    needs_edit: bool,
}

const fn plain(line: &'static str) -> Measured {
    Measured { line, needs_edit: false }
}

const RUN: Measured = plain("hardpan run -- true");
const DROPPED_RUN: Measured = plain("hardpan run --rm -- true");
const STATUS: Measured = plain("hardpan status");
const DIFF: Measured = plain("hardpan diff");
const WHY: Measured = plain("hardpan why ./notes");
const CHECKPOINT: Measured = Measured { line: "hardpan checkpoint", needs_edit: true };
const ADOPT_ONE: Measured = Measured { line: "hardpan adopt notes", needs_edit: true };

const EDIT: &str = "date +%N >> notes";

const ROWS: &[Row] = &[
    Row {
        word: "files",
        what: "files in the workspace",
        usual: 10_000,
        committed: "make_files $N",
        live: "",
        staged: EDIT,
        commands: &[DROPPED_RUN, RUN, STATUS, CHECKPOINT, ADOPT_ONE],
    },
    Row {
        word: "changed",
        what: "changed files",
        usual: 1000,
        // Both sizes have the same workspace.
        committed: "make_files 10000",
        live: "",
        staged: "for n in $(seq 0 $((N - 1))); do echo more >> d$((n / 100))/f$n; done",
        commands: &[RUN, STATUS, DIFF, CHECKPOINT, ADOPT_ONE],
    },
    Row {
        word: "commits",
        what: "commits fetched into the stage",
        usual: 3000,
        committed: "echo /upstream > .gitignore",
        live: r#"git init -q --bare upstream
            for n in $(seq $N); do
                printf 'commit refs/heads/side\ncommitter b <b@example.com> %d +0000\ndata 0\n' $((1700000000 + n))
                printf 'M 644 inline f%d\ndata <<END\n%d\nEND\n\n' $((n % 20)) $n
            done | git -C upstream fast-import --quiet"#,
        // git's own upkeep would go on in the background, and be cut short by the end of the run.
        staged: "git fetch -q --no-auto-maintenance ./upstream side:side side:refs/remotes/origin/side",
        commands: &[RUN, STATUS],
    },
    Row {
        word: "branches",
        what: "new branches",
        usual: 300,
        committed: "",
        live: "",
        staged: "seq -f 'create refs/heads/topic-%g HEAD' $N | git update-ref --stdin",
        commands: &[RUN, STATUS],
    },
    Row {
        word: "stages",
        what: "other stages",
        usual: 30,
        committed: "",
        live: "for n in $(seq $N); do hardpan run --name stage-$n -- touch file-$n 2> /dev/null; done",
        staged: EDIT,
        commands: &[RUN, STATUS, plain("hardpan status --all")],
    },
    Row {
        word: "checkpoints",
        what: "checkpoints",
        usual: 100,
        committed: "",
        // Only those with a label are sure to be kept.
        live: "hardpan start 2> /dev/null
            for n in $(seq $N); do hardpan exec -- sh -c 'date +%N > notes'; hardpan checkpoint step-$n; done
            hardpan stop",
        staged: EDIT,
        commands: &[RUN, STATUS, plain("hardpan log"), CHECKPOINT],
    },
    Row {
        word: "receipts",
        what: "receipts",
        usual: 10_000,
        committed: "",
        // A denied call is the quickest way to a receipt.
        live: r#"call='{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "unlisted", "arguments": {}}}'
            yes "$call" | head -n $N | hardpan mcp -- cat"#,
        staged: "",
        commands: &[RUN, plain("hardpan receipts list"), plain("hardpan receipts verify")],
    },
    Row {
        word: "patterns",
        what: "`**` patterns, over 2,000 folders",
        usual: 3,
        committed: r#"seq -f d/%g 2000 | xargs mkdir -p
            printf '[files]\nhide = [%s]\n' "$(seq -s , -f '"**/*.key%g"' $N)" > hardpan.toml"#,
        live: "",
        staged: "",
        commands: &[DROPPED_RUN, RUN, WHY],
    },
    Row {
        word: "hidden",
        what: "hidden files",
        usual: 400,
        committed: r#"printf '[files]\nhide = ["**/*.key"]\n' > hardpan.toml"#,
        live: "seq -f d%g 0 39 | xargs mkdir; for n in $(seq $N); do echo $n > d$((n % 40))/$n.key; done",
        staged: "",
        commands: &[DROPPED_RUN, RUN, WHY],
    },
    Row {
        word: "big",
        what: "MiB in a file that was edited in place once",
        usual: 100,
        committed: "",
        live: "head -c ${N}M /dev/urandom > data.db",
        staged: "echo edited | dd of=data.db conv=notrunc status=none",
        commands: &[RUN, STATUS],
    },
    Row {
        word: "lines",
        what: "lines of 8 bytes in an edited file",
        usual: 100_000,
        committed: "seq 1000001 $((1000000 + N)) > table",
        live: "",
        staged: "sed -i '1~1000s/$/ edited/' table",
        commands: &[RUN, STATUS, DIFF],
    },
];

pub fn growth() {
    println!("\nAt a usual size and at ten times that (medians, and peak memory)");
    for row in selection::parts("growth", ROWS, |row| row.word) {
        let sizes = [row.usual, row.usual * 10];
        println!("  {}: {} and {} {}", row.word, sizes[0], sizes[1], row.what);
        let fixtures = sizes.map(|size| prepare(row, size));
        for command in row.commands {
            print_growth(command, &fixtures);
        }
    }
}

fn prepare(row: &Row, size: usize) -> Fixture {
    let fixture = Fixture::new();
    let make_files = fixture::make_files("$1");
    let with_size = |script| format!("N={size}; make_files() {{ {make_files}; }}\n{script}");

    fixture.shell("git init -q; echo first > notes");
    fixture.shell(&with_size(row.committed));
    fixture.shell(COMMIT_ALL);
    fixture.shell(&with_size(row.live));
    fixture.stage(&with_size(row.staged));
    fixture.shell("sync");
    fixture
}

fn print_growth(command: &Measured, fixtures: &[Fixture; 2]) {
    let preparation = if command.needs_edit { fixture::staged(EDIT) } else { String::new() };
    let contenders = fixtures.each_ref().map(|fixture| {
        let contender = Contender::new(fixture, command.line).quiet();
        if command.needs_edit { contender.after(&preparation) } else { contender }
    });
    let times = measure::sample(EACH_COMMAND, &contenders);
    let [usual_ms, tenfold_ms] = [0, 1].map(|size| median(times[size].clone()) * 1000.0);

    let [usual_mib, tenfold_mib] = fixtures.each_ref().map(|fixture| {
        fixture.shell(&preparation);
        peak_memory(fixture, command.line)
    });
    println!(
        "    {:26} {usual_ms:8.1} to {tenfold_ms:8.1} ms {:6.2} x   {usual_mib:6.1} to {tenfold_mib:6.1} MiB {:5.2} x",
        command.line,
        tenfold_ms / usual_ms,
        tenfold_mib / usual_mib,
    );
}
