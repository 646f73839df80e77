//! Lets a run reach its allowed hosts, with no proxy settings.
//!
//! A connection goes through these modules, in this order:
//!
//! 1. `event_loop` waits on sockets that were made in the run's network namespace.
//! 2. `dns` answers a lookup of an allowed name with an address on the run's own loopback, which
//!    `names` hands out. Any other name gets NXDOMAIN, and no query for it leaves the machine.
//! 3. `connection` takes the connection to that address from `listeners`, and asks `policy` for a verdict.
//!    With `asking`, it may first wait for the user's.
//! 4. `dial` has `resolve` find the name's addresses on the host, checks each, and connects, through
//!    `proxy` if the user has one.
//! 5. `relay` copies the bytes, while `inspect` checks the SNI or `Host` header in them.
//! 6. Or, if the host has a secret or a rule, `requests` reads each request, with `tls` and `secrets`.
//!
//! `contacts` records each verdict. The policy can change during the run, through `handle`, and `open`
//! then resets the connections that it forbids.

mod asking;
mod connection;
mod contacts;
mod context;
mod dial;
mod dns;
mod event_loop;
pub mod fuzz;
mod handle;
mod inbound;
mod inspect;
mod interception;
mod limits;
mod listeners;
mod names;
mod open;
mod opening;
mod outbound;
mod policy;
mod proxy;
mod relay;
mod requests;
mod resolve;
mod secrets;
mod shutdown;
mod tcp;
mod tls;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use hardpan_envelope::Network;
use hardpan_host::Host;

use self::asking::Questions;
pub use self::asking::{Asking, Question};
use self::contacts::ContactLog;
pub use self::contacts::{Contact, Direction, Recorder};
use self::context::Context;
use self::dial::Dialer;
use self::event_loop::EventLoop;
pub use self::handle::{Handle, NotAllowed};
pub use self::interception::Interception;
use self::listeners::Listeners;
pub use self::listeners::{Namespace, SECOND_ADDRESS};
pub use self::names::Names;
use self::open::OpenConnections;
use self::proxy::settings::{BadProxy, ProxySettings};
use self::relay::BufferBudget;
use self::shutdown::ShutdownSignal;
pub use self::tls::provider as crypto_provider;
pub use self::tls::roots::Roots;

/// How long data that a run has sent may take to get out after the run's end.
const TIME_TO_DRAIN: Duration = Duration::from_secs(2);

/// Why a run's network cannot be provided.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This port on the host is taken, or privileged.
    #[error("cannot publish port {0}: {1}")]
    Publish(u16, io::Error),
    /// A variable has a proxy that hardpan cannot use.
    #[error(transparent)]
    Proxy(#[from] BadProxy),
}

/// Sockets that were made in a run's network namespace. A socket stays in the namespace that it was
/// made in, so hardpan can serve these from outside.
pub struct Inside {
    /// The socket at which the run's DNS queries arrive.
    pub resolver: UdpSocket,
    /// The listeners for what the run reaches with no lookup, such as [`Network::fixed_addresses`].
    pub listeners: Vec<TcpListener>,
    /// Makes further sockets, as names are looked up, hosts are allowed and published ports are used.
    pub namespace: Box<dyn Namespace>,
}

/// What the relay is given when it starts.
pub struct Services {
    /// Writes the receipts.
    pub recorder: Recorder,
    /// The CAs that servers and proxies are checked against.
    pub roots: Arc<Roots>,
    /// The run's secrets and CA, if it has any.
    pub interception: Option<Arc<Interception>>,
    /// How to ask the user about an unlisted host. Without this, one is denied at once.
    pub asking: Option<Asking>,
}

/// The resolver and relay of one run. It has no thread until [`Egress::start`].
pub struct Egress {
    handle: Arc<Handle>,
    proxies: Result<ProxySettings, BadProxy>,
    /// The listeners on the host's loopback, for the published ports.
    published: Vec<TcpListener>,
    event_loop: Option<JoinHandle<Names>>,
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
        let proxies = ProxySettings::from_environment(host);
        if let Err(error) = proxies
            && !network.allow.is_empty()
        {
            return Err(error.into());
        }
        let open = Arc::new(OpenConnections::new(network));
        let handle =
            Arc::new(Handle { open, context: OnceLock::new(), is_wanted: AtomicBool::new(false) });
        Ok(Self { handle, proxies, published, event_loop: None })
    }

    /// What other threads use to allow a host, and to see what has been denied.
    pub fn handle(&self) -> Arc<Handle> {
        self.handle.clone()
    }

    /// Whether a host is about to be allowed, which takes [`Self::start`].
    pub fn is_wanted(&self) -> bool {
        self.handle.is_wanted.load(Relaxed)
    }

    /// Starts answering lookups and relaying connections, on threads of its own.
    pub fn start(&mut self, inside: Inside, services: Services) -> io::Result<()> {
        let open = self.handle.open.clone();
        let published = std::mem::take(&mut self.published);
        let listeners =
            Listeners::new(inside.namespace, open.policy().start(), inside.listeners, published)?;
        let context = Arc::new(Context {
            open,
            listeners,
            contacts: ContactLog::new(services.recorder),
            shutdown: ShutdownSignal::new()?,
            dialer: Dialer::new(self.proxies.clone()),
            budget: BufferBudget::default(),
            roots: services.roots,
            interception: services.interception,
            questions: services.asking.map(Questions::new),
        });

        let event_loop = EventLoop::new(context.clone(), inside.resolver)?;
        self.event_loop = Some(std::thread::Builder::new().spawn(|| event_loop.run())?);
        self.handle.context.get_or_init(|| context);
        Ok(())
    }

    /// Holds the run to later rules too, and resets the open connections that they forbid. Nothing that
    /// they grant is added.
    ///
    /// Each `deny` stays for the rest of the run, and so does the loss of a grant that `lasting` lacks. A
    /// grant that only `for_now` lacks is withheld until the next call.
    pub fn tighten(&self, lasting: &Network, for_now: &Network) {
        self.handle.change(|policy| policy.tighten(lasting, for_now));
    }

    /// Closes every connection, and returns the run's contacts and the names that it looked up. Call
    /// it once the run's processes are gone.
    ///
    /// If the run was halted, the connections close at once. Otherwise what the run sent is given
    /// time to get out.
    pub fn finish(self, is_halted: bool) -> (Vec<Contact>, Names) {
        let (Some(context), Some(event_loop)) = (self.handle.context.get(), self.event_loop) else {
            return (Vec::new(), Names::new());
        };

        let grace = if is_halted { Duration::ZERO } else { TIME_TO_DRAIN };
        context.shutdown.begin(grace);

        // If the thread panicked, only the names are lost. They serve to word a denial, not to decide one.
        let names = event_loop.join().unwrap_or_default();
        (context.contacts.to_vec(), names)
    }
}
