//! The cost of guarding a call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixture::Fixture;
use crate::measure::{Contender, compare, median, once};

const LOG: &str = "$XDG_STATE_HOME/hardpan/receipts";

/// The aim for an edit is 4.
pub fn hook() {
    let fixture = Fixture::furnished();
    fixture.shell("mkdir src; touch src/a; printf '[tools.Bash]\\nany_params = true\\n' > hardpan.toml; hardpan trust");
    let tools = [
        ("Bash", json!({ "command": "ls" })),
        ("Read", json!({ "file_path": "src/a" })),
        ("Edit", json!({ "file_path": "src/a" })),
    ];

    let mut contenders = vec![Contender::new(&fixture, "/bin/true")];
    for (tool, input) in tools {
        let event = json!({ "tool_name": tool, "tool_input": input });
        let hook = Contender::new(&fixture, "hardpan hook").named(&format!("hook, for {tool}"));
        contenders.push(hook.reading(&event.to_string()));
    }
    contenders.push(Contender::new(&fixture, "hardpan why ./src/a"));
    compare("A question about one call or path, in a furnished home", 1000, &contenders);
}

/// A command that answers each line of input with a line of output.
struct Session {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Session {
    fn start(fixture: &Fixture, line: &str) -> Self {
        let mut command = fixture.command(&fixture.words(line));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("it starts");
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        Self { process, answers }
    }

    fn exchange(&mut self, line: &str) -> String {
        let input = self.process.stdin.as_mut().expect("it is piped");
        input.write_all(line.as_bytes()).expect("it listens");
        let mut answer = String::new();
        self.answers.read_line(&mut answer).expect("it answers");
        answer
    }

    /// How long one MCP tool call takes.
    fn call(&mut self, id: usize) -> Duration {
        let call = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "t", "arguments": { "n": 1 } } });
        let request = format!("{call}\n");

        let start = Instant::now();
        let answer = self.exchange(&request);
        assert!(answer.contains("served"), "{answer}");
        start.elapsed()
    }
}

/// The same `hardpan call`, from a shell outside and from one inside a run.
pub fn broker() {
    const ROUNDS: usize = 300;
    println!("\nA call through the broker ({ROUNDS} rounds, medians)");
    for (what, command) in [
        ("a tool that does nothing", "['true', '{state}']"),
        ("a counter in sh", "['sh', '-c', 'echo $(($(cat $0) + 1)) > $0', '{state}']"),
        ("the crews example", "['./dispatch', '{state}', 'north', '1']"),
    ] {
        // Each side has its own workspace, so that the run is given only its own calls' changes.
        let fixtures = [Fixture::new(), Fixture::new()];
        for fixture in &fixtures {
            let hardpan = &fixture.words("hardpan")[0];
            fixture.shell(&format!(
                r#"git init -q; cp {}/../../examples/crews/dispatch .
                cat > hardpan.toml <<'END'
calls = {{ allowed_state_paths = ['state'], reserved = true }}
tools.t.command = {command}
END
                echo 'while read _; do {hardpan} call t --state state > /dev/null; echo $?; done' > loop; hardpan trust"#,
                env!("CARGO_MANIFEST_DIR")
            ));
        }
        let mut sessions = [
            Session::start(&fixtures[0], "sh loop"),
            Session::start(&fixtures[1], "hardpan run --tools -- sh loop"),
        ];

        let mut times = [Vec::new(), Vec::new()];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..ROUNDS {
            let first = random.usize(..2);
            for side in [first, 1 - first] {
                let start = Instant::now();
                assert_eq!(sessions[side].exchange("\n"), "0\n");
                times[side].push(start.elapsed());
            }
        }
        let [outside, inside] = times.map(|times| median(times) * 1000.0);
        println!(
            "  {what:26} {outside:6.2} ms outside, {inside:6.2} ms inside  {:.3} x",
            inside / outside
        );
        for mut session in sessions {
            session.process.wait().expect("it ends with its input");
        }
    }
}

pub fn gateway() {
    const ROUNDS: usize = 5000;
    println!("\nAn MCP call ({ROUNDS} rounds, medians)");
    for (place, fixture) in [
        ("in memory, so no sync", Fixture::new().with_state_in_memory()),
        ("on disk", Fixture::new()),
    ] {
        fixture.shell(r#"printf '[tools.t]\nmax_calls = "1000000/h"\nparams.n.type = "integer"\n' > hardpan.toml; hardpan trust
            echo 'import json, sys
for line in sys.stdin: print(json.dumps({"id": json.loads(line)["id"], "result": {"served": 1}}), flush=True)' > server.py"#);
        let mut sessions =
            ["/usr/bin/python3 server.py", "hardpan mcp -- /usr/bin/python3 server.py"]
                .map(|line| Session::start(&fixture, line));
        let times: Vec<_> =
            (0..ROUNDS).map(|id| sessions.each_mut().map(|session| session.call(id))).collect();
        let [direct, guarded] =
            [0, 1].map(|side| median(times.iter().map(|round| round[side])) * 1000.0);
        println!(
            "  receipts {place:22} {direct:.3} ms direct, {guarded:.3} ms guarded: {:.3} ms more",
            guarded - direct
        );
        for mut session in sessions {
            session.process.wait().expect("it ends with its input");
        }
    }
}

pub fn log() {
    let short = Fixture::new();
    let long = Fixture::new();
    // A denied call is the quickest way to a receipt.
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "unlisted", "arguments": {} } });
    let fill = |fixture: &Fixture, count| {
        fixture.shell(&format!("yes '{request}' | head -n {count} | hardpan mcp -- cat; sync"))
    };
    fill(&short, 1);
    fill(&long, 1_000_000);
    long.shell(&format!(
        "echo >&2; du -sh {LOG} | sed 's/\\t.*/B of receipts/' >&2; hardpan receipts verify >&2"
    ));
    let seconds = median((0..5).map(|_| once(&long, "hardpan receipts verify")));
    let hashing = median((0..5).map(|_| long.timed(&format!("cat {LOG}/* | sha256sum"))));
    println!("  verifying them takes {seconds:.2} s, {:.2} x sha256sum", seconds / hashing);
    let event = json!({ "tool_name": "Read", "tool_input": { "file_path": "a" } }).to_string();
    let hook = |fixture, name| Contender::new(fixture, "hardpan hook").named(name).reading(&event);
    compare(
        "A hook by the length of the log",
        1000,
        &[hook(&short, "a new log"), hook(&long, "a million receipts")],
    );
}

pub fn halt() {
    let fixture = Fixture::new();
    let mut times = Vec::new();
    for round in 0..50 {
        let mut run = Session::start(&fixture, "hardpan run --rm -- cat");
        assert_eq!(run.exchange("\n"), "\n");
        // Each round halts the run at another moment.
        std::thread::sleep(Duration::from_millis(round));
        times.push(once(&fixture, "hardpan halt"));
        assert_eq!(run.process.wait().expect("it ends").code(), Some(124));
        fixture.shell("hardpan resume");
    }

    let longest = times.iter().max().expect("there are some").as_secs_f64();
    println!(
        "\n`hardpan halt`, until the run is gone: median {:.0} ms, longest {:.0} ms of 50",
        median(times) * 1000.0,
        longest * 1000.0
    );
}
