//! Starting a run.

use crate::fixture::{Fixture, Leftovers};
use crate::measure::{Contender, compare, peak_memory};
use crate::peers::PEERS;

pub const BUBBLEWRAP: &str = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --overlay-src . \
                              --tmp-overlay {workspace} --unshare-all --die-with-parent --new-session";
pub const DROPPED_RUN: &str = "hardpan run --rm -- true";

pub fn start() {
    let fixture = Fixture::with_files(20_000);
    let bubblewrap = format!("{BUBBLEWRAP} true");
    let lines = [
        &bubblewrap,
        DROPPED_RUN,
        "hardpan run --rm --allow-host example.com -- true",
        "hardpan run -- true",
        "true",
    ];
    compare(
        "Start-up, among 20,000 files",
        1000,
        &lines.map(|line| Contender::new(&fixture, line)),
    );
    println!("  peak memory of `{DROPPED_RUN}`: {:.1} MiB", peak_memory(&fixture, DROPPED_RUN));
}

/// These are apart from [`start`], since each would empty the processor's caches for the others.
pub fn peers() {
    let mut ready = Vec::new();
    let mut left_out = Vec::new();
    for peer in PEERS {
        let mut fixture = Fixture::furnished_with_node();
        match peer.set_up(&mut fixture) {
            Ok(prefix) => ready.push((peer.name, fixture, prefix)),
            Err(reason) => left_out.push(format!("{} is left out: {reason}", peer.name)),
        }
    }

    let fixture = Fixture::furnished_with_node();
    let mut contenders = vec![
        Contender::new(&fixture, &format!("{BUBBLEWRAP} true")),
        Contender::new(&fixture, DROPPED_RUN),
    ];
    for (name, fixture, prefix) in &ready {
        contenders.push(Contender::new(fixture, &format!("{prefix} true")).named(name).quiet());
    }
    compare("Start-up of other sandboxes, in a furnished home", 30, &contenders);
    for line in left_out {
        println!("  {line}");
    }
}

/// Many runs at once. A third drop their write, a third adopt it, and a third keep it staged.
pub fn crowd() {
    const RUNS: usize = 10_000;
    let fixture = Fixture::new();
    let before = Leftovers::look();
    fixture.shell(
        r#"cat > ../one <<'END'
case $(($1 % 3)) in
0) "$HARDPAN" run --rm -- touch dropped ;;
1) "$HARDPAN" run --adopt -- touch adopted-$1 ;;
2) "$HARDPAN" run --name slot-$SLOT -- touch kept-$SLOT ;;
esac 2> ../said-$SLOT || { echo "run $1 exited with $?"; cat ../said-$SLOT; exit 255; } >&2
END"#,
    );
    let time =
        fixture.timed(&format!("seq {RUNS} | xargs -P 32 -n 1 --process-slot-var SLOT sh ../one"));
    fixture.shell(&format!(
        "test $(ls | grep -c adopted-) = {adopted}; test $(ls | wc -l) = {adopted}; hardpan receipts verify >&2
        cd $XDG_STATE_HOME/hardpan; test $(cat receipts/*.jsonl | grep -c '\"kind\":\"run\"') = {receipts}
        test -z \"$(find workspaces/*/stages workspaces/*/throwaways workspaces/*/homes -mindepth 1 -maxdepth 1 ! -name 'slot-*' ! -name lock 2> /dev/null)\"",
        adopted = RUNS.div_ceil(3),
        receipts = 2 * RUNS,
    ));
    assert_eq!(Leftovers::look(), before, "a mount or a process is left");
    println!(
        "\n{RUNS} runs, 32 at a time: {:.0} s, with no failure and nothing left",
        time.as_secs_f64()
    );
}
