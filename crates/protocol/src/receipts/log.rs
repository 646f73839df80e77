//! A whole line of the log.
//!
//! [`Receipt`] and [`Body`] are what the published schema is made from. A line is written in three pieces,
//! because the order of its fields is fixed: the fields of the chain, a [`Heading`], and one of the types
//! in [`Body`] with its keys sorted.

use serde::Serialize;

use super::call::{AllowedCall, CallOutcome, CallRequest, DelegatedOutcome, RecoveredOutcome};
use super::decision::{
    AdoptAsked, Adopted, AllowAsked, DecisionOutcome, DecisionRequest, DiscardAsked, Discarded,
    HostAllowed, RemoveAsked, Removed, RestoreAsked, Restored, RevokeAsked, Revoked, TrustAsked,
    Trusted, UndoAsked, Undone,
};
use super::exec::{ExecOutcome, ExecRequest};
use super::gate::{GateOutcome, GateRequest, LegOutcome, LegRequest};
use super::halt::{HaltRequest, ResumeRequest};
use super::part::{CapabilityRequest, PartOutcome, PartRequest};
use super::run::{ConnectRequest, RunOutcome, RunRequest};
use super::server::ServerRequest;
use super::{Concluded, ErrorOutcome, Judged, Kind};

/// One record in the log.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Receipt {
    /// The version of the log's format, which is 1.
    pub format: u32,
    /// The receipt's number, counted from 1.
    pub number: u64,
    /// The `hash` of the receipt before it. The first has 64 zeroes.
    pub previous: String,
    /// When it was written, and what it is about.
    #[serde(flatten)]
    pub heading: Heading,
    /// What was asked and decided, or what came of that.
    #[serde(flatten)]
    pub body: Body,
    /// The SHA-256 of the line's bytes before `,"hash":`.
    pub hash: String,
}

/// When a receipt was written, and what it is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Heading {
    /// Nanoseconds since 1970, as a string.
    pub time: String,
    /// The kind of action.
    pub kind: Kind,
    /// The workspace's path, or null if the receipt concerns all workspaces.
    pub workspace: Option<String>,
}

/// What was asked and decided, or what came of that.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Body {
    /// A run's intent or refusal.
    Run(Judged<RunRequest>),
    /// A run's outcome.
    RunOutcome(Concluded<RunOutcome>),
    /// A joined command's intent.
    Exec(Judged<ExecRequest>),
    /// A joined command's outcome.
    ExecOutcome(Concluded<ExecOutcome>),
    /// The verdict on a contact with the network.
    Connect(Judged<ConnectRequest>),
    /// A call's intent.
    AllowedCall(Judged<AllowedCall>),
    /// A call's refusal.
    RefusedCall(Judged<CallRequest>),
    /// The outcome of a call whose command hardpan ran.
    CallOutcome(Concluded<CallOutcome>),
    /// What came of a call whose hardpan was killed.
    RecoveredOutcome(Concluded<RecoveredOutcome>),
    /// The outcome of a call that somebody else carried out.
    DelegatedOutcome(Concluded<DelegatedOutcome>),
    /// The verdict on a request that an MCP server makes of its client.
    Server(Judged<ServerRequest>),
    /// A gate's intent or refusal.
    Gate(Judged<GateRequest>),
    /// A gate's outcome.
    GateOutcome(Concluded<GateOutcome>),
    /// The intent of one run of a leg.
    Leg(Judged<LegRequest>),
    /// The outcome of one run of a leg.
    LegOutcome(Concluded<LegOutcome>),
    /// A part's intent or refusal.
    Part(Judged<PartRequest>),
    /// The denial of something that a running part asked for.
    PartDenial(Judged<CapabilityRequest>),
    /// A part's outcome.
    PartOutcome(Concluded<PartOutcome>),
    /// An adoption's intent.
    Adopt(Judged<DecisionRequest<AdoptAsked>>),
    /// An adoption's outcome.
    Adopted(Concluded<DecisionOutcome<Adopted>>),
    /// A discard's intent.
    Discard(Judged<DecisionRequest<DiscardAsked>>),
    /// A discard's outcome.
    Discarded(Concluded<DecisionOutcome<Discarded>>),
    /// A restore's intent.
    Restore(Judged<DecisionRequest<RestoreAsked>>),
    /// A restore's outcome.
    Restored(Concluded<DecisionOutcome<Restored>>),
    /// A removal's intent.
    Remove(Judged<DecisionRequest<RemoveAsked>>),
    /// A removal's outcome.
    Removed(Concluded<DecisionOutcome<Removed>>),
    /// An undo's intent.
    Undo(Judged<DecisionRequest<UndoAsked>>),
    /// An undo's outcome.
    Undone(Concluded<DecisionOutcome<Undone>>),
    /// An approval's intent.
    Trust(Judged<DecisionRequest<TrustAsked>>),
    /// An approval's outcome.
    Trusted(Concluded<DecisionOutcome<Trusted>>),
    /// The intent to withdraw an approval.
    Revoke(Judged<DecisionRequest<RevokeAsked>>),
    /// The outcome of withdrawing an approval.
    Revoked(Concluded<DecisionOutcome<Revoked>>),
    /// The intent to allow a host, or to take one back.
    Allow(Judged<DecisionRequest<AllowAsked>>),
    /// The outcome of that.
    Allowed(Concluded<DecisionOutcome<HostAllowed>>),
    /// A halt.
    Halt(Judged<HaltRequest>),
    /// The end of a halt.
    Resume(Judged<ResumeRequest>),
    /// The outcome of any action that hardpan could not finish.
    Error(Concluded<ErrorOutcome>),
}
