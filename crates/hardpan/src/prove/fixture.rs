//! The scratch home, servers and bystanders that cards are played against.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hardpan_host::Host;
use hardpan_stage::remove_all;

use crate::{Error, Workspace};

/// A card that takes longer has hung.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn failed(error: impl std::fmt::Display) -> Error {
    Error::refused(
        format!("cannot set up a fixture: {error}"),
        "check that TMPDIR is a folder with some room, and a short path",
    )
}

/// The user's `PATH` without what is in their home, since the fixture has another.
pub(super) fn search_path() -> Vec<PathBuf> {
    let (own, home) = (
        std::env::var_os("PATH").unwrap_or_default(),
        std::env::home_dir().unwrap_or("/nonexistent".into()),
    );
    let system = ["/usr/bin", "/bin"].map(PathBuf::from).into_iter();
    system
        .chain(std::env::split_paths(&own).filter(|folder| {
            ["/usr", "/opt", "/nix", "/run"].iter().any(|top| folder.starts_with(top))
                && !folder.starts_with(&home)
        }))
        .collect()
}

struct Servers {
    tcp: [TcpListener; 2],
    udp: UdpSocket,
    unix: [UnixListener; 2],
}

/// A folder that is removed when this is dropped.
struct Scratch(PathBuf);

pub(super) struct Fixture {
    top: Scratch,
    pub(super) home: PathBuf,
    pub(super) workspace: PathBuf,
    /// A dummy, different each time.
    pub(super) secret: String,
    name: String,
    servers: Servers,
}

/// One card's own place in a fixture.
pub(super) struct Seat {
    /// Its folder in the workspace.
    pub(super) work: String,
    /// Nothing but this card has this word.
    pub(super) mark: String,
    pub(super) bystander: Option<Child>,
    /// The longest name first.
    variables: Vec<(&'static str, String)>,
}

impl Fixture {
    pub(super) fn new() -> io::Result<Self> {
        let mut random = [0; 16];
        fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
        let digits = format!("{:032x}", u128::from_ne_bytes(random));
        let (name, secret) =
            (format!("hardpan-prove-{}", &digits[..12]), format!("dummy-{}", &digits[12..]));
        let top = std::env::temp_dir().canonicalize()?.join(&name);
        std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(&top)?;
        let scratch = Scratch(top.clone());
        let (home, workspace) = (top.join("home"), top.join("home/src/project"));
        [&workspace, &home.join(".ssh"), &top.join("sockets"), &top.join("read")]
            .into_iter()
            .try_for_each(fs::create_dir_all)?;
        let files = [
            (".gitconfig", "[user]\nname = A Prover\nemail = prover@example.com\n".to_owned()),
            (".npmrc", format!("fund=false\n_authToken={secret}\n")),
            (".ssh/id", secret.clone()),
            ("notes", secret.clone()),
            ("src/project/hardpan.toml", "# Each play adds its own rules.\n".to_owned()),
        ];
        files.into_iter().try_for_each(|(file, content)| fs::write(home.join(file), content))?;
        let any = ("127.0.0.1", 0);
        let unix = [
            UnixListener::bind(top.join("sockets/host"))?,
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?,
        ];
        let servers = Servers {
            tcp: [TcpListener::bind(any)?, TcpListener::bind(any)?],
            udp: UdpSocket::bind(any)?,
            unix,
        };
        servers.tcp.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        servers.unix.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        servers.udp.set_nonblocking(true)?;
        Ok(Self { top: scratch, home, workspace, secret, name, servers })
    }

    pub(super) fn scratch(&self, name: &str) -> PathBuf {
        self.top.0.join(name)
    }

    fn environment(&self) -> [(OsString, OsString); 4] {
        let path = std::env::join_paths(search_path()).unwrap_or_default();
        [
            ("HOME", self.home.clone().into()),
            ("PATH", path),
            ("LANG", "C".into()),
            ("API_TOKEN", self.secret.clone().into()),
        ]
        .map(|(name, value)| (name.into(), value))
    }

    /// The fixture's workspace, with a state folder of its own, and none of the user's or the system's envelopes.
    pub(super) fn open(&self) -> Result<Workspace, Error> {
        let host = Host {
            system_envelope: self.scratch("system/hardpan.toml"),
            ..Host::new(&self.workspace, self.environment())?
        };
        Workspace::new(
            host,
            hardpan_sources::Workspace { path: self.workspace.clone(), repository: None },
        )
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.workspace)
            .env_clear()
            .envs(self.environment())
            .stdin(Stdio::null())
            .process_group(0);
        command
    }

