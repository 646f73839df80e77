//! What the event loop and all of a run's connections have in common.

use std::sync::Arc;

use crate::asking::Questions;
use crate::contacts::ContactLog;
use crate::dial::Dialer;
use crate::interception::Interception;
use crate::listeners::Listeners;
use crate::open::OpenConnections;
use crate::relay::BufferBudget;
use crate::shutdown::ShutdownSignal;
use crate::tls::roots::Roots;

/// A run's network, from when that is first used.
pub(crate) struct Context {
    pub(crate) open: Arc<OpenConnections>,
    pub(crate) listeners: Listeners,
    pub(crate) contacts: ContactLog,
    pub(crate) shutdown: ShutdownSignal,
    pub(crate) dialer: Dialer,
    pub(crate) budget: BufferBudget,
    /// The CAs that servers and proxies are checked against.
    pub(crate) roots: Arc<Roots>,
    pub(crate) interception: Option<Arc<Interception>>,
    /// Only a run that asks before it denies has these.
    pub(crate) questions: Option<Questions>,
}
