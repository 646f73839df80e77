//! What ends a part, and what confines its process.

use crate::fixture::{each_user, ordinary, wait_until};

#[test]
fn each_limit_has_its_own_message_and_the_next_part_runs_normally() {
    let fixture = ordinary();
    for (limit, source, message) in [
        ("time = '200ms'", "for (;;) {}", "time limit of 200ms"),
        ("time = '200ms'", "for (;;) try { await 0; for (;;) {} } catch {}", "time limit"),
        ("time = '200ms'", "/(a+)+$/.test('a'.repeat(99) + '!')", "time limit"),
        (
            "time = '200ms'",
            "const all = new Array(5e5).fill(0.1); for (;;) all.sort()",
            "time limit",
        ),
        ("time = '200ms'", "setInterval(() => {}, 1)", "time limit"),
        ("time = '200ms'", "setTimeout(() => {}, 1e9)", "time limit"),
        (
            "time = '1m'\nmemory = '8MiB'",
            "const all = []; for (;;) all.push({})",
            "memory limit of 8 MiB",
        ),
        ("time = '1m'", "new ArrayBuffer(1e9)", "memory limit of 64 MiB"),
        (
            "time = '1m'",
            "const down = () => down() + 1; down()",
            "p.js:1: the part reached its stack limit",
        ),
        (
            "time = '1m'",
            "await parts.teach('a', 'x'.repeat(1.1e6)).catch(() => {})",
            "state limit of 1024 KiB",
        ),
        ("time = '1m'", "for (;;) console.log(' '.repeat(1e5))", "output limit of 1024 KiB"),
        ("time = '1m'", "return 'x'.repeat(5e6)", "output limit"),
        (
            "time = '1m'\ncalls = 50",
            "for (;;) await parts.learn().catch(() => {})",
            "limit of 50 calls",
        ),
        ("time = '1m'", "parts.draw(() => '<i>'.repeat(5000))", "limit of 4096 tags"),
    ] {
        fixture.envelope(&format!("[parts.p]\nkeys = ['a']\n{limit}"));
        fixture.part(source, "").expect(1, &[message]);
        fixture
            .attempt(
                "echo 'const up = (n) => n && up(n - 1) + 1; return up(3000)' | hardpan part run -",
            )
            .expect(0, &["3000"]);
    }
}

#[test]
fn its_process_has_nothing_of_its_parents_and_ends_with_it_or_a_halt() {
    for fixture in each_user() {
        fixture.envelope("[parts.p]\ntime = '1h'");
        fixture.write("p.js", "console.log('spinning'); for (;;) {}");
        for (ending, code) in [
            ("hardpan halt >&2; hardpan part run p.js || test $? = 3", "3"),
            ("kill -KILL $!", "137"),
        ] {
            let script = format!(
                ": > ../said; DUMMY=secret strace -ff -D -v -o ../trace -e execve,close_range,landlock_restrict_self hardpan part run p.js 2> ../said 7< p.js &
                until grep -q spinning ../said; do sleep 0.01; done; cell=$(cat /proc/$!/task/*/children | tr ' ' '\\n' | tail -n 1); echo $cell
                grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/$cell/status; cat ../trace.$cell; {ending}; wait $! || echo $?
                hardpan resume >&2"
            );
            let seen = fixture.sh(&script);
            for fact in [
                "CapEff:\t0000000000000000",
                "NoNewPrivs:\t1",
                "Seccomp:\t2",
                "[\"TZ=UTC0\"]) = 0",
                "close_range(4, 4294967294",
                "landlock_restrict_self(",
                &format!("\n{code}\n"),
            ] {
                assert!(seen.contains(fact), "no {fact:?} in {seen}");
            }
            let cell = seen.lines().next().unwrap();
            wait_until("the part's process is gone", || {
                !std::fs::read_to_string(format!("/proc/{cell}/stat"))
                    .is_ok_and(|stat| stat.contains(") R"))
            });
        }
        fixture
            .attempt("strace -f -o /dev/null -e inject=seccomp:error=EINVAL hardpan part run p.js")
            .expect(1, &["cannot filter system calls"]);
    }
}
