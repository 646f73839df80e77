//! The broker: how a command inside a run makes a guarded call outside it.
//!
//! With [`Run::tools`](crate::run::Run::tools), a run has a socket at `/dev/hardpan`. A
//! [`Guard`](crate::calls::Guard) inside sends its calls there, and the run's own hardpan puts each to a
//! guard outside. Nothing that is inside is trusted: any program of the run can send any bytes.
//!
//! | Module | Job |
//! | --- | --- |
//! | `messages` | All that can be asked, and the answers. A connection carries one of each |
//! | `socket` | The listening socket |
//! | `server` | The threads outside, and their limits |
//! | `client` | The side inside |
//! | `fuzz` | The property that the fuzz target checks |

pub(crate) mod client;
pub(crate) mod fuzz;
mod messages;
pub(crate) mod server;
pub(crate) mod socket;
