//! The run's side of one joined command: its two receipts, and the wait for its end.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use hardpan_egress::{Handle, Interception};
use hardpan_envelope::Envelope;
use hardpan_floor::{Command, End, JoinReport, Joiner, PreparedJoin};
use hardpan_protocol::receipts::exec::{self as receipt, ExecAsked, ExecOutcome};
use hardpan_view::Place;

use super::idle_leader::IdleLeader;
use super::messages::{ExecAnswer, ExecRequest};
use super::progress::Progress;
use crate::error::Error;
use crate::json;
use crate::receipts::Durability;
use crate::receipts::convert::{envelope_hash, text, texts};
use crate::run::flow::FlowSignal;
use crate::run::not_started::not_started;
use crate::run::plan::JoinedCommands;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// A run whose sandbox is up, as the threads that serve its clients share it.
pub(super) struct JoinableRun<'a> {
    pub(super) workspace: &'a Workspace,
    /// The number of its first receipt.
    pub(super) receipt: u64,
    pub(super) envelope: &'a Envelope,
    /// The hash of `envelope`, once a command has needed it.
    pub(super) envelope_hash: OnceLock<String>,
    pub(super) places: &'a BTreeMap<PathBuf, Place>,
    pub(super) commands: JoinedCommands<'a>,
    pub(super) stage: &'a str,
    pub(super) joiner: &'a Joiner,
    pub(super) idle_leader: IdleLeader<'a>,
    pub(super) progress: Progress,
    pub(super) flow: Arc<FlowSignal>,
    pub(super) network: Arc<Handle>,
    pub(super) interception: Option<&'a Interception>,
    /// Whether it has a limit other than time.
    pub(super) has_limits: Arc<AtomicBool>,
}

impl<'a> JoinableRun<'a> {
    /// Runs a client's command under the parent that `join` has, between its receipts.
    pub(super) fn exec(
        &self,
        join: PreparedJoin<'a>,
        mut request: ExecRequest,
        client: OwnedFd,
    ) -> Result<ExecAnswer, Error> {
        let _busy = self.progress.begin_command();
        // The command is to see what its caller has just saved.
        self.flow.catch_up_for_client();

        let during = self.receipt;

        // The client's shell may have put a secret's value into the command.
        if let Some(interception) = self.interception {
            request.command = interception.conceal_all(&request.command);
            for (_name, value) in &mut request.variables {
                *value = interception.conceal(value);
            }
        }
        let words = &request.command;

        // The first receipt comes before the command, so that none goes unrecorded.
        let names = request.variables.iter().map(|(name, _value)| name);
        let asked = ExecAsked {
            command: texts(words),
            folder: text(Path::new(&request.folder)),
            stage: text(self.stage),
            variables: (!request.variables.is_empty()).then(|| texts(names)),
            file_operation: request.operation.is_some(),
        };
        let envelope = self.envelope_hash.get_or_init(|| envelope_hash(self.envelope));
        let allowed = receipt::ExecRequest { during, envelope: envelope.clone(), asked };
        let intent = self.workspace.write_intent(&allowed, Durability::Cached)?;

        self.flow.note_joined(words, None);
        let command = self.commands.make(&request);
        let end = self.end_of(&command, join.run(&command, client));
        // It would count towards a limit on processes.
        if !self.has_limits.load(Ordering::Relaxed) {
            self.idle_leader.keep(join);
        }
        self.flow.note_joined(words, Some(Instant::now()));

        let outcome = end.as_ref().map(|&end| ExecOutcome { during, outcome: json::end(end) });
        self.workspace.write_outcome(&intent, outcome);
        Ok(ExecAnswer { end: end?, receipt: intent.number, during })
    }

    fn end_of(&self, command: &Command, report: JoinReport) -> Result<End, Error> {
        match report {
            JoinReport::Ended(end) => Ok(self.blame_limit(end)),
            JoinReport::CutShort => match self.progress.wait_for_end() {
                // The run's first command has ended, which is no end of this one's own.
                End::Exited(_) | End::Signalled(_) => Ok(End::Stopped),
                end => Ok(end),
            },
            JoinReport::NoSpawner => {
                let message = "a process in the run has killed `hardpan-spawner`, which starts joined commands";
                let hint = format!(
                    "end the run with `hardpan stop{}`, and start it again",
                    name_flag(self.stage)
                );
                Err(Error::refused(message, hint))
            }
            JoinReport::Failed(hardpan_floor::Error::Execute { errno }) => {
                let error = not_started(&self.workspace.host, self.places, &command.argv[0], errno);
                Err(error.with_errno(errno))
            }
            JoinReport::Failed(error @ hardpan_floor::Error::Step { errno, .. }) => {
                Err(Error::from(error).with_errno(errno))
            }
            // Nobody knows whether the command started, so the client must not take it for refused.
            JoinReport::Failed(error @ hardpan_floor::Error::Lost { .. }) => {
                Err(Error::from(error).after_the_command())
            }
            JoinReport::Failed(error) => Err(error.into()),
        }
    }

    /// A command that was refused more of something may have failed before any check saw that.
    fn blame_limit(&self, end: End) -> End {
        if !self.has_limits.load(Ordering::Relaxed) || end == End::Exited(0) {
            return end;
        }
        match self.progress.wait_for_check() {
            Some(End::Limited(resource)) => End::Limited(resource),
            _ => end,
        }
    }
}
