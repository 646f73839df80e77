//! The cost of a part, and how promptly one is ended.

use crate::fixture::Fixture;
use crate::measure::{Contender, compare, median, once};

const CALLS: usize = 50_000;
/// The time limit of the parts that never end, in seconds.
const LIMIT: f64 = 0.3;

pub fn parts() {
    let fixture = Fixture::new();
    fixture.shell(&format!(
        r#"echo 'return 1 + 1' > trivial.js
        echo 'new (require("worker_threads").Worker)("require(`worker_threads`).parentPort.postMessage(1 + 1)", {{ eval: true }}).on("message", console.log)' > worker.cjs
        echo 'for (let n = 0; n < {CALLS}; n++) await parts.learn("a")' > calls.js
        echo 'for (;;) {{}}' > loop.js; echo '/(a+)+$/.test("a".repeat(99) + "!")' > regex.js
        echo 'const all = new Array(5e5).fill(0.1); for (;;) all.sort()' > sort.js
        printf '[parts.calls]\nkeys = ["a"]\ntime = "1m"\n' > hardpan.toml; hardpan trust"#
    ));
    compare(
        "A trivial part, whole process",
        200,
        &["node worker.cjs", "hardpan part run trivial.js"]
            .map(|line| Contender::new(&fixture, line)),
    );
    println!(
        "  host calls a second: {:.0}",
        CALLS as f64 / median((0..5).map(|_| once(&fixture, "hardpan part run calls.js")))
    );
    for name in ["loop", "regex", "sort"] {
        let script =
            format!("hardpan part run --timeout {LIMIT} {name}.js 2>&1 | grep -q 'time limit'");
        let longest = (0..10).map(|_| fixture.timed(&script)).max().expect("there are some");
        println!(
            "  {name:5} ends at most {:.1} ms after its limit, start-up included (10 rounds)",
            (longest.as_secs_f64() - LIMIT) * 1000.0
        );
    }
}
