//! The control socket, through which other processes of the user's reach a run that has a stage.
//!
//! A connection carries a greeting, one [`Request`](messages::Request), and its answer.
//!
//! | Module | Job |
//! | --- | --- |
//! | `messages` | What is sent |
//! | `connection` | How it is sent, and how large it may be |
//! | `admission` | Who may connect, and how a client shows that |
//! | `client` | Finding the run that has a stage |
//! | `socket` | The run's listening socket, from the stage's lock to the last receipt |
//! | `server` | Serving requests while the sandbox is up. A new request is handled here |
//! | `spare_thread` | The thread that the server keeps for its next client |
//! | `idle_leader` | The parent that the server keeps for its next command |
//! | `joined` | One joined command, between its receipts |
//! | `hosts` | Allowing a host, and listing denials |
//! | `last_end` | What ended a run that had nobody to tell |
//! | `progress` | What the server's threads have to know of the run |

mod admission;
pub(super) mod client;
pub(super) mod connection;
pub(crate) mod hosts;
mod idle_leader;
mod joined;
pub(crate) mod last_end;
pub(crate) mod messages;
mod progress;
pub(super) mod server;
pub(super) mod socket;
mod spare_thread;
