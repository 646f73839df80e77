//! The sandboxes that a client has open, and the methods that start and end them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use hardpan::calls::Call;
use hardpan::envelope::{Flags, Floor, Key};
use hardpan::hosts::Allow;
use hardpan::protocol::receipts::output::Receipts;
use hardpan::protocol::rpc::sandboxes as rpc;
use hardpan::protocol::rpc::{Done, ErrorKind};
use hardpan::protocol::{calls, joining, network, path};
use hardpan::run::{Destination, Files, Run, Running, StagingMethod, Tools};
use hardpan::{Error, Workspace};

use super::Front;
use super::in_flight::Work;
use super::reply::Failure;

const MOST_SANDBOXES: usize = 10_000;

/// The open sandboxes. A number is never given out twice.
#[derive(Default)]
pub(super) struct Sandboxes(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: HashMap<u64, Arc<Sandbox>>,
    last_number: u64,
}

/// A stage of a workspace, which may have a run.
pub(super) struct Sandbox {
    pub(super) workspace: Workspace,
    pub(super) stage: String,
    /// This is locked while a run begins or ends, so that none is left behind by a `close` meanwhile.
    own_run: Mutex<OwnRun>,
    /// What the last `start` or `attach` has found.
    known: Mutex<Known>,
}

#[derive(Default)]
struct OwnRun {
    /// The run that `start` has begun.
    running: Option<Running>,
    /// Whether the sandbox has been closed, and starts no more.
    is_closed: bool,
}

impl OwnRun {
    fn end(&mut self) -> Result<(), Error> {
        match self.running.take() {
            Some(running) => running.stop().map(drop),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Default)]
struct Known {
    flags: Flags,
    receipt: u64,
}

/// A name that no other client makes up.
pub(super) fn new_stage_name() -> String {
    let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect();
    format!("box-{suffix}")
}

impl Sandboxes {
    pub(super) fn open(&self, params: rpc::Open, front: Front) -> Result<rpc::Opened, Failure> {
        let workspace = (front.open)(&params.folder)?;
        let stage = params.name.unwrap_or_else(new_stage_name);

        let mut table = self.lock();
        if table.open.len() >= MOST_SANDBOXES {
            let message = format!("{MOST_SANDBOXES} sandboxes are open");
            return Err(Failure::new(ErrorKind::Busy, message, "close some"));
        }
        table.last_number += 1;
        let opened = rpc::Opened {
            sandbox: table.last_number,
            name: stage.clone(),
            workspace: path::text(workspace.path()),
            folder: path::text(workspace.folder()),
        };
        let sandbox =
            Sandbox { workspace, stage, own_run: Mutex::default(), known: Mutex::default() };
        table.open.insert(opened.sandbox, Arc::new(sandbox));
        Ok(opened)
    }

    pub(super) fn find(&self, number: u64) -> Result<Arc<Sandbox>, Failure> {
        self.lock().open.get(&number).cloned().ok_or_else(|| not_open(number))
    }

    pub(super) fn take(&self, number: u64) -> Result<Arc<Sandbox>, Failure> {
        self.lock().open.remove(&number).ok_or_else(|| not_open(number))
    }

    pub(super) fn take_all(&self) -> Vec<Arc<Sandbox>> {
        std::mem::take(&mut self.lock().open).into_values().collect()
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().expect("no holder panics")
    }
}

impl Sandbox {
    pub(super) fn files(&self) -> Files<'_> {
        self.workspace.files(&self.stage)
    }

    pub(super) fn start(&self, params: rpc::Start) -> Result<joining::Started, Failure> {
        let mut own_run = self.own_run();
        if own_run.is_closed {
            return Err(Failure::cancelled());
        }
        let run = run_of(params, &self.stage);
        // While an earlier run is going, this one finds the stage busy.
        let running = self.workspace.start(&run)?;
        let started = joining::Started::from(running.started());
        own_run.running = Some(running);
        *self.known() = Known { flags: run.flags, receipt: started.receipt };
        Ok(started)
    }

    pub(super) fn attach(&self) -> Result<joining::Started, Failure> {
        let started = self.workspace.find_run(&self.stage)?;
        self.known().receipt = started.receipt;
        Ok((&started).into())
    }

