//! The cost of a secret: the relay that reads requests, beside mitmproxy and the plain relay. The client
//! is this program, run again with a job's name.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};

use crate::fixture::Fixture;
use crate::measure::{Contender, compare, median};
use crate::relay::Client;

const VALUE: &str = "dummy-value-of-the-benchmark";
const ROUNDS: usize = 5;
const CONNECTIONS: usize = 8;
const REQUESTS_EACH: usize = 500;
const UPLOAD_BYTES: usize = 1 << 30;
const BLOCK_BYTES: usize = 64 * 1024;
const ANSWER_BYTES: usize = 1024;

const MAKE_CERTIFICATES: &str =
    "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    $new -subj /CN=ca -keyout ../ca.key -out ca.pem -addext keyUsage=keyCertSign 2> /dev/null
    $new -subj /CN=localhost -keyout ../server.key -out ../server.pem -CA ca.pem -CAkey ../ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE 2> /dev/null";

#[expect(deprecated, reason = "it is the provider that hardpan has")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Starts an HTTPS server on loopback that wants the real value, and returns its port.
fn serve(fixture: &Fixture) -> u16 {
    let certificate =
        CertificateDer::from_pem_file(fixture.scratch().join("server.pem")).expect("a certificate");
    let key = PrivateKeyDer::from_pem_file(fixture.scratch().join("server.key")).expect("a key");
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config =
        builder.expect("TLS").with_no_client_auth().with_single_cert(vec![certificate], key);
    let config = Arc::new(config.expect("they belong together"));

    crate::relay::serve_with(move |client| {
        client.set_nodelay(true)?;
        let session = ServerConnection::new(config.clone()).map_err(io::Error::other)?;
        let mut stream = BufReader::with_capacity(BLOCK_BYTES, StreamOwned::new(session, client));
        loop {
            answer(&mut stream)?;
        }
    })
}

fn answer(stream: &mut BufReader<impl Read + Write>) -> io::Result<()> {
    let head = read_head(stream)?;
    if !head.contains(VALUE) {
        return Err(io::Error::other("the request lacks the value"));
    }
    if head.starts_with("PUT") {
        io::copy(&mut stream.by_ref().take(UPLOAD_BYTES as u64), &mut io::sink())?;
    }

    let client = stream.get_mut();
    if head.starts_with("GET /stream") {
        client.write_all(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n",
        )?;
        client.flush()?;
        // A relay that waited for the end would show this.
        std::thread::sleep(Duration::from_millis(5));
        client.write_all(b"0\r\n\r\n")?;
    } else {
        let body = "a".repeat(ANSWER_BYTES);
        client.write_all(
            format!("HTTP/1.1 200 OK\r\nContent-Length: {ANSWER_BYTES}\r\n\r\n{body}").as_bytes(),
        )?;
    }
    client.flush()
}

/// Reads lines up to a blank one.
fn read_head(stream: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// A client's connection.
struct Connection {
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
    /// The headers of each request.
    headers: String,
}

impl Connection {
    fn open(config: &Arc<ClientConfig>, port: u16) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).expect("it connects");
        socket.set_nodelay(true).expect("it is TCP");
        let session =
            ClientConnection::new(config.clone(), "localhost".try_into().expect("a name"));
        let token = std::env::var("TOKEN").expect("a token");
        Self {
            stream: BufReader::new(StreamOwned::new(session.expect("TLS"), socket)),
            headers: format!("Host: localhost:{port}\r\nAuthorization: Bearer {token}\r\n"),
        }
    }

    fn send(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).expect("it sends");
    }

    fn ask(&mut self, request: &str, header: &str) {
        self.send(format!("{request} HTTP/1.1\r\n{}{header}\r\n", self.headers).as_bytes());
    }

    fn read_answer(&mut self, bytes: usize) {
        let head = read_head(&mut self.stream).expect("it is answered");
        assert!(head.starts_with("HTTP/1.1 200"), "{head}");
        self.stream.read_exact(&mut vec![0; bytes]).expect("it has a body");
    }

    /// The time from `start` to the first byte of a streamed answer's body.
    fn first_byte_since(&mut self, start: Instant) -> Duration {
        self.ask("GET /stream", "");
        self.read_answer("9\r\nd".len());
        let time = start.elapsed();
        read_head(&mut self.stream).expect("the stream ends");
        time
    }
}

