//! Lets a run reach its allowed hosts, with no proxy settings.
//!
//! A connection goes through these modules, in this order:
//!
//! 1. `event_loop` waits on sockets that were made in the run's network namespace.
//! 2. `dns` answers a lookup of an allowed name with an address on the run's own loopback, which
//!    `names` hands out. Any other name gets NXDOMAIN, and no query for it leaves the machine.
//! 3. `connection` takes the connection to that address, and asks the envelope for a verdict.
//! 4. `dial` resolves the name on the host, checks each address, and connects, through `proxy` if the
//!    user has one.
//! 5. `relay` copies the bytes, while `inspect` checks the SNI or `Host` header in them.
//!
//! `contacts` records each verdict. `policy` has the rules, which can tighten during the run, and `open`
//! then resets the connections that they forbid.

mod connection;
mod contacts;
mod dial;
mod dns;
mod event_loop;
pub mod fuzz;
mod inspect;
mod limits;
mod names;
mod open;
mod policy;
mod proxy;
mod relay;
mod shutdown;
mod tcp;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use hardpan_envelope::Network;
use hardpan_host::Host;

use self::connection::Context;
pub use self::contacts::{Contact, Direction, Recorder};
use self::event_loop::EventLoop;
pub use self::names::Names;
use self::open::OpenConnections;
use self::proxy::settings::ProxySettings;

/// How long data that a run has sent may take to get out after the run's end.
const TIME_TO_DRAIN: Duration = Duration::from_secs(2);

/// Why a run's network cannot be provided.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This port on the host is taken, or privileged.
    #[error("cannot publish port {0}: {1}")]
    Publish(u16, io::Error),
    /// This variable has a proxy URL that hardpan cannot use. The URL is left out of the message,
    /// since it may have a password.
    #[error("{0} is not an http:// or socks5:// proxy")]
    Proxy(&'static str),
}

/// Makes a TCP socket in the run's network namespace: for IPv6 if it is given `true`, and otherwise
/// for IPv4.
pub type SocketFactory = Box<dyn Fn(bool) -> io::Result<OwnedFd> + Send + Sync>;

/// Sockets that were made in a run's network namespace. A socket stays in the namespace that it was
/// made in, so hardpan can serve these from outside.
pub struct Inside {
    /// The socket at which the run's DNS queries arrive.
    pub resolver: UdpSocket,
    /// The listeners for what the run reaches with no lookup, such as [`Network::fixed_addresses`].
    pub listeners: Vec<TcpListener>,
    /// Makes further sockets in the namespace, as names are looked up and published ports are used.
    pub socket: SocketFactory,
}

/// The resolver and relay of one run. It has no thread until [`Egress::start`].
pub struct Egress {
    open: Arc<OpenConnections>,
    proxies: ProxySettings,
    /// The listeners on the host's loopback, for the published ports.
    published: Vec<TcpListener>,
    running: Option<Running>,
}

struct Running {
    context: Arc<Context>,
    event_loop: JoinHandle<Names>,
}

impl Egress {
    /// Binds the ports to publish, and reads the host's proxy settings.
    pub fn new(network: Network, host: &Host) -> Result<Self, Error> {
        let mut published = Vec::new();
        for &(port, _) in &network.publish {
            let ipv4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                .map_err(|error| Error::Publish(port, error))?;
            published.push(ipv4);

            // A host may have IPv6 turned off. The port is then published on IPv4 alone.
            if let Ok(ipv6) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
                published.push(ipv6);
            }
        }

        // A malformed proxy variable must not stop a run that has no use for a proxy.
        let proxies = if network.allow.is_empty() {
            ProxySettings::default()
        } else {
            ProxySettings::from_environment(host)?
        };
        let open = Arc::new(OpenConnections::new(network));
        Ok(Self { open, proxies, published, running: None })
    }

    /// Starts answering lookups and relaying connections, on threads of its own.
    pub fn start(&mut self, inside: Inside, recorder: Recorder) -> io::Result<()> {
        let proxies = std::mem::take(&mut self.proxies);
        let context = Context::new(self.open.clone(), proxies, inside.socket, recorder)?;
        let context = Arc::new(context);

        let published = std::mem::take(&mut self.published);
        let event_loop =
            EventLoop::new(Arc::clone(&context), inside.resolver, inside.listeners, published)?;
        let event_loop = std::thread::Builder::new().spawn(|| event_loop.run())?;

        self.running = Some(Running { context, event_loop });
        Ok(())
    }

    /// Holds the run to later rules too, and resets the open connections that they forbid. Nothing that
    /// they grant is added.
    ///
    /// Each `deny` stays for the rest of the run, and so does the loss of a grant that `lasting` lacks. A
    /// grant that only `for_now` lacks is withheld until the next call.
    pub fn tighten(&self, lasting: &Network, for_now: &Network) {
        let reset = self.open.tighten(lasting, for_now);
        let Some(Running { context, .. }) = &self.running else { return };
        for (connection, denial) in reset {
            let port = Some(connection.port);
            context.contacts.record_denied(connection.direction, &connection.host, port, denial);
        }
    }

    /// Closes every connection, and returns the run's contacts and the names that it looked up. Call
    /// it once the run's processes are gone.
    ///
    /// If the run was halted, the connections close at once. Otherwise what the run sent is given
    /// time to get out.
    pub fn finish(self, is_halted: bool) -> (Vec<Contact>, Names) {
        let Some(Running { context, event_loop }) = self.running else {
            return (Vec::new(), Names::new());
        };

        let grace = if is_halted { Duration::ZERO } else { TIME_TO_DRAIN };
        context.shutdown.begin(grace);

        // If the thread panicked, only the names are lost. They serve to word a denial, not to decide one.
        let names = event_loop.join().unwrap_or_default();
        (context.contacts.to_vec(), names)
    }
}
