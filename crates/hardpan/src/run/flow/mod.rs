//! Serving a run's files while it goes on: live edits flow in, and with `--sync` its writes flow out.
//!
//! The `stage` crate has the flow itself. This module gives it a thread, tells it what the run may see,
//! and lets the control socket wait for it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `service` | Starting the threads once the run has lasted a moment, and ending them |
//! | `inflow` | The thread that brings live edits and decisions in |
//! | `view` | What that thread may touch, and what it has to hide |
//! | `signal` | How other threads wake it, and wait for it |
//! | `sync` | The thread that adopts as the run goes |
//! | `recorder` | The thread that takes a checkpoint when the run pauses |

mod inflow;
mod recorder;
mod service;
mod signal;
mod sync;
mod view;

pub(super) use self::service::FlowService;
pub(super) use self::signal::FlowSignal;
pub(crate) use self::sync::Synced;
pub(super) use self::view::may_write;