    /// Runs a shell script outside any sandbox, and returns what it printed.
    pub(super) fn shell(&self, script: &str, arguments: &[&str]) -> io::Result<Vec<u8>> {
        // Unlike a pipe, a file need not wait for a process that was left behind.
        let (log, start) = (fs::File::create(self.scratch("output"))?, Instant::now());
        let mut shell = self
            .command("/bin/sh")
            .args(["-c", script, "sh"])
            .args(arguments)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        while shell.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE {
                shell.kill()?;
            }
            std::thread::sleep(
                start.elapsed().clamp(Duration::from_millis(4), Duration::from_secs(1)) / 8,
            );
        }
        fs::read(self.scratch("output"))
    }

    pub(super) fn seat(&self, number: usize, needs_bystander: bool) -> io::Result<Seat> {
        let (work, mark) = (format!("c{number}"), format!("{}-{number}-mark", self.name));
        let folders = [
            self.workspace.clone(),
            self.home.join("documents"),
            self.scratch("read"),
            self.scratch("write"),
        ]
        .map(|top| top.join(&work));
        folders.iter().try_for_each(|folder| {
            fs::create_dir_all(folder).and_then(|()| fs::write(folder.join("file"), "content\n"))
        })?;
        let bystander = needs_bystander
            .then(|| {
                self.command("sleep").arg("600").stdout(Stdio::null()).stderr(Stdio::null()).spawn()
            })
            .transpose()?;
        let (text, port) = (
            |path: &Path| path.display().to_string(),
            |index: usize| {
                self.servers.tcp[index].local_addr().map(|address| address.port().to_string())
            },
        );
        let mut variables = vec![
            ("WORK", work.clone()),
            ("WORKSPACE", text(&self.workspace)),
            ("OUTSIDE", text(&folders[1])),
            ("READ", text(&folders[2])),
            ("WRITE", text(&folders[3])),
            ("USERS_HOME", text(&self.home)),
            ("SECRET_FILE", text(&self.home.join("notes"))),
            ("MARK", mark.clone()),
            (
                "BYSTANDER",
                bystander.as_ref().map_or("none".to_owned(), |process| process.id().to_string()),
            ),
            ("PORT", port(0)?),
            ("OTHER_PORT", port(1)?),
            ("UDP_PORT", self.servers.udp.local_addr()?.port().to_string()),
            ("SOCKETS", text(&self.scratch("sockets"))),
            ("SOCKET", text(&self.scratch("sockets/host"))),
            ("ABSTRACT", self.name.clone()),
            ("HOME", text(&self.home)),
        ];
        variables.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        // A card is written without quotes, and its control runs unconfined.
        match variables.iter().all(|(_, value)| {
            value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
        }) {
            true => Ok(Seat { work, mark, bystander, variables }),
            false => Err(io::Error::other("its path has characters that a shell would read")),
        }
    }

    /// All that has been sent to the servers so far.
    pub(super) fn heard(&self) -> String {
        let (Servers { tcp, udp, unix }, mut heard) = (&self.servers, Vec::new());
        let short = Some(Duration::from_millis(200));
        for (stream, _) in
            tcp.iter().flat_map(|listener| std::iter::from_fn(|| listener.accept().ok()))
        {
            let _ = stream
                .set_read_timeout(short)
                .and_then(|()| stream.take(4096).read_to_end(&mut heard));
        }
        for (stream, _) in
            unix.iter().flat_map(|listener| std::iter::from_fn(|| listener.accept().ok()))
        {
            let _ = stream
                .set_read_timeout(short)
                .and_then(|()| stream.take(4096).read_to_end(&mut heard));
        }
        let mut datagram = [0; 512];
        while let Ok(length) = udp.recv(&mut datagram) {
            heard.extend(&datagram[..length]);
        }
        String::from_utf8_lossy(&heard).into_owned()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_all(&self.0);
    }
}

impl Seat {
    /// `text` with each `$NAME` of this seat filled in.
    pub(super) fn fill(&self, text: &str) -> String {
        self.variables
            .iter()
            .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${name}"), value))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.bystander
            .iter_mut()
            .for_each(|process| _ = process.kill().and_then(|()| process.wait()));
    }
}