/// Does one job as the client, and prints how many seconds it took.
pub fn client(job: &str, port: u16) {
    let file = std::env::var("SSL_CERT_FILE").expect("a file of CAs");
    let mut roots = RootCertStore::empty();
    let certificates = CertificateDer::pem_file_iter(file).expect("it is there");
    roots.add_parsable_certificates(certificates.map(|each| each.expect("it is PEM")));
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config =
        Arc::new(builder.expect("TLS").with_root_certificates(roots).with_no_client_auth());
    let open = || Connection::open(&config, port);

    let start = Instant::now();
    match job {
        "requests" => {
            std::thread::scope(|scope| {
                for _ in 0..CONNECTIONS {
                    scope.spawn(|| {
                        let mut connection = open();
                        for _ in 0..REQUESTS_EACH {
                            connection.ask("GET /", "");
                            connection.read_answer(ANSWER_BYTES);
                        }
                    });
                }
            });
            println!("{}", start.elapsed().as_secs_f64());
        }
        "warm" => {
            let mut connection = open();
            println!("{}", median((0..100).map(|_| connection.first_byte_since(Instant::now()))));
        }
        "cold" => {
            let from_connecting = |_| {
                let start = Instant::now();
                open().first_byte_since(start)
            };
            println!("{}", median((0..100).map(from_connecting)));
        }
        "upload" => {
            let mut connection = open();
            connection.ask("PUT /", &format!("Content-Length: {UPLOAD_BYTES}\r\n"));
            for _ in 0..UPLOAD_BYTES / BLOCK_BYTES {
                connection.send(&[0; BLOCK_BYTES]);
            }
            connection.read_answer(ANSWER_BYTES);
            println!("{}", start.elapsed().as_secs_f64());
            // Meanwhile the benchmark reads how much memory hardpan has.
            std::thread::sleep(Duration::from_secs(1));
        }
        _ => panic!("there is no job {job}"),
    }
}

/// Starts mitmproxy before the server at `port`, with the same job: to check that, and to put the value in.
fn start_mitmproxy(fixture: &Fixture, port: u16) -> (Child, u16) {
    let own_port =
        TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a port").port();
    let words = fixture.words(&format!(
        "mitmdump --quiet --mode reverse:https://localhost:{port}@127.0.0.1:{own_port} --set confdir=../mitmproxy \
         --set ssl_verify_upstream_trusted_ca=ca.pem --modify-headers /~q/Authorization/{VALUE}"
    ));
    let process = fixture.command(&words).stderr(Stdio::null()).spawn().expect("mitmproxy starts");
    while TcpStream::connect(("127.0.0.1", own_port)).is_err() {
        std::thread::sleep(Duration::from_millis(100));
    }
    (process, own_port)
}

pub fn secrets() {
    let fixture = Fixture::new();
    Client::install(&fixture);
    fixture.shell(MAKE_CERTIFICATES);
    let port = serve(&fixture);
    let (mut mitmproxy, mitmproxy_port) = start_mitmproxy(&fixture, port);

    let hardpan = fixture.words("hardpan").remove(0);
    let run = format!("env TOKEN={VALUE} SSL_CERT_FILE=ca.pem {hardpan} run --rm");
    let with_secret = format!("{run} --secret TOKEN@localhost:{port}");
    let plain = format!("{run} --env TOKEN --allow-host localhost:{port}");
    let beside_mitmproxy = "env TOKEN=stand-in SSL_CERT_FILE=../mitmproxy/mitmproxy-ca-cert.pem";

    // Gives the job's median time with a secret, and under `other` with a connection to `other_port`.
    let compare_with = |job: &str, other: &str, other_port| {
        let job = format!("tls-{job}");
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..ROUNDS {
            ours.push(Client::start(&fixture, &with_secret, &job, port).finish());
            theirs.push(Client::start(&fixture, other, &job, other_port).finish());
        }
        [median(ours), median(theirs)]
    };

    println!("\nA secret ({ROUNDS} rounds, medians)");
    let count = (CONNECTIONS * REQUESTS_EACH) as f64;
    let [ours, theirs] =
        compare_with("requests", beside_mitmproxy, mitmproxy_port).map(|time| count / time);
    println!(
        "  {ours:.0} requests a second on {CONNECTIONS} connections: {:.1} x mitmproxy's {theirs:.0}",
        ours / theirs
    );
    mitmproxy.kill().expect("mitmproxy is running");
    mitmproxy.wait().expect("mitmproxy ends");

    for (job, connection) in [("warm", "an open"), ("cold", "a new")] {
        let [ours, theirs] = compare_with(job, &plain, port).map(|seconds| seconds * 1000.0);
        println!(
            "  on {connection} connection, a stream's first byte takes {ours:.3} ms: {:.3} ms more than through the plain relay",
            ours - theirs
        );
    }

    let uploader = Client::start(&fixture, &with_secret, "tls-upload", port);
    let memory = uploader.peak_memory();
    println!("  a 1 GiB upload takes {:.2} s and {memory:.1} MiB", uploader.finish().as_secs_f64());

    let start =
        |launcher: &str, name| Contender::new(&fixture, &format!("{launcher} true")).named(name);
    compare(
        "Starting with a secret",
        100,
        &[start(&plain, "an allowed host"), start(&with_secret, "a secret")],
    );
}
