//! The cost of the relay. The client is this program, run again with a job's name.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::fixture::Fixture;
use crate::measure::median;

const STREAM_BYTES: usize = 1 << 30;
const BLOCK_BYTES: usize = 128 * 1024;
const OPEN_CONNECTIONS: usize = 1000;
const ROUNDS: usize = 7;

/// A request that starts with this byte is answered with the whole stream.
const ASK_FOR_STREAM: u8 = b's';
const ASK_FOR_ECHO: u8 = 0;

/// Starts a server on loopback that has a thread `answer` each client, and returns its port.
pub fn serve_with(answer: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("it has one").port();
    std::thread::spawn(move || {
        for client in listener.incoming() {
            let client = client.expect("a connection");
            let answer = answer.clone();
            // An error ends only this connection, and its client reports that.
            std::thread::spawn(move || answer(client));
        }
    });
    port
}

fn answer(mut client: TcpStream) -> io::Result<()> {
    let mut block = vec![0; BLOCK_BYTES];
    while let length @ 1.. = client.read(&mut block)? {
        if block[0] == ASK_FOR_STREAM {
            for _ in 0..STREAM_BYTES / BLOCK_BYTES {
                client.write_all(&block)?;
            }
        } else {
            client.write_all(&block[..length])?;
        }
    }
    Ok(())
}

/// Connects, sends `request`, and reads an answer of this many bytes.
fn exchange(port: u16, request: &[u8], answer_bytes: usize) -> TcpStream {
    let mut server = TcpStream::connect(("127.0.0.1", port)).expect("it connects");
    server.write_all(request).expect("it sends");
    let mut block = vec![0; BLOCK_BYTES.min(answer_bytes)];
    for _ in 0..answer_bytes / block.len() {
        server.read_exact(&mut block).expect("it is answered");
    }
    server
}

/// Does one job as the client, and prints how many seconds it took.
pub fn client(job: &str, port: u16) {
    let timed = |request, answer_bytes| {
        let start = Instant::now();
        exchange(port, &[request], answer_bytes);
        start.elapsed()
    };
    match job {
        "stream" => println!("{}", timed(ASK_FOR_STREAM, STREAM_BYTES).as_secs_f64()),
        "connect" => println!("{}", median((0..500).map(|_| timed(ASK_FOR_ECHO, 1)))),
        "hold" => {
            let request = vec![ASK_FOR_ECHO; BLOCK_BYTES];
            let _open: Vec<_> =
                (0..OPEN_CONNECTIONS).map(|_| exchange(port, &request, BLOCK_BYTES)).collect();
            println!("0");
            // Meanwhile the benchmark reads how much memory hardpan has.
            std::thread::sleep(Duration::from_secs(1));
        }
        _ => panic!("there is no job {job}"),
    }
}

/// A client that has printed its time, and may still be running.
pub struct Client {
    process: Child,
    time: Duration,
}

impl Client {
    /// Puts this program where a run can start it.
    pub fn install(fixture: &Fixture) {
        let this_program = std::env::current_exe().expect("it exists");
        std::fs::copy(this_program, fixture.scratch().join("workspace/client")).expect("a copy");
    }

    /// Starts the client under `launcher`, which is a command that takes another.
    pub fn start(fixture: &Fixture, launcher: &str, job: &str, port: u16) -> Self {
        let words = fixture.words(&format!("{launcher} ./client --client {job} {port}"));
        let mut process =
            fixture.command(&words).stdout(Stdio::piped()).spawn().expect("it starts");
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut line = String::new();
        output.read_line(&mut line).expect("it prints");
        Self { process, time: Duration::from_secs_f64(line.trim().parse().expect("a time")) }
    }

    /// The launcher's largest resident size so far, in MiB.
    pub fn peak_memory(&self) -> f64 {
        let path = format!("/proc/{}/status", self.process.id());
        let status = std::fs::read_to_string(path).expect("it is running");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a size");
        let kibibytes: f64 = peak.trim_end_matches("kB").trim().parse().expect("a size");
        kibibytes / 1024.0
    }

    /// Waits for it to succeed, and returns its time.
    pub fn finish(mut self) -> Duration {
        assert!(self.process.wait().expect("it ends").success());
        self.time
    }
}

pub fn relay() {
    let fixture = Fixture::new();
    Client::install(&fixture);
    let port = serve_with(answer);
    let in_a_run = format!("hardpan run --rm --allow-host localhost:{port}");

    let socat_port =
        TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a port").port();
    let socat = fixture.words(&format!(
        "socat TCP-LISTEN:{socat_port},bind=127.0.0.1,fork,reuseaddr TCP:127.0.0.1:{port}"
    ));
    let mut socat = fixture.command(&socat).spawn().expect("socat starts");
    std::thread::sleep(Duration::from_millis(200));

    // Gives the job's median time in a run, and outside one with a connection to `other_port`.
    let compare = |job, other_port| {
        let mut inside = Vec::new();
        let mut outside = Vec::new();
        for _ in 0..ROUNDS {
            inside.push(Client::start(&fixture, &in_a_run, job, port).finish());
            outside.push(Client::start(&fixture, "env", job, other_port).finish());
        }
        [median(inside), median(outside)]
    };

    println!("\nThe relay ({ROUNDS} rounds, medians)");
    let [ours, theirs] = compare("stream", socat_port);
    println!("  1 GiB takes {ours:.2} s: {:.2} x the throughput of socat", theirs / ours);

    let [ours, direct] = compare("connect", port).map(|seconds| seconds * 1000.0);
    println!(
        "  a connection and one echo take {ours:.3} ms: {:.3} ms more than a direct one",
        ours - direct
    );

    let holder = Client::start(&fixture, &in_a_run, "hold", port);
    let memory = holder.peak_memory();
    holder.finish();
    println!(
        "  {OPEN_CONNECTIONS} open connections that have each echoed 128 KiB take {memory:.1} MiB"
    );

    socat.kill().expect("socat is running");
    socat.wait().expect("socat ends");
}