    pub(super) fn stop(&self) -> Result<joining::Stopped, Failure> {
        let mut own_run = self.own_run();
        let stopped = self.workspace.stop(&self.stage)?;
        own_run.end()?;
        Ok((&stopped).into())
    }

    pub(super) fn remove(&self) -> Result<Done, Failure> {
        let mut own_run = self.own_run();
        // Whatever has gone wrong with the run's writes, they are about to be dropped.
        let _ = own_run.end();
        match self.workspace.stop(&self.stage) {
            Err(error) if error.kind() != hardpan::ErrorKind::NoRun => return Err(error.into()),
            Ok(_) | Err(_) => {}
        }
        self.workspace.remove_stage(&self.stage)?;
        Ok(Done {})
    }

    /// Ends the run that `start` began, if that is still going.
    pub(super) fn close(&self) -> Result<(), Error> {
        let mut own_run = self.own_run();
        own_run.is_closed = true;
        own_run.end()
    }

    pub(super) fn allow(&self, params: &rpc::Allow) -> Result<network::Allowed, Failure> {
        let mut allow = Allow::new(&params.host);
        allow.revoke = params.revoke;
        Ok((&self.workspace.allow(&self.stage, &allow)?).into())
    }

    pub(super) fn call(&self, params: rpc::Call, work: &Work) -> Result<calls::Called, Failure> {
        let flags = self.known().flags.clone();
        let guard = self.workspace.guard(&flags, "rpc").cancelled_by(&work.cancellation()?);
        let mut call = Call::new(params.tool, params.params);
        call.state = params.state;
        Ok((&guard.call(&call)?).into())
    }

    pub(super) fn receipts(&self, params: &rpc::Receipts) -> Result<Receipts, Failure> {
        let from = params.from.unwrap_or(self.known().receipt);
        let receipts = self.workspace.receipts_of(&self.stage, from)?;
        Ok(Receipts { receipts: receipts.into_iter().map(|receipt| receipt.fields).collect() })
    }

    /// A panic while a run begins or ends leaves this as it was, so a later `close` can go by it.
    fn own_run(&self) -> MutexGuard<'_, OwnRun> {
        self.own_run.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().expect("no holder panics")
    }
}

fn not_open(number: u64) -> Failure {
    let hint = "wait for the answer to `open`, and use its number until `close`";
    Failure::new(ErrorKind::OutOfOrder, format!("no sandbox {number} is open"), hint)
}

fn run_of(params: rpc::Start, stage: &str) -> Run {
    let mut run = Run::without_command();
    let paths_by_key = [
        (Key::Read, params.read),
        (Key::Stage, params.stage),
        (Key::Write, params.write),
        (Key::Hide, params.hide),
    ];
    for (key, paths) in paths_by_key {
        run.flags.files.extend(paths.into_iter().map(|path| (key, path)));
    }
    let variables =
        params.env.into_iter().map(|(name, value)| (name.into(), value.map(Into::into)));
    run.flags.variables = variables.collect();
    run.flags.hosts = params.allow;
    run.flags.secrets = params.secrets;
    run.flags.publish = params.publish;
    run.flags.profiles = params.profiles;
    run.flags.envelope = params.envelope;
    run.flags.timeout = params.timeout.map(|seconds| seconds.0);
    run.flags.floor = params.floor.map(|floor| match floor {
        rpc::Floor::Namespaces => Floor::Namespaces,
        rpc::Floor::Landlock => Floor::Landlock,
    });

    run.destination = if params.sync {
        Destination::Synced(stage.to_owned())
    } else {
        Destination::Stage(stage.to_owned())
    };
    run.way = params.staging.map(|staging| match staging {
        rpc::Staging::Overlay => StagingMethod::Overlay,
        rpc::Staging::Copy => StagingMethod::Copy,
    });
    run.is_frozen = params.frozen;
    run.idle_timeout = params.idle_timeout.map(|seconds| seconds.0);
    run.ask = params.ask.map(|seconds| seconds.0);
    run.tools = params.tools.then(Tools::of_this_program);
    run
}
